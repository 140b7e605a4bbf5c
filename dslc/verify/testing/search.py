"""Fires a rule on many varied graphs, and shrinks the first on which it goes wrong.

A graph is drawn afresh, or is a small change to one on which the rule has fired. While it
fails the rule's condition, what the failing tests read is changed. Limits count steps, not
seconds, so a search always ends in the same way.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from dslc.hosts.evaluation.evaluator import Invalid, Undecided
from dslc.hosts.evaluation.graphs import Leaf
from dslc.hosts.evaluation.tensors import tensors_in
from dslc.verify.testing.conditions import Conditions, Test
from dslc.verify.testing.drawing import Draft, Drawer, Key
from dslc.verify.testing.edits import Changer, Edit, traits
from dslc.verify.testing.isolation import Watch
from dslc.verify.testing.trials import Firing, Trials

LEAST_FIRINGS = 100
# A rule is fired more often the more there is to vary in it.
_BASE_FIRINGS, _FIRINGS_A_PART, _MOST_FIRINGS = 400, 60, 2_000
# A step costs about a unit for each node of the pattern, and a few more.
_USUAL_WORK, _WORK_A_STEP = 16_000, 4
_FAIR_FIRINGS, _MOST_STEPS = 200, 10_000  # with fewer firings, it goes on for so long
_PLAIN_STEPS = 400
_FRESH_SHARE = 0.4  # of the steps
_PLAIN_FIRINGS = 40  # so many come first, so that a plain fault gets a plain example
_PATIENCE = 12  # steps without progress, for each failing test and one more
_SHRINKING_STEPS, _FRESH_SHRINKS = 600, 100


class Counterexample(NamedTuple):
    draft: Draft
    firing: Firing
    config: Any


class _Miss(NamedTuple):
    """A graph on which the rule does not fire."""

    draft: Draft
    failing: list[Test]
    edits: list[Edit]  # to try next; hints can be read only while the graph is open


class Search:
    def __init__(
        self,
        drawer: Drawer,
        conditions: Conditions,
        trials: Trials,
        configs: Sequence[Any],
        watch: Watch,
    ) -> None:
        self.watch = watch
        self.drawer, self.conditions, self.trials = drawer, conditions, trials
        self.dice, self.changer, self.configs = (
            drawer.dice,
            Changer(drawer, conditions.literals()),
            configs,
        )
        self.config = configs[0]
        forms = drawer.evaluator.host.forms
        parts = len(conditions.tests) + sum(
            len(node.args) + node.rest + len(forms[node.op.name].payloads())
            for node in drawer.pattern.walk()
        )
        self.wanted = min(_BASE_FIRINGS + _FIRINGS_A_PART * parts, _MOST_FIRINGS)
        size = sum(1 for _ in drawer.pattern.walk())
        self.usual_steps = _USUAL_WORK // (size + _WORK_A_STEP)
        self.steps = self.drawn = 0
        # Each differs from the others, and shows something.
        self.fired: list[Draft] = []
        self.gaps: dict[str, None] = {}
        self.obstacles = Counter[str]()  # the tests at which a climb gave up
        self.attributes = defaultdict[Key, set[Any]](set)  # the values that were valid
        self._by_trait = defaultdict[Any, list[Draft]](list)
        self._seen: set[int] = set()

    def run(self, effort: int) -> Counterexample | None:
        dice, fresh_steps = self.dice, 0
        while not self.is_done(effort):
            is_early = len(self.fired) < _PLAIN_FIRINGS and self.steps < _PLAIN_STEPS
            dice.restyle(0 if is_early else dice.choice((0.2, 0.5, 0.8)))
            self.config, start = dice.choice(self.configs), self.steps
            share = 1 - _FRESH_SHARE if is_early else _FRESH_SHARE
            if not self.fired or fresh_steps < share * start:
                found = self.climb(Edit({}), _PATIENCE)
                fresh_steps += self.steps - start
            else:
                change = self.changer.refilled if is_early else self.changer.at_random
                found = self.climb(change(self.parent()), _PATIENCE // 6)
            if found and found.firing.fault:
                return self.shrink(found)
            if found:
                self.record(found)
        return None

    def is_done(self, effort: int) -> bool:
        firings, steps = len(self.fired) / effort, self.steps / effort
        limit = self.usual_steps if firings >= _FAIR_FIRINGS else _MOST_STEPS
        return firings >= self.wanted or steps >= limit

    def parent(self) -> Draft:
        """A graph with a rare trait, since those that are easy to find need no help."""
        groups = self.dice.choices(list(self._by_trait.values()), k=3)
        return self.dice.choice(min(groups, key=len))

    def climb(self, edit: Edit, patience: int) -> Counterexample | None:
        """Follow an edit with others until the rule fires, or they make no progress."""
        best: _Miss | None = None
        stalled = 0
        while True:
            found = self.attempt(edit, len(best.failing) if best else None)
            if isinstance(found, Counterexample):
                return found
            if found:
                stalled *= bool(best and len(found.failing) == len(best.failing))
                best = found
            if best is None:
                return None
            stalled += 1
            if not best.failing or stalled > patience * min(len(best.failing) + 1, 4):
                self.obstacles.update(test.text for test in best.failing[:1])
                return None
            edit = best.edits.pop() if best.edits else Edit(best.draft.choices)

    def attempt(self, edit: Edit, most: int | None) -> Counterexample | _Miss | None:
        """Return a firing, right or wrong; or a miss that fails at `most` so many tests."""
        self.steps += 1
        if not (self.watch.allows(self.steps) and (draft := self.drawer.draw(*edit))):
            return None
        self.drawn += 1
        for key, made in draft.choices.items():
            if not key[1].startswith("%") and len(self.attributes[key]) < 2:
                self.attributes[key].add(made)
        graph, conditions, config = draft.graph, self.conditions, self.config
        with suppress(Invalid, Undecided):
            built = self.drawer.evaluator.build(graph)
            with self.trials.editing(built) as editor:
                if firing := self.trials.fire(graph, built, editor, config):
                    return Counterexample(draft, firing, config)
                if (
                    most == 0
                    or (bindings := conditions.bind(graph, built.root)) is None
                ):
                    return None
                failing = conditions.failing(bindings, config)
                if most is not None and len(failing) > most:
                    return None
                hint = partial(
                    conditions.hint, graph=graph, bindings=bindings, config=config
                )
                tests = (
                    self.dice.choice((failing[0], self.dice.choice(failing)))
                    for _ in range(3 * bool(failing))
                )
                return _Miss(
                    draft,
                    failing,
                    [self.changer.towards(draft, t, hint) for t in tests],
                )
        return None

    def record(self, found: Counterexample) -> None:
        """A firing counts if it is new, and its result has an element that is not NaN."""
        self.gaps.update(dict.fromkeys(found.firing.gaps))
        arrays = (each.array for each in tensors_in(found.firing.old))
        if not any((array == array).any() for array in arrays):
            return
        graph = found.draft.graph
        parts: list[Any] = [graph.setting]
        for value in graph.ordered():
            if isinstance(value, Leaf):
                held = tensors_in(value.data)
                parts += ((x.dtype, x.shape, x.array.tobytes()) for x in held)
            else:
                parts += value.attributes.values()
        if (key := hash(tuple(parts))) not in self._seen:
            self._seen.add(key)
            self.fired.append(found.draft)
            for trait in traits(found.draft):
                self._by_trait[trait].append(found.draft)

    def shrink(self, found: Counterexample) -> Counterexample:
        """Take each simpler graph that has the same fault."""
        changer, end = self.changer, self.steps + _SHRINKING_STEPS

        def improves(edit: Edit) -> bool:
            nonlocal found
            self.dice.restyle(0)
            other = self.attempt(edit, 0) if self.steps < end else None
            if (
                isinstance(other, Counterexample)
                and other.firing.fault == found.firing.fault
                and changer.complexity(other.draft) < changer.complexity(found.draft)
            ):
                found = other
            return found is other

        for _ in range(_FRESH_SHRINKS):
            improves(Edit({}))
        while any(map(improves, changer.simpler(found.draft))):
            pass
        return found
