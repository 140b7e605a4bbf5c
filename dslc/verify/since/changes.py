"""Finds the rules whose verdict may have changed since a revision."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from typing import TypeAlias

from dslc.cache import digest
from dslc.project.inputs import Past
from dslc.verify.jobs import Job, Plan, plan
from dslc.verify.since.versions import Version, fingerprints, pair_off, steps, versions
from dslc.verify.verdicts import Report, Subject

Run: TypeAlias = Callable[[Plan], list[Report]]


def _pass_sizes(work: Plan) -> list[int]:
    """With the order of the rules, these say which rules share a pass."""
    return [len(planner.whole.rules) for planner in work.passes]


class Changes:
    """A rule is edited if its text is new, and affected if only what it uses has changed."""

    def __init__(self, present: Plan, past: Past, effort: int, run: Run) -> None:
        with past.externs():
            self.old_plan = plan(past.selection, effort, loops=False)
            old = fingerprints(self.old_plan)
        new = fingerprints(present)
        twins = dict(pair_off(new, old))
        self.gone = list(old)  # the old subjects that do not stand as they were
        edited: dict[Subject, Hashable] = {subject: subject.text for subject in new}
        self.was = dict(pair_off(edited, {subject: subject.text for subject in old}))
        self.edited = list(edited)
        self._now, self._then = versions(present), versions(self.old_plan)
        self._old_keys: dict[str, str] = {}  # of rules that do just what they did
        self._kinds: dict[Subject, str] = {}  # alike for rules that changed alike
        harmless = self._harmless(run)
        self.affected = self._in_turns([s for s in self.was if s not in harmless])
        olds = list(map((twins | self.was).get, present.subjects))
        self.may_loop = (
            olds != self.old_plan.subjects
            or _pass_sizes(present) != _pass_sizes(self.old_plan)
            or any(
                self._old_key(new) != old.key or new.reached() != old.reached()
                for new, old in filter(None, map(self._versions, self.was))
            )
        )

    def _versions(self, subject: Subject) -> tuple[Version, Version] | None:
        new, old = self._now.get(subject), self._then.get(self.was[subject])
        return (new, old) if new and old else None

    def _old_key(self, version: Version) -> str:
        return self._old_keys.get(version.key, version.key)

    def _harmless(self, run: Run) -> set[Subject]:
        """The affected rules that are shown to do nothing new, without a look at their ops."""
        pairs, jobs = {}, []
        for subject in self.was:
            pair = self._versions(subject)
            # dslc's own rules are also fired in generated code, so they are judged again.
            if not pair or pair[0].planner.runs_here:
                continue
            new, old = pair
            if new.setting() == old.setting() and (found := steps(new, old)):
                pairs[subject], self._kinds[subject] = pair, found[1]
                args = found[1], [subject], new.planner.target, found[0]
                jobs.append(new.planner.job("since.proofs:compare", *args))
        records = run(Plan(list(pairs), jobs))
        kept = {r.subject: r for r in records if r.outcome.verdict == "proved"}
        for subject, record in kept.items():
            if not record.outcome.reason:
                self._old_keys[pairs[subject][0].key] = pairs[subject][1].key
        calm = {pairs[subject][0].key: pairs[subject][1].key for subject in kept}
        harmless, exposed = set(), {}
        for subject in kept:
            new, old = pairs[subject]
            before = [each.key for each in old.earlier()]
            if list(map(self._old_key, new.earlier())) == before:
                harmless.add(subject)
            elif [calm.get(each.key, each.key) for each in new.earlier()] == before:
                exposed[self.was[subject]] = subject, old.planner.proof(old.rule)
        # These get inputs that an earlier rule took, so they must have been right on all.
        for record in run(Plan(list(exposed), [job for _, job in exposed.values()])):
            if record.outcome.verdict == "proved" and not record.related:
                harmless.add(exposed[record.subject][0])
        return harmless

    def _in_turns(self, subjects: list[Subject]) -> list[Subject]:
        """Take the kinds of change in turns, and cheap rules first, so that harm shows early."""
        costs = {
            s: self._now[s].cost() if s in self._kinds else (False, 0) for s in subjects
        }
        seen, turns = Counter[str](), {}
        for subject in sorted(subjects, key=costs.__getitem__):
            if kind := self._kinds.get(subject):
                seen[kind] += 1
            turns[subject] = costs[subject][0], seen[kind or ""]
        return sorted(turns, key=turns.__getitem__)

    def no_worse(self, subject: Subject) -> Job | None:
        """The job that proves an affected rule on the inputs that it now treats otherwise."""
        if not (subject in self.was and (pair := self._versions(subject))):
            return None
        new, old = pair
        earlier = new.earlier()
        standing = set(map(self._old_key, earlier))
        lost = [each for each in old.earlier() if each.key not in standing]
        found, key = steps(new, old) or (None, "")
        if found is not None and not (lost or any(step.old for step in found)):
            return None
        keys = new.key, key, [e.key for e in earlier], [e.key for e in lost]
        rules = [e.rule for e in earlier], [e.rule for e in lost]
        args = digest(*keys), [subject], new.planner.target, new.rule, found, *rules
        return new.planner.job("since.proofs:prove_no_worse", *args)
