"""Tries boundary values, which find many a counterexample that the solver is slow to."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from random import Random

import z3

from dslc.smt.problem import Problem
from dslc.smt.solver import Model, is_true_in, model_of, value_in
from dslc.smt.terms import Formula, number, truth
from dslc.ssa import arith

_FLOATS = (0.0, 1.0, 0.1, 3.0, 2.5, 1e-310, 1e-40, 1e308, float("inf"), float("nan"))


def draw_integer(random: Random, width: int, wild: bool) -> int:
    top = 1 << width - 1
    if not wild:
        return random.choice(
            [0, 1, -1, 2, 3, 7, top, top - 1, top + 1, -random.randrange(16)]
        )
    near_a_power = (1 << random.randrange(width)) + random.randint(-1, 1)
    short = random.getrandbits(random.randint(1, width))
    value = random.choice([random.getrandbits(width), short, near_a_power])
    return random.choice([value, value, -value])


def draw_float(random: Random, width: int, wild: bool) -> int:
    if wild and random.random() < 0.3:
        return random.getrandbits(width)
    size = (
        random.random() * 2 ** random.randint(-2, 66)
        if wild
        else random.choice(_FLOATS)
    )
    return arith.encode(random.choice([size, -size]), width)


def samples(
    problem: Problem, start: Model | None = None, seed: int = 0
) -> Iterator[Model]:
    """Yield values for the inputs. Most keep the payloads of `start`, if it is given."""
    random = Random(seed)
    payloads, floats = (
        {v.get_id() for v in each} for each in (problem.payloads, problem.floats)
    )

    def draw(variable: z3.ExprRef, wildness: float) -> z3.ExprRef:
        if z3.is_bool(variable):
            return truth(random.random() < 0.5)
        if z3.is_int(variable):
            if random.random() > wildness:  # these meet most conditions on indices
                return z3.IntVal(random.randrange(random.choice([3, 13])))
            width = random.choice([4, 8, 32, 64, 80])
            return z3.IntVal(draw_integer(random, width, random.random() < wildness))
        make = draw_float if variable.get_id() in floats else draw_integer
        width = variable.size()
        return number(make(random, width, random.random() < wildness), width)

    while True:
        wildness, changes = random.random(), random.choice([0.5, 1])
        keeps = start is not None and random.random() < 0.7
        yield model_of(
            (
                (v, value_in(start, v))
                if keeps and (v.get_id() in payloads or random.random() > changes)
                else (v, draw(v, wildness))
            )
            for v in problem.inputs
        )


def sample(
    problem: Problem, goal: Formula, tries: int, start: Model | None = None
) -> Model | None:
    """Look for a model of `goal`."""
    return next(
        (m for m in islice(samples(problem, start), tries) if is_true_in(m, goal)), None
    )
