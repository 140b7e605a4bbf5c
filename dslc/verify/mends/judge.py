"""Judges the text of a rule that might take a refuted one's place."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from dslc.check.analyze import pass_scope
from dslc.check.rules.rule import check_item
from dslc.diagnostics import Diagnostic, Source, errors_in
from dslc.model.rules import Rule, Width
from dslc.model.targets import PassModel, TargetModel
from dslc.prove import obligations
from dslc.prove.case import Case, explore
from dslc.prove.obligations import Claim, Obligation
from dslc.prove.proofs import Conclusion, Failure
from dslc.prove.rules import prove_rule
from dslc.smt.solver import Model, is_true_in
from dslc.smt.tactics.ladder import QUICK, solve
from dslc.smt.terms import Formula, all_of
from dslc.syntax.items import Item, split_items
from dslc.verify import firing
from dslc.verify.loops.cycles import cycles_of
from dslc.verify.loops.search import confirm
from dslc.verify.related_rules import RelatedRules

_SCREENED_CASES, _KEPT_MODELS = 6, 8


class Draft(NamedTuple):
    text: str
    rule: Rule


class Judge:
    def __init__(self, target: TargetModel, rules: PassModel, old: Rule | Item) -> None:
        """A draft takes the place of the rule `old`; with an item, it ends the pass."""
        self.target, self.rules, self.old = target, rules, old
        origins = [r.origin for r in rules.rules] + [h.origin for h in rules.helpers]
        sources = dict.fromkeys(origin.source for origin in origins)
        items = [i for s in sources for i in split_items(s) if i.is_declaration]
        self.scope = pass_scope(target.scope, items, [])
        # Drafts share a pattern, and so their variables. What refutes one refutes many.
        self._models: list[Model] = []

    def draft(self, text: str) -> Draft | None:
        """Return None if the text has an error."""
        origin = self.old.origin if isinstance(self.old, Rule) else self.old
        item = origin._replace(
            source=Source(origin.source.name, text), offset=0, text=text
        )
        found: list[Diagnostic] = []
        rules = check_item(self.scope, item, found)
        if errors_in(found) or len(rules) != 1:
            return None
        rule = self.target.admit(replace(rules[0], waiver=None))
        return Draft(text, rule) if rule else None

    def claims(self, rule: Rule) -> Iterator[Claim]:
        def state(case: Case) -> Claim:
            case.inlines = True
            return obligations.of_rule(case, rule)

        return (claim for claim in explore(self.target, state) if claim.obligations)

    def screen(self, rule: Rule) -> Failure | bool:
        """Return a failure that is quick to find, or else whether the solver had it easy."""
        easy = True
        for claim in islice(self.claims(rule), _SCREENED_CASES):
            if claim.case.missing:
                return False
            goals = [(each, failing(claim, each)) for each in claim.obligations]
            for model in self._models:
                for obligation, goal in goals:
                    if is_true_in(model, goal):
                        return Failure(claim, claim.case, obligation, model)
            for obligation in claim.obligations:
                case = _assumed(claim, obligation)
                answer = solve(case, obligation.fails, obligation.premise, QUICK)
                if answer.model is not None and not obligation.settles:
                    self._models = [answer.model, *self._models[:_KEPT_MODELS]]
                    return Failure(claim, case, obligation, answer.model)
                easy &= answer.decided
        return easy

    def prove(self, rule: Rule) -> Failure | bool:
        if any(width.choices[1:] for width in rule.widths):
            # The widest is the hardest, so a rule that cannot be proved is given up early.
            widest = tuple(Width(w.expr, (max(w.choices),)) for w in rule.widths)
            first = next(prove_rule(self.target, replace(rule, widths=widest), 1))
            if isinstance(first, Conclusion) and first.verdict in ("tested", "unknown"):
                return False
        first = next(prove_rule(self.target, rule, 1))
        return first.verdict == "proved" if isinstance(first, Conclusion) else first

    def accepts(self, text: str) -> bool:
        if not (draft := self.draft(text)):
            return False
        return self.prove(draft.rule) is True and self.fits_its_pass(draft.rule)

    def fits_its_pass(self, rule: Rule) -> bool:
        """Whether, in its place, it fires soundly and is in no loop."""
        members = tuple(rule if r is self.old else r for r in self.rules.rules)
        members += () if rule in members else (rule,)
        rules = replace(self.rules, rules=members)
        cycles = cycles_of(rules)
        plans = (
            plan
            for first in members
            for cycle in cycles.through(first, {rule})
            for plan in cycles.unroll(cycle)
        )
        if any(confirm(self.target, rules, plan, 1) for plan in plans):
            return False
        earlier = RelatedRules(rules, str).earlier(rule)
        findings = firing.search(self.target, rules, rule, earlier, 1)
        return all(finding.outcome.verdict == "proved" for finding in findings)


def _assumed(claim: Claim, obligation: Obligation) -> Case:
    after = obligation.after
    return claim.case if after is None else claim.case.after_only(after)


def failing(claim: Claim, obligation: Obligation) -> Formula:
    return all_of([*_assumed(claim, obligation).assumptions, obligation.fails])
