"""Runs the jobs that the cache cannot answer, on every core."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from importlib import import_module

from dslc.cache import Cache
from dslc.errors import DslcError
from dslc.verify.jobs import Job, Plan
from dslc.verify.records import Done, EarlyRecords, merge
from dslc.verify.verdicts import Finding, Outcome, Report, Subject

# Limits on z3's work end a job long before this, but a few of its steps go uncounted.
SECONDS_A_JOB = 300
_SECONDS_BETWEEN_SAVES = 2
_NO_SOLVER = "proofs need z3; install it with `pip install z3-solver`"

Progress = Callable[[Iterable[tuple[int, str]], int], Iterable[tuple[int, str]]]


def shard(whole: Plan, number: int, count: int) -> Plan:
    """The part of a plan that shard `number`, from 1, takes."""
    return part(whole, whole.subjects[number - 1 :: count], takes_loops=number == 1)


def part(whole: Plan, subjects: list[Subject], takes_loops: bool = True) -> Plan:
    """The jobs of these subjects. `takes_loops` adds the searches that start from none of the plan's."""
    own, planned = set(subjects), set(whole.subjects)
    jobs = (
        job
        for job in whole.jobs
        if job.subjects[0] in own or (takes_loops and job.subjects[0] not in planned)
    )
    return Plan(subjects, list(jobs), whole.passes)


def run(
    plan: Plan,
    cache: Cache | None = None,
    workers: int | None = None,
    progress: Progress = lambda results, _: results,
    seconds: float = SECONDS_A_JOB,
    reached: Callable[[Report], None] = lambda _: None,
) -> list[Report]:
    """Return a record for each subject, and for any premise of theirs that is refuted.

    `reached` is told of each subject, in order, as soon as its own jobs are done.
    Its premises, or a loop, may still change that record.
    """
    done: dict[Job, Done] = {}
    pending, early = plan.jobs, EarlyRecords(plan)
    while pending:
        found = {}
        with closing(_results(pending, cache, workers, progress, seconds)) as results:
            for job, result in results:
                found[job] = result
                for record in early.after(job, result):
                    reached(record)
        done |= {job: found[job] for job in pending}
        premises = (premise for job in pending for premise in done[job].premises)
        pending = [job for job in dict.fromkeys(premises) if job not in done]
    return merge(plan, done)


def _refutes(finding: Finding) -> bool:
    """Whether it has a counterexample, even one that no real extern bore out."""
    return finding.outcome.verdict == "refuted" or bool(finding.outcome.example)


def _stored(cache: Cache | None, jobs: Iterable[Job]) -> dict[str, list[Finding]]:
    texts = cache.read(job.key for job in jobs) if cache else {}
    decoded = {key: _decode(text) for key, text in texts.items()}
    return {key: found for key, found in decoded.items() if found is not None}


def _results(
    jobs: Sequence[Job],
    cache: Cache | None,
    workers: int | None,
    progress: Progress,
    seconds: float,
) -> Generator[tuple[Job, Done], None, None]:
    """Yield each job as it is done. One that refutes is retried at once, if it can be."""
    known = _stored(cache, jobs)
    # Task 2i is job i, and task 2i+1 its retry.
    waiting: list[int] = []
    blocked: dict[str, list[int]] = {}  # by the key that they wait for

    def advance(i: int) -> Iterator[tuple[Job, Done]]:
        job = last = jobs[i]
        if (
            any(map(_refutes, known.get(job.key, ())))
            and (last := job.retry() or job) is not job
        ):
            known.update({} if last.key in known else _stored(cache, [last]))
        if last.key not in known:
            waiting.extend([] if last.key in blocked else [2 * i + (last is not job)])
            blocked.setdefault(last.key, []).append(i)
        else:
            last = last if known[last.key] else job
            yield job, Done.of(last, known[last.key])

    def task(number: int) -> Job:
        job = jobs[number // 2]
        return (job.retry() if number % 2 else None) or job

    for i in range(len(jobs)):
        yield from advance(i)
    if not waiting:
        return
    waiting.reverse()
    tasks = [partial(_work, task, n) for n in range(2 * len(jobs))]
    unsaved: dict[str, str] = {}
    saved_at, count = time.monotonic(), len(waiting)
    try:
        with closing(_execute(tasks, waiting, workers, seconds)) as finished:
            for number, text in progress(finished, count):
                key = task(number).key
                known[key] = _decode(text) or []
                if all(finding.outcome.cacheable for finding in known[key]):
                    unsaved[key] = text
                if cache and time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    cache.write(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
                for i in blocked.pop(key):
                    yield from advance(i)
    finally:  # an interrupt loses no finished job
        if cache:
            cache.write(unsaved)


def _decode(text: str) -> list[Finding] | None:
    def frozen(value: object) -> object:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    with suppress(ValueError, TypeError):
        return [
            Finding(subject, Outcome._make(map(frozen, outcome)), tuple(related))
            for subject, outcome, related in json.loads(text)
        ]
    return None


def _work(task: Callable[[int], Job], number: int) -> str:
    try:
        return json.dumps(task(number).run())
    except Exception as error:  # one rule must not cost the verdicts of thousands
        return _unknown(f"a fault in dslc: {type(error).__name__}: {error}")


def _unknown(reason: str, cacheable: bool = False) -> str:
    return json.dumps([Finding(0, Outcome("unknown", reason, cacheable=cacheable))])


def _execute(
    tasks: Sequence[Callable[[], str]],
    waiting: list[int],
    workers: int | None,
    seconds: float,
) -> Generator[tuple[int, str], None, None]:
    try:
        import_module("z3")
    except ImportError as error:
        raise DslcError(_NO_SOLVER) from error
    import_module("dslc.verify.outcomes")  # once, and not in every worker
    if not hasattr(os, "fork"):
        while waiting:
            yield (index := waiting.pop()), tasks[index]()
        return

    from dslc.project.workers import cores, spread

    # Even one worker is a process: a signal within z3's bindings may be swallowed.
    with closing(spread(tasks, waiting, workers or cores(), seconds)) as results:
        for index, result in results:
            if isinstance(result, str):
                yield index, result
            elif result.out_of_time:
                reason = f"the solver was stopped after {seconds:g} s of CPU time"
                yield index, _unknown(reason, cacheable=True)
            else:
                yield index, _unknown("the solver died, perhaps out of memory")
