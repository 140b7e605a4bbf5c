"""The Python behind the opaque types and the externs of graph.ops."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from dslc.ssa.ir import Value

Permutation = tuple[int, ...]


class Weights(NamedTuple):
    """The data of the initializer `name`, in the shape `dims`."""

    name: str
    dims: tuple[int, ...]


def operand_count(value: Value) -> int:
    return len(value.args)


def compose(first: Permutation, second: Permutation) -> Permutation:
    return tuple(first[axis] for axis in second)


def is_identity(axes: Permutation) -> bool:
    return axes == tuple(range(len(axes)))


def swaps_last_two(axes: Permutation) -> bool:
    return len(axes) >= 2 and is_identity((*axes[:-2], axes[-1], axes[-2]))


def einsum_for(adjoint_x: bool, adjoint_y: bool) -> str:
    return f"...{'ji' if adjoint_x else 'ij'},...{'kj' if adjoint_y else 'jk'}->...ik"


def is_row_bias(bias: Weights, columns: int) -> bool:
    """Any other shape could broadcast the product itself."""
    return bias.dims in ((columns,), (1, columns))


def is_channel_bias(bias: Weights, kernel: Weights) -> bool:
    shape = (kernel.dims[0], *[1] * (len(kernel.dims) - 2))
    return bias.dims in (shape, (1, *shape))


def flattened(bias: Weights) -> Weights:
    return Weights(bias.name, (prod(bias.dims),))
