"""Converts between places in a `Source` and an editor's positions in the same text.

An editor counts a BOM that it sends, ends lines only at CR and LF, and has its own units.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from lsprotocol import types as lsp

from dslc.diagnostics import Location, Source, with_newlines


def _line_starts(text: str) -> list[int]:
    return [0, *(found.end() for found in re.finditer("\n", text))]


class Positions:
    def __init__(self, text: str, units: Callable[[str], int]) -> None:
        """`text` is as the editor has it, and `units` measures as the editor does."""
        self._text, self._units = with_newlines(text), units
        source = Source.of("", text).text
        self._bom = len(self._text) - len(source)
        self._rows, self._lines = _line_starts(self._text), _line_starts(source)

    def offset(self, position: lsp.Position) -> int:
        """Return the offset in the source. A position past an end is clamped."""
        start = self._rows[min(position.line, len(self._rows) - 1)]
        row = self._text[start:].partition("\n")[0]
        widths = accumulate(map(self._units, row))
        column = sum(width <= position.character for width in widths)
        return max(0, start + column - self._bom)

    def position(self, offset: int) -> lsp.Position:
        offset += self._bom
        row = bisect_right(self._rows, offset) - 1
        return lsp.Position(row, self._units(self._text[self._rows[row] : offset]))

    def range(self, place: Location) -> lsp.Range:
        start = self._lines[min(place.line, len(self._lines)) - 1]
        ends = place.column - 1, min(place.column - 1 + place.width, len(place.text))
        return lsp.Range(*(self.position(start + end) for end in ends))
