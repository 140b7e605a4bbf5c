"""Replaces float products and quotients by variables, of which a few exact facts are known.

A multiplier or a divider of 64 bits is too much for z3. The new formula has every model
of the old, so it can only show that there is none.
"""

from __future__ import annotations

from typing import NamedTuple

import z3

from dslc.smt.terms import TRUE, Formula, all_of, any_of, implies, with_children

_PRODUCT, _QUOTIENT = z3.Z3_OP_FPA_MUL, z3.Z3_OP_FPA_DIV


class _Operation(NamedTuple):
    """Where `when` holds, `size` is the product or the quotient of two magnitudes."""

    kind: int
    left: z3.FPRef
    right: z3.FPRef
    size: z3.FPRef
    when: Formula = TRUE


def abstract_floats(formula: Formula) -> Formula:
    abstraction = _Abstraction()
    return all_of([abstraction.term(formula), *abstraction.axioms])


class _Abstraction:
    def __init__(self) -> None:
        self.axioms: list[Formula] = []
        self.done: dict[int, z3.ExprRef] = {}
        self.operations: list[_Operation] = []

    def term(self, term: z3.ExprRef) -> z3.ExprRef:
        if (key := term.get_id()) not in self.done:
            self.done[key] = self._rebuild(term)
        return self.done[key]

    def _rebuild(self, term: z3.ExprRef) -> z3.ExprRef:
        if not z3.is_app(term) or not term.num_args():
            return term
        kind, children = term.decl().kind(), [*map(self.term, term.children())]
        if kind not in (_PRODUCT, _QUOTIENT) or not children[0].eq(z3.RNE()):
            return with_children(term, children)
        _, x, y = children
        size = z3.FreshConst(x.sort())
        value = z3.If(z3.fpIsNegative(x) == z3.fpIsNegative(y), size, z3.fpNeg(size))
        self._add(_Operation(kind, z3.fpAbs(x), z3.fpAbs(y), size))
        if kind == _PRODUCT:
            self.axioms += (
                implies(b == _number(2, b), value == z3.fpAdd(z3.RNE(), a, a))
                for a, b in ((x, y), (y, x))
            )
        else:
            is_exact, inverse = _reciprocal(z3.fpAbs(y))
            self._add(_Operation(_PRODUCT, z3.fpAbs(x), inverse, size, is_exact))
        return value

    def _add(self, new: _Operation) -> None:
        facts = _facts(new)
        for old in self.operations:
            if old.kind == new.kind and old.size.sort() == new.size.sort():
                same = any_of(
                    all_of([a == old.left, b == old.right]) for a, b in _orders(new)
                )
                facts.append(implies(all_of([old.when, same]), new.size == old.size))
        self.axioms.append(implies(new.when, all_of(facts)))
        self.operations.append(new)


def _orders(operation: _Operation) -> list[tuple[z3.FPRef, z3.FPRef]]:
    kind, left, right, *_ = operation
    return [(left, right), (right, left)] if kind == _PRODUCT else [(left, right)]


def _facts(operation: _Operation) -> list[Formula]:
    """z3's `==` on floats is identity, with one NaN."""
    kind, left, right, size, _ = operation
    zero, infinity = z3.fpIsZero, z3.fpIsInf
    tests = [(zero, infinity), (infinity, zero)]
    if kind == _QUOTIENT:
        tests = [(zero, zero), (infinity, infinity)]
    invalid = (all_of([first(left), second(right)]) for first, second in tests)
    is_nan = any_of([z3.fpIsNaN(left), z3.fpIsNaN(right), *invalid])
    one = _number(1, size)
    facts = [z3.fpIsNaN(size) == is_nan, z3.Not(z3.fpIsNegative(size))]
    for a, b in _orders(operation):
        facts.append(implies(b == one, size == a))
        facts.append(implies(all_of([zero(a), z3.Not(is_nan)]), zero(size)))
    if kind == _QUOTIENT:
        facts.append(implies(all_of([left == right, z3.Not(is_nan)]), size == one))
    return facts


def _reciprocal(x: z3.FPRef) -> tuple[Formula, z3.FPRef]:
    """Whether a magnitude is a power of two with a normal reciprocal, and if so that."""
    fraction, bits = x.sbits() - 1, z3.fpToIEEEBV(x)
    twice_one = (1 << x.ebits()) - 2 << fraction
    is_exact = all_of(
        [z3.fpIsNormal(x), z3.Extract(fraction - 1, 0, bits) == 0, bits != twice_one]
    )
    return is_exact, z3.fpBVToFP(twice_one - bits, x.sort())


def _number(value: int, like: z3.FPRef) -> z3.FPRef:
    return z3.FPVal(value, None, like.sort())
