"""Where a shape that is stated or inferred may not be the one that a run gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import onnx_ir as ir

from dslc.hosts.onnx import constants

_INFERRED = "dslc.inferred"
# Inference follows the items of a shape through these, as one flat list of int64.
_CARRIERS = frozenset(
    {"Add", "Cast", "Concat", "Gather", "Mul", "Slice", "Squeeze", "Sub", "Unsqueeze"}
)
_INDICES = (ir.DataType.INT32, ir.DataType.INT64)
_HOLD_SIZES = (*_INDICES, ir.DataType.FLOAT, ir.DataType.DOUBLE)


def believe(value: ir.Value, shape: ir.Shape | None) -> None:
    """Have rules read this shape, while the model keeps the one that it states."""
    value.meta[_INFERRED] = shape


def believed_shape(value: ir.Value) -> ir.Shape | None:
    found: ir.Shape | None = value.meta.get(_INFERRED, value.shape)
    return found


def _attribute(node: ir.Node, name: str, default: Any) -> Any:
    found = node.attributes.get(name)
    return default if found is None or found.is_ref() else found.value


def _input(node: ir.Node, index: int) -> ir.Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def _items(node: ir.Node, index: int) -> list[Any]:
    """Those of an input that is a small constant."""
    tensor = constants.tensor_of(_input(node, index))
    is_read = tensor is not None and constants.is_small(tensor)
    return tensor.numpy().reshape(-1).tolist() if is_read else []


def _varying(values: Sequence[ir.Value | None]) -> list[ir.Value]:
    return [x for x in filter(None, values) if constants.tensor_of(x) is None]


def _shape(node: ir.Node, index: int = 0) -> ir.Shape | None:
    return None if (value := _input(node, index)) is None else believed_shape(value)


def _has_named_size(node: ir.Node) -> bool:
    return (shape := _shape(node)) is not None and not shape.is_static()


def _carriers(node: ir.Node) -> Iterator[ir.Node]:
    """The nodes that may carry the items of a shape to this one."""
    pending, seen = [node], set()
    while pending:
        node = pending.pop()
        for value in node.inputs[: 1 if node.op_type in ("Gather", "Slice") else None]:
            source = value.producer() if value else None
            if source and source.op_type in _CARRIERS and source not in seen:
                seen.add(source)
                pending.append(source)
                yield source


def _takes_rows(node: ir.Node, opset: int) -> bool:
    """Of a matrix of sizes, inference takes items where the op takes rows."""
    shape, data = _shape(node), _input(node, 0)
    return (
        data is not None
        and data.dtype in _INDICES
        and len(shape or ()) > 1
        and _attribute(node, "axis", 0) == 0
        and any(each.op_type == "Unsqueeze" for each in _carriers(node))
    )


def _cast(node: ir.Node, opset: int) -> bool:
    """Inference lets a size through a narrow dtype unchanged."""
    return _attribute(node, "to", None) in _INDICES and any(
        each.op_type == "Cast"
        and _attribute(each, "to", None) not in _HOLD_SIZES
        and len(_shape(each) or ()) <= 1
        for each in _carriers(node)
    )


def _slice(node: ir.Node, opset: int) -> bool:
    if opset == 10 and _has_named_size(node):  # the result keeps the name
        return True
    # Stepping backwards to the highest integer, onnxruntime takes all the items.
    bounds = zip(_items(node, 2), _items(node, 4), strict=False)
    if any(step < 0 and end >= 2**31 - 1 for end, step in bounds):
        return True
    # Axes or steps of unknown shape are taken to be left out, if the bounds are constants.
    return _takes_rows(node, opset) or (
        not _varying(node.inputs[1:3])
        and any(believed_shape(x) is None for x in _varying(node.inputs[3:]))
    )


def _dft(node: ir.Node, opset: int) -> bool:
    """The result keeps the name of the size that a length changes."""
    return _has_named_size(node) and bool(_varying(node.inputs[1:2]))


def _pads_itself(node: ir.Node) -> bool:
    return _attribute(node, "auto_pad", "") in ("SAME_UPPER", "SAME_LOWER")


def _pool(node: ir.Node, opset: int) -> bool:
    """Before opset 22, inference counts a last window that starts past the items."""
    pad, stride, dilation = (
        max(_attribute(node, name, ()), default=least)
        for name, least in (("pads", 0), ("strides", 1), ("dilations", 1))
    )
    rounds_up = bool(_attribute(node, "ceil_mode", 0))
    if _pads_itself(node):
        return rounds_up or dilation > 1
    kernel = min(_attribute(node, "kernel_shape", ()), default=0)
    return rounds_up and opset < 22 and pad + stride > kernel


def _conv_transpose(node: ir.Node, opset: int) -> bool:
    """Given an `output_shape` below its input's, inference leaves axes out."""
    if wanted := _attribute(node, "output_shape", ()):
        sizes = zip(wanted, (_shape(node) or ())[2:], strict=False)
        return any(type(size) is int and each < size for each, size in sizes)
    return _pads_itself(node) and any(_attribute(node, "output_padding", ()))


def _loop(node: ir.Node, opset: int) -> bool:
    """Inference keeps the first shape of the tensors in a sequence that a loop carries."""
    return any(
        isinstance(x.type, ir.SequenceType | ir.OptionalType)
        for x in filter(None, node.inputs[2:])
    )


def _range(node: ir.Node, opset: int) -> bool:
    """With fractions, the count depends on the width in which it is computed."""
    return any(item % 1 for i in range(3) for item in _items(node, i))


def _split_to_sequence(node: ir.Node, opset: int) -> bool:
    """onnxruntime heeds `keepdims` even where the lengths are given."""
    return not _attribute(node, "keepdims", 1) and _input(node, 1) is not None


def _resize(node: ir.Node, opset: int) -> bool:
    """Inference and runtimes round the product of a size and a scale in different widths."""
    scales = _items(node, 2 if opset > 10 else 1) or _attribute(node, "scales", ())
    return any(scale * 256 % 1 for scale in scales)


def _squeeze(node: ir.Node, opset: int) -> bool:
    """Given an empty list of axes, onnxruntime squeezes all that it can."""
    axes = constants.tensor_of(_input(node, 1))
    return _attribute(node, "axes", None) == () or (axes is not None and not axes.size)


def _einsum(node: ir.Node, opset: int) -> bool:
    """Inference gives a letter its first size, though that may be a 1 which is broadcast."""
    terms = _attribute(node, "equation", "").replace(" ", "").partition("->")[0]
    firsts: dict[str, Any] = {}
    for i, term in enumerate(terms.split(",")):
        sizes, (head, _, tail) = list(_shape(node, i) or ()), term.partition("...")
        for letter, size in (
            *zip(head, sizes, strict=False),
            *zip(tail[::-1], sizes[::-1], strict=False),
        ):
            first = firsts.setdefault(letter, size)
            if size not in (1, first) and (first == 1 or type(first) is not int):
                return True
    return False


# For each op type, whether a node in an opset misleads inference.
PITFALLS: dict[str, Callable[[ir.Node, int], bool]] = {
    "AveragePool": _pool,
    "Cast": _cast,
    "ConvTranspose": _conv_transpose,
    "DFT": _dft,
    "Einsum": _einsum,
    "Gather": _takes_rows,
    "Loop": _loop,
    "LpPool": _pool,
    "MaxPool": _pool,
    "Range": _range,
    "Resize": _resize,
    "Slice": _slice,
    "SplitToSequence": _split_to_sequence,
    "Squeeze": _squeeze,
    "Upsample": _resize,
}
