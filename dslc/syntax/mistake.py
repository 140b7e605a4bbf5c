"""A mistake within one item, before it has a file and a line."""

from __future__ import annotations

from dataclasses import dataclass

from dslc.diagnostics import Severity
from dslc.syntax.tree import Span


@dataclass(eq=False)
class Mistake(Exception):
    """`Item.diagnose` makes a diagnostic of this."""

    code: str
    span: Span
    message: str
    hint: str = ""
    severity: Severity = "error"
