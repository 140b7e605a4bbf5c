"""Computes new constants with numpy. An `Array` is a tensor of `onnx_ir`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from operator import index
from typing import Any

import numpy as np
import onnx_ir as ir


def _on_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let a function of numpy's arrays take and give tensors. An overflow is no error."""

    @wraps(function)
    def call(*args: Any) -> Any:
        loaded = [arg.numpy() if hasattr(arg, "tobytes") else arg for arg in args]
        with np.errstate(all="ignore"):
            return ir.tensor(np.asarray(function(*loaded), order="C"))

    return call


add, subtract = _on_arrays(np.add), _on_arrays(np.subtract)
multiply, divide = _on_arrays(np.multiply), _on_arrays(np.divide)
maximum, minimum = _on_arrays(np.maximum), _on_arrays(np.minimum)
negative, square_root = _on_arrays(np.negative), _on_arrays(np.sqrt)
reshape, transpose = _on_arrays(np.reshape), _on_arrays(np.transpose)
broadcast = _on_arrays(np.broadcast_to)


@_on_arrays
def array(items: Sequence[int]) -> np.ndarray:
    return np.array(list(map(index, items)), np.int64)


@_on_arrays
def full(shape: Sequence[int], number: float, dtype: int) -> np.ndarray:
    return np.full(list(map(index, shape)), number).astype(ir.DataType(dtype).numpy())


def _limits(dtype: int) -> Any:
    of = ir.DataType(dtype)
    return np.array([of.min, of.max], of.numpy())


lowest = _on_arrays(lambda dtype: _limits(dtype)[0])
highest = _on_arrays(lambda dtype: _limits(dtype)[1])


@_on_arrays
def astype(items: np.ndarray, dtype: int) -> np.ndarray:
    return items.astype(ir.DataType(dtype).numpy(), copy=False)


@_on_arrays
def concatenate(parts: Sequence[Any], axis: int) -> np.ndarray:
    return np.concatenate([part.numpy() for part in parts], axis)


@_on_arrays
def sliced(items: np.ndarray, axis: int, start: int, end: int, step: int) -> np.ndarray:
    return items.swapaxes(0, axis)[start:end:step].swapaxes(0, axis)


def is_finite(tensor: Any) -> bool:
    return bool(np.isfinite(tensor.numpy()).all())
