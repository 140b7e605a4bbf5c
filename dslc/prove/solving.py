"""Decides a formula with a ladder of tactics, the cheapest first."""

from __future__ import annotations

import re
from collections.abc import Iterator

import z3

from dslc.prove.case import Case
from dslc.prove.polynomials import Payloads, abstract
from dslc.prove.sampling import sample
from dslc.prove.solver import IMPOSSIBLE, UNDECIDED, Answer, Budget, value_in
from dslc.prove.terms import FALSE, TRUE, Bits, Formula, all_of, decide, subterms

QUICK, PATIENT, TOTAL = 300_000, 3_000_000, 20_000_000
_MOST_VALUES = 130, 4_200
_DEEPEST_SPLIT = 3

_NONLINEAR = re.compile(r"\((?:bvmul (?!#xf+ )|bv[su](?:div|rem))")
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

    def quickly(self, goal: Formula, limit: int) -> Iterator[Answer]:
        plain = z3.simplify(goal)
        if z3.is_false(plain):
            yield IMPOSSIBLE
        if _NONLINEAR.search(plain.sexpr()):
            weaker = abstract(goal, self.payloads)
            if self.budget.check(weaker, 4 * limit).impossible:
                yield IMPOSSIBLE
        yield self.budget.check(goal, limit)

    def ladder(self, goal: Formula, given: Formula) -> Iterator[Answer]:
        case, budget = self.case, self.budget
        yield from self.quickly(goal, QUICK)
        start = budget.check(given, QUICK)
        if start.impossible:
            yield IMPOSSIBLE
        if (
            model := sample(goal, case.inputs, 100, start.model, case.payloads)
        ) is not None:
            yield Answer(True, model)
        yield self.split(goal, given, Budget(budget.left // 2), 1)
        if (
            model := sample(goal, case.inputs, 1000, start.model, case.payloads)
        ) is not None:
            yield Answer(True, model)
        yield budget.check_afresh(goal, budget.left)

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
            answer = next(
                (a for a in inner.quickly(part, QUICK) if a.decided), UNDECIDED
            )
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
