"""Kinds: what an op asks of an operand, or promises of its result."""

from __future__ import annotations

from typing import NamedTuple

from dslc.ssa import types
from dslc.ssa.types import Type


class Kind(NamedTuple):
    name: str
    types: frozenset[Type] = frozenset()  # empty for ANY and for tuples
    parts: tuple[Kind, ...] = ()
    # A register holds a narrow integer below arbitrary bits, and a float32 widened.
    register: bool = False
    # The kinds of flags that this one extends, and so may stand in for.
    bases: tuple[str, ...] = ()
    # Set where an op's meaning depends on the sign. Other integer kinds hold both signs.
    signed: bool | None = None
    # Set for an integer of any width. Within a signature, one variable is one width.
    variable: str = ""

    def holds(self, of: Type) -> bool:
        """Whether a value of this kind may have the type `of`."""
        if self.parts:
            return len(of.parts) == len(self.parts) and all(
                map(Kind.holds, self.parts, of.parts)
            )
        return of in self.types or self is ANY

    def suits_sign(self, of: Type) -> bool:
        """Whether `of` has the sign that this kind asks for, if it asks for one."""
        if self.parts:
            return all(map(Kind.suits_sign, self.parts, of.parts))
        return self.signed in (None, of.signed)

    def reads_sign(self) -> bool:
        return self.signed is not None or any(map(Kind.reads_sign, self.parts))

    def has_flags(self) -> bool:
        return types.FLAGS in self.types or any(map(Kind.has_flags, self.parts))

    def accepts(self, given: Kind) -> bool:
        """Whether a value of kind `given` may stand where this kind is asked for."""
        if self is ANY or given is ANY:
            return True
        if self.parts or given.parts:
            return len(given.parts) == len(self.parts) and all(
                map(Kind.accepts, self.parts, given.parts)
            )
        if types.FLAGS in self.types:
            return self.name == given.name or self.name in given.bases
        return not self.types.isdisjoint(given.types)

    def __repr__(self) -> str:
        return self.name


ANY = Kind("any")
INT8 = Kind("int8", frozenset({types.INT8, types.UINT8}))
INT16 = Kind("int16", frozenset({types.INT16, types.UINT16}))
INT32 = Kind("int32", frozenset({types.INT32, types.UINT32}))
INT64 = Kind("int64", frozenset({types.INT64, types.UINT64, types.PTR}))
BOOL = Kind("bool", frozenset({types.BOOL}))
FLOAT32 = Kind("float32", frozenset({types.FLOAT32}))
FLOAT64 = Kind("float64", frozenset({types.FLOAT64}))
MEM = Kind("mem", frozenset({types.MEM}))
VOID = Kind("void", frozenset({types.VOID}))

BASIC = (INT8, INT16, INT32, INT64, BOOL, FLOAT32, FLOAT64, MEM, VOID)


def tuple_of(*parts: Kind) -> Kind:
    return Kind(f"({', '.join(part.name for part in parts)})", parts=parts)


def integer(bits: int, signed: bool) -> Kind:
    """Return the kind of one width and one sign. Pointers are unsigned."""
    both = next(kind for kind in BASIC if kind.name == f"int{bits}")
    held = frozenset(of for of in both.types if of.signed == signed)
    return Kind(f"{'' if signed else 'un'}signed {both}", held, signed=signed)


def any_integer(variable: str) -> Kind:
    extra = (of for of in types.EXTRA.values() if of.category == "int")
    held = frozenset({*types.INTEGERS, types.PTR, *extra})
    return Kind("an integer", held, variable=variable)


def named(name: str) -> Kind:
    """Return the kind of a type such as `int8`, `int7`, `index` or `float16`."""
    if name in types.EXTRA:
        return Kind(name, frozenset({types.EXTRA[name]}))
    return next(kind for kind in BASIC if kind.name == name)


def integer_register(name: str) -> Kind:
    held = frozenset({*types.INTEGERS, types.BOOL, types.PTR})
    return Kind(name, held, register=True)


def float_register(name: str) -> Kind:
    return Kind(name, frozenset({types.FLOAT32, types.FLOAT64}), register=True)


def flags(name: str, *bases: str) -> Kind:
    return Kind(name, frozenset({types.FLAGS}), bases=bases)


def opaque(name: str) -> Kind:
    return Kind(name, frozenset({types.opaque(name)}))


# In a proof, these stand for tuples whose parts are left open.
ANY_TUPLES = Type("a tuple", "tuple"), Type("another tuple", "tuple")
