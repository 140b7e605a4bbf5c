"""SSA types whose identity the solver picks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import z3

from dslc.smt.terms import (
    FALSE,
    TRUE,
    Bits,
    Formula,
    all_of,
    any_of,
    equals,
    number,
    select,
)
from dslc.ssa import types
from dslc.ssa.kinds import ANY_TUPLES, Kind
from dslc.ssa.types import Type

PREDICATES: dict[str, Callable[[Type], bool]] = {
    "IsSigned": lambda t: t.signed,
    "IsUnsigned": lambda t: t.category == "int" and not t.signed,
    "IsInteger": lambda t: t.category == "int",
    "IsFloat": lambda t: t.category == "float",
    "IsBoolean": lambda t: t.category == "bool",
    "IsPtr": lambda t: t.category == "ptr",
    "IsMemory": lambda t: t.category == "mem",
    "IsFlags": lambda t: t.category == "flags",
    "IsTuple": lambda t: t.category == "tuple",
}
# These stand for every tuple and every declared type. There are two, since two may differ.
_OTHERS = *ANY_TUPLES, Type("a type", "opaque"), Type("another type", "opaque")
STAND_INS = frozenset(_OTHERS)


@dataclass(frozen=True, slots=True, eq=False)
class TypeTerm:
    """One of `options`. Of their guards, which are made on demand, just one holds."""

    options: tuple[Type, ...]
    guard: Callable[[Type], Formula]
    index: Callable[[], Bits] | None = None  # into `options`, if there is such a term

    def satisfies(self, test: Callable[[Type], bool]) -> Formula:
        passing = [option for option in self.options if test(option)]
        if len(passing) == len(self.options):
            return TRUE
        return any_of(map(self.guard, passing))

    def equals(self, other: TypeTerm) -> Formula:
        if self is other:
            return TRUE
        if self.index and other.index and self.options == other.options:
            return equals(self.index(), other.index())
        common = (option for option in self.options if option in other.options)
        return any_of(all_of([self.guard(t), other.guard(t)]) for t in common)

    def size(self) -> Bits:
        return self.measure(lambda of: of.size)

    def measure(self, of: Callable[[Type], int]) -> Bits:
        first, *others = dict.fromkeys(map(of, self.options))
        result = number(first, 64)
        for size in others:
            fitting = (self.guard(t) for t in self.options if of(t) == size)
            result = select(any_of(fitting), number(size, 64), result)
        return result

    def part(self, index: int) -> TypeTerm:
        """A tuple's field type, or void if there is no such field."""

        def of(whole: Type) -> Type:
            return whole.parts[index] if 0 <= index < len(whole.parts) else types.VOID

        options = tuple(dict.fromkeys(map(of, self.options)))
        return TypeTerm(options, lambda part: self.satisfies(lambda t: of(t) is part))


def known(of: Type) -> TypeTerm:
    return TypeTerm((of,), lambda _: TRUE)


def one_of(options: Sequence[Type], fresh: Callable[[int], Bits]) -> TypeTerm:
    """An unknown type. It is the first option where a model says nothing."""
    if len(options) == 1:
        return known(options[0])

    @cache
    def index() -> Bits:
        free, last = fresh(len(options).bit_length()), len(options) - 1
        return select(z3.ULT(free, last), free, number(last, free.size()))

    guard = cache(lambda option: index() == options.index(option))
    return TypeTerm(tuple(options), guard, index)


def tuple_of(parts: Sequence[TypeTerm]) -> TypeTerm:
    def guard(whole: Type) -> Formula:
        return all_of(p.guard(t) for p, t in zip(parts, whole.parts, strict=True))

    choices = product(*(part.options for part in parts))
    return TypeTerm(tuple(types.tuple_of(*choice) for choice in choices), guard)


def choose(test: Formula, then: TypeTerm, otherwise: TypeTerm) -> TypeTerm:
    def guard(option: Type) -> Formula:
        sides = (then, otherwise)
        return select(
            test, *(s.guard(option) if option in s.options else FALSE for s in sides)
        )

    return TypeTerm(tuple(dict.fromkeys(then.options + otherwise.options)), guard)


@cache
def held_by(kind: Kind, extra: tuple[Type, ...] = ()) -> tuple[Type, ...]:
    """The types of a kind, the widest signed one first. `extra` has the target's own."""
    if kind.parts:
        choices = product(*(held_by(part, extra) for part in kind.parts))
        return tuple(types.tuple_of(*choice) for choice in choices)
    held = kind.types or (*types.BASIC.values(), *extra)
    ordered = sorted(held, key=lambda t: (-t.bits, t not in types.INTEGERS, t.name))
    return (*ordered, *(() if kind.types else _OTHERS))


def may_stand_for(first: TypeTerm, second: TypeTerm) -> bool:
    """Whether a stand-in of the first may be a real type of the second."""
    real = (t for t in second.options if t not in STAND_INS)
    categories = {t.category for t in STAND_INS.intersection(first.options)}
    return any(t.category in categories for t in real)
