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
from dslc.prove import obligations, proofs
from dslc.prove.case import Case, Infeasible
from dslc.prove.compiled import Index, Way
from dslc.prove.jobs import Finding
from dslc.prove.laying import lay
from dslc.prove.nodes import Node
from dslc.prove.obligations import Claim
from dslc.prove.policy import Policy
from dslc.prove.terms import FALSE, Formula, all_of, any_of, negate
from dslc.prove.verdicts import Outcome


def prove(
    policy: Policy, target: TargetModel, rule: Rule, earlier: list[Rule]
) -> list[Finding]:
    """Return nothing if the refutation stands. The subjects are `rule`, then `earlier`."""
    if not _is_spelled_out(rule):
        return []
    candidates = list(filter(_fires_if_it_matches, earlier))
    outcome, needed = _prove_after(policy, target, rule, candidates)
    if not needed or outcome.verdict not in ("proved", "refuted"):
        return []
    if outcome.verdict == "refuted":
        return [Finding(0, outcome)]  # this counterexample gets past the earlier rules
    for spare in needed[::-1]:
        if others := [each for each in needed if each is not spare]:
            without, _ = _prove_after(policy, target, rule, others)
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


def _fires_if_it_matches(rule: Rule) -> bool:
    """A rule with a home may find no block for its new values."""
    return not (rule.homes() or _reads_order(rule))


def _reads_order(rule: Rule) -> bool:
    """One order of commutative operands stands for both, which `.Args` can tell apart."""
    return "Args" in traits(*rule.expressions())


def _prove_after(
    policy: Policy, target: TargetModel, rule: Rule, earlier: Sequence[Rule]
) -> tuple[Outcome, list[Rule]]:
    """Return the outcome, and those of `earlier` that may take an input of the rule."""
    ways = Index(earlier).ways(rule.pattern.op)
    used: set[Rule] = set()

    def state(case: Case) -> Claim:
        claim = obligations.of_rule(case, rule, merge=False)
        assert claim.root
        fires = [(way.rule, _fires(case, way, claim.root)) for way in ways]
        used.update(other for other, when in fires if when is not FALSE)
        reached = negate(any_of(when for _, when in fires))
        claim.applies = all_of([claim.applies, reached])
        claim.obligations = [
            each._replace(fails=all_of([each.fails, reached]))
            for each in claim.obligations
        ]
        return claim

    outcome = proofs._prove(target, policy, state)
    return outcome, [each for each in earlier if each in used]


def _fires(case: Case, way: Way, root: Node) -> Formula:
    """When an earlier rule fires. It counts for nothing if a part of it has no model."""
    missing, case.missing = case.missing, set()
    try:
        found = lay(case, way, root)
        return found.fires if found and not case.missing else FALSE
    except Infeasible:  # which must not drop the case
        return FALSE
    finally:
        case.missing = missing
