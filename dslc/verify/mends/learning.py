"""Picks the tests that shut out every wrong example, and as few right ones as may be."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dslc.smt.vectors import Vector
from dslc.verify.mends.vocabulary import Tests

_LONGEST, _BEAM = 3, 5
_FOR_EACH_TEST = 1.5  # added to its own cost
_FOR_A_MISS = 1.5  # what it costs to shut out one right example
_FOR_MISSING_ALL = 100  # at least, so that each of a few examples counts for more
_LEAST_SHARE = 0.02  # of the right examples, that a test must admit


class Conjunction(NamedTuple):
    texts: tuple[str, ...]
    cost: float
    right: Vector  # the examples that it admits, as bits
    wrong: Vector

    @property
    def text(self) -> str:
        return " && ".join(self.texts)

    def admitted(self) -> Vector:
        """The places of the right examples that it admits."""
        return np.flatnonzero(np.unpackbits(self.right.view(np.uint8)))


def _packed(rows: Vector) -> Vector:
    packed = np.packbits(rows, axis=-1)
    return np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)]).view(np.uint64)


def _count(bits: Vector) -> Vector:
    counts: Vector = np.bitwise_count(bits).sum(-1, dtype=np.int64)
    return counts


class Learner:
    def __init__(self, every: Iterable[Tests], right: int) -> None:
        """The first `right` examples are right, and the others wrong."""
        self.for_a_miss = max(_FOR_A_MISS, _FOR_MISSING_ALL / right)
        texts: list[str] = []
        costs: list[float] = []
        rows = []
        self.partial: set[str] = set()  # these may panic, so others must come first
        for tests in every:
            holds = tests.holds
            if tests.safe is not None:
                self.partial.update(tests.texts)
                holds = np.where(tests.safe, holds, np.arange(len(tests.safe)) >= right)
            texts += tests.texts
            costs += tests.costs
            rows.append(holds)
        table = np.concatenate(rows)
        admits, lets_by = _packed(table[:, :right]), _packed(table[:, right:])
        useful = (_count(admits) >= _LEAST_SHARE * right) & (
            _count(lets_by) < table.shape[1] - right
        )
        cheapest: dict[bytes, int] = {}
        for at in sorted(np.flatnonzero(useful).tolist(), key=costs.__getitem__):
            cheapest.setdefault(admits[at].tobytes() + lets_by[at].tobytes(), at)
        kept = list(cheapest.values())
        self.texts = [texts[at] for at in kept]
        self.costs = np.array(costs)[kept] + _FOR_EACH_TEST
        self.right, self.wrong = admits[kept], lets_by[kept]
        everything = np.ones((1, table.shape[1]), bool)
        self.start = Conjunction(
            (), 0, _packed(everything[:, :right])[0], _packed(everything[:, right:])[0]
        )

    def best(
        self, banned: Collection[str], besides: Vector | None = None
    ) -> Conjunction | None:
        """Search with a beam. Right examples in `besides` are admitted already."""
        start = self.start
        if besides is not None:
            start = start._replace(right=start.right & ~besides)
        wanted, unwanted = int(_count(start.right)), int(_count(start.wrong))
        best, least = None, self.for_a_miss * wanted
        beam = [start] if self.texts and wanted else []

        def step(states: list[Conjunction]) -> tuple[Vector, Vector, Vector]:
            """Add each test to each state. Return the loss, and the wrong examples after and before."""
            nonlocal best, least
            kept = np.concatenate([_count(self.right & s.right) for s in states])
            left = np.concatenate([_count(self.wrong & s.wrong) for s in states])
            costs = np.concatenate([self.costs + s.cost for s in states])
            loss = costs + self.for_a_miss * (wanted - kept)
            done = np.flatnonzero((left == 0) & (loss < least))
            for at in done[np.argsort(loss[done], kind="stable")]:
                if (found := self._extended(states, at)).text not in banned:
                    best, least = found, loss[at] - 1e-9
                    break
            before = np.repeat([_count(s.wrong) for s in states], len(self.texts))
            return loss, left, before

        for _ in range(_LONGEST):
            if not beam:
                break
            loss, left, before = step(beam)
            going = np.flatnonzero(
                (left > 0) & (left < before) & (loss + 2 * _FOR_EACH_TEST < least)
            )
            # How much a wrong example that is left should weigh cannot be known, so try several.
            scores = (
                loss[going] + weight * left[going] / unwanted
                for weight in (5, 30, wanted, 10 * wanted)
            )
            chosen = (
                at
                for score in scores
                for at in going[np.argsort(score, kind="stable")[:_BEAM]]
            )
            beam = [self._extended(beam, at) for at in dict.fromkeys(chosen)]
        # The beam chose each test before it knew the later ones, so try others in its place.
        polished = None
        while best is not polished and (polished := best) and best.texts[1:]:
            others = combinations(
                map(self.texts.index, best.texts), len(best.texts) - 1
            )
            step([reduce(self._with, places, start) for places in others])
        return best

    def _extended(self, beam: list[Conjunction], place: int) -> Conjunction:
        state, at = divmod(place, len(self.texts))
        return self._with(beam[state], at)

    def _with(self, state: Conjunction, at: int) -> Conjunction:
        texts = sorted(
            [*state.texts, self.texts[at]], key=lambda t: (t in self.partial, len(t), t)
        )
        return Conjunction(
            tuple(texts),
            state.cost + self.costs[at],
            state.right & self.right[at],
            state.wrong & self.wrong[at],
        )
