"""Reads source files, and expands their items into trees."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from dslc import limits
from dslc.diagnostics import Diagnostic, Source
from dslc.syntax.alternation import expand
from dslc.syntax.items import Item
from dslc.syntax.mistake import Mistake
from dslc.syntax.tree import TopLevel


def read_source(path: Path, name: str | None = None) -> Source:
    return Source.read(path, limits.FILE_BYTES, name)


def expansions(
    items: Iterable[Item], diagnostics: list[Diagnostic]
) -> Iterator[tuple[Item, TopLevel]]:
    """Yield each alternative of each item; one that has a mistake adds a diagnostic."""
    for item in items:
        try:
            trees = expand(item.parse())
        except Mistake as mistake:
            diagnostics.append(item.diagnose(mistake))
        else:
            yield from ((item, tree) for tree in trees)
