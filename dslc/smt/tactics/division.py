"""Solves formulas with division as arithmetic, for all divisors at once.

The variables of a division are split by sign. If that is not enough, the divisor is
split by its number of bits, which fixes any shift count that it determines.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import combinations, product
from math import floor

import z3

from dslc.smt.solver import (
    IMPOSSIBLE,
    UNDECIDED,
    Answer,
    Budget,
    Model,
    is_true_in,
    model_of,
    value_in,
)
from dslc.smt.tactics.int_translation import DIVISIONS, Range, Translation, Tree
from dslc.smt.terms import FALSE, Formula, all_of, any_of, number, variables_in

_MOST_VARIABLES = 3
_EACH = 400_000
_MOST_UNDECIDED = 3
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

    def variables_of(side: int) -> list[Tree]:
        found = variables_in(*(pair[side].term for pair in divisions))
        return [known[v.get_id()] for v in found if z3.is_bv(v)]

    divisors = variables_of(1)
    variables = list(dict.fromkeys(variables_of(0) + divisors))
    if len(variables) > _MOST_VARIABLES:
        return UNDECIDED
    cases = product(*(_signs(v.width, v in divisors) for v in variables))
    return _together(
        _solve_within(root, dict(zip(variables, ranges, strict=True)), divisors, budget)
        for ranges in cases
    )


def _together(parts: Iterable[Answer]) -> Answer:
    """Go on a little past an undecided part, since a later one may have a model."""
    undecided = 0
    for answer in parts:
        undecided += not answer.decided
        if answer.model is not None:
            return answer
        if undecided == _MOST_UNDECIDED:
            break
    return Answer(not undecided)


def _solve_within(
    root: Tree,
    ranges: dict[Tree, Range],
    divisors: Sequence[Tree],
    budget: Budget,
    may_split: bool = True,
) -> Answer:
    if budget.left <= 0:
        return UNDECIDED
    translation = Translation(ranges, z3.RealSort())
    if translation.of(root) is FALSE:
        return IMPOSSIBLE
    varying = [v for v in divisors if ranges[v][0] != ranges[v][1]]
    may_split &= len(varying) == 1
    if not (translation.imprecise and may_split):
        answer = _solve_over_reals(root, translation, budget)
        if answer.decided:
            return answer
    if may_split:
        parts = ({varying[0]: part} for part in _magnitudes(*ranges[varying[0]]))
        return _together(
            _solve_within(root, ranges | p, varying, budget, False) for p in parts
        )
    # With one divisor the problem is linear, and z3 can search the integers for a model.
    for end in (0, 1) if len(varying) <= 1 else ():
        linear = Translation(
            ranges | {v: (ranges[v][end], ranges[v][end]) for v in varying},
            z3.IntSort(),
        )
        formula = all_of([linear.of(root), *linear.facts])
        model = budget.check(formula, _EACH // 8).model
        if model is not None and (found := _nearest(root, linear, model)).decided:
            return found
    return UNDECIDED


def _nearest(root: Tree, translation: Translation, model: Model) -> Answer:
    """Round a model of the translation, which may give one of the vectors."""
    found = model_of(
        (tree.term, number(round(_value(model, translation.term(n))), tree.width))
        for tree, n in translation.done.items()
        if tree.width and tree.kind == z3.Z3_OP_UNINTERPRETED
    )
    return Answer(True, found) if is_true_in(found, root.term) else UNDECIDED


def _solve_over_reals(root: Tree, translation: Translation, budget: Budget) -> Answer:
    solver = z3.Tactic("qfnra-nlsat").solver()
    solver.add(all_of([translation.of(root), *translation.facts]))
    quotients = [q.value for q, _, _ in translation.quotients.values()]
    gaps = [gap for a, b in combinations(quotients, 2) for gap in (a - b, a + b)]
    gaps += quotients
    for _ in range(_MOST_CUTS):
        answer = budget.ask(solver, _EACH)
        if answer.model is None:
            return answer
        if (found := _nearest(root, translation, answer.model)).decided:
            return found
        # A small quotient is a whole number, and so is the gap between two close ones.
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
    value = value_in(model, z3.ToReal(term) if term.is_int() else term)
    rational = value.approx() if z3.is_algebraic_value(value) else value
    return Fraction(rational.as_fraction())
