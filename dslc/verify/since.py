"""Tells the findings that an earlier revision did not have."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from pathlib import PurePath

from dslc.project.inputs import Past
from dslc.verify.jobs import Job, Plan, plan
from dslc.verify.verdicts import Report, Subject


def _fingerprints(work: Plan) -> dict[Subject, Hashable]:
    """For each subject, its text and the keys of all that its verdict depends on, but loops."""
    keys: dict[Subject, set[str]] = {subject: set() for subject in work.subjects}
    for job in work.jobs:
        if not job.seeks_loops:
            keys[job.subjects[0]].update(each.key for each in (job, *job.premises([])))
    return {
        subject: (subject.text, subject.waiver, frozenset(keys[subject]))
        for subject in keys
    }


def _file_name(subject: Subject) -> str:
    return PurePath(subject.origin.source.name).name


def _finding(record: Report) -> Hashable:
    """What makes two findings one. Only a refutation's reason is sure to name no line."""
    outcome = record.outcome
    reason = outcome.reason if outcome.verdict == "refuted" else ""
    return record.subject.text, outcome.verdict, reason, record.warnings


class Since:
    def __init__(
        self,
        present: Plan,
        past: Past,
        effort: int,
        run: Callable[[Plan], list[Report]],
    ) -> None:
        self._past, self._effort, self._run = past, effort, run
        self._old = self._plan_past(loops=False)
        self._untried: dict[str, list[Subject]] = defaultdict(list)  # by text
        self._known = Counter[Hashable]()
        self._proved: set[str] = set()
        self._answers: dict[tuple[Subject, Hashable], bool] = {}
        self._has_loops = False
        self._touched = self._compare(present)
        jobs = [
            j for j in present.jobs if j.seeks_loops or j.subjects[0] in self._touched
        ]
        # What has to be run: nothing else can have another verdict than it had.
        self.plan = Plan([s for s in present.subjects if s in self._touched], jobs)

    def _plan_past(self, loops: bool) -> Plan:
        with self._past.externs():
            return plan(self._past.selection, self._effort, loops=loops)

    def _compare(self, present: Plan) -> set[Subject]:
        with self._past.externs():
            old = _fingerprints(self._old)
        new = _fingerprints(present)
        # A rule that has stayed in its file is paired first, and then one that has moved.
        for place in (_file_name, lambda _: ""):
            unpaired = defaultdict(list)
            for subject in reversed(old):
                unpaired[old[subject], place(subject)].append(subject)
            for subject in list(new):
                if twins := unpaired[new[subject], place(subject)]:
                    del old[twins.pop()], new[subject]
        for subject in old:
            self._untried[subject.text].append(subject)
        return set(new)

    def _learn(self, subjects: list[Subject], jobs: list[Job]) -> None:
        with self._past.externs():
            records = self._run(Plan(subjects, jobs)) if jobs else []
        for record in records:
            if subjects or record.outcome.verdict == "loop":
                self._known[_finding(record)] += 1
            if subjects and record.outcome.verdict == "proved":
                self._proved.add(record.subject.text)

    def _recall(self, record: Report) -> None:
        """Judge the same rule as it stood at the revision."""
        if record.outcome.verdict == "loop" and not self._has_loops:
            self._has_loops = True
            self._learn(
                [], [job for job in self._plan_past(loops=True).jobs if job.seeks_loops]
            )
        if subjects := self._untried.pop(record.subject.text, None):
            self._learn(
                subjects, [j for j in self._old.jobs if j.subjects[0] in subjects]
            )

    def is_new(self, record: Report) -> bool:
        """False for a finding that the revision had too, and for any other rule that is as it was."""
        if record.outcome.verdict == "proved" and not record.warnings:
            return record.subject in self._touched
        finding = _finding(record)
        if (record.subject, finding) not in self._answers:
            self._recall(record)
            self._answers[record.subject, finding] = self._known[finding] <= 0
            self._known[finding] -= self._known[finding] > 0
        return self._answers[record.subject, finding]

    def has_lost_its_proof(self, record: Report) -> bool:
        if record.outcome.verdict in ("proved", "tested", "waived"):
            return False
        self._recall(record)
        return record.subject.text in self._proved
