"""Runs proofs, and turns what they return into outcomes."""

from __future__ import annotations

from functools import partial

from dslc.model.declarations import Helper, OpDecl
from dslc.model.rules import Rule
from dslc.model.targets import TargetModel
from dslc.prove import fallbacks, obligations, proofs, rules
from dslc.prove.proofs import Failure, Results
from dslc.smt.tactics.ladder import TOTAL
from dslc.verify.counterexample.report import refute
from dslc.verify.verdicts import Finding, Outcome


def prove_rule(
    target: TargetModel, rule: Rule, fact_of: Helper | None = None, effort: int = 1
) -> Outcome:
    return outcome_of(rules.prove_rule(target, rule, effort, fact_of))


def prove_op(target: TargetModel, op: OpDecl, effort: int = 1) -> Outcome:
    return outcome_of(proofs.prove(target, partial(obligations.of_op, op=op), effort))


def prove_contract(target: TargetModel, helper: Helper, effort: int = 1) -> Outcome:
    """Prove that a func's body, or a property's default, keeps its `ensures`."""
    state = partial(obligations.of_contract, helper=helper)
    return outcome_of(proofs.prove(target, state, effort))


def prove_fallback(
    target: TargetModel, rule: Rule, earlier: list[Rule], effort: int = 1
) -> list[Finding]:
    """Return nothing if the refutation stands. The subjects are `rule`, then `earlier`."""

    def after(others: list[Rule]) -> Outcome:
        state = partial(fallbacks.claim_after, rule=rule, earlier=others)
        if not target.scope.dialect.runs_here:
            # One broken helper of Go's refutes dozens of rules, and few of them are fallbacks.
            return outcome_of(proofs.prove(target, state, effort, TOTAL // 30))
        return outcome_of(rules.prove_at_widths(target, state, rule.widths, effort))

    candidates = earlier if fallbacks.is_eligible(rule) else []
    needed = [each for each in candidates if fallbacks.counts(target, rule, each)]
    if not needed:
        return []
    if (
        outcome := after(needed)
    ).verdict == "vacuous" and not target.scope.dialect.runs_here:
        # Another compiler's author must not take dead code for a miscompile.
        reason = "it is wrong, but can never fire: earlier rules take all its inputs"
        outcome = Outcome("shadowed", reason)
    elif outcome.verdict not in ("proved", "refuted"):
        return []
    if outcome.verdict == "refuted":
        return [Finding(0, outcome)]  # this counterexample gets past the earlier rules
    wanted = "proved" if outcome.verdict == "proved" else "vacuous"
    for spare in needed[::-1]:
        others = [each for each in needed if each is not spare]
        if others and (without := after(others)).verdict == wanted:
            outcome, needed = without if wanted == "proved" else outcome, others
    return [Finding(0, outcome, tuple(1 + earlier.index(each) for each in needed))]


def outcome_of(results: Results) -> Outcome:
    """The first refutation, or else the first result."""
    found = []
    for result in results:
        if isinstance(result, Failure):
            found.append(refute(result))
        else:
            found.append(Outcome(**result._asdict()))
        if found[-1].verdict == "refuted":
            return found[-1]
    return found[0]
