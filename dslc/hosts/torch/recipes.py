"""The arguments that suit ATen's ops, where their schemas do not say."""

from __future__ import annotations

import math
from typing import Any

from dslc.hosts.evaluation import recipes as usual
from dslc.hosts.evaluation.evaluator import Call
from dslc.hosts.evaluation.recipes import LONGEST, one_of, ranked
from dslc.hosts.evaluation.tensors import SIGNED, Shape
from dslc.hosts.torch import schemas

DTYPES = (
    "float32",
    "float32",
    "float64",
    "float16",
    "bfloat16",
    *SIGNED,
    "int64",
    "uint8",
    "bool",
    "complex64",
)
FIXED = frozenset({"device", "layout", "pin_memory"})
_VIEWS = "view|reshape|unsafe_view"
_CONVOLUTIONS = "convolution|conv1d|conv2d|conv3d|conv_transpose1d|conv_transpose2d"
_POOLS = "max_pool1d|max_pool2d|max_pool2d_with_indices|avg_pool1d|avg_pool2d|adaptive_avg_pool2d"
_BATCH_NORMS = "batch_norm|native_batch_norm|native_batch_norm_legit_no_training|group_norm|instance_norm"


def _type_of(call: Call, name: str) -> str:
    arguments = schemas.arguments(schemas.overload(call.form.op.name))
    return next(each.type for each in arguments if each.name == name)


def _dims(call: Call, name: str = "dim") -> Any:
    return usual.axes(call) if "List" in _type_of(call, name) else usual.axis(call)


def _along(call: Call) -> int:
    dim = call.get("dim", 0)
    size: int = call.shape[dim[0] if isinstance(dim, list) else dim]
    return size


def _expanded(call: Call) -> list[int]:
    sizes, keeps = usual.expanded(call), call.dice.choice((0, 0.5))
    new = len(sizes) - call.rank
    return [
        -1 if i >= new and call.dice.chance(keeps) else n for i, n in enumerate(sizes)
    ]


def _unflattened(call: Call) -> list[int]:
    part = usual.divisor(call, _along(call))
    return [part, call.dice.choice((-1, _along(call) // part))]


def _spatial_rank(call: Call) -> int | None:
    return next((n for n in (1, 2, 3) if f"{n}d" in call.op), None)


def _image(call: Call) -> Shape:
    shape = usual.image(call)
    count = _spatial_rank(call) or len(shape) - 2
    return (*shape[:2], *(call.dice.randint(1, 6) for _ in range(count)))


def _filters(call: Call) -> Shape:
    is_transposed = "transpose" in call.op or bool(call.get("transposed"))
    return usual.filters(call, call.get("groups"), (), is_transposed)


def _filter_count(call: Call) -> Shape:
    weights, is_transposed = call.tensor(1).shape, "transpose" in call.op or call.get(
        "transposed"
    )
    return (weights[1] * call.get("groups") if is_transposed else weights[0],)


def _left_of_sum(call: Call) -> Shape:
    """The first factor of an op such as `addmm`, whose addend comes first."""
    dice, rank = call.dice, 3 if "bmm" in call.op else 2
    sizes = [dice.size() if n == 1 else n for n in (1, 1, 1, *call.shape)[-rank:]]
    return (*sizes[:-1], dice.size())


def _right_of_sum(call: Call) -> Shape:
    *batch, _, inner = call.tensor(1).shape
    columns = (1, *call.shape)[-1]
    return (*batch, inner, call.dice.size() if columns == 1 else columns)


def _element_indices(call: Call) -> Any:
    shape = (call.dice.choice((n, call.dice.randint(1, n))) for n in call.shape)
    return usual.indices(call, _along(call), tuple(shape), False)


def _pad(call: Call) -> list[int]:
    return usual.counts(call, 2 * call.dice.randint(1, call.rank), 0, (1, 1, 2, -1))


def _normalized(call: Call) -> Shape:
    return tuple(call.get("normalized_shape"))


def _number(call: Call) -> float:
    """A Scalar, which may be anything that a tensor holds."""
    dice = call.dice
    if dice.chance(dice.daring / 5):
        return dice.choice((math.inf, -math.inf, math.nan, 1e-6, 300, 1e5))
    return dice.choice((0, 1, 1, -1, 2, 2, 3, -2, 0.5, -1.5, dice.uniform(-3, 3)))


RECIPES = usual.table(
    {
        # By the name alone
        "dim": _dims,
        "dims": lambda c: _dims(c, "dims"),
        "dim0|dim1|dim2|start_dim|end_dim|axis0|axis1|dimension": usual.axis,
        "source": lambda c: _dims(c, "source"),
        "destination": lambda c: _dims(c, "destination"),
        "other|min|max|value|fill_value|exponent|min_val|max_val|threshold|s": lambda c: (
            _number(c) if len(c.attributes) < len(c.form.payloads()) else c.dice.beside(c.shape)
        ),
        "size": lambda c: list(c.dice.shape()),
        "|".join(FIXED): one_of(None),
        "dtype": one_of(*DTYPES),
        "memory_format": one_of("contiguous_format", "preserve_format", "channels_last"),
        "approximate": one_of("none", "tanh"),
        "rounding_mode": one_of("", "trunc", "floor"),
        "reduce": one_of("sum", "prod", "mean", "amax", "amin", "add", "multiply"),
        "eps": usual.epsilon,
        "correction": one_of(0, 1, 2),
        "dropout|native_dropout|feature_dropout|alpha_dropout p": one_of(0, 0.1, 0.5, 1),
        "dropout_p": one_of(0, 0, 0.5),
        "diagonal|offset|decimals": lambda c: c.dice.randint(-2, 2),
        # Shapes
        f"{_VIEWS} size|shape": usual.reshaped,
        "expand|broadcast_to size": _expanded,
        "permute dims": lambda c: c.dice.signed(usual.permutation(c), c.rank),
        "t self": ranked(0, 2),
        "squeeze self": lambda c: usual.with_ones(c) if c.dice.chance(0.7) else c.dice.shape(),
        "unsqueeze|stack dim": usual.new_axis,
        "unflatten sizes": _unflattened,
        "repeat|tile repeats|dims": lambda c: usual.counts(c, c.rank + c.dice.choice((0, 0, 1)), 1, (2, 2, 3, 0)),
        "cat|concat|concatenate tensors": lambda c: usual.other_along(c, c.get("dim")) if c.operands else c.dice.shape(1),
        "stack tensors": lambda c: c.shape if c.operands else c.dice.shape(),
        "view_as|reshape_as other": lambda c: tuple(c.dice.sample(c.shape, c.rank)),
        "expand_as other": lambda c: tuple(usual.expanded(c)),
        "tril|triu|diagonal self": ranked(2),
        "roll shifts": lambda c: [c.dice.randint(-3, 3)],
        "roll dims": usual.axis,
        "pad": _pad,
        "pad mode": one_of("constant", "reflect", "replicate", "circular"),
        # Parts
        "slice|slice_scatter|narrow start": lambda c: usual.bound(c, _along(c), (0,)),
        "slice|slice_scatter end": lambda c: usual.bound(c, _along(c), (_along(c), LONGEST)),
        "slice|slice_scatter step": one_of(1, 2, 3),
        "select index": lambda c: c.dice.randrange(-_along(c), _along(c)),
        "index_select index": lambda c: usual.indices(c, _along(c), c.dice.shape(1, 1), False),
        "gather|scatter|scatter_add|scatter_reduce index": _element_indices,
        "scatter|scatter_add|scatter_reduce src": lambda c: c.tensor(1).shape,
        "embedding weight": ranked(2, 2),
        "embedding indices": lambda c: usual.indices(c, c.shape[0], c.dice.shape(0, 2), False),
        "topk k": one_of(1, 1, 2, 3),
        "masked_fill mask": usual.within,
        "masked_fill value": lambda c: _number(c) if c.count == 2 else (),
        # Products
        "mm self": ranked(2, 2),
        "bmm self": ranked(3, 3),
        "mm|bmm mat2": lambda c: (*c.shape[:-2], c.shape[-1], c.dice.size()),
        "matmul|linear self|input": usual.left_factor,
        "matmul other": usual.right_factor,
        "dot|outer self|vec2": ranked(1, 1),
        "dot tensor": usual.same,
        "mv self": ranked(2, 2),
        "mv vec": lambda c: c.shape[-1:],
        "addmm self": ranked(0, 2),
        "baddbmm self": ranked(0, 3),
        "mat1|batch1": _left_of_sum,
        "mat2|batch2": _right_of_sum,
        "linear weight": lambda c: (c.dice.size(), c.shape[-1]),
        "linear bias": lambda c: c.dice.within(c.tensor(1).shape[:1]),
        "query": ranked(3, 4),
        "key": lambda c: (*c.shape[:-2], c.dice.size(), c.shape[-1]),
        "scaled_dot_product_attention value": lambda c: c.tensor(1).shape,
        "attn_mask": lambda c: (c.shape[-2], c.tensor(1).shape[-2]),
        # Windows and normalisation
        f"{_CONVOLUTIONS}|{_POOLS} input|self": _image,
        "kernel_size": usual.kernel,
        "output_size": usual.spatial(1, 2, 3),
        "stride": usual.spatial(1, 2, 2, 3),
        "dilation": usual.spatial(1, 2),
        "padding|output_padding": usual.spatial(0, 1),
        "groups|num_groups": usual.groups,
        f"{_CONVOLUTIONS} weight": _filters,
        f"{_CONVOLUTIONS} bias": _filter_count,
        f"{_BATCH_NORMS} input": ranked(2),
        f"{_BATCH_NORMS} weight|bias|running_mean": usual.channels,
        "running_var": usual.variances,
        "normalized_shape": lambda c: list(c.shape[c.dice.randrange(c.rank) :]),
        "layer_norm|native_layer_norm|rms_norm weight|bias": _normalized,
    }
)  # fmt: skip
