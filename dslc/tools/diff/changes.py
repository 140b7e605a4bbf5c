"""Compares two versions of a target, by expanded rules."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import combinations, product
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from dslc.match.rows import Equals, Place, rows_of
from dslc.model.rules import Rule
from dslc.project.analysis import Analysis
from dslc.project.project import TargetConfig
from dslc.syntax import tree
from dslc.syntax.files import expansions
from dslc.syntax.format.formatter import format_item
from dslc.syntax.items import Item, split_items

_ALIKE = 0.75  # of their words, for two rules of one root to count as one that changed
_MAX_GUESSES = 10_000  # pairs of rules, for one root


class Entry(NamedTuple):
    """An expanded rule or declaration."""

    text: str
    origin: Item | None
    name: str = ""  # a declaration's
    rule: Rule | None = None


class Change(NamedTuple):
    kind: Literal["added", "removed", "changed", "reordered"]
    old: Entry | None
    new: Entry | None
    overtakes: tuple[Entry, ...] = ()  # it came after these, and now comes before
    falls_behind: tuple[Entry, ...] = ()


class Section(NamedTuple):
    target: str
    title: str
    changes: list[Change]


_Key: TypeAlias = Callable[[Entry], Hashable]
Version: TypeAlias = dict[str, list[Entry]]  # by the title of a section


def version_of(config: TargetConfig, analysis: Analysis) -> Version:
    def declarations(items: Iterable[Item]) -> Iterator[Entry]:
        for item, each in expansions((i for i in items if i.is_declaration), []):
            assert not isinstance(each, tree.Rule)
            yield Entry(
                format_item(each), item, f"{type(each).__name__} {each.name.text}"
            )

    def items(paths: Iterable[Path]) -> Iterator[Item]:
        return (
            item for source in analysis.sources(paths) for item in split_items(source)
        )

    base = f"extends {config.base.name}; " if config.base else ""
    base += f"host {config.host}; " if config.host and not config.base else ""
    analysis.ops(config)
    version = {
        "pipeline": [Entry(base + ", ".join(config.pipeline), None, "pipeline")],
        "declarations": list(declarations(items(config.ops))),
    }
    for name, paths in config.passes.items():
        rules = analysis.one_pass(config, name).rules
        version[f"pass {name}"] = [*declarations(items(paths)), *map(_entry, rules)]
    return version


def _entry(rule: Rule) -> Entry:
    waiver = f' (waive "{rule.waiver}")' if rule.waiver else ""
    return Entry(rule.text + waiver, rule.origin, rule=rule)


def compare(target: str, old: Version, new: Version) -> Iterator[Section]:
    for title in {**new, **old}:
        if changes := list(_changes(old.get(title, []), new.get(title, []))):
            yield Section(target, title, changes)


def _changes(old: Sequence[Entry], new: Sequence[Entry]) -> Iterator[Change]:
    was = _pair(old, new)
    moves = _reorderings(new, was)
    for i, entry in enumerate(new):
        before = old[was[i]] if i in was else None
        if before is None:
            yield Change("added", None, entry)
        elif before.text != entry.text:
            yield Change("changed", before, entry, *moves.get(i, ()))
        elif i in moves:
            yield Change("reordered", before, entry, *moves[i])
    kept = set(was.values())
    yield from (Change("removed", e, None) for i, e in enumerate(old) if i not in kept)


def _subject(entry: Entry) -> str:
    """Return what cannot differ between two versions of an entry."""
    return entry.rule.pattern.op.name if entry.rule else entry.name


def _ops(rule: Rule) -> tuple[str, ...]:
    return tuple(node.op.name for node in rule.pattern.walk())


# From sure to likely: entries that agree in one of these are versions of each other.
_KEYS: tuple[_Key, ...] = (
    lambda e: e.text,
    lambda e: (e.rule.match_text, e.rule.cond_text) if e.rule else e.text.split("=")[0],
    lambda e: (e.rule.match_text, e.rule.result_text) if e.rule else e.name,
    lambda e: e.rule.match_text if e.rule else e.name,
    lambda e: (_ops(e.rule), e.rule.result_text) if e.rule else e.name,
)


def _pair(old: Sequence[Entry], new: Sequence[Entry]) -> dict[int, int]:
    """Return, for each new entry that has one, the position of its old version."""
    was: dict[int, int] = {}

    def unpaired(key: _Key) -> dict[Hashable, deque[int]]:
        return _group(old, sorted(set(range(len(old))).difference(was.values())), key)

    for key in _KEYS:
        waiting = unpaired(key)
        for i, entry in enumerate(new):
            if i not in was and (group := waiting.get(key(entry))):
                was[i] = group.popleft()
    waiting = unpaired(_subject)
    arrivals = _group(new, (i for i in range(len(new)) if i not in was))
    for subject, positions in arrivals.items():
        left = set(waiting.get(subject, ()))
        if len(positions) * len(left) > _MAX_GUESSES:
            continue
        scored = [
            (-_likeness(old[j], new[i]), i, j) for i, j in product(positions, left)
        ]
        for score, i, j in sorted(scored):
            if -score >= _ALIKE and i not in was and j in left:
                was[i] = j
                left.remove(j)
    return was


def _group(
    entries: Sequence[Entry], positions: Iterable[int], key: _Key = _subject
) -> dict[Hashable, deque[int]]:
    groups: dict[Hashable, deque[int]] = {}
    for i in positions:
        groups.setdefault(key(entries[i]), deque()).append(i)
    return groups


def _likeness(old: Entry, new: Entry) -> float:
    before, after = (
        re.findall(r"\w+|[^\w\s()\[\]]", entry.text) for entry in (old, new)
    )
    return SequenceMatcher(None, before, after, autojunk=False).ratio()


def _reorderings(
    new: Sequence[Entry], was: dict[int, int]
) -> dict[int, tuple[tuple[Entry, ...], tuple[Entry, ...]]]:
    """Map each moved entry to those that it overtook, and those it fell behind."""
    passed: dict[int, tuple[list[Entry], list[Entry]]] = {}
    tests = cache(_tests)
    ordered = (i for i in sorted(was) if new[i].rule or new[i].name.startswith("Fact "))
    for now in map(list, _group(new, ordered).values()):
        if now == (before := sorted(now, key=was.__getitem__)):
            continue
        runs = SequenceMatcher(None, before, now, autojunk=False).get_matching_blocks()
        stayed = {i for run in runs for i in now[run.b : run.b + run.size]}
        for first, second in combinations(now, 2):
            if was[first] < was[second]:
                continue
            if not _may_overlap(tests(new[first].rule), tests(new[second].rule)):
                continue
            if first in stayed:
                passed.setdefault(second, ([], []))[1].append(new[first])
            else:
                passed.setdefault(first, ([], []))[0].append(new[second])
    return {i: (tuple(ahead), tuple(behind)) for i, (ahead, behind) in passed.items()}


Tests: TypeAlias = list[dict[Place, object]]  # one for each commutative ordering


def _tests(rule: Rule | None) -> Tests:
    if rule is None:
        return [{}]
    rows = rows_of([rule])
    return [
        {t.place: t.value for t in row.tests if isinstance(t, Equals)} for row in rows
    ]


def _may_overlap(one: Tests, other: Tests) -> bool:
    """Whether a value could fit both patterns. Conditions are not looked at."""
    return any(
        all(theirs.get(place, value) == value for place, value in mine.items())
        for mine, theirs in product(one, other)
    )
