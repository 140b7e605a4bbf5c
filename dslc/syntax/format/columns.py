"""Aligns a run of one-line items in columns, as far as that stays readable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

WIDTH = 120
_MAX_PADDING = 32  # past this the eye loses the line

Cells: TypeAlias = tuple[str, ...]  # an empty cell is a clause that the item lacks


def align(rows: Sequence[Cells], gap: int) -> list[str]:
    """Return a line a row. A family grows from its top, so an edit moves few lines."""
    lines: list[str] = []
    while len(lines) < len(rows):
        first = len(lines)
        family, starts = {first: rows[first]}, _starts([rows[first]], gap)
        for i in range(first + 1, len(rows)):
            wider = _starts([rows[i]], gap, starts)
            if wider != starts:
                wider = _starts([*family.values(), rows[i]], gap)
            moved = family.values() if wider != starts else ()
            if all(_is_readable(row, wider) for row in (rows[i], *moved)):
                family[i], starts = rows[i], wider
            elif i - 1 not in family:
                break  # one misfit stands apart, but a second starts a new family
        for i in range(first, max(family) + 1):
            own = starts if i in family else _starts([rows[i]], gap)
            lines.append(_line(rows[i], own))
    return lines


def _starts(rows: Sequence[Cells], gap: int, least: Sequence[int] = ()) -> list[int]:
    """Return where columns start. A cell may reach into a column that its row lacks."""
    starts, ends = [0], [len(row[0]) for row in rows]
    for column in range(1, len(rows[0])):
        filled = [i for i, row in enumerate(rows) if row[column]]
        wanted = [ends[i] + gap for i in filled]
        starts.append(max([least[column] if least else 0, *wanted]))
        for i in filled:
            ends[i] = starts[-1] + len(rows[i][column])
    return starts


def _is_readable(row: Cells, starts: Sequence[int]) -> bool:
    end = 0
    for cell, start in zip(row, starts, strict=True):
        if cell:
            if start - end > _MAX_PADDING:
                return False
            end = start + len(cell)
    return end <= WIDTH


def _line(row: Cells, starts: Sequence[int]) -> str:
    line = ""
    for cell, start in zip(row, starts, strict=True):
        if cell:
            line = line.ljust(start) + cell
    return line
