"""Shows identities of sums and bitwise operators, at a cost that no width raises.

A word is put in the form of a sum of multiples of products, where a product is the `&` of
some atoms: `x | y` is `x + y - (x & y)`. The empty product has every bit set, so is -1.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import reduce
from typing import NamedTuple

import z3

from dslc.smt.terms import Bits, Formula

_Sum = dict[frozenset[Hashable], int]
_ONES: frozenset[Hashable] = frozenset()
_MOST_PRODUCTS = 256
# `x op y` is `a*x + a*y + b*(x & y)`.
_BITWISE = {z3.Z3_OP_BAND: (0, 1), z3.Z3_OP_BOR: (1, -1), z3.Z3_OP_BXOR: (1, -2)}


class _Form(NamedTuple):
    products: _Sum
    is_bitwise: bool = False  # each bit depends on the same bit of the atoms alone


def denies_an_identity(goal: Formula) -> bool:
    """Whether the goal asks for two words to differ that, given its equalities, cannot."""
    words: dict[bool, list[list[Bits]]] = {True: [], False: []}
    for holds, atom in _conjuncts(goal, True):
        if z3.is_eq(atom) and z3.is_bv(atom.arg(0)):
            words[holds].append(atom.children())
    for left, right in words[False]:
        forms = _Forms(left.size(), words[True])
        if forms.of(left).products == forms.of(right).products:
            return True
    return False


def _conjuncts(formula: Formula, holds: bool) -> Iterator[tuple[bool, Formula]]:
    kind = formula.decl().kind() if z3.is_app(formula) else None
    if kind == z3.Z3_OP_NOT:
        yield from _conjuncts(formula.arg(0), not holds)
    elif kind == (z3.Z3_OP_AND if holds else z3.Z3_OP_OR):
        for part in formula.children():
            yield from _conjuncts(part, holds)
    else:
        yield holds, formula


class _Forms:
    def __init__(self, width: int, equalities: list[list[Bits]]) -> None:
        self.modulus = 1 << width
        self.known: dict[int, _Form] = {}
        self.equal = {
            left.get_id(): right for left, right in equalities if not left.num_args()
        }

    def of(self, word: Bits) -> _Form:
        if (key := word.get_id()) not in self.known:
            self.known[key] = _atom(key)  # where an equality leads back to it
            self.known[key] = self._form(word, key)
        return self.known[key]

    def _form(self, word: Bits, key: int) -> _Form:
        kind = word.decl().kind()
        if kind == z3.Z3_OP_BNUM:
            return self._sum((-word.as_long(), {_ONES: 1}))
        if key in self.equal:
            return self.of(self.equal[key])
        if kind in _BITWISE:
            parts = map(self.of, word.children())
            return reduce(lambda x, y: self._bitwise(kind, x, y), parts)
        if kind == z3.Z3_OP_BNOT:
            return self._complement(self.of(word.arg(0)))
        if kind in (z3.Z3_OP_BADD, z3.Z3_OP_BSUB, z3.Z3_OP_BNEG):
            first, *rest = (self.of(part).products for part in word.children())
            sign = 1 if kind == z3.Z3_OP_BADD else -1
            return self._sum((1 if rest else sign, first), *((sign, p) for p in rest))
        return _atom(key)

    def _sum(self, *terms: tuple[int, _Sum]) -> _Form:
        total: defaultdict[frozenset[Hashable], int] = defaultdict(int)
        for factor, products in terms:
            for atoms, multiple in products.items():
                total[atoms] += factor * multiple
        kept = {
            atoms: n % self.modulus for atoms, n in total.items() if n % self.modulus
        }
        return _Form(kept, is_bitwise=kept in ({}, {_ONES: 1}))

    def _complement(self, x: _Form) -> _Form:
        return _Form(
            self._sum((1, {_ONES: 1}), (-1, x.products)).products, x.is_bitwise
        )

    def _bitwise(self, kind: int, x: _Form, y: _Form) -> _Form:
        for one, other in (x, y), (y, x):
            if kind == z3.Z3_OP_BXOR and one.products == {_ONES: 1}:
                return self._complement(other)
        small = len(x.products) * len(y.products) <= _MOST_PRODUCTS
        first, second = (
            (
                each
                if small and each.is_bitwise
                else _atom(frozenset(each.products.items()))
            ).products
            for each in (x, y)
        )
        alone, both = _BITWISE[kind]
        joint = (
            (both * m * n, {a | b: 1})
            for a, m in first.items()
            for b, n in second.items()
        )
        return _Form(self._sum((alone, first), (alone, second), *joint).products, True)


def _atom(key: Hashable) -> _Form:
    return _Form({frozenset([key]): 1}, is_bitwise=True)
