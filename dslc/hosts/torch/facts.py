"""What a condition may ask about a tensor. The op table declares each as an extern."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true


def tensor_of(value: Any) -> Any:
    """The fake tensor of a node, or None."""
    held = getattr(value, "meta", {}).get("val")
    return held if isinstance(held, torch.Tensor) else None


def shape(value: Any) -> tuple[int, ...]:
    """A dynamic size is -1."""
    sizes = getattr(tensor_of(value), "shape", ())
    return tuple(size if isinstance(size, int) else -1 for size in sizes)


def rank(value: Any) -> int:
    return len(shape(value))


def dtype(value: Any) -> str:
    return str(getattr(tensor_of(value), "dtype", "")).removeprefix("torch.")


def is_float(value: Any) -> bool:
    return (tensor := tensor_of(value)) is not None and tensor.dtype.is_floating_point


def same_shape(first: Any, second: Any) -> bool:
    """Whether the shapes are equal for every input."""
    one, other = (getattr(tensor_of(x), "shape", ()) for x in (first, second))
    return len(one) == len(other) and all(map(surely_equal, one, other))


def surely_equal(first: Any, second: Any) -> bool:
    return bool(statically_known_true(first == second))
