"""Shares the tests of rules in a decision tree that keeps their order.

A tree is a list of steps, tried in turn. A step that fires no rule falls through to the
next, so no rule is ever copied into two branches.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from dslc.match.rows import Equals, Place, Row, Test, merged_rows
from dslc.model.rules import Rule

# A row joins a switch only past this many others, which keeps building linear.
_MAX_SKIPPED = 8
# CPython nests at most 100 blocks, and the emitter adds some of its own.
_MAX_DEPTH = 12


class Leaf(NamedTuple):
    row: Row
    tests: tuple[Test, ...]  # those that the tree above has not made


class Switch(NamedTuple):
    """At most one of the cases holds."""

    cases: list[tuple[Test, Steps]]


Steps: TypeAlias = list[Leaf | Switch]
# A row's remaining tests. Those that may share a switch have one key.
_Remaining: TypeAlias = dict[Hashable, Test]
_Entry: TypeAlias = tuple[Row, _Remaining]


def decide(rules: Iterable[Rule], root_known: bool = True) -> Steps:
    """With `root_known`, the rules have one root op, and the caller has tested it."""
    entries = [
        (row, {_key(test): test for test in row.tests[root_known:]})
        for rule in rules
        for row in merged_rows(rule)
    ]
    return _steps(deque(entries), 0)


def rows_in(steps: Steps) -> Iterator[Row]:
    for step in steps:
        if isinstance(step, Leaf):
            yield step.row
        else:
            for _, inner in step.cases:
                yield from rows_in(inner)


def _key(test: Test) -> Hashable:
    return test.place if type(test) is Equals else test


def _steps(entries: deque[_Entry], depth: int) -> Steps:
    steps: Steps = []
    shares = len(entries) > 1 and depth < _MAX_DEPTH
    while entries:
        row, remaining = entries[0]
        if remaining and shares:
            steps.append(_switch(entries, depth))
            continue
        entries.popleft()
        steps.append(Leaf(row, tuple(remaining.values())))
        if not remaining and row.always_fires:
            break
    return steps


def _switch(entries: deque[_Entry], depth: int) -> Switch:
    """Take the first row, and those that can be tried along with it, off `entries`."""
    key = _choose(entries[0][1], entries[1][1] if len(entries) > 1 else {})
    cases: dict[Test, deque[_Entry]] = {}
    skipped: list[_Entry] = []
    while entries and len(skipped) < _MAX_SKIPPED:
        entry = entries.popleft()
        remaining = entry[1]
        if key in remaining and all(
            _excludes(remaining, other) for _, other in skipped
        ):
            cases.setdefault(remaining.pop(key), deque()).append(entry)
        else:
            skipped.append(entry)
    entries.extendleft(reversed(skipped))
    return Switch([(test, _steps(rows, depth + 1)) for test, rows in cases.items()])


def _choose(first: _Remaining, second: _Remaining) -> Hashable:
    """Prefer a test of an op that the next row makes too, if it can be made yet."""
    leading = next(iter(first))
    if leading in second:
        return leading
    for key, (place, *_) in first.items():
        if place.part == "op" and key in second and _is_reachable(place, first):
            return key
    return leading


def _is_reachable(place: Place, remaining: _Remaining) -> bool:
    parent = place.path[:-1]
    return not any(
        test.place.path == parent and test.place.part in ("op", "count")
        for test in remaining.values()
    )


def _excludes(one: _Remaining, other: _Remaining) -> bool:
    return any(other.get(key, test) != test for key, test in one.items())
