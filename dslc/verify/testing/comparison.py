"""Decides whether the two sides of a firing differ by more than rounding."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from dslc.hosts.evaluation.dice import Dice
from dslc.hosts.evaluation.graphs import Graph, Leaf
from dslc.hosts.evaluation.tensors import (
    FLOATS,
    Data,
    Tensor,
    is_finite,
    largest,
    tensor,
    tensors_in,
)

VALUES_DIFFER = "the two sides differ"
_ORDINARY = 50  # a greater magnitude may overflow somewhere


class Comparison:
    """Compares results for one graph. A mask marks elements, in one array a tensor."""

    def __init__(self, graph: Graph, is_exact: bool) -> None:
        self.is_exact = is_exact
        self.every = list(tensors_in(*(value.data for value in graph.ordered())))
        leaves = (value.data for value in graph.ordered() if isinstance(value, Leaf))
        self.leaves = list(tensors_in(*leaves))

    def fault(self, old: Data, new: Data) -> str:
        """How they differ, or nothing."""
        if _structure(old) != _structure(new):
            return "the two sides are different kinds of value"
        pairs = list(_pairs(old, new))
        if any(a.dtype != b.dtype for a, b in pairs):
            return "the two sides differ in dtype"
        if any(a.shape != b.shape for a, b in pairs):
            return "the two sides differ in shape"
        return VALUES_DIFFER * any(self.differing(*pair).any() for pair in pairs)

    def differing(self, old: Tensor, new: Tensor) -> Any:
        a, b = old.array, new.array
        unequal = (a != b) & ((a == a) | (b == b))
        if not np.any(unequal) or self.is_exact or old.dtype not in FLOATS:
            return np.asarray(unequal)
        floats = [each for each in self.leaves if each.dtype in FLOATS]
        sizes = (largest(each) for each in self.every if each.dtype in FLOATS)
        floor = min(max(sizes, default=1), 1) / 10
        allowed = FLOATS[old.dtype].tolerance * (np.abs(_wide(a)) + floor)
        unequal &= ~(np.isfinite(a) & (_distance(a, b) <= allowed))
        is_huge = any(largest(x) > 10 * FLOATS[x.dtype].large for x in floats)
        if is_huge and not all(map(is_finite, self.every)):
            unequal &= np.isinf(a)  # elsewhere the match lost its own answer on the way
        return np.asarray(unequal)

    def is_edge(self) -> bool:
        """Whether runtimes may well disagree on the graph."""
        return any(
            not (each.array.size and is_finite(each))
            or largest(each) > _ORDINARY
            or (each.dtype in FLOATS and 0 < largest(each) < 1 / _ORDINARY)
            for each in self.every
        )

    def is_noise(
        self, old: Data, new: Data, reruns: Iterable[tuple[Data, Data]]
    ) -> bool:
        """Whether rounding errors move either side about as far as the two are apart.

        Each of `reruns` is a side, and the same with such errors.
        """
        pairs = list(_pairs(old, new))
        left = [self.differing(*pair) for pair in pairs]
        gaps = [_distance(a.array, b.array) for a, b in pairs]
        for side, rerun in reruns:
            for i, (a, b) in enumerate(_pairs(side, rerun)):
                if a.shape == b.shape and a.dtype in FLOATS:
                    left[i] = left[i] & (4 * _distance(a.array, b.array) < gaps[i])
            if not any(map(np.any, left)):
                return True
        return False


def perturbed(dice: Dice, error: float, held: Tensor) -> Tensor:
    """Add relative errors up to `error`, but not to round numbers, which make true ties."""
    if held.dtype not in FLOATS or held.array.dtype.kind != "f":
        return held
    array = _wide(held.array)
    is_round = (array * 4 % 1 == 0) & (np.abs(array) * FLOATS[held.dtype].tolerance < 1)
    noise = dice.integers(-100, 101, held.shape) / 100 * error
    return tensor(np.where(is_round, array, array * (1 + noise)), held.dtype)


def _wide(array: np.ndarray) -> np.ndarray:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _distance(a: np.ndarray, b: np.ndarray) -> Any:
    """Infinite where just one of them is NaN."""
    if a.dtype.kind not in "fc":
        return np.inf
    apart = np.nan_to_num(np.abs(_wide(a) - _wide(b)), nan=np.inf, posinf=np.inf)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, apart)


def _pairs(old: Data, new: Data) -> Iterator[tuple[Tensor, Tensor]]:
    return zip(tensors_in(old), tensors_in(new), strict=False)


def _structure(held: Data) -> Any:
    if isinstance(held, list | tuple):
        return type(held)(map(_structure, held))
    return held is None
