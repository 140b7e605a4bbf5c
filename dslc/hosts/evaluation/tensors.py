"""Tensors as the search for counterexamples holds them, whatever their host."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Shape: TypeAlias = tuple[int, ...]
SIGNED = ("int64", "int32", "int16", "int8")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")


class Precision(NamedTuple):
    """How a float type is tested."""

    tolerance: float
    error: float  # a few units in the last place
    tiny: float
    large: float  # overflows each narrower type and `exp`, but no product of a few
    huge: float  # its square overflows


# A float64 op may take float32 attributes, and so is allowed as much as a float32 one.
FLOATS = {
    "float32": Precision(1e-4, 2e-6, 1e-6, 1e5, 1e30),
    "float64": Precision(1e-4, 2e-6, 1e-12, 1e40, 1e200),
    "float16": Precision(2e-2, 2e-3, 1 / 16, 16, 1e3),
    "bfloat16": Precision(1e-1, 2e-2, 1e-6, 1e5, 1e30),
    "complex64": Precision(1e-4, 2e-6, 1e-3, 10, 10),
    "complex128": Precision(1e-4, 2e-6, 1e-3, 10, 10),
}


@dataclass(frozen=True, slots=True, eq=False)
class Tensor:
    dtype: str  # as numpy names it
    array: np.ndarray  # of a wider type if numpy lacks `dtype`
    native: Any = None  # the host's own, where that says more

    @property
    def shape(self) -> Shape:
        return self.array.shape

    def holding(self, items: Any, shape: Sequence[int] | None = None) -> Tensor:
        """One of this dtype, filled with `items` over and over."""
        wanted = self.shape if shape is None else tuple(shape)
        return tensor(np.resize(np.asarray(items), wanted), self.dtype)

    def __str__(self) -> str:
        items = np.array2string(
            self.array,
            separator=", ",
            threshold=48,
            max_line_width=10_000,
            formatter={"all": lambda item: str(item).lower()},
        )
        return f"{self.dtype}{list(self.shape)} {' '.join(items.split())}"


# A list is a sequence, a tuple is several results, and None is an operand left out.
Data: TypeAlias = "Tensor | list[Data] | tuple[Data, ...] | None"


def tensor(items: Any, dtype: str) -> Tensor:
    array = np.asarray(items)
    if array.dtype.kind == "c" and not dtype.startswith("complex"):
        array = array.real
    with np.errstate(all="ignore"):
        if dtype != "bfloat16":
            return Tensor(dtype, array.astype(dtype))
        exact = array.astype(np.float32)
        bits = exact.view(np.uint32)
        rounded = np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000)
    return Tensor(dtype, np.where(np.isnan(exact), exact, rounded.view(np.float32)))


def tensors_in(*held: Data) -> Iterator[Tensor]:
    for each in held:
        if isinstance(each, Tensor):
            yield each
        elif each:
            yield from tensors_in(*each)


def show(held: Data) -> str:
    if isinstance(held, list | tuple):
        items = "; ".join(map(show, held))
        return f"[{items}]" if isinstance(held, list) else f"({items})"
    return "absent" if held is None else str(held)


def largest(held: Tensor) -> float:
    """The greatest magnitude that is finite."""
    if held.array.dtype.kind not in "fciu":
        return 0.0
    sizes = np.abs(held.array.astype(np.complex128))
    return float(sizes.max(initial=0, where=sizes < math.inf))


def is_finite(held: Tensor) -> bool:
    return held.array.dtype.kind not in "fc" or bool(np.isfinite(held.array).all())


def converted(held: Tensor, dtype: str) -> Tensor:
    """One of another dtype, with no number that would not be drawn for that dtype."""
    array = held.array.real if held.array.dtype.kind == "c" else held.array
    if dtype in FLOATS and array.dtype.kind in "fiu":
        wide, most = array.astype(np.float64), FLOATS[dtype].large
        special = 0 if dtype.startswith("complex") else wide
        array = np.where(np.isfinite(wide), np.clip(wide, -most, most), special)
    return tensor(array, dtype)
