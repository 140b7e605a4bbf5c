"""Proves a claim in each of its cases, or finds what prevents a proof."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import z3

from dslc.match.orderings import orderings
from dslc.model.declarations import Helper
from dslc.model.rules import Rule
from dslc.model.targets import TargetModel
from dslc.prove import obligations
from dslc.prove.case import Case, TooManyCases, explore
from dslc.prove.obligations import Claim, Obligation
from dslc.smt.solver import Answer, Budget, Model, is_true_in, model_of
from dslc.smt.tactics.ladder import TOTAL, holds_for_all, solve
from dslc.smt.terms import FALSE, all_of, decide, negate


class Conclusion(NamedTuple):
    verdict: Literal["proved", "vacuous", "unknown", "unsupported"]
    reason: str = ""
    missing: tuple[str, ...] = ()
    trusted: tuple[str, ...] = ()


class Failure(NamedTuple):
    """A model in which an obligation fails. `case` has what that obligation may assume."""

    claim: Claim
    case: Case
    obligation: Obligation
    model: Model


# A claim is proved only if its first result says so. Any others are found on demand.
Results: TypeAlias = Iterator[Conclusion | Failure]
State: TypeAlias = Callable[[Case], Claim]


def prove_rule(
    target: TargetModel, rule: Rule, effort: int, fact_of: Helper | None = None
) -> Results:
    """Prove a rule, or a fact of the property `fact_of`."""
    # One order of commutative operands stands for all, unless `.Args` can tell.
    patterns = orderings(rule) if rule.uses("Args") else [rule.pattern]
    # A waived rule is still searched for a counterexample, but not for long.
    units = TOTAL // 20 if rule.waiver else TOTAL

    def state(case: Case, fuses: bool = True) -> Claim:
        case.fuses = fuses
        ordered = replace(rule, pattern=case.choose(patterns))
        if fact_of:
            return obligations.of_fact(case, fact_of, ordered)
        return obligations.of_rule(case, ordered)

    if target.scope.dialect.fuses_products and _introduces_fma(rule):
        first = next(prove(target, partial(state, fuses=False), effort))
        if isinstance(first, Conclusion) and first.verdict == "proved":
            trusted = sorted([*first.trusted, "fusing a product into a sum"])
            return iter([first._replace(trusted=tuple(trusted))])
    return prove(target, state, effort, units)


def _introduces_fma(rule: Rule) -> bool:
    matched = any(node.op.uses("fma") for node in rule.pattern.walk())
    return not matched and any(build.op.uses("fma") for build in rule.builds())


def prove(
    target: TargetModel, state: State, effort: int, units: int = TOTAL
) -> Results:
    """Prove the claim that `state` makes in each case."""
    try:
        every = explore(target, state, effort)
        claims = [c for c in every if c.applies is not FALSE or c.obligations]
    except TooManyCases as error:
        yield Conclusion("unknown", str(error))
        return

    def inlined(case: Case) -> Claim:
        case.inlines = True
        return state(case)

    def gather(names: Callable[[Case], set[str]]) -> tuple[str, ...]:
        return tuple(sorted({name for claim in claims for name in names(claim.case)}))

    if gaps := gather(lambda case: case.missing | case.unsafe):
        reason = f"nothing says what these mean: {', '.join(gaps)}"
        yield Conclusion("unsupported", reason, gaps)
    if gather(lambda case: case.missing):
        return  # a model would show nothing
    passed = not gaps
    for claim in claims:
        for result in _discharge(claim, units):
            if isinstance(result, Failure) and _uses_func_contract(claim.case):
                # The func's body may say more than its contract.
                yield from prove(target, inlined, effort, units)
                return
            passed = False
            yield result
    if passed:
        trusted = gather(lambda case: case.trusted)
        yield _vacuity(claims) or Conclusion("proved", trusted=trusted)


def _uses_func_contract(case: Case) -> bool:
    return any(isinstance(h, Helper) and h.body and not h.depth for h in case.calls)


def _discharge(claim: Claim, units: int) -> Results:
    """Yield each failure and each undecided obligation."""
    case = claim.case
    for within, reason in case.limits:
        if not solve(case, negate(within)).impossible:
            yield Conclusion("unknown", reason)
            return
    for obligation in claim.obligations:
        if decide(obligation.fails) is FALSE:
            continue
        ran = obligation.after
        assumed = case if ran is None else case.after_only(ran)
        answer = solve(assumed, obligation.fails, obligation.premise, units)
        if answer.model is not None and obligation.settles:
            answer = _whatever_is_settled(case, obligation, answer.model, units)
        if answer.model is not None:
            yield Failure(claim, assumed, obligation, answer.model)
        elif not answer.decided:
            reason = f"the solver ran out of work on whether {obligation.fault}"
            yield Conclusion("unknown", reason)


def _whatever_is_settled(
    case: Case, obligation: Obligation, model: Model, units: int
) -> Answer:
    """Whether some input fails for every value of what the root leaves undefined."""
    if holds_for_all(case, obligation.fails, model, obligation.settles):
        return Answer(True, model)
    always = z3.ForAll(list(obligation.settles), obligation.fails)
    budget = Budget(units * case.effort // 10)
    return budget.check(all_of([*case.assumptions, always]), budget.left, lean=False)


def _vacuity(claims: list[Claim]) -> Conclusion | None:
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
        return Conclusion(
            "unknown", "the solver ran out of work on whether it can fire"
        )
    reason = "no well-formed input meets its pattern and its condition"
    return Conclusion("vacuous", reason)
