"""Proves a refuted rule on just those inputs that earlier rules leave to it.

This is trusted code. An earlier rule counts only where its generated code is sure to fire.
Whatever a proof leaves open (options, `Uses`, IDs, the answers of properties and externs)
is open here too, so the rule must be right for every choice on which no earlier rule fires.
"""

from __future__ import annotations

from collections.abc import Sequence

from dslc.model.expressions import traits
from dslc.model.rules import Rule
from dslc.model.structural import COPY, PHI
from dslc.model.targets import TargetModel
from dslc.prove import encoding, obligations, proofs
from dslc.prove.case import Case, Infeasible, TooManyCases, explore
from dslc.prove.nodes import Node
from dslc.prove.obligations import Claim
from dslc.prove.policy import Policy
from dslc.prove.symbolic_match import matches
from dslc.smt.terms import FALSE, Formula, all_of, any_of, negate
from dslc.verify.compiled import Index
from dslc.verify.jobs import Finding
from dslc.verify.verdicts import Outcome


def prove(
    policy: Policy, target: TargetModel, rule: Rule, earlier: list[Rule]
) -> list[Finding]:
    """Return nothing if the refutation stands. The subjects are `rule`, then `earlier`."""
    if not _is_spelled_out(rule):
        return []
    needed = [each for each in earlier if _counts(policy, target, rule, each)]
    if not needed:
        return []
    outcome = _prove_after(policy, target, rule, needed)
    if outcome.verdict not in ("proved", "refuted"):
        return []
    if outcome.verdict == "refuted":
        return [Finding(0, outcome)]  # this counterexample gets past the earlier rules
    for spare in needed[::-1]:
        if others := [each for each in needed if each is not spare]:
            without = _prove_after(policy, target, rule, others)
            if without.verdict == "proved":
                outcome, needed = without, others
    return [Finding(0, outcome, tuple(1 + earlier.index(each) for each in needed))]


def _is_spelled_out(rule: Rule) -> bool:
    """Whether its symbolic values have just the operands that the real ones have."""
    parts = list(rule.pattern.walk())
    if any(part.rest or part.op in (COPY, PHI) for part in parts):
        return False
    unnamed = rule.changes_op_only and rule.pattern.op.variadic
    return not (unnamed or _reads_order(rule))


def _counts(policy: Policy, target: TargetModel, rule: Rule, earlier: Rule) -> bool:
    """Whether `earlier` may take an input of `rule`, and the model says just when."""
    if earlier.homes() or _reads_order(earlier):  # it may find no home, and not fire
        return False

    def encode(case: Case) -> tuple[bool, bool]:
        fires = _fires(case, [earlier], encoding.match(case, rule).root)
        return fires is not FALSE, bool(case.missing)

    try:
        cases = list(explore(target, encode, policy))
    except TooManyCases:
        return False
    return any(fires for fires, _ in cases) and not any(gap for _, gap in cases)


def _reads_order(rule: Rule) -> bool:
    """One order of commutative operands stands for both, which `.Args` can tell apart."""
    return "Args" in traits(*rule.expressions())


def _prove_after(
    policy: Policy, target: TargetModel, rule: Rule, earlier: Sequence[Rule]
) -> Outcome:
    def state(case: Case) -> Claim:
        claim = obligations.of_rule(case, rule, merge=False)
        assert claim.root
        reached = negate(_fires(case, earlier, claim.root))
        claim.applies = all_of([claim.applies, reached])
        claim.obligations = [
            each._replace(fails=all_of([each.fails, reached]))
            for each in claim.obligations
        ]
        return claim

    return proofs._prove(target, policy, state)


def _fires(case: Case, rules: Sequence[Rule], root: Node) -> Formula:
    """When any of the rules fires on `root`, in any of its orderings."""
    assert root.op
    try:
        laid = matches(case, Index(rules).ways(root.op), root)
        return any_of([found.fires for found in laid])
    except Infeasible:  # which must not drop the case
        return FALSE
