"""Decides a formula with a ladder of tactics, the cheapest first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import combinations

import z3

from dslc.prove import sums
from dslc.prove.case import Case
from dslc.prove.division import solve_over_integers
from dslc.prove.polynomials import Payloads, abstract
from dslc.prove.sampling import sample
from dslc.prove.single_bits import by_single_bits
from dslc.prove.solver import (
    IMPOSSIBLE,
    UNDECIDED,
    Answer,
    Budget,
    Model,
    is_true_in,
    value_in,
)
from dslc.prove.terms import (
    FALSE,
    TRUE,
    Bits,
    Formula,
    Term,
    all_of,
    decide,
    subterms,
)

QUICK, PATIENT, TOTAL = 200_000, 2_000_000, 60_000_000
_MOST_VALUES = 130, 4_200
_DEEPEST_SPLIT = 3

_NONLINEAR = re.compile(r"\((?:bvmul\s(?!\s*#xf+\s)|bv[su](?:div|rem))")
_DIVIDES = re.compile(r"\(bv[su](?:div|rem)")
_SHIFTS = re.compile(r"\(bv(?:shl|[al]shr)")
_AWKWARD = {
    z3.Z3_OP_BMUL, z3.Z3_OP_BSHL, z3.Z3_OP_BLSHR, z3.Z3_OP_BASHR,
    z3.Z3_OP_BSDIV, z3.Z3_OP_BUDIV, z3.Z3_OP_BSREM, z3.Z3_OP_BUREM,
}  # fmt: skip


def solve(
    case: Case, formula: Formula, premise: Formula = TRUE, units: int = TOTAL
) -> Answer:
    """Whether `formula` can hold, with the case's assumptions, within `units` of work.

    `premise` is a simpler formula that `formula` implies, such as the rule's condition.
    Tactics look in it for the values that payloads may have.
    """
    if decide(formula) is FALSE:
        return IMPOSSIBLE
    search = _Search(case, Budget(units * case.policy.effort))
    goal, given = (all_of([*case.assumptions, f]) for f in (formula, premise))
    return next((a for a in search.ladder(goal, given) if a.decided), UNDECIDED)


class _Search:
    def __init__(self, case: Case, budget: Budget) -> None:
        self.case = case
        self.budget = budget
        self.payloads = Payloads(case.payloads)

    def quickly(self, goal: Formula, limit: int) -> Answer:
        return next((a for a in self.short_cuts(goal, limit) if a.decided), UNDECIDED)

    def short_cuts(self, goal: Formula, limit: int) -> Iterator[Answer]:
        budget, plain = self.budget, z3.simplify(goal)
        if z3.is_false(plain):
            yield IMPOSSIBLE
        text = plain.sexpr()
        if _NONLINEAR.search(text):
            weaker = abstract(goal, self.payloads)
            if budget.check(weaker, 4 * limit).impossible:
                yield IMPOSSIBLE
        yield budget.check(goal, limit)
        if _SHIFTS.search(text) and (bitwise := by_single_bits(goal)) is not None:
            yield budget.check(bitwise, 3 * limit)
        if "bvadd" in text and sums.rules_out(plain, budget, limit):
            yield IMPOSSIBLE

    def sampled(self, goal: Formula, tries: int, start: Model | None) -> Answer:
        model = sample(goal, self.case.inputs, tries, start, self.case.payloads)
        return Answer(model is not None, model)

    def ladder(self, goal: Formula, given: Formula) -> Iterator[Answer]:
        budget = self.budget
        if _DIVIDES.search(goal.sexpr()):
            yield self.sampled(goal, 30, None)
            if budget.check(abstract(goal, self.payloads), QUICK).impossible:
                yield IMPOSSIBLE
            yield solve_over_integers(goal, Budget(budget.left))
        if distances := list({t.get_id(): t for t in self.case.distances}.values()):
            known = sums.plainer(distances, given, budget, PATIENT)
            goal = _with(known, goal, given)
            if sums.rules_out(z3.simplify(goal), budget, PATIENT):
                yield IMPOSSIBLE
        yield self.quickly(goal, QUICK)
        start = budget.check(given, PATIENT)
        if start.impossible:
            yield IMPOSSIBLE
        if start.model is not None and (known := self.equal_words(given, start.model)):
            yield self.quickly(goal := _with(known, goal, given), QUICK)
        yield self.sampled(goal, 50, start.model)
        yield self.quickly(goal, PATIENT)
        yield self.split(goal, given, Budget(budget.left // 2), 1)
        yield self.sampled(goal, 1000, start.model)
        yield budget.check_afresh(goal, budget.left)

    def equal_words(self, given: Formula, model: Model) -> list[sums.Equality]:
        """Find values that are equal wherever `given` holds, as they are in `model`."""
        nodes = (node for node in self.case.nodes[:-1] if node.op)
        words = {w.get_id(): w for node in nodes for w in _words(node.stored)}.values()
        models, found = [model], []
        for old, new in combinations(words, 2):
            if old.size() == new.size() and all(
                is_true_in(m, old == new) for m in models
            ):
                answer = self.quickly(all_of([given, old != new]), QUICK)
                if answer.model is not None:
                    models.append(answer.model)
                elif answer.decided:
                    found.append((new, old))
        return found

    def split(
        self, goal: Formula, given: Formula, budget: Budget, depth: int
    ) -> Answer:
        """List all the values that a shift count or a factor may have, and try each."""
        inner = _Search(self.case, budget)
        if not (found := inner.few_valued(goal, given)):
            return UNDECIDED
        term, options = found
        for value in options:
            part, part_given = (
                all_of([z3.substitute(f, (term, value)), term == value])
                for f in (goal, given)
            )
            answer = inner.quickly(part, QUICK)
            if not answer.decided and depth < _DEEPEST_SPLIT:
                answer = self.split(part, part_given, budget, depth + 1)
            if not answer.decided:
                answer = budget.check(part, PATIENT)
            if not answer.impossible:
                return answer
        return IMPOSSIBLE

    def few_valued(
        self, goal: Formula, given: Formula
    ) -> tuple[Bits, list[Bits]] | None:
        candidates = self.candidates(goal)
        for most in _MOST_VALUES:
            for term in candidates:
                if (options := self.values_of(term, given, most)) is not None:
                    return term, options
        return None

    def candidates(self, goal: Formula) -> list[Bits]:
        """Counts and factors that payloads determine, after the payloads within them."""
        known = {payload.get_id() for payload in self.case.payloads}
        variables, terms = {}, {}
        for term in subterms(goal):
            kind = term.decl().kind()
            if kind not in _AWKWARD or self.payloads.determine(term):
                continue
            for operand in term.children()[kind != z3.Z3_OP_BMUL :]:
                if self.payloads.determine(operand):
                    within = {
                        t.get_id(): t for t in subterms(operand) if t.get_id() in known
                    }
                    variables |= within
                    if within:
                        terms[operand.get_id()] = operand
        return list((variables | terms).values())

    def values_of(self, term: Bits, given: Formula, most: int) -> list[Bits] | None:
        """Every value that `term` may have, unless there are more than `most`."""
        solver = z3.SimpleSolver()
        solver.add(given)
        found: list[Bits] = []
        while len(found) <= most:
            answer = self.budget.ask(solver, PATIENT)
            if answer.model is None:
                return (
                    sorted(found, key=lambda v: v.as_long()) if answer.decided else None
                )
            found.append(value_in(answer.model, term))
            solver.add(term != found[-1])
        return None


def _words(stored: Term) -> list[Bits]:
    if isinstance(stored, tuple):
        return [word for part in stored for word in _words(part)]
    return [stored] if z3.is_bv(stored) and stored.num_args() else []


def _with(known: list[sums.Equality], goal: Formula, given: Formula) -> Formula:
    """Put equalities that follow from `given` into `goal`."""
    return all_of([z3.substitute(goal, *known), given]) if known else goal
