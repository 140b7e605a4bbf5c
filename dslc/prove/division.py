"""Solves formulas with division as arithmetic, for all divisors at once.

The variables of a division are split by sign. If that is not enough, the divisor is
split by its number of bits, which fixes any shift count that it determines.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, product
from math import floor

import z3

from dslc.prove.solver import (
    IMPOSSIBLE,
    UNDECIDED,
    Answer,
    Budget,
    Model,
    is_true_in,
    model_of,
    value_in,
)
from dslc.prove.terms import (
    FALSE,
    Bits,
    Formula,
    all_of,
    any_of,
    number,
    subterms,
)
from dslc.prove.unbounded import DIVISIONS, Range, Translation, Tree

_MOST_VARIABLES = 3
_EACH = 400_000
_MOST_CUTS, _NEAR = 8, 3


def _signs(width: int, is_divisor: bool) -> list[Range]:
    top = 1 << width - 1
    if not is_divisor or width < 3:
        return [(0, top - 1), (-top, -1)]
    points = [(n, n) for n in (0, 1, 2, -1, -2, -top)]
    return [*points, (3, top - 1), (1 - top, -3)]


def _magnitudes(low: int, high: int) -> Iterator[Range]:
    """Split a range that leaves out zero into powers of two and the gaps between them."""
    if low < 0:
        yield from ((-b, -a) for a, b in _magnitudes(-high, -low))
        return
    while low <= high:
        end = low if low & low - 1 == 0 else min(high, (1 << low.bit_length()) - 1)
        yield low, end
        low = end + 1


def solve_over_integers(goal: Formula, budget: Budget) -> Answer:
    known: dict[int, Tree] = {}
    root = Tree(goal, known)
    divisions = [tree.children for tree in known.values() if tree.kind in DIVISIONS]
    dividends, divisors = (
        {
            known[v.get_id()]: None
            for pair in divisions
            for v in _variables(pair[side].term)
        }
        for side in (0, 1)
    )
    variables = list(dividends | divisors)
    if len(variables) > _MOST_VARIABLES:
        return UNDECIDED
    for ranges in product(*(_signs(v.width, v in divisors) for v in variables)):
        case = dict(zip(variables, ranges, strict=True))
        answer = _solve_within(root, case, list(divisors), budget)
        if not answer.impossible:
            return answer
    return IMPOSSIBLE


def _variables(term: z3.ExprRef) -> Iterator[Bits]:
    return (
        t
        for t in subterms(term)
        if z3.is_bv(t) and t.decl().kind() == z3.Z3_OP_UNINTERPRETED
    )


def _solve_within(
    root: Tree, ranges: dict[Tree, Range], unsplit: Sequence[Tree], budget: Budget
) -> Answer:
    translation = Translation(ranges, z3.RealSort())
    formula = translation.of(root)
    if formula is FALSE:
        return IMPOSSIBLE
    unsplit = [v for v in unsplit if ranges[v][0] != ranges[v][1]]
    if not (translation.vague and unsplit):
        answer = _solve_over_reals(root, translation, budget)
        if answer.decided:
            return answer
    if len(unsplit) != 1:
        return UNDECIDED
    for part in _magnitudes(*ranges[unsplit[0]]):
        answer = _solve_within(root, ranges | {unsplit[0]: part}, (), budget)
        if not answer.impossible:
            return answer
    return IMPOSSIBLE


def _solve_over_reals(root: Tree, translation: Translation, budget: Budget) -> Answer:
    solver = z3.Tactic("qfnra-nlsat").solver()
    solver.add(all_of([translation.of(root), *translation.facts]))
    quotients = [q.value for q, _, _ in translation.quotients.values()]
    gaps = [gap for a, b in combinations(quotients, 2) for gap in (a - b, a + b)]
    for _ in range(_MOST_CUTS):
        answer = budget.ask(solver, _EACH)
        if answer.model is None:
            return answer
        nearest = model_of(
            (
                tree.term,
                number(round(_value(answer.model, translation.term(n))), tree.width),
            )
            for tree, n in translation.done.items()
            if tree.width and tree.kind == z3.Z3_OP_UNINTERPRETED
        )
        if is_true_in(nearest, root.term):
            return Answer(True, nearest)
        # Two quotients that are nearly alike still differ by a whole number.
        values = ((gap, _value(answer.model, gap)) for gap in gaps)
        cuts = [
            any_of([gap <= floor(value), gap >= floor(value) + 1])
            for gap, value in values
            if value.denominator > 1 and abs(value) < _NEAR
        ]
        if not cuts:
            break
        solver.add(*cuts)
    return UNDECIDED


def _value(model: Model, term: z3.ArithRef) -> Fraction:
    value = value_in(model, term)
    found: Fraction = (
        value.approx() if z3.is_algebraic_value(value) else value
    ).as_fraction()
    return found
