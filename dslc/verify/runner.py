"""Runs the jobs that the cache cannot answer, on every core."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from importlib import import_module

from dslc.errors import DslcError
from dslc.project.cache import Cache
from dslc.verify.jobs import Job, Plan
from dslc.verify.records import Done, merge
from dslc.verify.verdicts import Finding, Outcome, Report

# Limits on z3's work end a job long before this, but a few of its steps go uncounted.
SECONDS_A_JOB = 300
_SECONDS_BETWEEN_SAVES = 2
_NO_SOLVER = "proofs need z3; install it with `pip install z3-solver`"

Progress = Callable[[Iterable[tuple[Job, str]], int], Iterable[tuple[Job, str]]]


def shard(whole: Plan, number: int, count: int) -> Plan:
    """The part of a plan that shard `number`, from 1, takes."""
    subjects = whole.subjects[number - 1 :: count]
    own = set(subjects)
    return Plan(subjects, [job for job in whole.jobs if job.subjects[0] in own])


def run(
    plan: Plan,
    cache: Cache | None = None,
    workers: int | None = None,
    progress: Progress = lambda results, _: results,
    seconds: float = SECONDS_A_JOB,
) -> list[Report]:
    """Return a record for each subject, and for any premise of theirs that is refuted."""
    findings = partial(
        _findings, cache=cache, workers=workers, progress=progress, seconds=seconds
    )
    done: dict[Job, Done] = {}
    pending = plan.jobs
    while pending:
        found = findings(pending)
        refuted = (j for j in pending if any(map(_refutes, found[j.key])))
        retries = {job: again for job in refuted if (again := job.retry())}
        found |= findings(list(retries.values()))
        for job in pending:
            again = retries.get(job)
            last = again if again and found[again.key] else job
            done[job] = Done.of(last, found[last.key])
        premises = (premise for job in pending for premise in done[job].premises)
        pending = [job for job in dict.fromkeys(premises) if job not in done]
    return merge(plan, done)


def _refutes(finding: Finding) -> bool:
    """Whether it has a counterexample, even one that no real extern bore out."""
    return finding.outcome.verdict == "refuted" or bool(finding.outcome.example)


def _findings(
    jobs: Sequence[Job],
    cache: Cache | None,
    workers: int | None,
    progress: Progress,
    seconds: float,
) -> dict[str, list[Finding]]:
    """Return each job's findings by its key. An interrupt loses no finished job."""
    stored = cache.read(job.key for job in jobs) if cache else {}
    results = {
        key: found
        for key, text in stored.items()
        if (found := _decode(text)) is not None
    }
    waiting = list({job.key: job for job in jobs if job.key not in results}.values())
    if not waiting:
        return results
    unsaved: dict[str, str] = {}
    saved_at = time.monotonic()
    try:
        with closing(_execute(waiting, workers or _cores(), seconds)) as finished:
            for job, text in progress(finished, len(waiting)):
                findings = results[job.key] = _decode(text) or []
                if all(finding.outcome.cacheable for finding in findings):
                    unsaved[job.key] = text
                if cache and time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    cache.write(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
    finally:
        if cache:
            cache.write(unsaved)
    return results


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _decode(text: str) -> list[Finding] | None:
    def frozen(value: object) -> object:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    with suppress(ValueError, TypeError):
        return [
            Finding(subject, Outcome._make(map(frozen, outcome)), tuple(related))
            for subject, outcome, related in json.loads(text)
        ]
    return None


def _work(job: Job) -> str:
    try:
        return json.dumps(job.run())
    except Exception as error:  # one rule must not cost the verdicts of thousands
        return _unknown(f"a fault in dslc: {type(error).__name__}: {error}")


def _unknown(reason: str, cacheable: bool = False) -> str:
    return json.dumps([Finding(0, Outcome("unknown", reason, cacheable=cacheable))])


def _execute(
    jobs: Sequence[Job], workers: int, seconds: float
) -> Generator[tuple[Job, str], None, None]:
    try:
        import_module("z3")
    except ImportError as error:
        raise DslcError(_NO_SOLVER) from error
    import_module("dslc.verify.outcomes")  # once, and not in every worker
    if not hasattr(os, "fork"):
        yield from ((job, _work(job)) for job in jobs)
        return

    from dslc.verify.workers import spread

    # Even one worker is a process: a signal within z3's bindings may be swallowed.
    tasks = [partial(_work, job) for job in jobs]
    with closing(spread(tasks, workers, seconds)) as results:
        for index, result in results:
            if isinstance(result, str):
                yield jobs[index], result
            elif result.out_of_time:
                reason = f"the solver was stopped after {seconds:g} s of CPU time"
                yield jobs[index], _unknown(reason, cacheable=True)
            else:
                yield jobs[index], _unknown("the solver died, perhaps out of memory")
