"""The types of SSA values. Types are interned, so `is` compares them."""

from __future__ import annotations

from typing import Literal

Category = Literal[
    "int", "bool", "float", "ptr", "mem", "flags", "void", "tuple", "opaque"
]


class Type:
    __slots__ = ("category", "name", "parts", "signed", "size")

    def __init__(
        self,
        name: str,
        category: Category,
        size: int = 0,
        signed: bool = False,
        parts: tuple[Type, ...] = (),
    ) -> None:
        self.name = name
        self.category = category
        self.size = size  # in bytes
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

_tuples: dict[tuple[Type, ...], Type] = {}
_opaque: dict[str, Type] = {}


def tuple_of(*parts: Type) -> Type:
    if known := _tuples.get(parts):
        return known
    name = ",".join(f"({part})" if part.parts else part.name for part in parts)
    return _tuples.setdefault(parts, Type(name, "tuple", parts=parts))


def same_numbers(first: Type, second: Type) -> bool:
    """Whether the types agree in width and in sign."""
    parts = map(same_numbers, first.parts, second.parts)
    return (first.size, first.signed) == (second.size, second.signed) and all(parts)


def opaque(name: str) -> Type:
    """Return the type that a `type NAME` declaration introduces."""
    return _opaque.setdefault(name, Type(name, "opaque"))
