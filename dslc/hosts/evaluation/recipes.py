"""Operands and attributes that suit the ops which all tensor libraries have."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dslc.hosts.evaluation.evaluator import Call, Recipe
from dslc.hosts.evaluation.graphs import Leaf
from dslc.hosts.evaluation.tensors import Shape

LONGEST = (1 << 63) - 1


def table(rows: Mapping[str, Recipe]) -> dict[str, Recipe]:
    """Spell out keys such as "A|B x|y", which names two operands of two ops."""
    found: dict[str, Recipe] = {}
    for key, recipe in rows.items():
        ops, _, names = key.rpartition(" ")
        for op in ops.split("|"):
            found |= {f"{op} {name}".strip(): recipe for name in names.split("|")}
    return found


def one_of(*choices: Any) -> Recipe:
    return lambda call: call.dice.choice(choices)


def ranked(least: int, most: int = 5) -> Recipe:
    return lambda call: call.dice.shape(least, most)


def scalar(call: Call) -> Shape:
    return (1,) if call.dice.chance(0.1) else ()


def same(call: Call) -> Shape:
    return call.shape


def within(call: Call) -> Shape:
    return call.dice.within(call.shape)


def axis(call: Call) -> int:
    return call.dice.axis(call.rank)


def new_axis(call: Call) -> int:
    return call.dice.axis(call.rank + 1)


def axes(call: Call) -> list[int]:
    return call.dice.axes(call.rank)


def unit_axes(call: Call) -> list[int]:
    """Some of those whose size is 1."""
    dice, ones = call.dice, [i for i, size in enumerate(call.shape) if size == 1]
    return dice.signed(dice.sample(ones, dice.randint(1, len(ones))), call.rank)


def with_ones(call: Call) -> Shape:
    return tuple(call.dice.choice((1, size)) for size in call.dice.shape(1))


def permutation(call: Call) -> list[int]:
    order = list(range(call.rank))
    if call.dice.chance(0.2):
        return call.dice.choice((order, order[:-2] + order[:-3:-1]))
    return call.dice.sample(order, call.rank)


def reshaped(call: Call) -> list[int]:
    """Sizes with the operand's product, of which one may be -1."""
    dice, sizes = call.dice, list(call.shape)
    if 0 in sizes and dice.chance(0.5):
        sizes = [0, *dice.shape(0, 2)]
        dice.shuffle(sizes)
    for _ in range(dice.choice((0, 1, 1, 2, 3))):
        at, move = dice.randint(0, len(sizes)), dice.randrange(4)
        if move == 0:
            sizes[at : at + 2] = [math.prod(sizes[at : at + 2])]
        elif move == 1 and at < len(sizes):
            part = divisor(call, sizes[at])
            sizes[at : at + 1] = [part, sizes[at] // part]
        elif move == 2:
            dice.shuffle(sizes)
        else:
            sizes = [n for n in sizes if n != 1] if 1 in sizes else [*sizes, 1]
    if sizes and dice.chance(0.3):
        sizes[dice.randrange(len(sizes))] = -1
    return sizes


def divisor(call: Call, number: int) -> int:
    return call.dice.choice([n for n in range(1, number + 1) if not number % n] or [1])


def expanded(call: Call) -> list[int]:
    dice = call.dice
    sizes = [dice.choice((1, dice.size())) if n == 1 else n for n in call.shape]
    return [*dice.shape(0, dice.choice((0, 2))), *sizes]


def counts(call: Call, length: int, usual: int, others: Sequence[Any]) -> list[Any]:
    """A list such as strides or pads, which is often all as usual."""
    share = call.dice.choice((0, 0.3, 0.6, 1))
    return [
        call.dice.choice(others) if call.dice.chance(share) else usual
        for _ in range(length)
    ]


def spatial(usual: int, *others: int, each: int = 1) -> Recipe:
    """So many numbers for `each` axis after the batch and the channels."""
    return lambda call: counts(call, each * (call.rank - 2), usual, others)


def parts(call: Call, total: int, count: int) -> list[int]:
    cuts = sorted(call.dice.randint(0, total) for _ in range(count - 1))
    return [b - a for a, b in zip([0, *cuts], [*cuts, total], strict=True)]


def bound(call: Call, size: int, usual: Sequence[int]) -> int:
    """Where a slice starts or ends."""
    if call.dice.chance(0.65):
        return call.dice.choice(usual)
    return call.dice.choice((*range(-size - 1, size + 2), LONGEST, -LONGEST))


def other_along(call: Call, at: int) -> Shape:
    """The first operand's shape, but for one size."""
    sizes = list(call.shape)
    sizes[at] = call.dice.size()
    return tuple(sizes)


def indices(call: Call, size: int, shape: Shape, signed: bool = True) -> np.ndarray:
    low = -size if signed and call.dice.chance(0.5) else 0
    if len(shape) == 1 and call.dice.chance(0.2):
        return np.arange(size)
    return call.dice.integers(low, size, shape)


def left_factor(call: Call) -> Shape:
    return call.dice.shape(2, 2) if call.dice.chance(0.4) else call.dice.shape(1)


def right_factor(call: Call) -> Shape:
    """As numpy's `matmul` takes it."""
    dice, (*batch, inner) = call.dice, call.tensor(-1).shape
    if dice.chance(0.1):
        return (inner,)
    leading = () if dice.chance(0.5) else dice.beside(tuple(batch[:-1]))
    return (*leading, inner, dice.size())


def image(call: Call) -> Shape:
    """A batch, channels, and one to three axes that a kernel fits in."""
    dice = call.dice
    extent = (dice.randint(1, 6) for _ in range(dice.choice((1, 1, 2, 2, 2, 2, 3))))
    return (min(dice.size(), 2), dice.choice((1, 2, 4, min(dice.size(), 6))), *extent)


def kernel(call: Call) -> list[int]:
    return [call.dice.randint(1, min(max(size, 1), 3)) for size in call.shape[2:]]


def groups(call: Call) -> int:
    return divisor(call, call.shape[1])


def filters(call: Call, count: int, sizes: Sequence[int], transposed: bool) -> Shape:
    """The weights of a convolution with `count` groups."""
    channels, each = call.shape[1], call.dice.randint(1, 3)
    leading = (channels, each) if transposed else (each * count, channels // count)
    return (*leading, *(sizes or kernel(call)))


def channels(call: Call) -> Shape:
    return (call.shape[1] if call.rank > 1 else 1,)


def variances(call: Call) -> Any:
    if call.dice.chance(0.1):
        return channels(call)
    return call.dice.contents(channels(call), "float64", "positive").array


def absent(call: Call) -> Leaf:
    return Leaf(None, is_free=False)


epsilon = one_of(1e-5, 1e-3, 0.1, 1.0, 1e-12)
