"""The types of SSA values. Types are interned, so `is` compares them."""

from __future__ import annotations

from typing import Literal

# A float's format goes by its width, apart from bfloat16's.
BFLOAT = -16
Category = Literal[
    "int", "bool", "float", "ptr", "mem", "flags", "void", "tuple", "opaque"
]


class Type:
    __slots__ = ("bits", "category", "name", "parts", "signed", "size")

    def __init__(
        self,
        name: str,
        category: Category,
        size: int = 0,
        signed: bool = False,
        parts: tuple[Type, ...] = (),
        bits: int = 0,
    ) -> None:
        self.name = name
        self.category = category
        self.size = size  # in bytes
        self.bits = bits or 8 * size
        self.signed = signed
        self.parts = parts

    def __repr__(self) -> str:
        return self.name


INT8 = Type("int8", "int", 1, signed=True)
INT16 = Type("int16", "int", 2, signed=True)
INT32 = Type("int32", "int", 4, signed=True)
INT64 = Type("int64", "int", 8, signed=True)
UINT8 = Type("uint8", "int", 1)
UINT16 = Type("uint16", "int", 2)
UINT32 = Type("uint32", "int", 4)
UINT64 = Type("uint64", "int", 8)
BOOL = Type("bool", "bool", 1)
FLOAT32 = Type("float32", "float", 4)
FLOAT64 = Type("float64", "float", 8)
PTR = Type("ptr", "ptr", 8)
MEM = Type("mem", "mem")
FLAGS = Type("flags", "flags")
VOID = Type("void", "void")

INTEGERS = (INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64)
BASIC = {t.name: t for t in (*INTEGERS, BOOL, FLOAT32, FLOAT64, PTR, MEM, FLAGS, VOID)}

WIDTHS = range(1, 65)
FLOAT16, BFLOAT16 = Type("float16", "float", 2), Type("bfloat16", "float", 2)
# An integer of 32 or of 64 bits, as the machine decides. The interpreter gives it 64.
INDEX = Type("index", "int", 8, signed=True)
_SIGNED = {
    bits: BASIC.get(f"int{bits}")
    or Type(f"int{bits}", "int", (bits + 7) // 8, signed=True, bits=bits)
    for bits in WIDTHS
}
# A target has one of these only if an op of its own can hold it.
EXTRA = {
    t.name: t
    for t in (*_SIGNED.values(), FLOAT16, BFLOAT16, INDEX)
    if t.name not in BASIC
}

_tuples: dict[tuple[Type, ...], Type] = {}
_opaque: dict[str, Type] = {}


def integer(bits: int) -> Type:
    """Return the signed integer type of a width from 1 to 64."""
    return _SIGNED[bits]


def float_format(of: Type) -> int:
    """What the functions of `arith` take to tell a float type."""
    return BFLOAT if of is BFLOAT16 else of.bits


def tuple_of(*parts: Type) -> Type:
    if known := _tuples.get(parts):
        return known
    name = ",".join(f"({part})" if part.parts else part.name for part in parts)
    return _tuples.setdefault(parts, Type(name, "tuple", parts=parts))


def same_numbers(first: Type, second: Type) -> bool:
    """Whether the types agree in width and in sign."""
    parts = map(same_numbers, first.parts, second.parts)
    return (first.bits, first.signed) == (second.bits, second.signed) and all(parts)


def opaque(name: str) -> Type:
    """Return the type that a `type NAME` declaration introduces."""
    return _opaque.setdefault(name, Type(name, "opaque"))
