"""Finds punctuation in a line of SSA text, past quoted strings and nested brackets."""

from __future__ import annotations

import re
from collections.abc import Iterator

_STRING = r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?"""
_MARKS = re.compile(_STRING + r"|//|[][(){},]")
# Most text has neither strings nor inner brackets.
_PLAIN = re.compile(r"""[^][(){}"']*+""")
_SIMPLE = re.compile(rf"\[{_PLAIN.pattern}]|\({_PLAIN.pattern}\)|\{{{_PLAIN.pattern}}}")


def _marks(text: str, start: int = 0) -> Iterator[tuple[str, int, int]]:
    """Yield each mark, its offset, and how many brackets are open after it."""
    depth = 0
    for found in _MARKS.finditer(text, start):
        mark = found[0]
        depth += (mark in "([{") - (mark in ")]}")
        yield mark, found.start(), depth


def without_comment(line: str) -> str:
    return next((line[:at] for mark, at, _ in _marks(line) if mark == "//"), line)


def closing_bracket(text: str, opening: int) -> int | None:
    """Return the offset of the bracket that closes the one at `opening`."""
    if simple := _SIMPLE.match(text, opening):
        return simple.end() - 1
    for mark, at, depth in _marks(text, opening):
        if not depth:
            return at if text[opening] + mark in ("()", "[]", "{}") else None
    return None


def split_commas(text: str) -> list[str]:
    if not text.strip():
        return []
    if _PLAIN.fullmatch(text):
        return [part.strip() for part in text.split(",")]
    cuts = [at for mark, at, depth in _marks(text) if mark == "," and not depth]
    spans = zip([-1, *cuts], [*cuts, len(text)], strict=True)
    return [text[start + 1 : end].strip() for start, end in spans]
