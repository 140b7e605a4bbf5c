"""Proves a rule, at each of its widths if it leaves any open."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from dslc.match.orderings import orderings
from dslc.model.declarations import Helper
from dslc.model.rules import Rule, Width
from dslc.model.targets import TargetModel
from dslc.prove import obligations
from dslc.prove.case import Case
from dslc.prove.obligations import Claim
from dslc.prove.proofs import (
    VACUOUS,
    Conclusion,
    Failure,
    Results,
    State,
    prove,
    try_inputs,
)
from dslc.smt.tactics.ladder import TOTAL

# Up to this width a rule must be proved. Above it, a proof gets less work, and tests follow.
MUST_PROVE = 8
_WIDE_SHARE = 30


def prove_rule(
    target: TargetModel, rule: Rule, effort: int, fact_of: Helper | None = None
) -> Results:
    """Prove a rule, or a fact of the property `fact_of`."""
    # One order of commutative operands stands for all, unless `.Args` can tell.
    patterns = orderings(rule) if rule.uses("Args") else [rule.pattern]
    variants = [replace(rule, pattern=pattern) for pattern in patterns]
    # A waived rule is still searched for a counterexample, but not for long.
    units = TOTAL // 20 if rule.waiver else TOTAL

    def state(case: Case, fuses: bool = True) -> Claim:
        case.fuses = fuses
        ordered = case.choose(variants)
        if fact_of:
            return obligations.of_fact(case, fact_of, ordered)
        return obligations.of_rule(case, ordered)

    if target.scope.dialect.fuses_products and _introduces_fma(rule):
        first = next(prove(target, partial(state, fuses=False), effort))
        if isinstance(first, Conclusion) and first.verdict == "proved":
            trusted = sorted([*first.trusted, "fusing a product into a sum"])
            return iter([first._replace(trusted=tuple(trusted))])
    return prove_at_widths(target, state, rule.widths, effort, units)


def _introduces_fma(rule: Rule) -> bool:
    matched = any(node.op.uses("fma") for node in rule.pattern.walk())
    return not matched and any(build.op.uses("fma") for build in rule.builds())


def prove_at_widths(
    target: TargetModel,
    state: State,
    widths: Sequence[Width],
    effort: int,
    units: int = TOTAL,
) -> Results:
    """The narrowest come first, so that a counterexample has the smallest width."""
    if not widths:
        yield from prove(target, state, effort, units)
        return

    def at(chosen: tuple[int, ...], case: Case) -> Claim:
        case.widths |= {w.expr: bits for w, bits in zip(widths, chosen, strict=True)}
        return state(case)

    every = sorted(
        product(*(w.choices for w in widths)), key=lambda c: (max(c), sum(c))
    )
    found: list[Conclusion] = []
    undecided = 0  # the first width that is
    for chosen in every:
        widest, pinned = max(chosen), partial(at, chosen)
        if not undecided:
            share = units if widest <= MUST_PROVE else units // _WIDE_SHARE
            results = list(prove(target, pinned, effort, share, can_fire=bool(found)))
            undecided = widest * _is(results, "unknown")
        if undecided > MUST_PROVE:
            results = list(try_inputs(target, pinned, effort))
        elif _is(results, "unknown"):
            below = f"it holds below {widest} bits, but " * bool(found)
            assert isinstance(results[0], Conclusion)
            reason = f"{below}at {widest} bits {results[0].reason}"
            results = [results[0]._replace(reason=reason)]
        if _is(results, "proved") or _is(results, "tested"):
            found += (each for each in results if isinstance(each, Conclusion))
        elif not _is(results, "vacuous"):
            yield from results
            return
    reasons = [each.reason for each in found if each.verdict == "tested"]
    if undecided:
        reasons = [
            f"it is proved below {undecided} bits, and only tested from there on"
        ]
    trusted = tuple(sorted({name for each in found for name in each.trusted}))
    verdict = Conclusion("tested", reasons[0]) if reasons else Conclusion("proved")
    yield verdict._replace(trusted=trusted) if found else VACUOUS


def _is(results: list[Conclusion | Failure], verdict: str) -> bool:
    return all(
        isinstance(each, Conclusion) and each.verdict == verdict for each in results
    )
