"""The signatures of built-in functions and attributes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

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
    types.BFLOAT16: types.UINT16,
    types.FLOAT16: types.UINT16,
    types.FLOAT32: types.UINT32,
    types.FLOAT64: UINT64,
}
_FLOAT_OF = {bits: of for of, bits in _BITS_OF.items()}
_FIXED = Family("a fixed-width integer", lambda t: isinstance(t, types.IntType), INT64)
_INTEGER = Family("an integer", types.is_integer, INT64)
_FLOAT = Family("a float", _BITS_OF.__contains__, types.FLOAT64)
_WORD = Family("a uint16, uint32 or uint64", _FLOAT_OF.__contains__, UINT64)
_BYTES = Family(
    "an integer of whole bytes", lambda t: _is_bytes(t, types.IntType), INT64
)
SCALAR = Family(
    "an integer of whole bytes, a float or a bool",
    lambda t: t is BOOL or _is_bytes(t, types.IntType) or _is_bytes(t, types.FloatType),
    INT64,
)


def _is_bytes(of: ExprType, sort: type[types.IntType | types.FloatType]) -> bool:
    return isinstance(of, sort) and of.bits > 0 and of.bits % 8 == 0


def _with_sign(signed: bool) -> Callable[[ExprType], ExprType]:
    return lambda of: types.with_sign(cast(types.IntType, of), signed)


FUNCTIONS: dict[str, Signature] = {
    **dict.fromkeys(("clz", "ctz", "popcount"), Signature([_FIXED], INT64)),
    "bswap": Signature([_BYTES], _same),
    "bitrev": Signature([_FIXED], _same),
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
# A user's helper of one of these names takes its place, as with those of `special_forms`.
YIELDING: dict[str, Signature] = {
    **dict.fromkeys(("floordiv", "floormod"), Signature([_INTEGER, _INTEGER], _same)),
    "signed": Signature([_FIXED], _with_sign(True)),
    "unsigned": Signature([_FIXED], _with_sign(False)),
    "range": Signature([INT64], types.list_of(INT64)),
    **dict.fromkeys(("all", "any"), Signature([types.list_of(BOOL)], BOOL)),
}
TYPE_METHODS: dict[str, Signature] = {
    **dict.fromkeys(TYPE_TESTS, Signature([TYPE], BOOL)),
    "Size": Signature([TYPE], INT64),
    "FieldType": Signature([TYPE, INT64], TYPE),
}
NAMES = frozenset({*FUNCTIONS, "load", "tuple"})
