"""A function's arguments and results as people write them."""

from __future__ import annotations

from typing import Any

from dslc.errors import DslcError
from dslc.ssa.poison import POISON
from dslc.ssa.text.floats import format_float, parse_float
from dslc.ssa.text.literals import read_literal
from dslc.ssa.types import BOOL, Type, float_format

_BOOLS = {"false": 0, "true": 1, "0": 0, "1": 1}


def parse_argument(text: str, of: Type, as_bits: bool = False) -> Any:
    """Read a number, signed or unsigned, or for other types a Python literal."""
    bits = of.bits
    if text == "poison" and bits:
        return POISON
    try:
        if not bits:
            return read_literal(text)
        if of is BOOL:
            return _BOOLS[text]
        if of.category == "float" and not as_bits:
            return parse_float(text, float_format(of))
        if -(1 << bits - 1) <= (value := int(text, 0)) < 1 << bits:
            return value
    except (ValueError, KeyError, OverflowError):
        pass
    raise DslcError(f"the argument `{text}` is no {of}")


def format_result(result: Any, of: Type, as_bits: bool = False) -> str:
    bits = of.bits
    if not bits or as_bits or result is POISON:
        return repr(result)
    if of is BOOL:
        return "true" if result else "false"
    if of.category == "float":
        return format_float(result, float_format(of))
    negative = of.signed and result >> bits - 1
    return str(result - (1 << bits) if negative else result)
