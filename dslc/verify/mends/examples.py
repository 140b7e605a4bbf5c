"""Finds payloads for which a refuted rule is wrong, and others for which it seems right."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from random import Random
from typing import TypeAlias

import numpy as np
import z3

from dslc.model import types
from dslc.model.types import ExprType
from dslc.prove.obligations import Claim
from dslc.prove.proofs import Failure
from dslc.smt.floats import Float
from dslc.smt.solver import Model, model_of
from dslc.smt.tactics.sampling import draw_float, draw_integer
from dslc.smt.tactics.trials import anchors, integer_in
from dslc.smt.terms import Term, all_of, any_of, number, truth, variables_in
from dslc.smt.vectors import Declined, Evaluation, Program, Vector, vector
from dslc.verify.mends.judge import failing

# A value for each scalar of the payloads, and for each option.
Point: TypeAlias = tuple[int, ...]
Columns: TypeAlias = dict[int, Vector]  # by the id of a variable

_POINTS, _ROUNDS, _POOL = 900, 5, 256
_TRIES = 3, 60  # inputs for each point, and then for each that is left
_SLOW_POINTS, _SLOW_TRIES = 40, (2,)


def scalars(term: Term) -> list[z3.ExprRef]:
    if isinstance(term, tuple):
        return [scalar for part in term for scalar in scalars(part)]
    return [term.bits if isinstance(term, Float) else term]


def width_of(scalar: z3.ExprRef) -> int:
    return 0 if z3.is_bool(scalar) else int(scalar.size())


def is_variable(term: Term) -> bool:
    is_scalar = z3.is_bv(term) or z3.is_bool(term)
    return bool(is_scalar and term.decl().kind() == z3.Z3_OP_UNINTERPRETED)


class Terms:
    """Evaluates terms on columns of values: with numpy, or if need be a row at a time."""

    def __init__(self, *terms: z3.ExprRef) -> None:
        self.terms = terms
        self.program: Program | None = None
        with suppress(Declined):
            self.program = Program(*terms)
        found = (
            self.program.variables.values() if self.program else variables_in(*terms)
        )
        self.variables = {variable.get_id(): variable for variable in found}

    def on(self, columns: Columns, rows: int) -> list[Vector]:
        if not self.program:
            models = [self._model(columns, row) for row in range(rows)]
            return [
                vector((integer_in(m, term) for m in models), width_of(term))
                for term in self.terms
            ]
        evaluation = Evaluation()
        given = (columns[key] for key in self.variables)
        evaluation.assign(dict(zip(self.program.variables, given, strict=True)))
        values = map(evaluation.value, self.program.results)
        return [v if len(v) == rows else np.broadcast_to(v, rows) for v in values]

    def _model(self, columns: Columns, row: int) -> Model:
        return model_of(
            (v, number(n, width) if (width := width_of(v)) else truth(bool(n)))
            for v, n in ((v, int(columns[k][row])) for k, v in self.variables.items())
        )


class Examples:
    """Points of one case of a rule. A point that is `right` has only survived some inputs."""

    def __init__(
        self, claim: Claim, payloads: dict[str, ExprType], constants: Iterable[int]
    ) -> None:
        self.claim, self.payloads = claim, payloads
        case = claim.case
        self.options = list(case.options)
        self.scalars = self._scalars_in(claim)
        self.widths = list(map(width_of, self.scalars))
        self.live = all_of([*case.assumptions, claim.applies])
        fails = any_of(failing(claim, each) for each in claim.obligations)
        self.terms = Terms(fails, self.live)
        self.right: dict[Point, None] = {}
        self.wrong: dict[Point, None] = {}
        self._random, self._generator = Random(0), np.random.default_rng(0)
        self._constants = [*constants, 8, 16, 32, 64, 1, 0]
        self._floats = {each.get_id() for each in case.floats}
        self._codes = {
            claim.bindings[name].get_id()
            for name, of in payloads.items()
            if of in (types.OP, types.SYM) or isinstance(of, types.EnumType)
        }
        self._ids = [each.get_id() for each in self.scalars]
        self._pools = {
            key: vector(
                (self._draw(key, width_of(v)) for _ in range(_POOL)), width_of(v)
            )
            for key, v in self.terms.variables.items()
            if key not in self._ids
        }
        self._models: list[Model] = []  # their inputs meet what the pattern assumes

    def _scalars_in(self, claim: Claim) -> list[z3.ExprRef]:
        options = (claim.case.options.get(name, ()) for name in self.options)
        return scalars((*(claim.bindings[name] for name in self.payloads), *options))

    def gather(self, failure: Failure, known: Mapping[str, Sequence[int]]) -> None:
        """Breed points from those that are right, which are often few and far between."""
        self._models = anchors(self.claim.case, self.live)
        starts = [tuple(integer_in(m, s) for s in self.scalars) for m in self._models]
        if known.keys() >= self.payloads.keys():
            given = [n for name in self.payloads for n in known[name]]
            starts += [self._wrapped((*given, *s[len(given) :])) for s in starts]
        fresh = (tuple(map(self._draw, self._ids, self.widths)) for _ in self._batch())
        self._label([*starts, *fresh, *(self._related() for _ in self._batch())])
        self.learn(failure)
        for _ in range(_ROUNDS):
            self.breed([list(self.right), _plainest(self.right), list(self.wrong)])

    def learn(self, failure: Failure) -> bool:
        """Take in a counterexample. Return whether it is news."""
        theirs = self._scalars_in(failure.claim)
        if list(map(width_of, theirs)) != self.widths:
            return False
        point = tuple(integer_in(failure.model, each) for each in theirs)
        if point in self.wrong:
            return False
        self._models.append(failure.model)
        doubted = point in self.right
        self.right.pop(point, None)
        self.wrong[point] = None
        if doubted:
            self._label(list(self.right))
        self.breed([[point]], 4)
        return True

    def breed(self, families: Sequence[Sequence[Point]], fraction: int = 1) -> None:
        if families := [family for family in families if family]:
            choice = self._random.choice
            batch = self._batch()[::fraction]
            children = (self._mutated(choice(choice(families))) for _ in batch)
            known = self.right, self.wrong
            self._label([c for c in children if not any(c in each for each in known)])

    def columns(self, points: Sequence[Point]) -> Columns:
        each = zip(self._ids, self.widths, zip(*points, strict=True), strict=True)
        return {key: vector(values, width) for key, width, values in each}

    def _batch(self) -> range:
        return range(_POINTS if self.terms.program else _SLOW_POINTS)

    def _draw(self, key: int, width: int) -> int:
        random = self._random
        if key in self._floats:
            return draw_float(random, width, random.random() < 0.5)
        if key in self._codes:
            return random.randrange(len(self.claim.case.codes) + 10)
        kind, size = random.random(), width or 1
        if kind < 0.35:
            value = random.randrange(random.choice([5, 9, 33, 66]))
        elif kind < 0.55:
            value = self._run(size)
        else:
            value = draw_integer(random, size, kind < 0.85)
        return value % (1 << size)

    def _run(self, width: int) -> int:
        """A run of ones, or of zeros."""
        random = self._random
        length = random.choice([random.randint(1, width), 8, 16, 32])
        run = (1 << length) - 1 << random.choice([0, random.randrange(width)])
        return random.choice([run, run, ~run])

    def _related(self) -> Point:
        """Numbers that all follow from one, as those of a rule with several equations do."""
        random = self._random
        n, whole = random.randrange(1, 32), random.choice([32, 64, *self._constants])
        choices = n, n, whole - n, whole - n, whole, 0, 1, (1 << n) - 1
        return self._wrapped(random.choice(choices) for _ in self.widths)

    def _wrapped(self, numbers: Iterable[int]) -> Point:
        pairs = zip(numbers, self.widths, strict=True)
        return tuple(n % (1 << (width or 1)) for n, width in pairs)

    def _mutated(self, point: Point) -> Point:
        random, values = self._random, list(point)
        # A step that keeps several equations.
        if len(values) > 2 and random.random() < 0.15:
            step = random.randint(1, 8)
            moved = (value + random.choice([0, step, -step]) for value in values)
            return self._wrapped(moved)
        for _ in range(random.choice([1, 1, 2, 3])):
            at = random.randrange(len(values))
            old, width = values[at], self.widths[at] or 1
            a, b = random.choice(values), random.choice(values)
            k, low = random.choice(self._constants), (1 << a % 65) - 1
            match random.randrange(6):
                case 0:
                    new = self._draw(self._ids[at], width)
                case 1:
                    bit = 1 << random.randrange(width)
                    new = random.choice(
                        [old + 1, old - 1, old ^ bit, old << 1, old >> 1]
                    )
                case 2:
                    run = random.choice([self._run(width), a, ~a])
                    new = random.choice([old | run, old & run])
                case 3:  # a step that keeps a sum or a difference
                    step = random.choice([1, -1, random.randint(-32, 32)])
                    values[other := random.randrange(len(values))] += step
                    values[other] %= 1 << (self.widths[other] or 1)
                    new = old + random.choice([step, -step])
                case 4:
                    new = random.choice(
                        [a, -a, ~a, k, k - a, a + k, a - k, a + b, a - b]
                    )
                case _:
                    new = random.choice([low, ~low, low + 1, k - a - b, a * k, k - a])
            values[at] = new % (1 << width)
        return tuple(values)

    def _label(self, points: list[Point]) -> None:
        points = list(dict.fromkeys(points))
        for tries in _TRIES if self.terms.program else _SLOW_TRIES:
            if not points:
                return
            rows = len(points) * tries
            columns = {k: np.repeat(v, tries) for k, v in self.columns(points).items()}
            results = self.terms.on(columns | dict(self._inputs(columns, rows)), rows)
            fails, lives = (each.reshape(-1, tries).any(1) for each in results)
            for at in np.flatnonzero(fails):
                self.right.pop(points[at], None)
                self.wrong[points[at]] = None
            points = [points[at] for at in np.flatnonzero(lives & ~fails)]
        self.right.update(dict.fromkeys(points))

    def _inputs(self, payloads: Columns, rows: int) -> Iterator[tuple[int, Vector]]:
        """Draw the other inputs: at random, next to a payload, or from a model."""
        generator = self._generator
        model = generator.integers(len(self._models) or 1, size=rows)
        closeness = generator.choice([0, 0, 0.7, 1], rows) * bool(self._models)
        for key, pool in self._pools.items():
            variable = self.terms.variables[key]
            values, width = generator.choice(pool, rows), width_of(variable)
            for peer in payloads.values() if 0 < width <= 64 else ():
                near = peer.astype(pool.dtype) + generator.choice(
                    vector([0, 1, -1], width), rows
                )
                values = np.where(
                    generator.random(rows) < 0.06, near & (1 << width) - 1, values
                )
            if self._models:
                known = vector((integer_in(m, variable) for m in self._models), width)
                values = np.where(
                    generator.random(rows) < closeness, known[model], values
                )
            yield key, values


def _plainest(points: Iterable[Point]) -> list[Point]:
    """Those with the smallest numbers. Regions that are wide would crowd them out."""
    return sorted(points, key=max)[:100]
