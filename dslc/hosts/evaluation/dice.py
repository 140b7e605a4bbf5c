"""Random shapes and contents. A style holds for one graph, so that its parts fit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random

import numpy as np

from dslc.hosts.evaluation.tensors import FLOATS, Shape, Tensor, tensor

_RANKS = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5)
_PLAIN_SIZES = ((2, 3), (2, 3, 4), (2,), (3,), (1, 2, 3), (1, 2, 3, 4, 5))
_ODD_SIZES = ((1, 2), (1, 1, 3), (1,), (0, 1, 2), (0, 2, 3), (2, 4, 6, 8), (1, 7, 17))
_PLAIN_CONTENTS = ("round", "normal", "normal", "positive")
_ODD_CONTENTS = ("fraction", "tiny", "large", "special", "special", "same")
_SPECIAL = (math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0)
MOST_ELEMENTS = 2_000


class Dice(Random):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._arrays = np.random.default_rng(seed)
        self.restyle(0)

    def restyle(self, daring: float) -> None:
        """`daring` is the chance that any one thing is unusual."""
        self.daring = daring
        self.sizes = self.choice(_ODD_SIZES if self.dares() else _PLAIN_SIZES)
        self.style = self.choice(_ODD_CONTENTS if self.dares() else _PLAIN_CONTENTS)
        self.constants = self.choice((0, 0.3, 0.7, 1))  # the share of such leaves
        self.defaults = self.choice((0.2, 0.5, 0.8))  # and of such attributes
        self.hides = self.chance(daring / 2)  # whether sizes may be unknown

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def dares(self) -> bool:
        return self.chance(self.daring)

    def dtype(self, allowed: Sequence[str]) -> str:
        """The first is the plainest."""
        return self.choice(allowed) if self.dares() else allowed[0]

    def size(self) -> int:
        return self.choice(self.sizes)

    def shape(self, least: int = 0, most: int = 5) -> Shape:
        """One whose rank is within these bounds."""
        rank = self.choice([r for r in _RANKS if least <= r <= most] or [least])
        sizes = [self.size() for _ in range(rank)]
        while math.prod(sizes) > MOST_ELEMENTS // 4:
            sizes[self.randrange(rank)] = self.randint(1, 2)
        return tuple(sizes)

    def within(self, shape: Shape) -> Shape:
        """One that broadcasts to `shape`."""
        if self.chance(0.3):
            return shape
        kept, ones = shape[self.randint(0, len(shape)) :], self.choice((0, 0.5, 1))
        if shape and self.chance(0.3):  # a vector along one axis
            at = self.randrange(len(shape))
            return (*[1] * self.choice((0, at)), shape[at], *[1] * len(shape[at + 1 :]))
        return tuple(1 if self.chance(ones) else size for size in kept)

    def beside(self, shape: Shape) -> Shape:
        """One that broadcasts with `shape`, in either direction."""
        if self.chance(0.7):
            return self.within(shape)
        grown = (self.size() if n == 1 and self.chance(0.6) else n for n in shape)
        more = (self.choice((1, self.size())) for _ in range(self.choice((0, 1, 1, 2))))
        return (*more, *(1 if self.chance(0.3) else size for size in grown))

    def axis(self, rank: int) -> int:
        return self.randrange(-rank, rank) if rank else self.choice((0, -1))

    def signed(self, axes: Sequence[int], rank: int) -> list[int]:
        """The same axes, some of them counted from the end."""
        share = self.choice((0, 0, 0.5, 1))
        return [axis - rank * self.chance(share) for axis in axes]

    def axes(self, rank: int) -> list[int]:
        count = self.choice((1, 1, self.randint(0, rank), self.randint(1, rank or 1)))
        chosen = self.sample(range(rank), min(count, rank))
        if self.chance(0.2):
            chosen = list(range(rank - len(chosen), rank))
        return self.signed(sorted(chosen) if self.chance(0.6) else chosen, rank)

    def integers(self, low: int, high: int, shape: Shape) -> np.ndarray:
        """From `low` up to, but not including, `high`."""
        return self._arrays.integers(low, max(high, low + 1), shape)

    def contents(self, shape: Shape, dtype: str, style: str = "") -> Tensor:
        if not style:
            style = self.style if self.chance(0.7) else self.choice(_PLAIN_CONTENTS)
        if dtype == "bool":
            share = self.choice((0, 1)) if style == "same" else 0.5
            return tensor(self._arrays.random(shape) < share, dtype)
        if dtype.startswith("complex"):  # whose infinities follow no agreed rules
            real, imaginary = self._arrays.normal(size=(2, *shape))
            return tensor(real + imaginary * 1j, dtype)
        draw = self._floats if dtype in FLOATS else self._whole
        return tensor(draw(shape, dtype, style), dtype)

    def _floats(self, shape: Shape, dtype: str, style: str) -> np.ndarray:
        normal, limits = self._arrays.normal(0, 1.5, shape), FLOATS[dtype]
        fraction = self._arrays.random(shape)
        match style:
            case "round":
                return np.round(normal * 2) / 2
            case "positive":
                return np.abs(normal) + 0.25
            case "fraction":
                return fraction
            case "same":
                return np.full(shape, self.choice((0, 1, -1, 2, 0.5, *_SPECIAL[1:3])))
            case "tiny":
                return normal * limits.tiny ** self.choice((0.5, 1))
            case "large":
                scale = self.choice((8, 100, 1000, limits.large))
                return (fraction * 2 - 1) * min(scale, limits.large)
            case "huge":
                return normal * limits.huge
            case "special":
                chosen = self.choice((_SPECIAL, _SPECIAL[1:], _SPECIAL[3:]))
                specials = self._arrays.choice(chosen, shape)
                return np.where(fraction < self.choice((0.2, 0.7)), specials, normal)
        return normal

    def _whole(self, shape: Shape, dtype: str, style: str) -> np.ndarray:
        limits = np.iinfo(dtype)
        low, high = limits.min, limits.max
        match style:
            case "positive" | "fraction":
                return self.integers(1, 6, shape)
            case "same":
                return np.full(shape, self.choice((0, 1, 2, max(low, -1))))
            case "large" | "huge":
                top = min(high, self.choice((300, 70_000, high)))
                return self._arrays.integers(max(low, -top), top, shape, dtype)
            case "special":
                edges = [
                    low,
                    low + 1,
                    high,
                    high - 1,
                    high // 2 + 1,
                    max(low, -1),
                    0,
                    1,
                ]
                return self._arrays.choice(np.array(edges, dtype), shape)
        return self.integers(max(low, -5), 6, shape)
