"""The signatures of built-in functions and attributes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from dslc.model import types
from dslc.model.types import BOOL, INT32, INT64, MEM, TYPE, UINT64, VALUE, ExprType

VALUE_ATTRIBUTES = {
    "Op": types.OP,
    "Type": TYPE,
    "Uses": INT32,
    "ID": INT32,
    "Block": types.BLOCK,
    "AuxInt": INT64,
}
TYPE_TESTS = (
    "IsSigned", "IsUnsigned", "IsInteger", "IsFloat", "IsBoolean", "IsPtr", "IsMemory",
    "IsFlags", "IsTuple",
)  # fmt: skip


class Family(NamedTuple):
    """The types that a built-in's variable may stand for."""

    description: str
    holds: Callable[[ExprType], bool]
    default: ExprType  # for untyped arguments


class Signature(NamedTuple):
    params: Sequence[ExprType | Family]
    result: ExprType | Callable[[ExprType], ExprType]  # from the first family's type


def _same(of: ExprType) -> ExprType:
    return of


_BITS_OF: dict[ExprType, ExprType] = {
    types.FLOAT32: types.UINT32,
    types.FLOAT64: UINT64,
}
_FLOAT_OF = {bits: of for of, bits in _BITS_OF.items()}
_FIXED = Family("a fixed-width integer", lambda t: isinstance(t, types.IntType), INT64)
_INTEGER = Family("an integer", types.is_integer, INT64)
_FLOAT = Family("a float", _BITS_OF.__contains__, types.FLOAT64)
_WORD = Family("a uint32 or uint64", _FLOAT_OF.__contains__, UINT64)
SCALAR = Family(
    "an integer, a float or a bool",
    lambda t: t is BOOL or isinstance(t, types.IntType | types.FloatType),
    INT64,
)

FUNCTIONS: dict[str, Signature] = {
    **dict.fromkeys(("clz", "ctz", "popcount"), Signature([_FIXED], INT64)),
    **dict.fromkeys(("bswap", "bitrev"), Signature([_FIXED], _same)),
    **dict.fromkeys(("min", "max"), Signature([_INTEGER, _INTEGER], _same)),
    **dict.fromkeys(
        ("sqrt", "floor", "ceil", "trunc", "round", "roundeven", "abs"),
        Signature([_FLOAT], _same),
    ),
    "rotl": Signature([_FIXED, _INTEGER], _same),
    "isnan": Signature([_FLOAT], BOOL),
    "fma": Signature([_FLOAT, _FLOAT, _FLOAT], _same),
    "floatbits": Signature([_FLOAT], _BITS_OF.__getitem__),
    "frombits": Signature([_WORD], _FLOAT_OF.__getitem__),
    "store": Signature([MEM, UINT64, SCALAR], MEM),
    "address": Signature([types.SYM], UINT64),
    "contents": Signature([VALUE], UINT64),
}
TYPE_METHODS: dict[str, Signature] = {
    **dict.fromkeys(TYPE_TESTS, Signature([TYPE], BOOL)),
    "Size": Signature([TYPE], INT64),
    "FieldType": Signature([TYPE, INT64], TYPE),
}
NAMES = frozenset({*FUNCTIONS, "load", "tuple"})
