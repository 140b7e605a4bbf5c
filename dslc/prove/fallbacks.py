"""States a rule's claim on just those inputs that earlier rules leave to it.

An earlier rule counts only where its generated code is sure to fire.
Whatever a proof leaves open (options, `Uses`, IDs, the answers of properties and externs)
is open here too, so the rule must be right for every choice on which no earlier rule fires.
"""

from __future__ import annotations

from collections.abc import Sequence

from dslc.match.index import RuleIndex
from dslc.model.rules import Rule
from dslc.model.structural import COPY, PHI
from dslc.model.targets import TargetModel
from dslc.prove import obligations
from dslc.prove.case import FEW_WIDTHS, Case, Infeasible, TooManyCases, explore
from dslc.prove.matching import Match, match
from dslc.prove.nodes import Node
from dslc.prove.obligations import Claim
from dslc.prove.symbolic_match import any_fires
from dslc.smt.terms import FALSE, Formula, all_of, negate


def is_eligible(rule: Rule) -> bool:
    """Whether its symbolic values have just the operands that the real ones have."""
    if any(part.rest or part.op in (COPY, PHI) for part in rule.pattern.walk()):
        return False
    unnamed = rule.changes_op_only and rule.pattern.op.variadic
    return not (unnamed or rule.tells_order)


def counts(target: TargetModel, rule: Rule, earlier: Rule) -> bool:
    """Whether `earlier` may take an input of `rule`, and the model says just when."""
    # It may find no block for its new values, and `.Args` tells orderings apart.
    if earlier.homes() or earlier.tells_order:
        return False

    def encode(case: Case) -> tuple[bool, bool]:
        case.any_width = case.any_width[:FEW_WIDTHS]  # the proof itself tries them all
        fires = any_of_them_fires(case, [earlier], match(case, rule).root)
        return fires is not FALSE, bool(case.missing)

    try:
        cases = list(explore(target, encode))
    except TooManyCases:
        return False
    return any(fires for fires, _ in cases) and not any(gap for _, gap in cases)


def claim_after(case: Case, rule: Rule, earlier: Sequence[Rule]) -> Claim:
    """The rule's claim where none of `earlier` fires. Each of them must count."""
    claim = obligations.of_rule(case, rule, merge=False)
    assert isinstance(claim.subject, Match)
    reached = negate(any_of_them_fires(case, earlier, claim.subject.root))
    claim.applies = all_of([claim.applies, reached])
    claim.obligations = [
        each._replace(fails=all_of([each.fails, reached])) for each in claim.obligations
    ]
    return claim


def any_of_them_fires(case: Case, rules: Sequence[Rule], root: Node) -> Formula:
    """When any of the rules fires on `root`, in any of its orderings."""
    assert root.op
    try:
        return any_fires(case, RuleIndex(rules).orderings(root.op), root)
    except Infeasible:  # which must not drop the case
        return FALSE
