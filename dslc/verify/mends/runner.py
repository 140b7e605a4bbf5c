"""Searches for the mends of a run's refuted rules, within its limits of time."""

from __future__ import annotations

import json
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cache, partial
from importlib import import_module
from typing import NamedTuple

from dslc.cache import Cache, code_digest, digest
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.project.analysis import Selection
from dslc.verify.verdicts import Report, Subject

SECONDS_A_RULE, SECONDS_A_RUN = 5, 30


class _Task(NamedTuple):
    target: TargetModel
    rules: PassModel
    rule: Rule


def with_mends(
    selection: Selection,
    records: list[Report],
    stored: Cache | None = None,
    workers: int | None = None,
) -> list[Report]:
    """Add its mends to each refuted rule that there is time for."""
    refuted = {
        (r.subject.origin, r.subject.text): r.subject
        for r in records
        if r.outcome.verdict == "refuted"
    }
    keys: dict[Subject, str] = {}
    tasks: dict[str, _Task] = {}
    surroundings = cache(_digest_sources)
    for target, chosen in selection.passes if refuted else ():
        whole = chosen.whole or chosen
        for rule in chosen.rules:
            if subject := refuted.get((rule.origin, rule.text)):
                key = digest(
                    surroundings(target, whole), rule.origin.text, rule.alternative
                )
                keys[subject], tasks[key] = key, _Task(target, whole, rule)
    known = stored.read(tasks) if stored and tasks else {}
    found = {key: json.loads(text) for key, text in known.items()}
    waiting = [key for key in tasks if key not in found]
    for at, texts in _searched([tasks[key] for key in waiting], workers):
        found[waiting[at]] = texts
        if stored:
            stored.write({waiting[at]: json.dumps(texts)})
    mends = {
        subject: tuple(found[key]) for subject, key in keys.items() if key in found
    }
    return [
        r._replace(mends=mends[r.subject]) if r.subject in mends else r for r in records
    ]


def _digest_sources(target: TargetModel, rules: PassModel) -> str:
    """A mend may use any op or helper, and may loop with any rule of its pass."""
    scope = target.scope
    origins = [*scope.origins.values(), *(rule.origin for rule in rules.rules)]
    origins += (helper.origin for helper in (*rules.helpers, *scope.symbols.values()))
    origins += (
        f.origin for t in target.lineage() for facts in t.facts.values() for f in facts
    )
    texts = dict.fromkeys(origin.source.text for origin in origins)
    return digest("mends", code_digest(), scope.dialect, *texts)


def _search(task: _Task, offer: Callable[[str], None]) -> None:
    from dslc.verify.mends.search import mends

    with suppress(Exception):  # the verdicts must be shown, whatever becomes of a mend
        for text in mends(*task, SECONDS_A_RULE - 1):
            offer(text)


def _searched(
    tasks: Sequence[_Task], workers: int | None
) -> Iterator[tuple[int, list[str]]]:
    if not tasks:
        return
    try:
        import_module("dslc.verify.mends.search")  # once, and not in every worker
    except ImportError:  # the verdicts came from the cache, and z3 has gone since
        return
    last_start = time.monotonic() + SECONDS_A_RUN - SECONDS_A_RULE
    found: list[list[str]] = [[] for _ in tasks]
    if not hasattr(os, "fork"):
        for at, task in enumerate(tasks):
            if time.monotonic() < last_start:
                _search(task, found[at].append)
                yield at, found[at]
        return

    from dslc.project.workers import cores, spread

    # Each mend is sent as it is found, so that a search which is stopped loses none.
    inbox, outbox = multiprocessing.Pipe(duplex=False)

    def send(at: int, text: str) -> None:
        outbox.send((at, text))

    searches = [
        partial(_search, task, partial(send, at)) for at, task in enumerate(tasks)
    ]
    waiting = list(reversed(range(len(tasks))))
    with (
        inbox,
        outbox,
        closing(spread(searches, waiting, workers or cores(), SECONDS_A_RULE)) as ended,
    ):
        for at, _ in ended:
            while inbox.poll():
                owner, text = inbox.recv()
                found[owner].append(text)
            yield at, found[at]
            if time.monotonic() > last_start:
                return
