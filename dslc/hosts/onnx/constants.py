"""Finds the constants of a model, and makes those that are not yet in one."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np
import onnx_ir as ir

from dslc.hosts import memory

ABSENT = ir.Value(name="")  # an optional input that is left out
# Up to this many elements, equal tensors are found out. Larger ones are weights.
_FEW = 64
_PLAIN_DTYPES = {
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_float": np.float32,
    "value_floats": np.float32,
}
_TENSORS: dict[Any, Any] = memory.descriptions()  # by value
_CANONICAL: dict[Any, Any] = memory.descriptions()  # by contents
_DETACHED: dict[Any, Any] = memory.descriptions()  # by tensor


def tensor_of(value: Any) -> Any:
    """The tensor of a constant, not yet loaded, or None. An input may override an initializer."""
    try:
        return _TENSORS[value]
    except KeyError:
        found = _find(value) if isinstance(value, ir.Value) else None
        return _TENSORS.setdefault(value, None if found is None else canonical(found))


def _find(value: ir.Value) -> Any:
    node = value.producer()
    if node is None:
        return None if value.is_graph_input() else value.const_value
    if node.op_type != "Constant" or node.domain or len(node.attributes) != 1:
        return None
    ((name, attribute),) = node.attributes.data.items()
    if attribute.is_ref():
        return None
    if name in _PLAIN_DTYPES:
        return ir.Tensor(np.array(attribute.value, _PLAIN_DTYPES[name]))
    return attribute.value if name == "value" else None


def canonical(tensor: Any) -> Any:
    """One object for all small tensors with the same contents."""
    dims, dtype = tensor.shape.dims, tensor.dtype
    if prod(dims) > _FEW or dtype is ir.DataType.STRING or _is_external(tensor):
        return tensor
    return _CANONICAL.setdefault((dtype, dims, tensor.tobytes()), tensor)


def is_small(tensor: Any) -> bool:
    return tensor.size <= _FEW and not _is_external(tensor)


def _is_external(tensor: Any) -> bool:
    return type(tensor) is ir.ExternalTensor


def detached(tensor: Any) -> ir.Value:
    """A constant in no graph: one that is new, or that an older opset holds in an attribute."""
    if not is_small(tensor):
        return value_of(tensor)
    if (tensor := canonical(tensor)) not in _DETACHED:
        _DETACHED[tensor] = value_of(tensor)
    found: ir.Value = _DETACHED[tensor]
    return found


def is_detached(value: Any) -> bool:
    return isinstance(value, ir.Value) and value.graph is None and not value.producer()


def value_of(tensor: Any) -> ir.Value:
    of = ir.TensorType(tensor.dtype)
    return ir.Value(type=of, shape=tensor.shape, const_value=tensor)


def copy_of(tensor: Any) -> Any:
    """A tensor with the same data, which may take another name."""
    return ir.tensor(tensor.numpy(), tensor.dtype)
