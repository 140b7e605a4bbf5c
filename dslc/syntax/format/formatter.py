"""The canonical layout of a .rules or .ops file."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import Any, Literal, TypeAlias

from dslc.diagnostics import Diagnostic, Source
from dslc.errors import CompileError
from dslc.syntax import tree
from dslc.syntax.format.columns import WIDTH, Cells, align
from dslc.syntax.format.items import layout_of, write_tall
from dslc.syntax.format.lines import Comment, Writer
from dslc.syntax.items import Item, split_items
from dslc.syntax.mistake import Mistake
from dslc.syntax.tree import STRING_OR_COMMENT

Spelling: TypeAlias = Literal["clauses", "arrow"]
_ROUNDS = 8


@dataclass(slots=True)
class _Entry:
    """An item, a comment on a line of its own, or with no text a blank line."""

    text: str = ""
    comment: str = ""  # at the end of an item's last line
    cells: Cells = ()  # of a one-line item that may be aligned
    family: tuple[str, int] | None = None  # its name and its gap


def format_source(source: Source, spelling: Spelling | None = None) -> str:
    """Return the formatted text, or raise a `CompileError` if there is no safe one."""
    result = source
    # A comment inside an item moves on to a line break, which may free what it left.
    for _ in range(_ROUNDS):
        if (text := _format(result, spelling)) == result.text:
            break
        settled = not any("//" in item.text for item in split_items(result))
        result = Source(source.name, text)
        _check_unchanged(source, result)
        if settled:
            break
    return result.text


def format_item(item: tree.TopLevel) -> str:
    """Format one item on its own, without comments."""
    return _entry(item, Writer(())).text


def _format(source: Source, spelling: Spelling | None) -> str:
    entries = list(_entries(source, spelling))
    for family, members in groupby(entries, lambda entry: entry.family):
        if family:
            run = list(members)
            for entry, line in zip(
                run, align([e.cells for e in run], family[1]), strict=True
            ):
                entry.text = line
    lines: list[str] = []
    for annotated, members in groupby(entries, lambda entry: bool(entry.comment)):
        if not annotated:
            lines += (entry.text for entry in members)
            continue
        parts = [(*entry.text.rpartition("\n"), entry.comment) for entry in members]
        ends = align([part[2:] for part in parts], 1)
        lines += (
            "".join(part[:2]) + end for part, end in zip(parts, ends, strict=True)
        )
    return "".join(f"{line}\n" for line in lines)


def _entries(source: Source, spelling: Spelling | None) -> Iterator[_Entry]:
    comments = deque(_comments(source.text))
    done: int | None = None  # where the last entry ended

    def paragraph(start: int, end: int) -> Iterator[_Entry]:
        nonlocal done
        if done is not None and source.text.count("\n", done, start) > 1:
            yield _Entry()
        done = end

    def comments_before(offset: int) -> Iterator[_Entry]:
        while comments and comments[0].offset < offset:
            start, text, _ = comments.popleft()
            yield from paragraph(start, start + len(text))
            yield _Entry(text)

    for item, parsed in _parse(source):
        yield from comments_before(item.offset)
        end = item.offset + len(item.text)
        yield from paragraph(item.offset, end)
        own = []
        while comments and (comments[0].offset < end or comments[0].trails):
            if source.text.find("\n", end, comments[0].offset) >= 0:
                break
            start, text, trails = comments.popleft()
            own.append(Comment(start - item.offset, text, trails))
        if spelling and isinstance(parsed, tree.Rule):
            parsed = parsed._replace(spelling=spelling)
        writer = Writer(own)
        entry = _entry(parsed, writer, len(item.text))
        if writer.comments:
            entry.comment = writer.comments.popleft().text
        yield entry
        yield from (_Entry(comment.text) for comment in writer.comments)
    yield from comments_before(len(source.text))


def _entry(item: tree.TopLevel, writer: Writer, length: int = 0) -> _Entry:
    layout = layout_of(item)
    cells = layout.cells()
    line = (" " * layout.gap).join(filter(None, cells))
    if len(line) <= WIDTH and writer.fits("", length) and not layout.is_tall:
        family = (layout.family, layout.gap) if layout.family else None
        return _Entry(line, "", cells, family)
    write_tall(layout, writer)
    return _Entry("\n".join(writer.lines))


def _comments(text: str) -> list[Comment]:
    comments = []
    for found in re.finditer(STRING_OR_COMMENT, text):
        if found[0].startswith("//"):
            before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
            comments.append(
                Comment(found.start(), found[0].rstrip(), bool(before.strip()))
            )
    return comments


def _parse(source: Source) -> list[tuple[Item, tree.TopLevel]]:
    parsed, mistakes = [], []
    for item in split_items(source):
        try:
            parsed.append((item, item.parse()))
        except Mistake as mistake:
            mistakes.append(item.diagnose(mistake))
    if mistakes:
        raise CompileError(mistakes)
    return parsed


def _check_unchanged(old: Source, new: Source) -> None:
    place = old.locate(0, 0)
    for before, after in zip_longest(split_items(old), split_items(new)):
        if not (before and after and _means_the_same(before, after)):
            place = before.locate((0, len(before.text))) if before else place
            break
    else:
        had, has = ([c.text for c in _comments(each.text)] for each in (old, new))
        if had == has:
            return
    message = "formatting would change what this says, so the file is left as it is"
    raise CompileError(
        [Diagnostic("format", message, place, "this is a fault in dslc")]
    )


def _means_the_same(before: Item, after: Item) -> bool:
    try:
        return bool(
            before.text == after.text or _shape(before.parse()) == _shape(after.parse())
        )
    except Mistake:
        return False


def _shape(node: Any) -> Any:
    """Return a tree without its spans and its spelling."""
    if not isinstance(node, tuple):
        return node
    skipped = {tuple: 0, tree.Rule: 2}.get(type(node), 1)
    return [type(node), *map(_shape, node[skipped:])]
