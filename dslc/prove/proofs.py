"""From the claims of each case to one verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

import z3

from dslc.model.declarations import Helper, OpDecl
from dslc.model.expressions import traits
from dslc.model.rules import Build, Pattern, Rule
from dslc.model.targets import TargetModel
from dslc.prove import obligations
from dslc.prove.case import Case, TooManyCases, explore
from dslc.prove.obligations import Claim, Obligation
from dslc.prove.policy import Policy
from dslc.smt.solver import Answer, Budget, Model, is_true_in, model_of
from dslc.smt.tactics.ladder import TOTAL, holds_for_all, solve
from dslc.smt.terms import FALSE, all_of, decide, negate
from dslc.verify.counterexample.report import refute
from dslc.verify.verdicts import Outcome


def prove_rule(policy: Policy, target: TargetModel, rule: Rule) -> Outcome:
    def unfused(case: Case) -> Claim:
        case.fuses = False
        case.trusted.add("fusing a product into a sum")
        return obligations.of_rule(case, rule)

    if policy.go and _has_fma(rule.builds()) and not _has_fma(rule.pattern.walk()):
        outcome = _prove(target, policy, unfused)
        if outcome.verdict == "proved":
            return outcome
    state = partial(obligations.of_rule, rule=rule)
    return _prove(target, policy, state, _units(rule))


def _units(rule: Rule) -> int:
    """A waived rule is still searched for a counterexample, but not for long."""
    return TOTAL // 20 if rule.waiver else TOTAL


def _has_fma(parts: Iterable[Build | Pattern]) -> bool:
    meanings = (instance.meaning for part in parts for instance in part.op.instances)
    return "fma" in traits(*filter(None, meanings))


def prove_op(policy: Policy, target: TargetModel, op: OpDecl) -> Outcome:
    return _prove(target, policy, lambda case: obligations.of_op(case, op))


def prove_fact(
    policy: Policy, target: TargetModel, helper: Helper, fact: Rule
) -> Outcome:
    state = partial(obligations.of_fact, helper=helper, fact=fact)
    return _prove(target, policy, state, _units(fact))


def prove_default(policy: Policy, target: TargetModel, helper: Helper) -> Outcome:
    return _prove(target, policy, lambda case: obligations.of_contract(case, helper))


def prove_contract(policy: Policy, target: TargetModel, helper: Helper) -> Outcome:
    """Prove that the body of a `func` keeps its `ensures`."""
    return _prove(target, policy, lambda case: obligations.of_contract(case, helper))


def _prove(
    target: TargetModel,
    policy: Policy,
    state: Callable[[Case], Claim],
    units: int = TOTAL,
) -> Outcome:
    """Prove the claim that `state` makes in each case."""
    try:
        claims = [
            c
            for c in explore(target, state, policy)
            if c.applies is not FALSE or c.obligations
        ]
    except TooManyCases as error:
        return Outcome("unknown", str(error))
    if missing := sorted({name for claim in claims for name in claim.case.missing}):
        reason = f"nothing says what these mean: {', '.join(missing)}"
        return Outcome("unsupported", reason, missing=tuple(missing))

    def inlined(case: Case) -> Claim:
        case.inlines = True
        return state(case)

    doubt = None
    for claim in claims:
        outcome = _discharge(claim, units)
        if outcome and outcome.verdict == "refuted":
            # A func's contract may say less than its body does.
            called = (each for each in claim.case.calls if isinstance(each, Helper))
            if any(helper.body and not helper.depth for helper in called):
                return _prove(target, policy, inlined, units)
            return outcome
        doubt = doubt or outcome
    trusted = tuple(sorted({name for claim in claims for name in claim.case.trusted}))
    return doubt or _vacuity(claims) or Outcome("proved", trusted=trusted)


def _discharge(claim: Claim, units: int) -> Outcome | None:
    """Return what stands in the way of a proof, if anything."""
    case = claim.case
    for within, reason in case.limits:
        if not solve(case, negate(within)).impossible:
            return Outcome("unknown", reason)
    doubt = None
    for obligation in claim.obligations:
        if decide(obligation.fails) is FALSE:
            continue
        static = obligation.at_compile_time and not case.policy.go
        within = case.at_compile_time() if static else case
        answer = solve(within, obligation.fails, obligation.premise, units)
        if answer.model is not None and obligation.settles:
            answer = _whatever_is_settled(case, obligation, answer.model, units)
        if answer.model is not None:
            outcome = refute(claim, within, obligation, answer.model)
            if outcome.verdict == "refuted":
                return outcome
            doubt = doubt or outcome
        if not answer.decided:
            reason = f"the solver ran out of work on whether {obligation.fault}"
            doubt = doubt or Outcome("unknown", reason)
    return doubt


def _whatever_is_settled(
    case: Case, obligation: Obligation, model: Model, units: int
) -> Answer:
    """Whether some input fails for every value of what the root leaves undefined."""
    if holds_for_all(case, obligation.fails, model, obligation.settles):
        return Answer(True, model)
    always = z3.ForAll(list(obligation.settles), obligation.fails)
    budget = Budget(units * case.policy.effort // 10)
    return budget.check(all_of([*case.assumptions, always]), budget.left, lean=False)


def _vacuity(claims: list[Claim]) -> Outcome | None:
    undecided = False
    for claim in claims:
        fires = all_of([*claim.case.assumptions, claim.applies])
        zeros = model_of(())  # most rules fire on these
        if any(is_true_in(model, fires) for model in (zeros, *claim.case.models)):
            return None
        answer = Budget(TOTAL).glance(fires)
        if not answer.decided:
            answer = solve(claim.case, claim.applies)
        if answer.model is not None:
            return None
        undecided |= not answer.decided
    if undecided:
        return Outcome("unknown", "the solver ran out of work on whether it can fire")
    return Outcome(
        "vacuous", "no well-formed input meets its pattern and its condition"
    )
