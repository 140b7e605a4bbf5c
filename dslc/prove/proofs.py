"""Proves a claim in each of its cases, or finds what prevents a proof."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Literal, NamedTuple, TypeAlias

import z3

from dslc.model.declarations import Helper
from dslc.model.targets import TargetModel
from dslc.prove.case import Case, TooManyCases, explore
from dslc.prove.obligations import Claim, Obligation
from dslc.smt.solver import Answer, Budget, Model, is_true_in, model_of
from dslc.smt.tactics.ladder import PATIENT, TOTAL, holds_for_all, solve
from dslc.smt.terms import FALSE, TRUE, all_of, decide, negate


class Conclusion(NamedTuple):
    verdict: Literal["proved", "tested", "vacuous", "unknown", "unsupported"]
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

VACUOUS = Conclusion(
    "vacuous", "no well-formed input meets its pattern and its condition"
)
_TRIALS, _FEWEST_TRIALS = (4_000, 60_000), 100
_MOST_SPELLED_OUT = 5  # undefined bools, for which each choice is written out


def prove(
    target: TargetModel,
    state: State,
    effort: int,
    units: int = TOTAL,
    can_fire: bool = False,
) -> Results:
    """Prove the claim that `state` makes in each case. `can_fire` says that it is not vacuous."""
    try:
        claims = _claims(target, state, effort)
    except TooManyCases as error:
        yield Conclusion("unknown", str(error))
        return

    def gather(names: Callable[[Case], set[str]]) -> tuple[str, ...]:
        return tuple(sorted({name for claim in claims for name in names(claim.case)}))

    if gaps := gather(lambda case: case.missing | case.unsafe):
        reason = f"nothing says what these mean: {', '.join(gaps)}"
        yield Conclusion("unsupported", reason, gaps)
    if gather(lambda case: case.missing):
        return  # a model would show nothing
    passed, doubts = not gaps, []
    for claim in claims:
        case = claim.case
        for result in _discharge(claim, units):
            if isinstance(result, Failure) and (
                case.is_abstract or _uses_func_contract(case)
            ):
                # What was left unread may say more than its stand-in.
                yield from prove(
                    target, partial(_inlined, state), effort, units, can_fire
                )
                return
            if isinstance(result, Conclusion) and case.integers:
                doubts.append(result)
            else:
                passed = False
                yield result
    trusted = gather(lambda case: case.trusted)
    if not passed:
        yield from doubts
    elif doubts:
        for result in try_inputs(target, state, effort):
            if isinstance(result, Conclusion) and result.verdict == "tested":
                reason = "the solver cannot decide it for bigints of every size"
                result = result._replace(reason=reason, trusted=trusted)
            yield result
    else:
        done = Conclusion("proved", trusted=trusted)
        if bounded := next((c.case for c in claims if c.case.is_bounded), None):
            lengths = ", ".join(map(str, bounded.lengths))
            reason = f"it is proved only for lists of these lengths: {lengths}"
            done = Conclusion("tested", reason, trusted=trusted)
        yield (None if can_fire else _vacuity(claims)) or done


def _claims(target: TargetModel, state: State, effort: int) -> list[Claim]:
    every = list(explore(target, state, effort))
    claims = [
        claim for claim in every if claim.applies is not FALSE or claim.obligations
    ]
    if claims:  # a case in which it cannot fire may be so only for short lists
        claims[0].case.is_bounded = any(claim.case.is_bounded for claim in every)
    return claims


def _inlined(state: State, case: Case) -> Claim:
    case.inlines = True
    return state(case)


def try_inputs(target: TargetModel, state: State, effort: int) -> Results:
    """Try boundary and random inputs in each case. This proves nothing."""
    from dslc.smt.tactics.trials import survives  # it loads numpy

    claims = _claims(target, partial(_inlined, state), effort)
    for claim in claims:
        case = claim.case
        case.assumptions += (within for within, _ in case.limits)
        live = all_of([claim.applies, claim.defined])
        for obligation in claim.obligations:
            assumed = _assumed(case, obligation)
            for tries in _TRIALS:
                model, count = survives(assumed, obligation.fails, live, tries * effort)
                if model is not None or count >= _FEWEST_TRIALS:
                    break
            if model is not None and obligation.settles:
                model = _whatever_is_settled(case, obligation, model, PATIENT).model
                count = 0
            if model is not None:
                yield Failure(claim, assumed, obligation, model)
                return
            if (
                count < _FEWEST_TRIALS
                and not solve(assumed, obligation.fails, units=PATIENT).impossible
            ):
                reason = f"the solver ran out of work on whether {obligation.fault}, and only {count} inputs were found to test it on"
                yield Conclusion("unknown", reason)
                return
    yield Conclusion("tested") if claims else VACUOUS


def _uses_func_contract(case: Case) -> bool:
    return any(isinstance(h, Helper) and h.body and not h.depth for h in case.calls)


def _assumed(case: Case, obligation: Obligation) -> Case:
    return case if obligation.after is None else case.after_only(obligation.after)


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
        assumed = _assumed(case, obligation)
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
    free = obligation.settles
    if len(free) <= _MOST_SPELLED_OUT and all(map(z3.is_bool, free)):
        # The tactics take no quantifier.
        always = all_of(
            z3.substitute(obligation.fails, *zip(free, choice, strict=True))
            for choice in product((FALSE, TRUE), repeat=len(free))
        )
        return solve(case, always, obligation.premise, units)
    always = z3.ForAll(list(free), obligation.fails)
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
    return VACUOUS
