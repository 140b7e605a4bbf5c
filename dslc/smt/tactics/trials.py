"""Tests a goal that no tactic decides, on many boundary and random inputs."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import cycle, islice
from random import Random

import numpy as np
import z3

from dslc.smt.features import Has, features
from dslc.smt.problem import Problem
from dslc.smt.solver import Budget, Model, is_heavy, is_true_in, value_in
from dslc.smt.tactics.sampling import draw_float, draw_integer, samples
from dslc.smt.terms import Formula, all_of, any_of, distinct, number, variables_in
from dslc.smt.vectors import Declined, Evaluation, Program, Step, Vector, vector

_ANCHORS, _EACH_ANCHOR = 6, 400_000
_SAMPLED_ANCHORS = 30
_POOL, _PLENTY, _MANY = 384, 200, 30_000
_MOST_ONE_BY_ONE = 12_000


def survives(
    problem: Problem, goal: Formula, live: Formula, tries: int
) -> tuple[Model | None, int]:
    """Look for a model of `goal` among `tries` inputs, under the problem's assumptions.

    Return it, if there is one, and how many different inputs made `live` true. Terms that
    numpy cannot evaluate get half as many tries, and at most 12,000.
    """
    goal, live = (all_of([*problem.assumptions, f]) for f in (goal, live))
    try:
        program = Program(goal, live)
    except Declined:
        fewer = min(tries // 2, _MOST_ONE_BY_ONE)
        return _one_by_one(problem, goal, live, fewer, anchors(problem, live))
    # With a product, each anchor costs the solver more than many thousand tries do.
    for many in (tries, _MANY) if features(live) & Has.PRODUCT else ():
        model, count = _all_at_once(problem, program, [], many)
        if model is not None or count >= _PLENTY:
            return model, count
    return _all_at_once(problem, program, anchors(problem, live), tries)


def _all_at_once(
    problem: Problem, program: Program, starts: list[Model], tries: int
) -> tuple[Model | None, int]:
    inputs, evaluation = draw(problem, program, starts, tries), Evaluation()
    evaluation.assign(inputs)
    fails, lives = (
        np.broadcast_to(evaluation.value(r), tries) for r in program.results
    )
    rows = zip(*(each[lives].tolist() for each in inputs.values()), strict=True)
    count = len(set(rows)) if inputs else int(lives.any())
    if not fails.any():
        return None, count
    return program.model(int(each[fails.argmax()]) for each in inputs.values()), count


def anchors(problem: Problem, live: Formula) -> list[Model]:
    """Return a few models of `live` that differ, in their payloads where those can."""
    if is_heavy(live):  # the solver would spend minutes on building wide dividers
        drawn = islice(samples(problem), _SAMPLED_ANCHORS)
        return list(islice((m for m in drawn if is_true_in(m, live)), _ANCHORS))
    used = {variable.get_id() for variable in variables_in(live)}
    payloads = [p for p in problem.payloads if p.get_id() in used]
    varied = payloads or [v for v in problem.inputs if v.get_id() in used]
    words = [v for v in varied if z3.is_bv(v)]
    random, budget = Random(0), Budget(_ANCHORS * _EACH_ANCHOR)
    found: list[Model] = []
    for _ in range(_ANCHORS):
        fresh = all_of(
            [live, *(any_of(v != value_in(m, v) for v in varied) for m in found)]
        )
        model = None
        if found and words:  # left to itself, the solver stays close to zero
            word = random.choice(words)
            least = number(draw_integer(random, word.size(), True), word.size())
            model = budget.check(all_of([fresh, word >= least]), _EACH_ANCHOR).model
        if model is None and (model := budget.check(fresh, _EACH_ANCHOR).model) is None:
            break
        found.append(model)
    return found


def draw(
    problem: Problem, program: Program, starts: list[Model], tries: int
) -> dict[Step, Vector]:
    """Draw the program's inputs. Some rows keep the payloads of a start, or more of it."""
    generator = np.random.default_rng(0)
    payloads, floats = (
        {v.get_id() for v in each} for each in (problem.payloads, problem.floats)
    )

    def chance(probability: float | Vector) -> Vector:
        return generator.random(tries) < probability

    start = generator.integers(len(starts) or 1, size=tries)
    anchored, wildness = chance(0.6), generator.random(tries)
    closeness = generator.choice([0, 0, 0.5, 0.8], tries)
    # A rule may be wrong only at a number that it names, or beside one.
    named = {s.parameters[0] for s in program.steps if s.kind == z3.Z3_OP_BNUM}
    literals = sorted({n + step for n in named for step in (0, 1, -1)})
    inputs: dict[Step, Vector] = {}
    for step, variable in program.variables.items():
        width = step.width
        make = draw_float if variable.get_id() in floats else draw_integer
        wild, tame = (generator.integers(n, size=tries) for n in (_POOL, _POOL // 6))
        values = _pool(make, width, len(inputs))[np.where(chance(wildness), wild, tame)]
        if width and literals:
            literal = generator.choice(vector(literals, width), tries)
            values = np.where(chance(0.15), literal, values)
        if width and (peers := [v for s, v in inputs.items() if s.width == width]):
            # Many a fault needs two inputs that are equal, or nearly so.
            peer = np.choose(generator.integers(len(peers[:8]), size=tries), peers[-8:])
            near = peer + generator.choice(vector([0, 0, 1, -1], width), tries)
            values = np.where(chance(0.1), near & (1 << width) - 1, values)
        if starts:
            known = vector((integer_in(model, variable) for model in starts), width)
            keeps = chance(0.9 if variable.get_id() in payloads else closeness)
            values = np.where(anchored & keeps, known[start], values)
        inputs[step] = values
    return inputs


@lru_cache(maxsize=4096)
def _pool(make: Callable[[Random, int, bool], int], width: int, seed: int) -> Vector:
    """Boundary values, and then five times as many wild ones."""
    random = Random(seed)
    drawn = (make(random, width or 1, n >= _POOL // 6) for n in range(_POOL))
    return vector(drawn, width)


def integer_in(model: Model, variable: z3.ExprRef) -> int:
    if z3.is_bool(variable):
        return is_true_in(model, variable)
    return int(value_in(model, variable).as_long())


def _one_by_one(
    problem: Problem, goal: Formula, live: Formula, tries: int, starts: list[Model]
) -> tuple[Model | None, int]:
    streams = [samples(problem, m, seed) for seed, m in enumerate(starts or [None])]
    used = {variable.get_id() for variable in variables_in(goal, live)}
    inputs = [v for v in distinct(problem.inputs) if v.get_id() in used]
    seen = set()
    for model in map(next, islice(cycle(streams), tries)):
        if is_true_in(model, live):
            seen.add(tuple(value_in(model, v).sexpr() for v in inputs))
        if is_true_in(model, goal):
            return model, len(seen)
    return None, len(seen)
