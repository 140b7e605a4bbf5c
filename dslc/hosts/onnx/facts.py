"""What a condition may ask about a value. The op table declares each as an extern.

Each raises `Unknown` where the model does not say, and the test that asked is then false.
"""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
import onnx_ir as ir

from dslc.hosts.host import Unknown
from dslc.hosts.onnx import constants
from dslc.hosts.onnx.doubts import is_doubted
from dslc.hosts.onnx.pitfalls import believed_shape
from dslc.ssa import arith

_BROADCASTING = frozenset({"Add", "Sub", "Mul", "Div"})
TOLERANCE = 1e-5  # relative
# What exporters write for none.
_UNNAMED = frozenset({None, "", "?", "*", "None", "-1"})


def _unknown(*_: object) -> NoReturn:
    raise Unknown


class Symbol:
    """A size that is not known. It equals one of the same name, and answers nothing else."""

    def __init__(self, name: str | None) -> None:
        self.name = None if name in _UNNAMED else name

    def __eq__(self, other: object) -> bool:
        if type(other) is Symbol and self.name and self.name == other.name:
            return True
        raise Unknown

    def __repr__(self) -> str:
        return self.name or "?"

    __hash__ = __index__ = __bool__ = __neg__ = __invert__ = __abs__ = _unknown
    __lt__ = __le__ = __gt__ = __ge__ = _unknown
    __add__ = __sub__ = __mul__ = __floordiv__ = __mod__ = _unknown
    __radd__ = __rsub__ = __rmul__ = __rfloordiv__ = __rmod__ = _unknown
    __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = _unknown
    __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = _unknown


def known_dtype(value: Any) -> ir.DataType | None:
    if type(of := getattr(value, "type", None)) is ir.TensorType:
        return of.dtype
    tensor = constants.tensor_of(value)
    return None if tensor is None else tensor.dtype


def known_shape(value: Any) -> ir.Shape | None:
    if not isinstance(value, ir.Value) or isinstance(value.type, ir.SequenceType):
        return None
    if (found := believed_shape(value)) is not None and not is_doubted(value):
        return found
    tensor = constants.tensor_of(value)
    return None if tensor is None else tensor.shape


def _sizes(value: Any) -> ir.Shape:
    found = known_shape(value)
    return _unknown() if found is None else found


def _size(dim: Any) -> int | Symbol:
    if type(dim) is not int:
        return Symbol(dim.value)
    return dim if dim >= 0 else Symbol(None)


def dtype(value: Any) -> ir.DataType:
    return known_dtype(value) or _unknown()


def is_float(value: Any) -> bool:
    return dtype(value).is_floating_point()


def rank(value: Any) -> int:
    return len(_sizes(value))


def shape(value: Any) -> tuple[int | Symbol, ...]:
    return tuple(map(_size, _sizes(value)))


def sizes(value: Any, axes: tuple[int, ...]) -> list[int | Symbol]:
    if (every := known_shape(value)) is None:
        return [_broadcast_size(value, axis) or _unknown() for axis in axes]
    count = len(every)
    return [_size(every[i]) if -count <= i < count else _unknown() for i in axes]


def _broadcast_size(value: Any, axis: int, depth: int = 3) -> int:
    """A size above 1, counted from the end, or 0. A bias tells one where inference finds no rank."""
    if (every := known_shape(value)) is not None:
        size = every[axis] if -len(every) <= axis < 0 else 0
        return size if type(size) is int and size > 1 else 0
    node = value.producer() if depth and isinstance(value, ir.Value) else None
    if (
        node is None
        or node.op_type not in _BROADCASTING
        or node.domain
        or node.attributes
    ):
        return 0
    return max(_broadcast_size(each, axis, depth - 1) for each in node.inputs)


def same_shape(first: Any, second: Any) -> bool:
    return first is second or shape(first) == shape(second)


def is_constant(value: Any) -> bool:
    return constants.tensor_of(value) is not None


def is_small(value: Any) -> bool:
    tensor = constants.tensor_of(value)
    return tensor is not None and constants.is_small(tensor)


def constant(value: Any) -> Any:
    """Strings are left alone, since numpy does not hold them as ONNX does."""
    tensor = constants.tensor_of(value)
    return _unknown() if tensor is None or tensor.dtype.is_string() else tensor


def _numbers(value: Any) -> np.ndarray:
    """The elements of a constant that holds real numbers, in one row."""
    tensor = constant(value)
    if tensor.dtype.name.startswith("COMPLEX"):
        raise Unknown
    found: np.ndarray = tensor.numpy().reshape(-1)
    return found


def ints(value: Any) -> list[int]:
    if not constant(value).dtype.is_integer():
        raise Unknown
    return [arith.int64(item) for item in _numbers(value).tolist()]


def floats(value: Any) -> list[int]:
    """A list holds its floats as bit patterns."""
    found: list[int] = _numbers(value).astype(np.float64).view(np.uint64).tolist()
    return found


def scalar(value: Any) -> float:
    return float(_numbers(value)[0]) if constant(value).size == 1 else _unknown()


def is_all(value: Any, number: float) -> bool:
    return _is_within(value, number, 0)


def is_near(value: Any, number: float) -> bool:
    """A narrow float is near if it is the closest that its dtype has."""
    of = constant(value).dtype
    if of in (ir.DataType.FLOAT16, ir.DataType.BFLOAT16):
        with np.errstate(over="ignore"):
            rounded = float(np.array(number).astype(of.numpy()))
        if abs(rounded - number) <= abs(number) / 128 and is_all(value, rounded):
            return True
    is_exact = not of.is_floating_point() or not np.isfinite(number)
    return _is_within(value, number, 0 if is_exact else TOLERANCE * abs(number))


def _is_within(value: Any, number: float, margin: float) -> bool:
    items = _numbers(value)
    low, high = number - margin, number + margin
    # The first element rules out nearly every weight.
    if not items.size or not low <= items.item(0) <= high:
        return not items.size
    if items.size == 1:
        return True
    with np.errstate(invalid="ignore"):
        return bool(low <= items.min().item() and items.max().item() <= high)
