"""Shows that earlier rules take every input of a rule."""

from __future__ import annotations

from collections.abc import Sequence

from dslc.check.rules.overlap import covers
from dslc.match.index import Ordering, RuleIndex
from dslc.model.rules import Rule
from dslc.model.targets import TargetModel
from dslc.prove import matching
from dslc.prove.case import Case, TooManyCases, explore
from dslc.prove.symbolic_match import matches, users
from dslc.smt.tactics.ladder import PATIENT, solve
from dslc.smt.terms import Formula, all_of, any_of, negate
from dslc.verify.preemption import fires_wherever_it_matches


def shadowing_rules(
    target: TargetModel, rule: Rule, earlier: Sequence[Rule], effort: int
) -> list[Rule]:
    """Those of `earlier` that leave `rule` no input, none of them spare. Empty if in doubt."""
    index = RuleIndex(filter(fires_wherever_it_matches, earlier))
    orderings = index.orderings(rule.pattern.op)
    for ordering in orderings:
        if covers(ordering.rule, rule):
            return [ordering.rule]
    # The encoding has one number of operands, in one order.
    if any(node.rest for node in rule.pattern.walk()) or rule.tells_order:
        return []
    orderings = [ordering for ordering in orderings if not ordering.rule.tells_order]
    if not orderings:
        return []
    cases = []
    try:
        for case in explore(target, lambda c: _Coverage(c, rule, orderings), effort):
            if case.case.is_bounded or not case.is_covered_by(list(case.earlier)):
                return []
            cases.append(case)
    except TooManyCases:
        return []

    def cover_all(some: list[Rule]) -> bool:
        return all(case.is_covered_by(some) for case in cases)

    needed = [r for r in earlier if any(r in case.earlier for case in cases)]
    if not needed or cover_all([]):
        return []
    if alone := next((each for each in needed if cover_all([each])), None):
        return [alone]
    for spare in needed[::-1]:
        if cover_all(others := [each for each in needed if each is not spare]):
            needed = others
    return needed


class _Coverage:
    def __init__(self, case: Case, rule: Rule, orderings: list[Ordering]) -> None:
        self.case = case
        found = matching.match(case, rule)
        self.fires = found.fires
        self.earlier: dict[Rule, list[Formula]] = {}
        for other in matches(case, orderings, found.root):
            self.earlier.setdefault(other.rule, []).append(other.fires)
        for node, count in users(found.root).items():
            if "Uses" in node.attributes and node is not found.root:
                case.assume(node.attributes["Uses"] >= count)

    def is_covered_by(self, some: list[Rule]) -> bool:
        taken = any_of(fires for rule in some for fires in self.earlier.get(rule, ()))
        inexact = (negate(within) for within, _ in self.case.limits)
        escapes = any_of([all_of([self.fires, negate(taken)]), *inexact])
        return solve(self.case, escapes, units=PATIENT).impossible
