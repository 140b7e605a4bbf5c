"""Decides a formula with a ladder of tactics, the cheapest first."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import combinations
from typing import TYPE_CHECKING

import z3

from dslc.smt.features import Has, features, forget_features
from dslc.smt.floats import NAN_CHOICES
from dslc.smt.problem import Problem
from dslc.smt.solver import (
    IMPOSSIBLE,
    UNDECIDED,
    Answer,
    Budget,
    Model,
    is_heavy,
    is_true_in,
    value_in,
)
from dslc.smt.tactics import linear
from dslc.smt.tactics.division import solve_over_integers
from dslc.smt.tactics.float_products import abstract_floats
from dslc.smt.tactics.identities import denies_an_identity
from dslc.smt.tactics.polynomials import Payloads, abstract
from dslc.smt.tactics.sampling import sample
from dslc.smt.tactics.single_bits import by_single_bits
from dslc.smt.tactics.splitting import find_split
from dslc.smt.terms import FALSE, TRUE, Formula, all_of, decide, distinct, negate

if TYPE_CHECKING:
    from dslc.smt.tactics.exhaustion import Exhaustion

QUICK, PATIENT, TOTAL = 400_000, 2_000_000, 60_000_000
_DEEPEST_SPLIT = 3
# A goal with this many free bits is decided whatever it costs, and one with a few more if
# the budget allows.
ALWAYS_BITS, _MOST_BITS = 24, 32


def solve(
    problem: Problem, formula: Formula, premise: Formula = TRUE, units: int = TOTAL
) -> Answer:
    """Whether `formula` can hold, with the problem's assumptions, within `units` of work.

    `premise` is a simpler formula that `formula` implies, such as the rule's condition.
    Tactics look in it for the values that payloads may have.
    """
    if decide(formula) is FALSE:
        return IMPOSSIBLE
    if denies_an_identity(formula):
        return IMPOSSIBLE
    forget_features()
    search = _Search(problem, Budget(units * problem.effort))
    goal, given = (all_of([*problem.assumptions, f]) for f in (formula, premise))
    answers = search.unbounded(goal) if problem.integers else search.ladder(goal, given)
    return next((a for a in answers if a.decided), UNDECIDED)


def holds_for_all(
    problem: Problem, formula: Formula, model: Model, free: Collection[z3.ExprRef]
) -> bool:
    """Whether `formula` holds of the model's inputs, whatever values `free` have."""
    loose = {variable.get_id() for variable in free}
    inputs = (
        v for v in (*problem.inputs, *NAN_CHOICES.values()) if v.get_id() not in loose
    )
    escape = all_of([*problem.assumptions, negate(formula)])
    fixed = z3.substitute(escape, *((v, value_in(model, v)) for v in inputs))
    return Budget(PATIENT).check(fixed, PATIENT).impossible


class _Search:
    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.problem = problem
        self.budget = budget
        self.payloads = Payloads(problem.payloads)

    def quickly(self, goal: Formula, limit: int) -> Answer:
        return next((a for a in self.shortcuts(goal, limit) if a.decided), UNDECIDED)

    def shortcuts(self, goal: Formula, limit: int) -> Iterator[Answer]:
        budget, plain = self.budget, z3.simplify(goal)
        if z3.is_false(plain):
            yield IMPOSSIBLE
        if budget.left <= 0:
            return
        has = features(plain)
        if nonlinear := has & (Has.PRODUCT | Has.DIVISION):
            weaker = abstract(goal, self.payloads)
            if budget.check(weaker, 4 * limit).impossible:
                yield IMPOSSIBLE
        yield budget.check(goal, limit)
        if (
            has & Has.SHIFT
            and not is_heavy(plain)
            and (bitwise := by_single_bits(goal)) is not None
        ):
            yield budget.check(bitwise, QUICK if nonlinear else 8 * limit)
        if has & Has.SUM and linear.rules_out(plain, budget, limit):
            yield IMPOSSIBLE

    def sampled(self, goal: Formula, tries: int, start: Model | None) -> Answer:
        model = sample(self.problem, goal, tries, start)
        return Answer(model is not None, model)

    def ladder(self, goal: Formula, given: Formula) -> Iterator[Answer]:
        budget = self.budget
        nonlinear = features(goal) & (Has.PRODUCT | Has.DIVISION)
        small = _if_small(goal) if nonlinear else None
        if small and (cost := small.cost()) <= 2 * PATIENT:
            if cost > QUICK // 4:
                weaker = abstract(goal, self.payloads)
                if budget.check(weaker, min(QUICK, cost // 4)).impossible:
                    yield IMPOSSIBLE
            yield small.decide()
        allowed = budget.left
        if is_heavy(goal):
            yield self.sampled(goal, 200, None)
        if features(goal) & Has.FLOAT_CIRCUIT:
            weaker = abstract_floats(goal)
            if not is_heavy(weaker) and budget.check(weaker, 4 * PATIENT).impossible:
                yield IMPOSSIBLE
        if features(goal) & Has.DIVISION:
            if budget.check(abstract(goal, self.payloads), QUICK).impossible:
                yield IMPOSSIBLE
            yield solve_over_integers(goal, Budget(budget.left // 4))
            budget.left //= 8  # each unit of work on a divider takes that much longer
        overlaps, whole = self.problem.overlaps, goal
        # Where offsets are packed in a word, bits settle sooner what sums find hard.
        for limit in (QUICK // 2, PATIENT) if overlaps else ():
            known = linear.settle_overlaps(overlaps, given, budget, limit)
            goal = _with(known, whole, given)
            if linear.rules_out(z3.simplify(goal), budget, limit):
                yield IMPOSSIBLE
            if limit < PATIENT:
                yield budget.check(goal, QUICK)
        yield self.quickly(goal, QUICK)
        small = small if nonlinear else _if_small(goal)
        if small and (small.bits <= ALWAYS_BITS or small.cost() <= allowed // 4):
            yield small.decide()
        start = budget.check(given, PATIENT)
        if start.impossible:
            yield IMPOSSIBLE
        if start.model is not None:
            self.problem.models.append(start.model)
            if not overlaps and (known := self.equal_words(given, start.model)):
                yield self.quickly(goal := _with(known, goal, given), QUICK)
        yield self.sampled(goal, 50, start.model)
        yield self.quickly(goal, PATIENT)
        yield _Search(self.problem, Budget(budget.left // 2)).split(goal, given)
        yield self.sampled(goal, 1000, start.model)
        yield budget.check(goal, budget.left, lean=False)

    def unbounded(self, goal: Formula) -> Iterator[Answer]:
        """z3 may never finish with products of integers, so it gets little work."""
        limit = QUICK * self.problem.effort
        yield self.sampled(goal, 50, None)
        yield self.budget.check(goal, limit, lean=False)
        for bound in (4, 32):
            small = (z3.And(-bound <= x, x <= bound) for x in self.problem.integers)
            answer = self.budget.check(all_of([goal, *small]), limit, lean=False)
            yield UNDECIDED if answer.impossible else answer

    def equal_words(self, given: Formula, model: Model) -> list[linear.Equality]:
        """Find values that are equal wherever `given` holds, as they are in `model`."""
        words = distinct(self.problem.intermediates())
        models, found = [model], []
        for old, new in combinations(words, 2):
            if self.budget.left <= 0:
                break
            if old.size() == new.size() and all(
                is_true_in(m, old == new) for m in models
            ):
                answer = self.quickly(all_of([given, old != new]), QUICK)
                if answer.model is not None:
                    models.append(answer.model)
                elif answer.decided:
                    found.append((new, old))
        return found

    def split(self, goal: Formula, given: Formula, depth: int = 1) -> Answer:
        """Try each value that a shift count or a factor may have."""
        if not (split := find_split(goal, given, self.payloads, self.budget)):
            return UNDECIDED
        term, values, otherwise = split
        for value in values:
            part, part_given = (
                _with([(term, value)], f, term == value) for f in (goal, given)
            )
            answer = self.quickly(part, QUICK)
            if not answer.decided and depth < _DEEPEST_SPLIT:
                answer = self.split(part, part_given, depth + 1)
            if not answer.decided:
                answer = self.budget.check(part, PATIENT)
            if not answer.impossible:
                return answer
        return self.quickly(all_of([goal, otherwise]), PATIENT)


def _if_small(goal: Formula) -> Exhaustion | None:
    """Prepare to try every input, if there are few."""
    from dslc.smt.tactics.exhaustion import Exhaustion
    from dslc.smt.vectors import Declined

    try:
        exhaustion = Exhaustion(goal)
    except Declined:
        return None
    return exhaustion if exhaustion.bits <= _MOST_BITS else None


def _with(known: list[linear.Equality], goal: Formula, given: Formula) -> Formula:
    """Put equalities that follow from `given` into `goal`."""
    return all_of([z3.substitute(goal, *known), given]) if known else goal
