"""Proves how a rule differs from what it was, though its text is the same."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dslc.model.expressions import Var, variables, walk
from dslc.model.rules import Operand, Pattern, Rule
from dslc.model.targets import TargetModel
from dslc.prove import fallbacks, values
from dslc.prove.case import Case, explore
from dslc.prove.evaluation import Bindings, any_value, evaluate
from dslc.prove.matching import Match
from dslc.prove.obligations import Claim
from dslc.prove.rules import prove_at_widths
from dslc.smt.solver import Budget
from dslc.smt.tactics.ladder import PATIENT, solve
from dslc.smt.tactics.polynomials import Payloads, abstract
from dslc.smt.terms import TRUE, Formula, all_of, any_of, negate
from dslc.verify.outcomes import outcome_of
from dslc.verify.since.versions import Step
from dslc.verify.verdicts import Outcome


class _Difference(NamedTuple):
    case: Case
    does_more: Formula  # it fires where it did not, or builds something else
    does_less: Formula
    fires: Formula


def _difference(case: Case, steps: Sequence[Step], bindings: Bindings) -> _Difference:
    reached, more, less = TRUE, [], []
    for step in steps:
        new = evaluate(case, step.new, bindings, reached)
        if step.old:
            old = evaluate(case, step.old, bindings, reached)
            if step.is_condition:
                differs = all_of([new.value, negate(old.value)])
                less.append(all_of([reached, old.value, negate(new.value)]))
            else:
                differs = negate(
                    values.equal(case, step.new.type, new.value, old.value)
                )
            differs = all_of([negate(new.panicked), differs])
            more.append(
                all_of([reached, any_of([differs, new.panicked != old.panicked])])
            )
        if step.is_condition:
            reached = all_of([reached, new.value, negate(new.panicked)])
    more += (negate(within) for within, _ in case.limits)
    return _Difference(case, any_of(more), any_of(less), reached)


def _is_plainly_false(case: Case, formula: Formula) -> bool:
    """Products and quotients are left open, since a rule that fails this is proved anyway."""
    goal = abstract(all_of([*case.assumptions, formula]), Payloads([]))
    return Budget(PATIENT).check(goal, PATIENT).impossible


def compare(target: TargetModel, steps: Sequence[Step], effort: int) -> Outcome:
    """`proved` if the rule does nothing new, with a reason if it does less."""

    def encode(case: Case) -> _Difference:
        free = variables(*(step.new for step in steps))
        named = (e for s in steps for e in walk(s.new) if isinstance(e, Var))
        of = {var.name: var.type for var in named if var.name in free}
        return _difference(case, steps, {n: any_value(case, of[n], n) for n in of})

    found = list(explore(target, encode, effort))
    if all(_is_plainly_false(d.case, d.does_more) for d in found):
        if all(_is_plainly_false(d.case, d.does_less) for d in found):
            return Outcome("proved")
        if any(solve(d.case, d.fires, units=PATIENT).model is not None for d in found):
            return Outcome("proved", "it fires on fewer inputs")
    return Outcome("unknown")


def prove_no_worse(
    target: TargetModel,
    rule: Rule,
    steps: Sequence[Step] | None,
    earlier: Sequence[Rule],
    lost: Sequence[Rule],
    effort: int,
) -> Outcome:
    """Prove a rule on just the inputs that it treats otherwise than it did.

    `lost` are the rules that came before it then, and have gone or changed.
    """
    if not fallbacks.is_eligible(rule):
        earlier, steps = [], None if lost else steps
    earlier = [each for each in earlier if fallbacks.counts(target, rule, each)]
    lost = [_with_ops_of(rule, each) for each in lost]

    def state(case: Case) -> Claim:
        claim = fallbacks.claim_after(case, rule, earlier)
        found = claim.subject
        assert isinstance(found, Match)
        is_new = TRUE
        if steps is not None:
            is_new = any_of(
                [
                    _difference(case, steps, claim.bindings).does_more,
                    fallbacks.any_of_them_fires(case, lost, found.root),
                ]
            )
        acts = any_of([claim.applies, *(panic.when for panic in found.panics)])
        claim.applies = all_of([acts, is_new])
        claim.obligations = [
            each._replace(fails=all_of([each.fails, is_new]))
            for each in claim.obligations
        ]
        return claim

    # This needs no meanings, so it serves for a rule that has none.
    if all(
        solve(claim.case.after_only(()), claim.applies, units=PATIENT).impossible
        for claim in explore(target, state, effort)
    ):
        return Outcome("proved")
    return outcome_of(prove_at_widths(target, state, rule.widths, effort))


def _with_ops_of(rule: Rule, old: Rule) -> Rule:
    """An old rule, made to match the present ops. It asks for none that `rule` does not."""
    ops = {node.op.name: node.op for node in rule.pattern.walk()}

    def renewed(node: Pattern) -> Pattern:
        args = (a if isinstance(a, Operand) else renewed(a) for a in node.args)
        return replace(node, op=ops[node.op.name], args=tuple(args))

    return replace(old, pattern=renewed(old.pattern))
