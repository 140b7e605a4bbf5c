"""Tells the findings that an earlier revision did not have."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable

from dslc.cache import Cache
from dslc.project.inputs import Past
from dslc.verify.jobs import Job, Plan
from dslc.verify.since.changes import Changes, Run
from dslc.verify.verdicts import Report, Subject, fails

# Once an affected rule has failed, a hurried run judges no more than this many.
ENOUGH = 4


class _Enough(Exception):
    pass


def _finding(record: Report) -> Hashable:
    """What makes two findings one. Only a refutation's reason is sure to name no line."""
    outcome = record.outcome
    reason = outcome.reason if outcome.verdict == "refuted" else ""
    return record.subject.text, outcome.verdict, reason, record.warnings


def _loop_jobs(work: Plan, stored: Cache | None) -> list[Job]:
    return [job for planner in work.passes for job in planner.loop_jobs(stored)]


class Since:
    """`present` is planned without its searches for loops."""

    def __init__(
        self, present: Plan, past: Past, effort: int, run: Run, stored: Cache | None
    ) -> None:
        self._past, self._run = past, run
        self._changes = changes = Changes(present, past, effort, run)
        self._untried: dict[str, list[Subject]] = defaultdict(list)  # by text
        for subject in changes.gone:
            self._untried[subject.text].append(subject)
        self._known = Counter[Hashable]()
        self._found_then: dict[Subject, Hashable] = {}  # but for loops
        self._answers: dict[tuple[Subject, Hashable], Report | None] = {}
        self._has_loops = False
        order = {s: at for at, s in enumerate([*changes.edited, *changes.affected])}
        jobs = [job for job in present.jobs if job.subjects[0] in order]
        jobs.sort(key=lambda job: order[job.subjects[0]])
        jobs += _loop_jobs(present, stored) if changes.may_loop else ()
        # What has to be run: nothing else can have another verdict than it had.
        self.plan = Plan(list(order), jobs)
        self.affected = frozenset(changes.affected)
        self._touched = frozenset(order)
        self.old: list[Report] = []  # the findings that were there, and are no worse
        self.unjudged = 0

    def judge(
        self,
        run: Callable[[Callable[[Report], None]], list[Report]],
        reached: Callable[[Report], None],
        hurries: bool,
    ) -> list[Report]:
        """Return what is new among the records of `run`, which tells each as it is reached."""
        early: list[Report] = []
        failed = []

        def tell(record: Report) -> None:
            early.append(record)
            if new := self._if_new(record):
                reached(new)
                failed.append(
                    new.subject in self.affected and fails(new.outcome.verdict)
                )
            judged = sum(each.subject in self.affected for each in early)
            if hurries and any(failed) and ENOUGH <= judged < len(self.affected):
                self.unjudged = len(self.affected) - judged
                raise _Enough

        try:
            records = run(tell)
        except _Enough:
            records = early
        self.old = [
            r for r in records if fails(r.outcome.verdict) and not self._if_new(r)
        ]
        return list(filter(None, map(self._if_new, records)))

    def _learn(self, subjects: list[Subject], jobs: list[Job]) -> None:
        with self._past.externs():
            records = self._run(Plan(subjects, jobs)) if jobs else []
        for record in records:
            if subjects or record.outcome.verdict == "loop":
                self._known[_finding(record)] += 1
            if subjects:
                self._found_then[record.subject] = _finding(record)

    def _recall(self, record: Report) -> None:
        """Judge the same rule as it stood at the revision."""
        old = self._changes.old_plan
        if record.outcome.verdict == "loop" and not self._has_loops:
            self._has_loops = True
            with self._past.externs():
                self._learn([], _loop_jobs(old, None))
        if subjects := self._untried.pop(record.subject.text, None):
            self._learn(subjects, [j for j in old.jobs if j.subjects[0] in subjects])

    def _if_new(self, record: Report) -> Report | None:
        """None for a finding that the revision had too, and for any other rule that is as it was."""
        if record.outcome.verdict == "proved" and not record.warnings:
            return record if record.subject in self._touched else None
        key = record.subject, (finding := _finding(record))
        if key not in self._answers:
            self._recall(record)
            if self._known[finding] <= 0 or self._was_otherwise(record):
                return record
            self._known[finding] -= 1
            self._answers[key] = self._if_worse(record)
        return self._answers[key]

    def _was_otherwise(self, record: Report) -> bool:
        """Whether only another rule of its text, as in another target, had this finding."""
        old = self._changes.was.get(record.subject)
        if old is None or record.outcome.verdict == "loop":
            return False
        return self._found_then.get(old) != _finding(record)

    def _if_worse(self, record: Report) -> Report | None:
        subject, verdict = record.subject, record.outcome.verdict
        if verdict not in ("refuted", "unknown", "unsupported"):
            return None
        if not (job := self._changes.no_worse(subject)):
            return None
        (found,) = self._run(Plan([subject], [job]))
        if found.outcome.verdict in ("proved", "tested", "vacuous"):
            return None
        if found.outcome.verdict == "refuted":
            outcome, note = found.outcome, "but it did not rewrite this input so"
        else:
            outcome, note = record.outcome, "and may have got worse"
        row = "note", f"it was {verdict} then too, {note}"
        return record._replace(
            outcome=outcome._replace(example=(*outcome.example, row))
        )
