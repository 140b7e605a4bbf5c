"""The types of the expression language."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from dslc.ssa.types import BFLOAT, WIDTHS

if TYPE_CHECKING:
    from dslc.model.expressions import Expr


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class ExprType:
    """A type. Each is one object, so `is` compares them."""

    name: str

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class IntType(ExprType):
    bits: int
    signed: bool

    @property
    def min(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def max(self) -> int:
        return (1 << self.bits - self.signed) - 1

    def wrap(self, value: int) -> int:
        return (value - self.min) % (1 << self.bits) + self.min


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class GenericInt(IntType):
    """An integer whose width is known only as a rule fires. Its `bits` is 0."""

    width: Expr


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class FloatType(ExprType):
    bits: int

    @property
    def format(self) -> int:
        """What the functions of `ssa.arith` take to tell this type."""
        return BFLOAT if self is BFLOAT16 else self.bits


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class RecordType(ExprType):
    """A `record` or `flags`. One that extends `base` starts with the base's fields."""

    target: str
    fields: dict[str, ExprType]
    base: RecordType | None
    is_flags: bool
    # Over its fields as variables; the base's are included.
    invariants: tuple[Expr, ...]
    is_attributes: bool = False  # it holds an op's named attributes


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class EnumType(ExprType):
    members: tuple[str, ...]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class OpaqueType(ExprType):
    """A user's type: any Python object, which only externs look into."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class TupleType(ExprType):
    parts: tuple[ExprType, ...]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class ListType(ExprType):
    """`[]T`. In a meaning, operands that repeat or are optional are a list too."""

    element: ExprType


INT8, INT16, INT32, INT64, INT128 = (
    IntType(f"int{bits}", bits, True) for bits in (8, 16, 32, 64, 128)
)
UINT8, UINT16, UINT32, UINT64, UINT128 = (
    IntType(f"uint{bits}", bits, False) for bits in (8, 16, 32, 64, 128)
)
INTEGERS = (INT8, INT16, INT32, INT64, INT128, UINT8, UINT16, UINT32, UINT64, UINT128)
FLOAT32, FLOAT64 = FloatType("float32", 32), FloatType("float64", 64)
FLOAT16, BFLOAT16 = FloatType("float16", 16), FloatType("bfloat16", 16)
BIGINT = ExprType("bigint")
BOOL = ExprType("bool")
STRING = ExprType("string")
MEM = ExprType("mem")
VOID = ExprType("void")
VALUE = ExprType("Value")
BLOCK = ExprType("Block")
TYPE = ExprType("Type")
OP = ExprType("Op")
SYM = ExprType("Sym")
ANY = ExprType("any")  # the contents of a structural op, which has no meaning to read

# These exist only while an expression is being checked.
UNTYPED_INT = ExprType("an untyped integer")
UNTYPED_FLOAT = ExprType("an untyped float")
UNTYPED_NIL = ExprType("nil")
PENDING = ExprType("a value whose type comes from its context")

NAMED: dict[str, ExprType] = {
    t.name: t for t in (*INTEGERS, FLOAT32, FLOAT64, BIGINT, BOOL, STRING, MEM, VOID)
}
NAMED |= {t.name: t for t in (VALUE, BLOCK, TYPE, OP, SYM)}
NAMED |= {"int": INT64, "uint": UINT64, "uintptr": UINT64, "ptr": UINT64, "byte": UINT8}

# A user's declaration of one of these names takes its place.
EXTRA: dict[str, ExprType] = {"float16": FLOAT16, "bfloat16": BFLOAT16}
EXTRA |= {
    name: IntType(name, bits, signed)
    for bits in WIDTHS
    for name, signed in ((f"int{bits}", True), (f"uint{bits}", False))
    if name not in NAMED
}

_tuples: dict[tuple[ExprType, ...], TupleType] = {}
_lists: dict[ExprType, ListType] = {}


def tuple_of(*parts: ExprType) -> TupleType:
    name = f"({', '.join(part.name for part in parts)})"
    return _tuples.setdefault(parts, TupleType(name, parts))


def list_of(element: ExprType) -> ListType:
    return _lists.setdefault(element, ListType(f"[]{element.name}", element))


def integer(bits: int, signed: bool) -> ExprType:
    name = f"{'' if signed else 'u'}int{bits}"
    return NAMED.get(name) or EXTRA[name]


@cache
def generic(width: Expr, signed: bool, label: str) -> GenericInt:
    """`label` names the width in messages."""
    return GenericInt(f"{'' if signed else 'u'}int<{label}>", 0, signed, width)


def with_sign(of: IntType, signed: bool) -> ExprType:
    if isinstance(of, GenericInt):
        return generic(of.width, signed, of.name.partition("<")[2][:-1])
    return integer(of.bits, signed)


def is_integer(of: ExprType) -> bool:
    return isinstance(of, IntType) or of is BIGINT


def within(of: ExprType) -> Iterator[ExprType]:
    """Yield the type, and those of its fields, parts and elements at any depth."""
    yield of
    inner = [*getattr(of, "parts", ()), *getattr(of, "fields", {}).values()]
    for part in [of.element] if isinstance(of, ListType) else inner:
        yield from within(part)


def contains(of: ExprType, test: Callable[[ExprType], bool]) -> bool:
    return any(map(test, within(of)))


def is_opaque(of: ExprType) -> bool:
    return isinstance(of, OpaqueType)


def assignable(given: ExprType, wanted: ExprType) -> bool:
    """Whether `given` is `wanted`, or a record that extends it."""
    if given is wanted:
        return True
    if isinstance(given, TupleType) and isinstance(wanted, TupleType):
        return len(given.parts) == len(wanted.parts) and all(
            map(assignable, given.parts, wanted.parts)
        )
    base = given.base if isinstance(given, RecordType) else None
    return base is not None and assignable(base, wanted)
