"""Decides a goal with few free bits by evaluating it on every input."""

from __future__ import annotations

from functools import cache
from itertools import product

import numpy as np
import z3

from dslc.smt.solver import IMPOSSIBLE, UNDECIDED, Answer, is_true_in
from dslc.smt.terms import Formula
from dslc.smt.vectors import DIVISIONS, Evaluation, Program, Step, dtype

_CHUNK_BYTES, _CHUNK_BITS = 1 << 26, 18
# In units of the solver's work, for a million values: one byte of a plain operation, a
# division, and any operation on Python's own integers.
_PER_BYTE, _PER_DIVISION, _PER_OBJECT = 200, 8_000, 200_000


@cache
def _preparation() -> z3.Tactic:
    return z3.Then("simplify", "propagate-values", "solve-eqs", "simplify")


class Exhaustion:
    """A goal, less the variables that its equalities determine. May raise `Declined`."""

    def __init__(self, goal: Formula) -> None:
        self.goal = goal
        (self.prepared,) = _preparation()(goal)
        self.program = Program(self.prepared.as_expr())
        self.free = _free_bits(self.program)
        self.bits = sum(self.free.values())

    def cost(self) -> int:
        """At most how much work `decide` is, in the solver's units."""

        def of(step: Step) -> int:
            bits = sum(n for v, n in self.free.items() if v.support & step.support)
            widest = dtype(max(each.width for each in (step, *step.operands)))
            if widest.hasobject:
                return _PER_OBJECT << bits
            plain = _PER_BYTE * widest.itemsize
            return plain + _PER_DIVISION * (step.kind in DIVISIONS) << bits

        return sum(map(of, self.program.steps)) >> 20

    def decide(self) -> Answer:
        if (values := self._search()) is None:
            return IMPOSSIBLE
        model = self.prepared.convert_model(self.program.model(values))
        return Answer(True, model) if is_true_in(model, self.goal) else UNDECIDED

    def _search(self) -> list[int] | None:
        """Return values of the program's variables that make it true, if there are any."""
        axes = self._axes()
        starts = (range(0, 1 << self.free[v], axis.size) for v, axis in axes.items())
        evaluation = Evaluation()
        last: dict[Step, int] = {}
        for each in product(*starts):
            start = dict(zip(axes, each, strict=True))
            changed = (v for v in axes if start[v] != last.get(v))
            evaluation.assign(
                {v: (axes[v] + start[v]).astype(dtype(v.width)) for v in changed}
            )
            last = start
            holds = evaluation.value(self.program.results[0])
            if holds.any():
                holds, *grids = np.broadcast_arrays(holds, *axes.values())
                at, offsets = holds.argmax(), dict(zip(axes, grids, strict=True))
                return [start[v] + int(offsets[v].flat[at]) for v in self.free]
        return None

    def _axes(self) -> dict[Step, np.ndarray]:
        """Give each variable the offsets that it runs through in one chunk.

        The widest come first, and so have the longest axes. Flags come last: they are the
        same throughout a chunk, so what they switch off is skipped, and they change most
        often, so what does not depend on them is kept.
        """
        size = sum(dtype(step.width).itemsize for step in self.program.steps)
        room = max(8, min(_CHUNK_BITS, (_CHUNK_BYTES // size).bit_length()))
        axes: dict[Step, np.ndarray] = {}
        for variable in sorted(self.free, key=lambda v: -self.free[v]):
            bits = min(room, self.free[variable])
            shape = (-1, *[1] * len(axes)) if bits else (1,)
            axes[variable] = np.arange(1 << bits).reshape(shape)
            room -= bits
        return axes


def _free_bits(program: Program) -> dict[Step, int]:
    """For each variable, how many of its low bits the program reads."""
    free = dict.fromkeys(program.variables, 1)
    for step in program.steps:
        for operand in step.operands:
            if operand in free:
                is_slice = step.kind == z3.Z3_OP_EXTRACT
                read = step.parameters[0] + 1 if is_slice else operand.width
                free[operand] = max(free[operand], read)
    return free
