"""Hides products and quotients from the solver, which is hopeless with their circuits.

Sums and products become polynomials, whose coefficients are terms over the payloads.
What is still a product or a quotient then becomes a variable, of which the solver knows
little more than that equal operands give equal results. If that weaker formula cannot
hold, neither can the original.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

import z3

from dslc.smt.terms import (
    Bits,
    Formula,
    all_of,
    any_of,
    equals,
    implies,
    number,
    resize,
    select,
    with_children,
)

_SIGNED = {z3.Z3_OP_BSDIV: True, z3.Z3_OP_BUDIV: False}
_REMAINDERS = {z3.Z3_OP_BSREM: True, z3.Z3_OP_BUREM: False}
_RING = {z3.Z3_OP_BADD, z3.Z3_OP_BSUB, z3.Z3_OP_BNEG, z3.Z3_OP_BMUL, z3.Z3_OP_BSHL}
_EXTENSIONS = {z3.Z3_OP_ZERO_EXT, z3.Z3_OP_SIGN_EXT}
_MOST_MONOMIALS = 64

# A monomial is the sorted numbers of its factors in `_Abstraction.atoms`.
_Polynomial = dict[tuple[int, ...], Bits]


class Payloads:
    """Tells which terms are known when a rule fires."""

    def __init__(self, payloads: Iterable[Bits]) -> None:
        # Each entry keeps its term alive, or z3 would reuse the ID.
        self._known = {term.get_id(): (term, True) for term in payloads}

    def determine(self, term: z3.ExprRef) -> bool:
        key = term.get_id()
        if key not in self._known:
            variable = term.decl().kind() == z3.Z3_OP_UNINTERPRETED
            fixed = not variable and all(map(self.determine, term.children()))
            self._known[key] = term, fixed
        return self._known[key][1]


def abstract(formula: Formula, payloads: Payloads) -> Formula:
    abstraction = _Abstraction(payloads)
    return all_of([abstraction.term(formula), *abstraction.axioms])


class _Abstraction:
    def __init__(self, payloads: Payloads) -> None:
        self.payloads = payloads
        self.axioms: list[Formula] = []
        self.done: dict[int, z3.ExprRef] = {}
        self.expanded: dict[tuple[int, int], _Polynomial] = {}
        self.atoms: list[Bits] = []
        self.products: list[tuple[Bits, Bits, Bits]] = []
        self.quotients: list[tuple[bool, Bits, Bits, Bits]] = []

    def term(self, term: z3.ExprRef) -> z3.ExprRef:
        key = term.get_id()
        if key not in self.done:
            self.done[key] = self._rebuild(term)
        return self.done[key]

    def _rebuild(self, term: z3.ExprRef) -> z3.ExprRef:
        kind, children = term.decl().kind(), term.children()
        if not children:
            return term
        if kind in _SIGNED:
            return self.quotient(_SIGNED[kind], *map(self.term, children))
        low_bits = kind == z3.Z3_OP_EXTRACT and term.params()[1] == 0
        if kind in _RING or kind in _REMAINDERS or low_bits:
            value = self.total(self.polynomial(term, term.size()), term.size())
            if kind in _REMAINDERS:
                self.bound_remainder(
                    _REMAINDERS[kind], value, *map(self.term, children)
                )
            return value
        return with_children(term, [self.term(child) for child in children])

    def polynomial(self, term: Bits, width: int) -> _Polynomial:
        """The low `width` bits of `term`."""
        key = term.get_id(), width
        if key not in self.expanded:
            self.expanded[key] = self._expand(term, width)
        return self.expanded[key]

    def _expand(self, term: Bits, width: int) -> _Polynomial:
        kind, children = term.decl().kind(), term.children()
        minus: _Polynomial = {(): number(-1, width)}
        if kind == z3.Z3_OP_EXTRACT and term.params()[1] == 0:
            return self.polynomial(children[0], width)
        if kind in (*_EXTENSIONS, z3.Z3_OP_CONCAT) and children[-1].size() >= width:
            return self.polynomial(children[-1], width)
        if kind == z3.Z3_OP_BSHL:
            power = resize(number(1, term.size()) << self.term(children[1]), width)
            factor = self.atom(power, self.payloads.determine(children[1]))
            return self.multiply(self.polynomial(children[0], width), factor, width)
        if kind not in (*_RING, *_REMAINDERS, z3.Z3_OP_BNOT):
            whole = resize(self.term(term), width)
            return self.atom(whole, self.payloads.determine(term))
        first, *others = (self.polynomial(child, width) for child in children)
        if kind == z3.Z3_OP_BMUL:
            return reduce(lambda p, q: self.multiply(p, q, width), others, first)
        if kind == z3.Z3_OP_BADD:
            return reduce(_add, others, first)
        if kind in _REMAINDERS:
            ratio = self.quotient(_REMAINDERS[kind], *map(self.term, children))
            factor = self.atom(resize(ratio, width), self.payloads.determine(term))
            others = [self.multiply(others[0], factor, width)]
        if others:
            return _add(first, self.multiply(others[0], minus, width))
        negated = self.multiply(first, minus, width)
        return negated if kind == z3.Z3_OP_BNEG else _add(negated, minus)

    def atom(self, term: Bits, is_coefficient: bool) -> _Polynomial:
        term = z3.simplify(term)
        if is_coefficient or z3.is_bv_value(term):
            return {(): term}
        if not any(atom.eq(term) for atom in self.atoms):
            self.atoms.append(term)
        index = [atom.get_id() for atom in self.atoms].index(term.get_id())
        return {(index,): number(1, term.size())}

    def multiply(
        self, first: _Polynomial, second: _Polynomial, width: int
    ) -> _Polynomial:
        if len(first) * len(second) > _MOST_MONOMIALS:
            whole = self.product(self.total(first, width), self.total(second, width))
            return self.atom(whole, False)
        parts = (
            {tuple(sorted(left + right)): a * b}
            for left, a in first.items()
            for right, b in second.items()
        )
        return reduce(_add, parts)

    def total(self, polynomial: _Polynomial, width: int) -> Bits:
        result = number(0, width)
        for monomial, coefficient in sorted(polynomial.items(), key=lambda p: p[0]):
            coefficient = z3.simplify(coefficient, som=True)
            if monomial:
                factors = reduce(self.product, (self.atoms[i] for i in monomial))
                constant = z3.is_bv_value(coefficient)
                scale = z3.BitVecRef.__mul__ if constant else self.product
                coefficient = scale(coefficient, factors)
            result += coefficient
        return result

    def product(self, x: Bits, y: Bits) -> Bits:
        for a, b, known in self.products:
            if (a.eq(x) and b.eq(y)) or (a.eq(y) and b.eq(x)):
                return known
        width = x.size()
        result = z3.BitVec(f"product!{len(self.products)}", width)
        for p, q in (x, y), (y, x):
            for factor, value in (0, number(0, width)), (1, q), (-1, -q):
                self.axioms.append(implies(p == factor, result == value))
        for earlier in self.products:
            common = min(width, earlier[2].size())
            a, b, known, p, q, own = (
                resize(t, common) for t in (*earlier, x, y, result)
            )
            same = [all_of([equals(a, s), equals(b, t)]) for s, t in ((p, q), (q, p))]
            self.axioms.append(implies(any_of(same), known == own))
        self.products.append((x, y, result))
        return result

    def bound_remainder(self, signed: bool, rest: Bits, x: Bits, y: Bits) -> None:
        own, dividend, divisor = (_magnitude(t, signed) for t in (rest, x, y))
        bounds = [z3.ULT(own, divisor), z3.ULE(own, dividend)]
        if signed:
            bounds.append(implies(rest != 0, (rest < 0) == (x < 0)))
        self.axioms.append(implies(y != 0, all_of(bounds)))

    def quotient(self, signed: bool, x: Bits, y: Bits) -> Bits:
        """Quotients are 64 bits wide, so that those of extended operands are alike."""
        width = x.size()
        x, y = (z3.simplify(resize(t, max(width, 64), signed)) for t in (x, y))
        alike = [q for q in self.quotients if q[1].size() == x.size()]
        for sign, a, b, known in alike:
            if sign == signed and a.eq(x) and b.eq(y):
                return resize(known, width)
        result = z3.BitVec(f"quotient!{len(self.quotients)}", x.size())
        sizes = (_magnitude(t, signed) for t in (result, x))
        self.axioms.append(implies(y != 0, z3.ULE(*sizes)))
        for sign, a, b, known in alike:
            same = [equals(a, x), equals(b, y)]
            if sign != signed:
                same += [x >= 0, y > 0]
            self.axioms.append(implies(all_of(same), known == result))
        self.quotients.append((signed, x, y, result))
        return resize(result, width)


def _magnitude(x: Bits, signed: bool) -> Bits:
    return select(x < 0, -x, x) if signed else x


def _add(first: _Polynomial, second: _Polynomial) -> _Polynomial:
    shared = {key: first[key] + second[key] for key in first if key in second}
    return first | second | shared
