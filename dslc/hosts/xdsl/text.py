"""Reads and writes MLIR text, and names values as the file that they came from does."""

from __future__ import annotations

from collections.abc import Sequence
from io import StringIO
from itertools import count
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from xdsl.context import Context
from xdsl.dialects.builtin import UNKNOWN_LOC
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.universe import Universe

from dslc.diagnostics import Source

MAX_BYTES = 1 << 28
_NAMES: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
_NEW = count(1)


class _Parser(Parser):  # type: ignore[misc]
    """xDSL forgets a name such as `%3`."""

    def _register_ssa_definition(
        self, name: str, values: Sequence[Any], span: Any
    ) -> None:
        super()._register_ssa_definition(name, values, span)
        for i, value in enumerate(values):
            _NAMES[value] = f"{name}#{i}" if len(values) > 1 else name


class _LinePrinter(Printer):  # type: ignore[misc]
    def print_ssa_value(self, value: Any) -> str:
        self.print_string(name := label(value))
        return name[1:]


def _context() -> Any:
    context = Context(allow_unregistered=True)
    for name, factory in Universe.get_multiverse().all_dialects.items():
        context.register_dialect(name, factory)
    return context


def read(path: Path) -> Any:
    return _Parser(
        _context(), Source.read(path, MAX_BYTES).text, str(path)
    ).parse_module()


def write(module: Any) -> str:
    """Locations are printed if there are any, and so are resources such as weights."""
    has_locations = any(op.location != UNKNOWN_LOC for op in module.walk())
    printer = Printer(stream := StringIO(), print_debuginfo=has_locations)
    printer.print_op(module)
    context = _context()
    printer.print_metadata(map(context.get_dialect, printer._dialect_resources))
    return f"{stream.getvalue()}\n"


def label(value: Any) -> str:
    if isinstance(value, Operation):
        return ", ".join(map(label, value.results))
    if isinstance(value, tuple):
        return ", ".join(map(label, value))
    if value not in _NAMES:
        _NAMES[value] = value.name_hint or f"new{next(_NEW)}"
    return f"%{_NAMES[value]}"


def labels(value: Any) -> list[str]:
    """`%3`, and `@function:%3`."""
    names = [label(value).replace(" ", "")]
    op = getattr(value, "op", value)
    while op and not (symbol := op.get_attr_or_prop("sym_name")):
        op = op.parent_op()
    return [*names, *(f"@{symbol.data}:{name}" for name in names if op)]


def show(value: Any) -> str:
    op = getattr(value, "op", value)
    if not isinstance(op, Operation):
        return label(value)
    if op.regions:
        return f"{label(op)} = {op.name} …"
    _LinePrinter(stream := StringIO()).print_op(op)
    return stream.getvalue()
