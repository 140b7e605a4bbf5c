"""Takes the most promising fragments in turn, and keeps each rule that really saves."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from dslc.errors import DslcError
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.model.types import INT64
from dslc.ssa.ir import Function
from dslc.tools.suggest.budget import Budget
from dslc.tools.suggest.enumeration import Enumeration, Found
from dslc.tools.suggest.fragments import Fragment, fragments
from dslc.tools.suggest.generalising import Generaliser, judge_for
from dslc.tools.suggest.instructions import Instruction, InstructionSet
from dslc.tools.suggest.trial import Trial
from dslc.verify.mends.judge import Draft
from dslc.verify.related_rules import RelatedRules
from dslc.verify.shadowing import shadowing_rules

_OF_A_SHAPE, _FORMS, _SAMPLE = 3, 2, 4
_A_VALUE, _A_PLACING, _A_NODE = 2e-9, 0.2, 4e-5  # in seconds
_EFFORT = {1: 1, 2: 4, 3: 20}  # of a search, by how much of the fragment dies


class Suggestion(NamedTuple):
    text: str
    place: str  # the pass
    saving: int
    functions: frozenset[int]  # the places of those that it changes
    rules: tuple[Rule, ...]


class _Lead(NamedTuple):
    worth: float
    fragment: Fragment
    form: Found


class Search:
    def __init__(
        self, trial: Trial, functions: Sequence[Function], seconds: float
    ) -> None:
        self.trial, self.inputs, self.budget = trial, functions, Budget(seconds)
        self.known = InstructionSet(
            trial.model, trial.target.options, trial.has_free_constants
        )
        self.generaliser = Generaliser(trial.model, self.budget)
        self.costs: dict[int, int] = {}
        self.pieces: dict[int, Counter[Fragment]] = {}
        self.sites: defaultdict[Fragment, set[int]] = defaultdict(set)
        self.by_ops: defaultdict[frozenset[object], set[int]] = defaultdict(set)
        for at in range(len(functions)):
            self._note(at, self._optimized(trial, at))
        self.before = sum(self.costs.values())
        self.tried: set[Fragment] = set()
        self.left = 0  # fragments that there was no time for

    def run(
        self, progress: Callable[[list[Fragment]], Iterable[Fragment]]
    ) -> list[Suggestion]:
        """Return the rules, those that save most first."""
        found: list[Suggestion] = []
        budget = self.budget
        # A new rule leaves new fragments, and so calls for another round.
        while (agenda := self._agenda()) and budget.has_time():
            # Half of what is left goes to looking, and half to making rules of what is seen.
            halfway = (budget.spent + budget.seconds) / 2
            leads = []
            for fragment in progress(list(agenda)):
                if budget.spent > halfway or not budget.has_time():
                    break
                self.tried.add(fragment)
                leads += self._leads(fragment, agenda[fragment])
            leads.sort(key=lambda lead: (-lead.worth, len(lead.fragment.shape)))
            for _, fragment, form in leads:
                if self.sites[fragment] and budget.has_time():
                    drafts = self.generaliser.rules(fragment, form)
                    placed = (self._place(fragment, draft) for draft in drafts)
                    found += islice(filter(None, placed), 1)
        self.left = len(agenda)
        return ranked(self.trial.model, found)

    def _agenda(self) -> dict[Fragment, float]:
        """Say how often each fragment stands for others of its shape; small, common ones first."""
        counts: Counter[Fragment] = Counter()
        for pieces in self.pieces.values():
            counts.update(pieces)
        alike: defaultdict[object, list[Fragment]] = defaultdict(list)
        for fragment, _ in counts.most_common():
            alike[fragment.shape, fragment.dies].append(fragment)
        weights = {}
        for members in alike.values():
            total = sum(counts[each] for each in members)
            # Where only the root dies, a try is quick, and a special payload is the only hope.
            for rank, each in enumerate(
                members[: _OF_A_SHAPE if members[0].cost > 1 else None]
            ):
                if each not in self.tried:
                    weights[each] = counts[each] if rank else (total + counts[each]) / 2
        order = sorted(
            weights,
            key=lambda each: -weights[each]
            / _EFFORT[min(each.cost, 3)]
            / len(each.shape),
        )
        return {each: weights[each] for each in order}

    def _leads(self, fragment: Fragment, weight: float) -> list[_Lead]:
        enumeration = Enumeration(self.known, self._usable(fragment), fragment)
        forms = list(islice(enumeration.forms(), _FORMS))
        self.budget.spent += _A_VALUE * enumeration.samples.work
        return [
            _Lead(weight * (fragment.cost - form.cost), fragment, form)
            for form in forms
        ]

    def _usable(self, fragment: Fragment) -> list[Instruction]:
        """Constants come first, then the fragment's own ops; those of other targets not at all."""
        scope, own = self.trial.model.scope, [
            part.instruction for part in fragment.shape
        ]
        homes = {each.op.target for each in own} - {None}
        slots = (
            s
            for each in own
            if each.op.is_generic
            for s in (*each.operands, each.result)
        )
        widths = frozenset(getattr(slot.type, "bits", 0) for slot in slots)
        every = [
            each
            for op in (*scope.ops.values(), *scope.blocks.values())
            if op.target in homes
            for each in self.known.at(op, widths)
        ]
        if not any(each.is_slow for each in own):
            every = [each for each in every if not each.is_slow]
        if not self.known.slots.registers:
            # Above a machine, an op that holds a constant is no cheaper than one that takes it.
            every = [
                i
                for i in every
                if not (i.operands and any(p.type is INT64 for p in i.payloads))
            ]
        constants = (each for each in every if each.payloads and not each.operands)
        return list(dict.fromkeys([*constants, *reversed(own), *every]))

    def _optimized(self, trial: Trial, at: int) -> Function:
        self.budget.spent += _A_NODE * sum(
            len(block.values) for block in self.inputs[at].blocks
        )
        return trial.optimized(self.inputs[at])

    def _note(self, at: int, func: Function) -> None:
        for fragment in self.pieces.get(at, ()):
            self.sites[fragment].discard(at)
        self.costs[at], self.pieces[at] = self.trial.cost(func), Counter(
            fragments(func, self.known)
        )
        self.budget.spent += _A_NODE * self.pieces[at].total()
        for fragment in self.pieces[at]:
            self.sites[fragment].add(at)
            self.by_ops[_ops(fragment)].add(at)

    def _outcomes(
        self, trial: Trial, places: Iterable[int]
    ) -> dict[int, Function] | None:
        try:
            return {at: self._optimized(trial, at) for at in places}
        except DslcError:  # the pass loops, or an op is left that should be lowered
            return None

    def _saving(self, outcomes: dict[int, Function] | None) -> int:
        return sum(
            self.costs[at] - self.trial.cost(f) for at, f in (outcomes or {}).items()
        )

    def _passes(self, fragment: Fragment, rule: Rule) -> Iterator[str]:
        """Those where the rule saves, best first; then by their rules for the same op."""
        trial, code = self.trial, self.trial.compile([rule])
        sample = sorted(self.sites[fragment], key=lambda at: (self.costs[at], at))[
            :_SAMPLE
        ]
        scores = {
            name: (
                self._saving(
                    self._outcomes(trial.extended(name, [rule], code), sample)
                ),
                sum(
                    other.pattern.op is rule.pattern.op
                    for other in trial.passes[name].rules
                ),
            )
            for name in trial.places_for(rule)
        }
        return (
            n
            for n in sorted(scores, key=scores.__getitem__, reverse=True)
            if scores[n][0] > 0
        )

    def _place(self, fragment: Fragment, draft: Draft) -> Suggestion | None:
        rule = draft.rule
        for name in islice(self._passes(fragment, rule), 2):
            judge = judge_for(self.trial.model, self.trial.passes[name])
            self.budget.spent += _A_PLACING * (4 if rule.widths else 1)
            if not judge.fits_its_pass(rule):
                continue
            text, members = self.generaliser.family(draft, judge.fits_its_pass)
            self.budget.spent += _A_PLACING * (len(members) - 1)
            trial = self.trial.extended(name, members, self.trial.compile(members))
            places = {
                at
                for m in members
                for at in self.by_ops[frozenset(n.op for n in m.pattern.walk())]
            }
            outcomes = self._outcomes(trial, sorted(places))
            if outcomes and (saving := self._saving(outcomes)) > 0:
                changed = {
                    at: f
                    for at, f in outcomes.items()
                    if trial.cost(f) != self.costs[at]
                }
                for at, func in changed.items():
                    self._note(at, func)
                self.trial = trial
                return Suggestion(
                    text, name, saving, frozenset(changed), tuple(members)
                )
        return None


def ranked(target: TargetModel, found: list[Suggestion]) -> list[Suggestion]:
    """Sort by saving. A rule that then stands below a wider one gives that its saving."""
    kept: list[Suggestion] = []
    for new in sorted(found, key=lambda each: -each.saving):
        later = {each.rules for each in found[found.index(new) :]}
        for at, old in enumerate(kept):
            if old.rules in later and _shadows(target, old.rules, new.rules):
                kept[at] = old._replace(
                    saving=old.saving + new.saving,
                    functions=old.functions | new.functions,
                )
                break
        else:
            kept.append(new)
    return sorted(kept, key=lambda each: -each.saving)


def _shadows(
    target: TargetModel, upper: tuple[Rule, ...], lower: tuple[Rule, ...]
) -> bool:
    earlier = RelatedRules(PassModel("", upper + lower), str).earlier
    return any(earlier(r) and shadowing_rules(target, r, earlier(r), 1) for r in lower)


def _ops(fragment: Fragment) -> frozenset[object]:
    return frozenset(part.instruction.op for part in fragment.shape)
