"""Merges the findings of jobs into one record a subject."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dslc.graphs import reachable
from dslc.verify.jobs import Job, Plan
from dslc.verify.verdicts import VERDICTS, Finding, Outcome, Report, Subject

_UNDECIDED = ("unknown", "unsupported")


class Done(NamedTuple):
    """What a job found, and the jobs that prove what it assumed."""

    records: list[Report]
    premises: list[Job]

    @staticmethod
    def of(job: Job, findings: list[Finding]) -> Done:
        subjects = job.subjects
        records = [
            Report(subjects[at], outcome, tuple(subjects[i] for i in related))
            for at, outcome, related in findings
        ]
        return Done(records, list(job.premises(findings)))


class EarlyRecords:
    """Gives each subject's record, in the plan's order, once its own jobs are done."""

    def __init__(self, plan: Plan) -> None:
        self._order = deque(plan.subjects)
        self._jobs = {job for job in plan.jobs if not job.seeks_loops}
        self._left = Counter(job.subjects[0] for job in self._jobs)
        self._found: defaultdict[Subject, list[Report]] = defaultdict(list)

    def after(self, job: Job, done: Done) -> Iterator[Report]:
        if job in self._jobs:
            self._jobs.remove(job)
            self._left[job.subjects[0]] -= 1
            self._found[job.subjects[0]] += map(_waived, done.records)
        while self._order and not self._left[self._order[0]]:
            subject = self._order.popleft()
            if (records := self._found.pop(subject, None)) and not subject.quiet:
                yield _worst(records)


def merge(plan: Plan, done: Mapping[Job, Done]) -> list[Report]:
    """Return the plan's records, in its order, and then those of refuted premises."""
    under = _notable_premises(done)
    found: defaultdict[Subject, list[Report]] = defaultdict(list)
    found.update((subject, []) for subject in plan.subjects)
    planned = set(plan.jobs)
    for job, (records, _) in done.items():
        for record in records:
            record = _with_premises(record, under.get(job, []))
            if record.outcome.verdict == "refuted" or (
                job in planned and not record.subject.quiet
            ):
                found[record.subject].append(record)
    return [_worst(records) for records in found.values() if records]


def _notable_premises(done: Mapping[Job, Done]) -> dict[Job, list[Report]]:
    """For each job, the records under it, at any depth, that fail or trust something."""
    users = defaultdict(list)
    for job, (_, premises) in done.items():
        for premise in premises:
            users[premise].append(job)
    under: defaultdict[Job, list[Report]] = defaultdict(list)
    for premise, (records, _) in done.items():
        notable = [r for r in records if r.outcome.trusted or _is_unproved(r)]
        if not (notable and premise in users):
            continue
        for job in reachable([premise], lambda each: users.get(each, ()))[1:]:
            under[job] += notable
    return under


def _is_unproved(record: Report) -> bool:
    """A vacuous fact never applies, so nothing rests on it."""
    return record.outcome.verdict not in ("proved", "vacuous")


def _with_premises(record: Report, premises: list[Report]) -> Report:
    """Apply the subject's waiver, and fail the record if a premise fails."""
    record, premises = _waived(record), list(map(_waived, premises))
    if not premises or record.outcome.verdict not in ("proved", "tested", "waived"):
        return record
    trusted = {*record.outcome.trusted, *_trusted(premises)}
    outcome = record.outcome._replace(trusted=tuple(sorted(trusted)))
    failed = [p for p in premises if _is_unproved(p) and p.outcome.verdict != "waived"]
    failed.sort(key=_rank)
    if not failed or failed[0].outcome.verdict == "tested":
        if failed and outcome.verdict == "proved":
            reason = f"it rests on {failed[0].subject.place}, which is only tested"
            outcome = outcome._replace(verdict="tested", reason=reason)
        return record._replace(outcome=outcome)
    first, cause = failed[0].subject, failed[0].outcome
    reason = f"it rests on {first.place}, which is {cause.verdict}: {cause.reason}"
    verdict = cause.verdict if cause.verdict in _UNDECIDED else "unknown"
    outcome = Outcome(verdict, reason, missing=cause.missing, trusted=outcome.trusted)
    record = Report(record.subject, outcome, tuple(p.subject for p in failed))
    if cause.verdict in _UNDECIDED:
        return _waived(record)
    return record._replace(waivable=False)


def _trusted(premises: list[Report]) -> Iterator[str]:
    for premise in premises:
        yield from premise.outcome.trusted
        if premise.outcome.verdict == "waived":
            yield f"{premise.subject.place}, which is waived: {premise.subject.waiver}"


def _waived(record: Report) -> Report:
    waiver, outcome = record.subject.waiver, record.outcome
    if not (waiver and outcome.verdict in _UNDECIDED):
        return record
    outcome = outcome._replace(verdict="waived", reason=waiver)
    return Report(record.subject, outcome)


def _rank(record: Report) -> int:
    return VERDICTS.index(record.outcome.verdict)


def _worst(records: list[Report]) -> Report:
    # A proof's counterexample is smaller than a firing's, which has a whole function.
    worst = min(records, key=lambda r: (_rank(r), "input" in dict(r.outcome.example)))
    never_fired = any(record.outcome.never_fired for record in records)
    trusted = tuple(dict.fromkeys(t for r in records for t in r.outcome.trusted))
    warnings = (r.outcome.reason for r in records if r.outcome.verdict == "proved")
    return worst._replace(
        outcome=worst.outcome._replace(never_fired=never_fired, trusted=trusted),
        warnings=tuple(filter(None, warnings)),
    )
