"""Searches for the mends of a run's refuted rules, within its limits of time."""

from __future__ import annotations

import json
import multiprocessing
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cache, partial
from importlib import import_module
from typing import TypeAlias

from dslc.cache import Cache, code_digest, digest
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.project.analysis import Selection
from dslc.syntax.items import Item
from dslc.verify.verdicts import Report

SECONDS_A_RULE, SECONDS_A_RUN = 5, 30

_Task: TypeAlias = list[tuple[TargetModel, PassModel, Rule]]


def with_mends(
    selection: Selection,
    records: list[Report],
    stored: Cache | None = None,
    workers: int | None = None,
) -> list[Report]:
    """Add its mends to each refuted rule that there is time for."""
    refuted = {_rule_of(r) for r in records if r.outcome.verdict == "refuted"}
    # Several passes may list a file, and a mend must be right in each.
    places: dict[tuple[Item, str], _Task] = defaultdict(list)
    for target, chosen in selection.passes if refuted else ():
        for rule in chosen.rules:
            if (written := (rule.origin, rule.text)) in refuted:
                places[written].append((target, chosen.whole or chosen, rule))
    surroundings = cache(_digest_sources)
    keys = {
        written: digest(
            *((surroundings(t, p), r.origin.text, r.alternative) for t, p, r in task)
        )
        for written, task in places.items()
    }
    tasks = {key: places[written] for written, key in keys.items()}
    known = stored.read(tasks) if stored and tasks else {}
    found = {key: json.loads(text) for key, text in known.items()}
    waiting = [key for key in tasks if key not in found]
    for at, texts in _searched([tasks[key] for key in waiting], workers):
        found[waiting[at]] = texts
        if stored:
            stored.write({waiting[at]: json.dumps(texts)})
    mends = {rule: tuple(found[key]) for rule, key in keys.items() if key in found}
    return [
        (
            r._replace(mends=mends.get(_rule_of(r)))
            if r.outcome.verdict == "refuted"
            else r
        )
        for r in records
    ]


def _rule_of(record: Report) -> tuple[Item, str]:
    return record.subject.origin, record.subject.text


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
    from dslc.verify.mends.search import common_mends

    with suppress(Exception):  # the verdicts must be shown, whatever becomes of a mend
        for text in common_mends(task, SECONDS_A_RULE - 1):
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
