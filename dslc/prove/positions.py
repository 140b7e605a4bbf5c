"""Proves rules that read `.Args`, which sees through a commutative op's written order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from dslc.match.orderings import orderings
from dslc.model.declarations import Helper
from dslc.model.rules import Rule
from dslc.model.targets import TargetModel
from dslc.prove import proofs
from dslc.prove.policy import Policy
from dslc.verify.verdicts import VERDICTS, Outcome


def prove_rule(policy: Policy, target: TargetModel, rule: Rule) -> Outcome:
    return _in_every_order(partial(proofs.prove_rule, policy, target), rule)


def prove_fact(
    policy: Policy, target: TargetModel, helper: Helper, fact: Rule
) -> Outcome:
    return _in_every_order(partial(proofs.prove_fact, policy, target, helper), fact)


def _in_every_order(prove: Callable[[Rule], Outcome], rule: Rule) -> Outcome:
    outcomes = [prove(replace(rule, pattern=each)) for each in orderings(rule)]
    firing = [outcome for outcome in outcomes if outcome.verdict != "vacuous"]
    return min(firing or outcomes, key=lambda outcome: VERDICTS.index(outcome.verdict))
