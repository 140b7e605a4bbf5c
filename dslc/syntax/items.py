"""A file as a list of items: its rules and declarations.

Each item is parsed alone, so a mistake in one hides no other, and an edit costs one parse.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from dslc.diagnostics import Diagnostic, Location, Source
from dslc.syntax.mistake import Mistake
from dslc.syntax.tree import DECLARATION, STRING_OR_COMMENT, Span, TopLevel

_HIDDEN = re.compile(STRING_OR_COMMENT)
_MATCH = re.compile(r"\(\s*match\b")
_LATER_CLAUSE = re.compile(r"\(\s*(?:cond|result|waive)\b")
_WAIVER = re.compile(r"\(\s*waive\b")
_OPERATORS = tuple("&|=<>!+-*/%^,@")
_BLOCK_AT_END = re.compile(r"@\S+$")


class Item(NamedTuple):
    source: Source
    offset: int
    line: int
    text: str  # from its first token to its last

    def locate(self, span: Span) -> Location:
        return self.source.locate(self.offset + span[0], self.offset + span[1])

    def diagnose(self, mistake: Mistake) -> Diagnostic:
        place = self.locate(mistake.span)
        return Diagnostic(
            mistake.code, mistake.message, place, mistake.hint, mistake.severity
        )

    def parse(self) -> TopLevel:
        """Return the item's tree, or raise a `Mistake`."""
        return KNOWN_TREES.get(self.text) or _parse(self.text)

    @property
    def is_declaration(self) -> bool:
        return DECLARATION.match(self.text) is not None

    def __repr__(self) -> str:
        return f"{self.source.name}:{self.line}"


# Spans are relative to the item, so a tree holds wherever its text moves.
KNOWN_TREES: dict[str, TopLevel] = {}
_MAX_KNOWN = 1 << 17


def _parse(text: str) -> TopLevel:
    from dslc.syntax.parser import parse_text  # known trees need no lark

    if len(KNOWN_TREES) > _MAX_KNOWN:
        KNOWN_TREES.clear()
    root: TopLevel = parse_text(text)
    KNOWN_TREES[text] = root
    return root


class _Line(NamedTuple):
    number: int
    offset: int  # of its code
    indent: int
    code: str  # stripped, without comments, and with strings blanked


def split_items(source: Source) -> list[Item]:
    items = []
    for lines in _group(_code_lines(source.text)):
        start, end = lines[0].offset, lines[-1].offset + len(lines[-1].code)
        items.append(Item(source, start, lines[0].number, source.text[start:end]))
    return items


def _blank(found: re.Match[str]) -> str:
    return ("_" if found[0][0] == '"' else " ") * len(found[0])


def _code_lines(text: str) -> Iterator[_Line]:
    offset = 0
    for number, line in enumerate(_HIDDEN.sub(_blank, text).split("\n"), start=1):
        if code := line.strip():
            indent = line.index(code[0])
            yield _Line(number, offset + indent, indent, code)
        offset += len(line) + 1


def _depth(code: str) -> int:
    count = code.count
    return count("(") + count("[") + count("{") - count(")") - count("]") - count("}")


def _group(lines: Iterator[_Line]) -> Iterator[list[_Line]]:
    item: list[_Line] = []
    depth = 0
    marked = 0  # how many of the item's lines lead up to its keyword, `(match` or arrow
    for line in lines:
        starts = _starts_item(line.code)
        if item and not _continues(item, depth, bool(marked), line, starts):
            yield item
            item, depth, marked = [], 0, 0
        elif marked and "=>" in line.code:
            # A second rule: the first was left unfinished, and ends where this began.
            cut = _last_start([*item, line], marked)
            yield item[:cut]
            item = item[cut:]
            depth, marked = sum(_depth(kept.code) for kept in item), 0
        item.append(line)
        depth += _depth(line.code)
        if not marked and ("=>" in line.code or (starts and len(item) == 1)):
            marked = len(item)
    if item:
        yield item


def _starts_item(code: str) -> bool:
    return bool(_MATCH.match(code) or DECLARATION.match(code))


def _continues(
    item: list[_Line], depth: int, marked: bool, line: _Line, starts: bool
) -> bool:
    first, last, code = item[0], item[-1].code, line.code
    indented = line.indent > first.indent
    if _MATCH.match(code):
        return False
    if depth > 0 or last.endswith(_OPERATORS):
        return indented or not starts
    if code.startswith(_OPERATORS) or _WAIVER.match(code):
        return True
    if _MATCH.match(first.code):
        return _LATER_CLAUSE.match(code) is not None
    if DECLARATION.match(first.code):
        return indented and not starts
    if not marked:  # in the condition of an arrow rule, perhaps within `if` or `let`
        return not starts and (
            code[0] != "(" or last.endswith((" then", " else", " in"))
        )
    return "@" in last and _BLOCK_AT_END.search(last) is not None


def _last_start(lines: list[_Line], earliest: int) -> int:
    for i in range(len(lines) - 1, earliest - 1, -1):
        if lines[i].indent <= lines[0].indent and lines[i].code.startswith("("):
            return i
    return len(lines) - 1
