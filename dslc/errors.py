"""The exceptions that every part of dslc shares."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dslc.diagnostics import Diagnostic


class DslcError(Exception):
    """The root of dslc's exceptions. Its message is fit to show a user as it is."""


class CompileError(DslcError):
    """Mistakes in a user's files, each with its place."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(diagnostic.render() for diagnostic in self.diagnostics)


class Panic(DslcError):
    """The interpreted function panicked."""


class InvariantError(DslcError):
    """An op or a helper was given an input that its `requires` clause excludes."""
