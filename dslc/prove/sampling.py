"""Tries boundary values, which find many a counterexample that the solver is slow to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from random import Random

import z3

from dslc.prove.solver import Model, is_true_in, model_of, value_in
from dslc.prove.terms import Formula, number, truth
from dslc.ssa import arith

_FLOATS = (1.0, -1.0, 0.1, 3.0, -2.5, 1e-310, 1e30, 1e308, float("inf"), float("nan"))


@cache
def _boundaries(width: int) -> list[int]:
    top = 1 << width - 1
    found = [0, 1, -1, 2, 3, 7, top, top - 1, top + 1]
    if width in (32, 64):
        found += (arith.encode(value, width) for value in _FLOATS)
    return found


def _draw(random: Random, variable: z3.ExprRef, wildness: float) -> z3.ExprRef:
    if z3.is_bool(variable):
        return truth(random.random() < 0.5)
    width = variable.size()
    if random.random() > wildness:
        return number(random.choice(_boundaries(width)), width)
    value = random.choice(
        [
            random.getrandbits(width),
            random.getrandbits(random.randint(1, width)),
            (1 << random.randrange(width)) + random.randint(-1, 1),
        ]
    )
    return number(random.choice([value, value, -value]), width)


def _samples(
    inputs: Sequence[z3.ExprRef], start: Model | None, kept: Sequence[z3.ExprRef]
) -> Iterator[Model]:
    random = Random(0)
    keys = {variable.get_id() for variable in kept}
    while True:
        wildness, changes = random.random(), random.choice([0.5, 1])
        keeps = start is not None and random.random() < 0.7
        yield model_of(
            (
                (v, value_in(start, v))
                if keeps and (v.get_id() in keys or random.random() > changes)
                else (v, _draw(random, v, wildness))
            )
            for v in inputs
        )


def sample(
    goal: Formula,
    inputs: Sequence[z3.ExprRef],
    tries: int,
    start: Model | None = None,
    kept: Sequence[z3.ExprRef] = (),
) -> Model | None:
    """Look for a model of `goal`. Most tries keep the values that `start` gives `kept`."""
    for _, model in zip(range(tries), _samples(inputs, start, kept), strict=False):
        if is_true_in(model, goal):
            return model
    return None
