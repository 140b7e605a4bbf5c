"""The layout of one rule or declaration: as the cells of one line, or over several."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from dslc.syntax import tree
from dslc.syntax.format.columns import Cells
from dslc.syntax.format.lines import INDENT, Part, Word, Writer, is_tall
from dslc.syntax.printer import BRACKETS, show


class Piece(NamedTuple):
    """A clause: `opener value closer`. Pieces of one `column` share a cell."""

    column: int
    offset: int
    opener: str
    value: Part | None = None
    closer: str = ""

    def __str__(self) -> str:
        return f"{self.opener}{show(self.value) if self.value else ''}{self.closer}"


class Layout(NamedTuple):
    family: str  # neighbours of one family are aligned; "" is aligned with none
    gap: int  # the least space between cells
    head: Sequence[Word]
    pieces: Sequence[Piece]

    def cells(self) -> Cells:
        cells = ["".join(word.text for word in self.head), *[""] * _LAST]
        for piece in self.pieces:
            before = cells[piece.column]
            cells[piece.column] += " " * self.gap * bool(before) + str(piece)
        return tuple(cells)

    @property
    def is_tall(self) -> bool:
        return any(
            p.opener == "= " and p.value and is_tall(p.value) for p in self.pieces
        )


_BODY, _LAST = 4, 5


def layout_of(item: tree.TopLevel) -> Layout:
    name = "" if isinstance(item, tree.Rule) else item.name.text
    match item:
        case tree.Rule():
            return Layout(item.spelling, 1, (), list(_rule(item)))
        case tree.OpDeclaration():
            is_block = isinstance(item.result, tree.Number)
            head = _enclose(
                f"{'block' if is_block else 'op'} ({name}",
                [word for part in item.head for word in _head_words(part)],
                f") {'-> ' * is_block}{show(item.result)}",
            )
            return Layout("op", 2, head, _clauses(item.clauses) + _body(item.body))
        case tree.FunctionDeclaration():
            result = show(item.result)
            if item.result_name:
                result = f"({item.result_name.text} {result})"
            params = _commas(_fields(item.params))
            head = _enclose(f"{item.keyword} {name}(", params, f") {result}")
            pieces = _clauses(item.clauses) + _body(item.body)
            return Layout("", 2 if item.clauses else 1, head, pieces)
        case tree.Fact():
            pieces = [Piece(0, 0, f"fact {name} ", item.pattern)]
            if item.condition:
                pieces.append(Piece(0, item.condition.span[0], "&& ", item.condition))
            return Layout("fact", 1, (), pieces + _body(item.body) + _waiver(item))
        case tree.Constant():
            of = f" {show(item.type)}" if item.type else ""
            return Layout("const", 1, [Word(0, f"const {name}{of}")], _body(item.body))
        case tree.Option():
            values = _commas([Word(v.span[0], show(v)) for v in item.values])
            opener = f"option {name} {show(item.type)}{' in ' * bool(values)}"
            return Layout("", 1, _enclose(opener, values, ""), _body(item.body))
        case tree.TypeDeclaration():
            choices = f"= {' | '.join(map(show, item.choices))}"
            pieces = [
                Piece(_BODY, first.span[0], choices) for first in item.choices[:1]
            ]
            return Layout("type", 1, [Word(0, f"type {name}")], pieces)
        case tree.Register():
            return Layout("", 1, [Word(0, f"register {name} {show(item.type)}")], ())
        case tree.Enum():
            members = _commas([Word(m.span[0], m.text) for m in item.members])
            return Layout("", 1, _enclose(f"enum {name} {{ ", members, " }"), ())
        case tree.RecordDeclaration():
            base = f" extends {show(item.base)}" if item.base else ""
            fields = _commas(_fields(item.fields))
            opener = f"{item.keyword} {name}{base} {{ "
            head = _enclose(opener, fields, " }" if fields else "}")
            return Layout("", 2, head, _clauses(item.clauses))


def _rule(rule: tree.Rule) -> Iterator[Piece]:
    arrow = rule.spelling == "arrow"
    openers = ("", "&& ", "=> ") if arrow else ("(match ", "(cond ", "(result ")
    closer = "" if arrow else ")"
    yield Piece(0, 0, openers[0], rule.pattern, closer)
    if rule.condition:
        yield Piece(1, rule.condition.span[0], openers[1], rule.condition, closer)
    opener = openers[2] + (f"@{show(rule.block)} " if rule.block else "")
    yield Piece(2, rule.result.span[0], opener, rule.result, closer)
    yield from _waiver(rule)


def _waiver(item: tree.Rule | tree.Fact) -> list[Piece]:
    reason = item.waiver
    return [Piece(_LAST, reason.span[0], "(waive ", reason, ")")] if reason else []


def _body(body: tree.Expr | None) -> list[Piece]:
    return [Piece(_BODY, body.span[0], "= ", body)] if body else []


def _clauses(clauses: Sequence[tree.Clause]) -> list[Piece]:
    """Lay out clauses in their order, with `asm` in a column of its own."""
    pieces, column = [], 1
    for keyword, grouped in groupby(clauses, lambda clause: clause.keyword):
        first, *_ = together = list(grouped)
        if column == 2 or (column == 1 and keyword.text == "asm"):
            column += 1
        if first.choices:
            sets = (
                f"{show(clause.value)}: {' | '.join(map(show, clause.choices))}"
                for clause in together
                if clause.value
            )
            pieces.append(Piece(column, keyword.span[0], f"where {', '.join(sets)}"))
        else:
            opener = keyword.text + " " * bool(first.value)
            pieces.append(Piece(column, keyword.span[0], opener, first.value))
    return pieces


def _head_words(part: tree.Attribute | tree.Field | tree.NamedFields) -> list[Word]:
    """Lay out a part of an op's head. Each named attribute is a word of its own."""
    if isinstance(part, tree.Attribute):
        return [Word(part.span[0], f" {show(part)}")]
    fields = part.fields if isinstance(part, tree.NamedFields) else [part]
    first, *others = _commas([Word(f.span[0], _head_field(f)) for f in fields])
    brackets = BRACKETS.get(part.kind, "")
    words = [Word(first.offset, f" {brackets[:1]}{first.text}"), *others]
    return _close(words, brackets[1:])


def _head_field(field: tree.Field) -> str:
    of = f":{show(field.type)}{field.mark}" if field.type else ""
    return field.name.text + of + (f" = {show(field.default)}" if field.default else "")


def _fields(fields: Sequence[tree.Field]) -> list[Word]:
    """Lay out fields. Names that were written with one type stay so."""
    words = []
    for of, sharing in groupby(fields, lambda field: field.type):
        *others, last = sharing
        assert of
        words += [Word(field.span[0], field.name.text) for field in others]
        words.append(Word(last.span[0], f"{last.name.text} {show(of)}{last.mark}"))
    return words


def _commas(words: Sequence[Word]) -> list[Word]:
    return [
        Word(offset, f"{' ' * bool(i)}{text}{',' * (i < len(words) - 1)}")
        for i, (offset, text) in enumerate(words)
    ]


def _enclose(opener: str, words: Sequence[Word], closer: str) -> list[Word]:
    return _close([Word(0, opener), *words], closer)


def _close(words: Sequence[Word], closer: str) -> list[Word]:
    *others, last = words
    return [*others, Word(last.offset, last.text + closer)]


def write_tall(layout: Layout, writer: Writer) -> None:
    """Write an item that is too long for one line, or has comments inside."""
    pieces = list(layout.pieces)
    if layout.family == "clauses":
        for piece in pieces:
            keyword, _, block = piece.opener.partition(" ")
            if piece.column:
                writer.new_line(0, piece.offset)
            _write(
                piece._replace(opener=f"{keyword:7} {block}"), len("(result "), writer
            )
        return
    writer.words(layout.head, 2 * INDENT)
    if not layout.head:
        first = pieces.pop(0)
        _write(first, INDENT + len(first.opener), writer)
    elif layout.gap == 1 and pieces and (body := pieces[0].value):
        assert not isinstance(body, tree.Node | tree.Attribute)
        writer.put(" =")
        writer.follow(body, INDENT, 0, always=True)
        return
    while pieces and not pieces[0].value:  # attributes stay with the head
        piece = pieces.pop(0)
        writer.words([Word(piece.offset, " " * layout.gap + str(piece))], INDENT)
    for i, piece in enumerate(pieces):
        writer.new_line(INDENT, piece.offset)
        rest, last = "  ".join(map(str, pieces)), pieces[-1]
        end = last.value.span[1] if last.value else last.offset
        if layout.head and not (i or layout.is_tall) and writer.fits(rest, end):
            writer.put(rest)
            return
        _write(piece, INDENT + piece.opener.find(" ") + 1, writer)


def _write(piece: Piece, indent: int, writer: Writer) -> None:
    if piece.opener == "&& " and isinstance(piece.value, tree.If | tree.Let):
        writer.put(str(piece))  # outside brackets, a line break would end the rule
        return
    writer.put(piece.opener)
    if piece.value and piece.opener == "= " and is_tall(piece.value):
        writer.spread(piece.value, indent, 0)
    elif piece.value:
        writer.write(piece.value, indent, len(piece.closer))
    writer.put(piece.closer)
