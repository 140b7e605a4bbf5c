"""Reads the text of a function. It checks spelling and names; `checker` does the rest."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from dslc.diagnostics import Diagnostic, Location, Source, suggest
from dslc.errors import CompileError
from dslc.ssa.errors import Fault
from dslc.ssa.ir import Block, Function, Node, Value
from dslc.ssa.ops import Dead, Op
from dslc.ssa.payloads import Payload
from dslc.ssa.text.lexing import closing_bracket, split_commas, without_comment
from dslc.ssa.text.names import Names
from dslc.ssa.types import VOID, Type

if TYPE_CHECKING:
    from dslc.ssa.definition import Definition

MAX_BYTES = 256 << 20
MAX_ERRORS = 20
_MAX_CACHED_HEADS, _MAX_CACHED_LENGTH = 4096, 200

_NUMBER = r"(?:0|[1-9][0-9]{0,17})"
_HEADER = re.compile(r"\s*+(.*\S)\s++func\s*+\((.*)")
_RESULTS = re.compile(r"\s*+\((.*)\)\s*+")
_LABEL = re.compile(rf"\s*+(b{_NUMBER})\s*+:\s*+(?:<-(.*))?")
_VALUE = re.compile(rf"\s*+(v{_NUMBER})\s*+=\s*+(.*[>\]}}]|)(.*)")
_OP = re.compile(r"\s*+([\w.]*+)\s*+")
_TYPE = re.compile(r"<([^<>]*+)>\s*+")


class _Mistake(Exception):
    """Ends the reading of a line. `part` is the text to point at."""

    def __init__(self, code: str, message: str, part: str = "", hint: str = "") -> None:
        self.code, self.message, self.part, self.hint = code, message, part, hint


def parse(source: Source, definition: Definition) -> Function:
    return _Parser(source, definition).read()


def locate(faults: Iterable[Fault], source: Source) -> list[Diagnostic]:
    """Put the checker's faults on the lines that the function was read from."""
    places = {}
    label = ""
    for number, line in enumerate(_lines(source.text), 1):
        code = without_comment(line)
        if found := _VALUE.match(code) or _LABEL.match(code):
            places[found[1]] = number, line
            label = found[1] if found.re is _LABEL else label
        elif code.strip():
            places[f"{label} end"] = number, line
    diagnostics = []
    for code, node, message in faults:
        at_end = isinstance(node, Block) and code != "edges"
        number, line = places[f"{node} end" if at_end else f"{node}"]
        diagnostics.append(Diagnostic(code, message, _place(source, number, line, "")))
    return sorted(diagnostics, key=lambda found: found.location)


def _lines(text: str) -> Iterator[str]:
    """Split a piece at a time, so that a huge function's lines are never all held."""
    start = 0
    while (end := text.find("\n", start + (1 << 16))) >= 0:
        yield from text[start:end].split("\n")
        start = end + 1
    yield from text[start:].split("\n")


def _place(source: Source, number: int, line: str, part: str) -> Location:
    """Point at the last whole `part` of the line, or else at all of it."""
    code = without_comment(line)
    part = part.strip()
    starts = [m.start() for m in re.finditer(rf"(?<!\w){re.escape(part[:80])}", code)]
    size = len(part)
    whole = [at for at in starts if not code[at + size : at + size + 1].isalnum()]
    if part and starts:
        start = (whole or starts)[-1]
    else:
        start, part = len(code) - len(code.lstrip()), code.strip()
    return Location(source.name, number, start + 1, max(1, len(part)), line)


def _quoted(text: str) -> str:
    text = text.strip()
    shown = "".join(c if c.isprintable() else "\ufffd" for c in text[:40])
    return f"`{shown}{'…' if len(text) > 40 else ''}`"


def _blank_value() -> Value:
    value = Value()
    value.op, value.args, value.uses = Dead, (), 0
    return value


class _Parser:
    def __init__(self, source: Source, definition: Definition) -> None:
        self.source = source
        self.definition = definition
        self.func = Function("", (), ())
        self.func.types_matter = definition.types_matter
        self.values = Names(_blank_value)
        self.blocks = Names(partial(Block, self.func, 0))
        self.heads = definition.parsed_heads
        self.mistakes: list[tuple[int, _Mistake]] = []
        self.block: Block | None = None  # the one that has not ended yet
        self.label_line = 0

    def read(self) -> Function:
        number = 0
        for number, line in enumerate(_lines(self.source.text), 1):
            try:
                if not self.func.name:
                    self.read_header(line)
                    continue
                if "//" in line:
                    line = without_comment(line)
                if found := _VALUE.match(line):
                    name, head, operands = found.groups()
                    self.read_value(number, name, head, operands)
                elif found := _LABEL.fullmatch(line):
                    self.read_label(number, *found.groups(""))
                elif line and not line.isspace():
                    self.read_end(number, line)
            except _Mistake as mistake:
                self.report(number, mistake)
                if not self.func.name:
                    self.fail()
        self.expect_ended()
        if not self.func.blocks and not self.mistakes:
            hint = "a function is a header, then `b1:` and its lines"
            self.report(number, _Mistake("syntax", "there are no blocks", "", hint))
        self.report_undefined()
        if self.mistakes:
            self.fail()
        return self.func

    def read_header(self, line: str) -> None:
        code = line.strip()
        if not code or code.startswith("//"):
            return
        hint = "write `name func(int64, int64) (int64)`"
        mistake = _Mistake("syntax", "expected a function's header", "", hint)
        if not (found := _HEADER.fullmatch(line)):
            raise mistake
        rest = without_comment(f"({found[2]}")
        end = closing_bracket(rest, 0)
        if end is None or not (results := _RESULTS.fullmatch(rest, end + 1)):
            raise mistake
        self.func.params = tuple(map(self.type_named, split_commas(rest[1:end])))
        self.func.results = tuple(map(self.type_named, split_commas(results[1])))
        self.func.name = found[1]

    def read_label(self, number: int, name: str, preds: str) -> None:
        self.expect_ended()
        block = self.blocks.define(name)
        self.block = block or Block(self.func, 0)  # so that its lines are still read
        self.block.id, self.label_line = int(name[1:]), number
        if block is None:
            raise _Mistake("duplicate", f"{name} is defined twice", name)
        block.index = len(self.func.blocks)
        self.func.blocks.append(block)
        block.preds = list(self.blocks.use(number, preds))

    def read_value(self, number: int, name: str, head: str, operands: str) -> None:
        value, block = self.values.define(name), self.block
        if value is None:
            raise _Mistake("duplicate", f"{name} is defined twice")
        if block is None:
            hint = "a block starts with a label such as `b1:`"
            raise _Mistake("syntax", f"{name} is outside any block", "", hint)
        value.id, value.block = int(name[1:]), block
        if value.id > self.func.last_id:
            self.func.last_id = value.id
        block.values.append(value)
        known = self.heads.get(head) or self.read_head(head, operands)
        value.op, value.type, value.auxint, value.aux = known
        if operands:
            self.read_args(number, value, operands)

    def read_head(self, head: str, operands: str) -> tuple[Op, Type, Any, Any]:
        """Read `Op <type> [auxint] {aux}`, which ends at the line's last bracket."""
        if not head or "[" in operands or "{" in operands:
            head += operands  # a bracket is missing, and reading on will show which
        op, rest = self.read_op(head, self.definition.ops, "op")
        if not (found := _TYPE.match(rest)):
            hint = f"write `{op} <type>`"
            raise _Mistake("syntax", f"expected a type after {op}", op.name, hint)
        of = self.type_named(found[1]) if found[1].strip() else VOID
        auxint, aux, rest = self.read_payloads(op, rest[found.end() :])
        if rest.strip():
            hint = "the order is `Op <type> [auxint] {aux} operands`"
            raise _Mistake("syntax", f"unexpected {_quoted(rest)}", rest, hint)
        if len(self.heads) >= _MAX_CACHED_HEADS:
            self.heads.clear()
        if len(head) <= _MAX_CACHED_LENGTH and not op.opaque:  # that may be mutable
            self.heads[head] = op, of, auxint, aux
        return op, of, auxint, aux

    def read_end(self, number: int, line: str) -> None:
        block = self.block
        first = line.split(None, 1)[0]
        op, rest = self.definition.blocks.get(first), line.lstrip()[len(first) :]
        if op is None:
            if _HEADER.fullmatch(line):
                self.report(number, _Mistake("syntax", "a file holds one function"))
                self.fail()
            if "=" in line.partition("[")[0] or ":" in first:
                hint = "values are `v1 = …`, and labels `b2: <- b1`"
                raise _Mistake("syntax", "expected a value or a label", first, hint)
        self.block = None
        if op is None:
            op, rest = self.read_op(line, self.definition.blocks, "block kind")
        if block is None:
            hint = "a block has one end, and the next starts with a label"
            raise _Mistake("syntax", f"{op} is outside any block", "", hint)
        block.op = op
        if op.auxint or op.aux or "[" in rest or "{" in rest:
            block.auxint, block.aux, rest = self.read_payloads(op, rest.lstrip())
        controls, _, succs = rest.partition("->")
        self.read_args(number, block, controls)
        block.succs = list(self.blocks.use(number, succs))

    def read_op(self, text: str, known: dict[str, Op], noun: str) -> tuple[Op, str]:
        found = _OP.match(text)
        assert found
        name = found[1]
        if not name:
            raise _Mistake("syntax", f"expected the name of the {noun}", text)
        if name not in known:
            message = f"{self.definition.name} has no {noun} named {_quoted(name)}"
            raise _Mistake("unknown-op", message, name, suggest(name, known))
        return known[name], text[found.end() :]

    def read_payloads(self, op: Op, text: str) -> tuple[Any, Any, str]:
        auxint, text = self.read_payload(op, op.auxint, "[auxint]", text, 0)
        aux, text = self.read_payload(op, op.aux, "{aux}", text, None)
        return auxint, aux, text

    def read_payload(
        self, op: Op, payload: Payload | None, slot: str, text: str, omitted: Any
    ) -> tuple[Any, str]:
        if not text.startswith(slot[0]):
            if payload and payload.default is not None:
                return payload.default, text
            if payload and not payload.optional and not payload.holds(None):
                hint = f"expected {payload.description}"
                raise _Mistake("aux", f"{op} needs its {slot}", op.name, hint)
            return omitted, text
        if (end := closing_bracket(text, 0)) is None:
            raise _Mistake("syntax", f"this `{slot[0]}` is never closed", text)
        written = text[: end + 1]
        if payload is None:
            raise _Mistake("aux", f"{op} takes no {slot}", written, "remove it")
        try:
            value = payload.parse(written[1:-1].strip(), self.definition)
        except ValueError as error:
            message = f"{_quoted(written)} is no {slot[1:-1]} of {op}"
            raise _Mistake("aux", message, written, str(error)) from None
        return value, text[end + 1 :].lstrip()

    def type_named(self, name: str) -> Type:
        try:
            return self.definition.type_named(name)
        except ValueError as error:
            message = f"{_quoted(name)} is no type of {self.definition.name}"
            raise _Mistake("unknown-type", message, name, str(error)) from None

    def expect_ended(self) -> None:
        if self.block:
            hint = "its last line must be like `Plain -> b2` or `Ret v3`"
            mistake = _Mistake("syntax", f"{self.block} has no end", "", hint)
            self.report(self.label_line, mistake)

    def read_args(self, number: int, node: Node, text: str) -> None:
        node.args = self.values.use(number, text)
        for arg in node.args:
            arg.uses += 1

    def report_undefined(self) -> None:
        found = [(*each, "value") for each in self.values.undefined()]
        found += ((*each, "block") for each in self.blocks.undefined())
        for number, name, noun in sorted(found, key=lambda each: each[0]):
            message = f"there is no {noun} named {_quoted(name)}"
            self.report(number, _Mistake("undefined", message, name))

    def report(self, number: int, mistake: _Mistake) -> None:
        self.mistakes.append((number, mistake))
        if len(self.mistakes) == MAX_ERRORS:
            self.fail()

    def fail(self) -> None:
        wanted = {number for number, _ in self.mistakes}
        lines = enumerate(_lines(self.source.text), 1)
        texts = {number: line for number, line in lines if number in wanted}
        raise CompileError(
            Diagnostic(
                m.code, m.message, _place(self.source, n, texts[n], m.part), m.hint
            )
            for n, m in sorted(self.mistakes, key=lambda pair: pair[0])
        ) from None
