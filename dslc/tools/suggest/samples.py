"""Draws inputs for a fragment, and finds what it gives on them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from random import Random

import numpy as np

from dslc.smt.tactics.sampling import draw_integer
from dslc.smt.vectors import Vector, vector
from dslc.tools.suggest.fragments import Fragment, leaves_of
from dslc.tools.suggest.instructions import Contents, Instruction, InstructionSet

_ROWS, KEPT_ROWS = 384, 20
# What a call to numpy costs, in values that it could compute in that time.
A_CALL = 3_000


@cache
def _pool(width: int) -> Vector:
    random = Random(width)
    tame = [draw_integer(random, width or 1, n % 2 == 0) for n in range(256)]
    return vector([*tame, *(random.getrandbits(width or 1) for _ in range(256))], width)


class Samples:
    """A row for each input on which the fragment is defined. Too few have no values."""

    def __init__(self, known: InstructionSet, fragment: Fragment) -> None:
        self.known, self.fragment = known, fragment
        self.work = 0  # in values computed
        self.leaves = leaves_of(fragment.shape)
        inputs = self._inputs()
        defined, _ = self._run(inputs)
        inputs = [tuple(s[defined] for s in each) for each in inputs]
        self.rows = int(defined.sum())
        if self.rows < KEPT_ROWS:
            return
        _, self.values = self._run(inputs, self.rows)
        self.wanted = self.values[len(fragment.shape) - 1]
        self.needed = sum(self._depends(inputs, at) << at for at in range(len(inputs)))
        self.kept = self._telling_rows()

    def _inputs(self) -> list[Contents]:
        """Boundary and random values, values near the payloads, and leaves that are equal."""
        generator = np.random.default_rng(0)
        own = [n for part in self._numbers() for n in part]
        near = [n * sign + d for n in own for sign in (1, -1) for d in (0, 1, -1)]
        near += [1 << n for n in own if 0 <= n < 64]
        inputs: list[Contents] = []
        for slot in self.leaves:
            contents = []
            for width in self.known.scalar_widths(slot):
                values = generator.choice(_pool(width), _ROWS)
                others = (
                    [vector(near, width)[generator.integers(len(near), size=_ROWS)]]
                    if near and width
                    else []
                )
                others += (
                    s
                    for each in inputs
                    for s in each
                    if width and s.dtype == values.dtype
                )
                for other in others:
                    values = np.where(
                        generator.random(_ROWS) < 0.15, other & (1 << width) - 1, values
                    )
                contents.append(values)
            inputs.append(tuple(contents))
        return inputs

    def _numbers(self) -> list[tuple[int, ...]]:
        return [
            tuple(
                n
                for p, v in zip(part.instruction.payloads, own, strict=True)
                for n in self.known.numbers(p.type, v)
            )
            for part, own in zip(
                self.fragment.shape, self.fragment.payloads, strict=True
            )
        ]

    def _run(
        self, inputs: list[Contents], rows: int = _ROWS
    ) -> tuple[Vector, dict[int, Contents]]:
        values = {~at: contents for at, contents in enumerate(inputs)}
        defined = np.ones(rows, bool)
        for at, ((instruction, operands), numbers) in enumerate(
            zip(self.fragment.shape, self._numbers(), strict=True)
        ):
            payloads = tuple(
                vector([n], w) for n, w in zip(numbers, instruction.widths, strict=True)
            )
            sound, contents = self.call(
                instruction, payloads, [values[o] for o in operands], rows
            )
            defined &= sound
            values[at] = tuple(np.broadcast_to(each, rows) for each in contents)
        return defined, values

    def call(
        self,
        instruction: Instruction,
        payloads: Contents,
        operands: Sequence[Contents],
        size: int,
    ) -> tuple[Vector, Contents]:
        self.work += len(instruction.program.steps) * (A_CALL + size // 4) + size
        return instruction.run(payloads, operands)

    def _depends(self, inputs: list[Contents], leaf: int) -> bool:
        other = [
            *inputs[:leaf],
            tuple(s[::-1] for s in inputs[leaf]),
            *inputs[leaf + 1 :],
        ]
        defined, values = self._run(other, self.rows)
        return bool(
            (defined & ~equal(self.wanted, values[len(self.fragment.shape) - 1])).any()
        )

    def _telling_rows(self) -> Vector:
        """Take a row of each outcome in turn, so that rare outcomes are among the first."""
        seen: dict[tuple[int, ...], int] = {}
        ranks = []
        for outcome in zip(*(each.tolist() for each in self.wanted), strict=True):
            seen[outcome] = seen.get(outcome, -1) + 1
            ranks.append(seen[outcome])
        self.glance = 3 if len(seen) > 32 else 10  # so many rows rule out most forms
        return np.argsort(ranks, kind="stable")[:KEPT_ROWS]


def equal(wanted: Contents, given: Contents) -> Vector:
    # Flags may have more fields than are wanted.
    same: Vector = reduce(
        np.logical_and, (a == b for a, b in zip(wanted, given, strict=False))
    )
    return same
