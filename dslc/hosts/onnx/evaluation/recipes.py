"""The inputs and attributes that suit ONNX's operators, where their schemas do not say."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from onnx import TensorProto

from dslc.hosts.evaluation import recipes as usual
from dslc.hosts.evaluation.evaluator import Call, Invalid, Undecided
from dslc.hosts.evaluation.graphs import Leaf
from dslc.hosts.evaluation.recipes import LONGEST, one_of, ranked
from dslc.hosts.evaluation.tensors import Shape, Tensor, is_finite
from dslc.hosts.onnx.evaluation.engines import dtype_name

# The number of outputs decides these, or the dtype does.
FIXED = frozenset({"training_mode", "num_outputs", "saturate"})
_FLAGS = """
    keepdims noop_with_empty_axes allowzero transA transB ceil_mode count_include_pad
    select_last_index exclusive reverse largest upper fmod saturate new_axis periodic
    storage_order align_corners antialias exclude_outside sorted is_causal detect_negative
    detect_positive interleaved inverse onesided center_point_box input_forget
""".split()  # noqa: SIM905
_LISTS = ("axes", "shape", "pads", "repeats", "starts", "ends", "steps")
_USUAL_TYPES = "FLOAT FLOAT DOUBLE FLOAT16 BFLOAT16 INT64 INT32 INT16 INT8 UINT8 UINT16 UINT32 UINT64 BOOL"
_RARE_TYPES = "STRING FLOAT8E4M3FN FLOAT8E5M2 INT4"
_CONVOLUTIONS = "Conv|ConvTranspose|FusedConv|ConvInteger|QLinearConv|DeformConv"
_POOLS = (
    "AveragePool|MaxPool|LpPool|GlobalAveragePool|GlobalMaxPool|GlobalLpPool|MaxUnpool"
)
_EQUATIONS = {
    1: ("ij->ji", "ij->i", "ij->", "ii->i", "...ij->...ji", "ijk->kij", "i", "ij", "ji"),
    2: ("ij,jk->ik", "ij,kj->ik", "ij,jk", "bij,bjk->bik", "...ij,...jk->...ik",
        "i,i->", "i,j->ij", "ij,ij->ij", "ij,j->i", "bij,jk->bik"),
}  # fmt: skip


def check_specified(call: Call) -> None:
    """A match whose value ONNX leaves open shows nothing."""
    if any(
        call.attributes.get(name, 0) not in (0, 1, (), (0,), (1,)) for name in _FLAGS
    ):
        raise Undecided
    if min(call.get("group", 1), *call.get("strides", ()), 1) < 1:
        raise Undecided  # onnxruntime would divide by it
    if "MaxPool" in call.op and not is_finite(call.tensor(0)):
        raise Undecided
    for name, operand in zip(call.form.operands, call.operands, strict=False):
        if name in _LISTS and len(getattr(operand.data, "shape", [0])) != 1:
            raise Invalid
    if "axes" in call.form.operands[: call.count]:
        axes = call.operands[call.form.operands.index("axes")].data
        if isinstance(axes, Tensor) and axes.array.dtype.kind == "i":
            rank = call.rank + axes.array.size * (call.op == "Unsqueeze")
            if len({*axes.array % (rank or 1)}) < axes.array.size:
                raise Undecided
    if call.op in ("Cast", "CastLike"):
        array = call.tensor(0).array
        to = dtype_name(call.get("to")) if call.op == "Cast" else call.tensor(1).dtype
        if array.dtype.kind == "f" and np.dtype(to).kind in "iu":
            limits = np.iinfo(to)
            wide = array.astype(np.float64)
            if not ((wide > limits.min - 1) & (wide < limits.max + 1)).all():
                raise Undecided


def _dtype(call: Call) -> int:
    names = _RARE_TYPES if call.dice.chance(call.dice.daring / 8) else _USUAL_TYPES
    return int(TensorProto.DataType.Value(call.dice.choice(names.split())))


def _cast_model(call: Call) -> Any:
    if not call.dice.chance(call.dice.daring / 3):
        return call.dice.shape(0, 1)
    return Leaf(Tensor("float8_e4m3fn", np.zeros(1, np.float32)), is_free=False)


def _items(call: Call, index: int) -> list[int]:
    items: list[int] = call.tensor(index).array.ravel().tolist()
    return items


def _reshape(call: Call) -> list[int]:
    """A zero copies a size of the input."""
    sizes, copies = usual.reshaped(call), call.dice.choice((0, 0.5, 1))
    for i, size in enumerate(call.shape[: len(sizes)]):
        if sizes[i] == size and not call.get("allowzero") and call.dice.chance(copies):
            sizes[i] = 0
    return sizes


def _new_axes(call: Call) -> list[int]:
    dice, count = call.dice, call.dice.choice((1, 1, 2, 3))
    rank = call.rank + count
    return dice.signed(dice.sample(range(rank), count), rank)


def _starts(call: Call) -> list[int]:
    sizes = call.shape[: call.dice.choice((1, call.dice.randint(1, call.rank)))]
    firsts = (0, 0, -1, LONGEST) if call.count > 4 else (0,)
    return [usual.bound(call, size, firsts) for size in sizes]


def _ends(call: Call) -> list[int]:
    """A slice that starts at the last item mostly goes backwards."""
    return [
        usual.bound(
            call, size, (-LONGEST,) if start in (-1, LONGEST) else (size, LONGEST)
        )
        for size, start in zip(call.shape, _items(call, 1), strict=False)
    ]


def _sliced_axes(call: Call) -> list[int]:
    axes = call.dice.sample(range(call.rank), len(_items(call, 1)))
    return call.dice.signed(axes, call.rank)


def _steps(call: Call) -> list[int]:
    ends = _items(call, 2)
    steps = usual.counts(call, len(ends), 1, (2, -1, 3, -2))
    return [-n if end == -LONGEST else n for n, end in zip(steps, ends, strict=True)]


def _pads(call: Call) -> list[int]:
    dice = call.dice
    count = dice.randint(1, call.rank) if call.count > 3 else call.rank
    amounts = dice.choice(((1,), (1, 2), (1, 2, 3), (-1, 1, 2)))
    pads = usual.counts(call, 2 * count, 0, amounts)
    if count > 2 and dice.chance(0.5):  # as before a convolution
        pads[:2] = pads[count : count + 2] = 0, 0
    return pads


def _padded_axes(call: Call) -> list[int]:
    count, dice = len(_items(call, 1)) // 2, call.dice
    last = range(call.rank - count, call.rank)
    axes = last if dice.chance(0.4) else dice.sample(range(call.rank), count)
    return dice.signed(axes, call.rank)


def _window_pads(call: Call) -> list[int] | None:
    is_explicit = call.get("auto_pad", "NOTSET") == "NOTSET"
    return usual.spatial(0, 1, 1, 2, each=2)(call) if is_explicit else None


def _filters(call: Call) -> Shape:
    sizes, is_transposed = call.get("kernel_shape", ()), call.op == "ConvTranspose"
    return usual.filters(call, call.get("group"), sizes, is_transposed)


def _filter_count(call: Call) -> Shape:
    weights = call.tensor(3 if call.op == "QLinearConv" else 1).shape
    is_transposed = call.op == "ConvTranspose"
    return (weights[1] * call.get("group") if is_transposed else weights[0],)


def _output_shape(call: Call) -> list[int] | None:
    grown = [size + call.dice.randint(0, 1) for size in call.shape[2:]]
    return grown if call.dice.chance(0.3) else None


def _gemm_right(call: Call) -> Shape:
    sizes = call.shape[0 if call.get("transA") else 1], call.dice.size()
    return sizes[::-1] if call.get("transB") else sizes


def _gemm_addend(call: Call) -> Shape:
    rows = call.shape[1 if call.get("transA") else 0]
    return call.dice.within(
        (rows, call.tensor(1).shape[0 if call.get("transB") else 1])
    )


def _normalized(call: Call) -> Shape:
    sizes = call.shape[call.get("axis") :]
    return sizes if call.dice.chance(0.7) else usual.within(call)


def _along(call: Call) -> int:
    size: int = call.shape[call.get("axis", 0)]
    return size


def _element_indices(call: Call) -> np.ndarray:
    """Distinct along the axis, since the order of scattering is left open."""
    dice, axis = call.dice, call.get("axis")
    shape = [size if dice.chance(0.7) else dice.randint(1, size) for size in call.shape]
    if call.op == "GatherElements":
        return usual.indices(call, _along(call), tuple(shape))
    every = [*shape[: axis % call.rank], _along(call), *shape[axis % call.rank + 1 :]]
    order = dice.integers(0, 1000, tuple(every)).argsort(axis)
    return order.take(range(shape[axis]), axis) - _along(call) * dice.chance(0.3)


def _tuple_indices(call: Call) -> np.ndarray:
    dice, batch = call.dice, call.get("batch_dims", 0)
    sizes = call.shape[batch : dice.randint(batch + 1, call.rank)]
    if call.op == "ScatterND":
        every = list(np.ndindex(sizes))
        return np.array(dice.sample(every, dice.randint(1, min(len(every), 4))))
    shape = (*call.shape[:batch], *dice.shape(0, 2))
    return np.stack([usual.indices(call, size, shape) for size in sizes], -1)


def _updates(call: Call) -> Shape:
    *leading, depth = shape = call.tensor(1).shape
    return (*leading, *call.shape[depth:]) if call.op == "ScatterND" else shape


def _split(call: Call) -> Any:
    if call.op != "SplitToSequence":
        return usual.parts(call, _along(call), call.outputs)
    return call.dice.choice((1, 2, usual.parts(call, _along(call), 2)))


def _blocks(call: Call) -> Shape:
    dice, side = call.dice, call.dice.choice((2, 2, 3))
    channels, extent = (side * side, 1) if call.op == "DepthToSpace" else (1, side)
    return (dice.size(), *(n * dice.randint(1, 2) for n in (channels, extent, extent)))


def _resized(call: Call) -> list[int]:
    return [call.shape[axis] for axis in call.get("axes", range(call.rank))]


def _scales(call: Call) -> Any:
    if call.count > 3:
        return usual.absent(call)
    kept = max(len(sizes := _resized(call)) - 2, 0)
    return [1] * kept + usual.counts(call, len(sizes) - kept, 1, (2, 2, 3, 0.5, 1.5))


def _sizes(call: Call) -> list[int]:
    sizes, dice = _resized(call), call.dice
    return sizes[:-2] + [
        dice.choice((n, 2 * n, dice.randint(1, 6))) for n in sizes[-2:]
    ]


def _region(call: Call) -> Any:
    if call.get("coordinate_transformation_mode") != "tf_crop_and_resize":
        return usual.absent(call)
    count = len(_resized(call))
    return [0] * count + [1] * (count - 1) + [call.dice.choice((1, 0.5, 1.5))]


def _quantization(call: Call) -> np.ndarray:
    block, shape = call.get("block_size", 0), list(call.shape)
    if block:
        shape[call.get("axis")] = -(-_along(call) // block)
    elif "axis" in call.attributes and call.rank > 1 and call.dice.chance(0.4):
        shape = [_along(call)]
    else:
        shape = []
    return call.dice.contents(tuple(shape), "float64", "positive").array


def _einsum_operand(call: Call) -> Shape:
    """A letter's size follows from the letter, unless the first operand has it."""
    if not call.operands:
        return call.dice.shape(1, 3)
    terms = call.get("equation").partition("->")[0].replace("...", "").split(",")
    sizes = dict(zip(terms[0][::-1], call.shape[::-1], strict=False))
    own = (sizes.get(letter, call.dice.size()) for letter in terms[len(call.operands)])
    return (*call.shape[: -len(terms[0])], *own)


def _gates(call: Call) -> tuple[int, int, int]:
    """A recurrent op's directions, its rows of weights, and its hidden size."""
    (hidden,) = call.get("hidden_size")
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[call.op]
    return 1 + (call.get("direction") == "bidirectional"), gates * hidden, hidden


def _activations(call: Call) -> list[str]:
    count = {"RNN": 1, "GRU": 2, "LSTM": 3}[call.op]
    return call.dice.choices(
        ("Relu", "Tanh", "Sigmoid"), k=count * call.dice.randint(1, 2)
    )


def _rotations(call: Call) -> Shape:
    batch, _, length, width = call.shape
    half = (call.get("rotary_embedding_dim") or width) // 2
    return (4, half) if call.count > 3 else (batch, length, half)


def _position(call: Call) -> int:
    count = len(call.operands[0].data)  # type: ignore[arg-type]
    return call.dice.randrange(-count, count)


def _classes(call: Call) -> np.ndarray:
    return usual.indices(call, call.shape[1], (call.shape[0], *call.shape[2:]), False)


def _count_of(call: Call) -> Any:
    return call.dice.randint(1, 8)


RECIPES = usual.table(
    {
        # By the name alone
        "axis": usual.axis,
        "axes": usual.axes,
        "epsilon": usual.epsilon,
        "to|dtype|output_dtype|output_datatype|precision|softmax_precision": _dtype,
        "stash_type": one_of(1, 1, 11, 16),
        "|".join(_FLAGS): one_of(0, 1),
        "round_mode": one_of("up", "down", "nearest"),
        "approximate": one_of("none", "tanh"),
        "p": one_of(1, 2, 2, 3),
        "seed": one_of(1, 2),
        "dft_length|frame_length|frame_step|max_output_boxes_per_class": _count_of,
        "RandomNormal|RandomNormalLike scale": one_of(0.5, 2),
        "low": one_of(-1, 0.5),
        "high": one_of(1, 2),
        # Shapes
        "Transpose perm": usual.permutation,
        "Reshape shape": _reshape,
        "Expand shape": usual.expanded,
        "Flatten|OneHot axis": usual.new_axis,
        "Squeeze data": usual.with_ones,
        "Squeeze axes": usual.unit_axes,
        "Unsqueeze axes": _new_axes,
        "Tile repeats": lambda c: usual.counts(c, c.rank, 1, (2, 2, 3, 0)),
        "Shape start|end": lambda c: c.dice.randint(-c.rank - 1, c.rank + 1),
        "ConstantOfShape input": lambda c: list(c.dice.shape()),
        "ConstantOfShape value": lambda c: c.dice.contents((1,), c.dice.dtype(("float32", "int64", "bool", "float16"))),
        "RandomNormal|RandomUniform shape": lambda c: list(c.dice.shape(1)),
        "Range start|limit": lambda c: c.dice.randint(-4, 8),
        "Range delta": one_of(1, 1, 2, -1, 3, -2),
        "Concat inputs": lambda c: usual.other_along(c, c.get("axis")) if c.operands else c.dice.shape(1),
        "Split|SplitToSequence split": _split,
        "Split num_outputs": lambda c: c.outputs if c.count == 1 else None,
        "DepthToSpace|SpaceToDepth input": _blocks,
        "DepthToSpace|SpaceToDepth mode": one_of("DCR", "CRD"),
        "blocksize": one_of(1, 2, 2, 2, 3),
        "Trilu input": ranked(2),
        "Trilu|EyeLike k": lambda c: c.dice.randint(-3, 3),
        "EyeLike|Multinomial input": ranked(2, 2),
        "Det X": lambda c: (*c.dice.shape(0, 1), *[c.dice.size()] * 2),
        "CenterCropPad shape": lambda c: [c.dice.randint(1, 5) for _ in _resized(c)],
        # Parts
        "Slice starts": _starts,
        "Slice ends": _ends,
        "Slice axes": _sliced_axes,
        "Slice steps": _steps,
        "Pad pads": _pads,
        "Pad axes": _padded_axes,
        "Pad constant_value": lambda c: 0 if c.dice.chance(0.4) else (),
        "Pad mode": one_of("constant", "reflect", "edge", "wrap"),
        "Gather indices": lambda c: usual.indices(c, _along(c), c.dice.shape(0, 2)),
        "GatherElements|ScatterElements indices": _element_indices,
        "GatherND|ScatterND indices": _tuple_indices,
        "GatherND batch_dims": one_of(0, 1),
        "updates": _updates,
        "reduction": one_of("none", "add", "mul", "max", "min"),
        "Compress condition": lambda c: (c.shape[c.get("axis")[0]] if c.get("axis") else math.prod(c.shape),),
        "TopK K": lambda c: [c.dice.randint(1, _along(c))],
        "OneHot depth": _count_of,
        "OneHot values": lambda c: (2,),
        "position": _position,
        "ReverseSequence input": ranked(2),
        "batch_axis": one_of(0, 1),
        "time_axis": lambda c: 1 - c.get("batch_axis"),
        "ReverseSequence sequence_lens": lambda c: c.dice.integers(1, c.shape[c.get("time_axis")] + 1, (c.shape[c.get("batch_axis")],)),
        # Arithmetic
        "CastLike target_type": _cast_model,
        "Clip min|max": usual.scalar,
        "Dropout ratio": one_of(0, 0.1, 0.5),
        "Dropout training_mode": one_of(False, False, True),
        "PRelu slope": usual.within,
        "Pow Y": lambda c: c.dice.choice((0, 1, 2, 3, 0.5, -1, *[c.dice.beside(c.shape)] * 6)),
        "BitShift direction": one_of("LEFT", "RIGHT"),
        "BitShift Y": lambda c: c.dice.integers(0, 8, c.dice.beside(c.shape)),
        "MatMul|MatMulInteger|QLinearMatMul|FusedMatMul A|a": usual.left_factor,
        "MatMul|MatMulInteger|FusedMatMul B": usual.right_factor,
        "QLinearMatMul b": lambda c: (c.shape[-1], c.dice.size()),
        "Gemm|FusedGemm A": ranked(2, 2),
        "Gemm|FusedGemm B": _gemm_right,
        "Gemm|FusedGemm C": _gemm_addend,
        "Einsum Inputs": _einsum_operand,
        "equation": lambda c: c.dice.choice(_EQUATIONS.get(c.count, [None])),
        "x_scale|y_scale|w_scale|a_scale|b_scale": _quantization,
        "x_zero_point|y_zero_point|w_zero_point|a_zero_point|b_zero_point": lambda c: (),
        "QuantizeLinear|DequantizeLinear x_zero_point|y_zero_point": lambda c: c.tensor(1).shape,
        "block_size": one_of(0, 0, 2),
        "BlackmanWindow|HammingWindow|HannWindow size": _count_of,
        "NegativeLogLikelihoodLoss|SoftmaxCrossEntropyLoss input|scores": ranked(2),
        "NegativeLogLikelihoodLoss|SoftmaxCrossEntropyLoss target|labels": _classes,
        "NegativeLogLikelihoodLoss|SoftmaxCrossEntropyLoss weight|weights": usual.channels,
        "NegativeLogLikelihoodLoss|SoftmaxCrossEntropyLoss reduction": one_of("none", "sum", "mean"),
        # Windows
        f"{_CONVOLUTIONS}|{_POOLS}|InstanceNormalization X|x|input": usual.image,
        "auto_pad": one_of("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"),
        "kernel_shape": usual.kernel,
        "strides": usual.spatial(1, 2, 2, 3),
        "dilations": usual.spatial(1, 2),
        "pads": _window_pads,
        "group": usual.groups,
        "output_padding": usual.spatial(0, 1),
        "ConvTranspose output_shape": _output_shape,
        f"{_CONVOLUTIONS} W|w": _filters,
        f"{_CONVOLUTIONS} B": _filter_count,
        "FusedConv|FusedGemm activation": one_of("Relu", "Tanh", "Sigmoid", "LeakyRelu"),
        "LRN|GridSample|Resize X": lambda c: c.dice.shape(4, 4) if c.dice.chance(0.7) else c.dice.shape(2),
        "LRN size": one_of(1, 3, 5),
        "GridSample grid": lambda c: (c.shape[0], *c.dice.shape(c.rank - 2, c.rank - 2), c.rank - 2),
        "padding_mode": one_of("zeros", "border", "reflection"),
        "Resize|GridSample mode": one_of("nearest", "linear", "cubic"),
        "Resize axes": lambda c: c.dice.signed(range(c.rank - 2, c.rank), c.rank),
        "Resize roi": _region,
        "Resize scales": _scales,
        "Resize sizes": _sizes,
        "nearest_mode": one_of("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "keep_aspect_ratio_policy": one_of("stretch", "not_larger", "not_smaller"),
        "coordinate_transformation_mode": one_of(
            "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
            "asymmetric", "tf_crop_and_resize",
        ),
        # Normalisation
        "BatchNormalization|GroupNormalization X": lambda c: usual.image(c) if c.dice.chance(0.5) else c.dice.shape(2),
        "BatchNormalization|InstanceNormalization|GroupNormalization scale|B|bias|input_mean": usual.channels,
        "BatchNormalization training_mode": lambda c: c.outputs > 1,
        "input_var": usual.variances,
        "num_groups": usual.groups,
        "LayerNormalization|RMSNormalization Scale|scale|B": _normalized,
        # Attention and recurrence
        "Attention Q": ranked(4, 4),
        "Attention K": lambda c: (*c.shape[:2], c.dice.size(), c.shape[3]),
        "Attention V": lambda c: (*c.tensor(1).shape[:3], c.dice.size()),
        "Attention attn_mask": lambda c: (c.shape[2], c.tensor(1).shape[2]),
        "Attention q_num_heads|kv_num_heads": one_of(None),
        "RNN|GRU|LSTM X": ranked(3, 3),
        "RNN|GRU|LSTM direction": one_of("forward", "reverse", "bidirectional"),
        "RNN|GRU|LSTM W": lambda c: (*_gates(c)[:2], c.shape[2]),
        "RNN|GRU|LSTM R": _gates,
        "RNN|GRU|LSTM B": lambda c: (_gates(c)[0], 2 * _gates(c)[1]),
        "RNN|GRU|LSTM sequence_lens": lambda c: c.dice.integers(1, c.shape[0] + 1, c.shape[1:2]),
        "initial_h|initial_c": lambda c: (_gates(c)[0], c.shape[1], _gates(c)[2]),
        "LSTM P": lambda c: (_gates(c)[0], 3 * _gates(c)[2]),
        "RotaryEmbedding X": lambda c: (*c.dice.shape(3, 3), c.dice.choice((2, 4))),
        "cos_cache|sin_cache": _rotations,
        "position_ids": lambda c: c.dice.integers(0, 4, (c.shape[0], c.shape[2])),
        "rotary_embedding_dim": one_of(0, 2),
        "hidden_size": one_of(1, 2, 3),
        "activations": _activations,
    }
)  # fmt: skip
