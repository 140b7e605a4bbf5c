"""Reads and writes MLIR text, and names values as the file that they came from does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import StringIO
from itertools import count
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from xdsl.context import Context
from xdsl.dialects.builtin import UNKNOWN_LOC, AnyFloat, DenseIntOrFPElementsAttr, i1
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.universe import Universe

from dslc.diagnostics import Source

MAX_BYTES = 1 << 28
_NAMES: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
_NEW = count(1)


class _Parser(Parser):  # type: ignore[misc]
    class _TensorLiteralElement(Parser._TensorLiteralElement):  # type: ignore[misc]
        def to_type(self, parser: Any, type: Any) -> Any:
            """A float in hexadecimal, as an infinity is, gives its bits. xDSL takes it for a number."""
            of = getattr(type, "element_type", type)  # of a complex number
            if not isinstance(of, AnyFloat) or "0x" not in self.span.text:
                return super().to_type(parser, type)
            words = (self.value,) if of is type else self.value
            data = b"".join(x.to_bytes(of.compile_time_size, "little") for x in words)
            numbers = tuple(of.iter_unpack(data))
            return numbers[0] if of is type else numbers

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> Any:
        dense = super().parse_dense_int_or_fp_elements_attr(type)
        if dense.get_element_type() == i1 and set(dense.data.data) - {0, 0xFF}:
            self.raise_error("xDSL cannot read packed bits; write them as a list")
        return dense

    def _register_ssa_definition(
        self, name: str, values: Sequence[Any], span: Any
    ) -> None:
        """xDSL forgets a name such as `%3`."""
        super()._register_ssa_definition(name, values, span)
        for i, value in enumerate(values):
            _NAMES[value] = f"{name}#{i}" if len(values) > 1 else name


class _Printer(Printer):  # type: ignore[misc]
    def print_float(self, value: float, type: Any) -> None:
        if type.bitwidth > 64:  # xDSL holds it as a float64, but cannot print it
            self.print_string(f"{value:.16e}")
        else:
            super().print_float(value, type)


class _LinePrinter(_Printer):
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


def _needs_list(dense: Any) -> bool:
    """Whether xDSL might merge zeros of both signs, or write bytes that MLIR packs otherwise."""
    data, of = dense.data.data, dense.get_element_type()
    size = of.compile_time_size
    if data == data[:size] * len(dense):
        return False
    return bool(dense.is_splat() or getattr(of, "bitwidth", 8 * size) != 8 * size)


@contextmanager
def _exact_elements() -> Iterator[None]:
    """Ops print their dense attributes themselves, so a printer cannot see to this."""
    cls: Any = DenseIntOrFPElementsAttr
    own = cls.print_without_type

    def print_elements(dense: Any, printer: Any) -> None:
        if not _needs_list(dense):
            own(dense, printer)
            return
        printer.print_string("dense")
        with printer.in_angle_brackets():
            dense._print_dense_list(dense.get_values(), dense.get_shape(), printer)

    cls.print_without_type = print_elements
    try:
        yield
    finally:
        cls.print_without_type = own


def write(module: Any) -> str:
    """Locations are printed if there are any, and so are resources such as weights."""
    has_locations = any(op.location != UNKNOWN_LOC for op in module.walk())
    printer = _Printer(stream := StringIO(), print_debuginfo=has_locations)
    with _exact_elements():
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
