"""Lists the cheaper forms that agree with a fragment on many inputs.

Forms are built bottom-up, a cost at a time. All that one op makes of the forms so far is
computed in one call, on an axis for the inputs, one for the payloads and one an operand.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from dslc.model.declarations import Slot
from dslc.model.types import ExprType
from dslc.smt.vectors import Vector, dtype, vector
from dslc.tools.suggest.constants import Constant, Constants
from dslc.tools.suggest.fragments import Fragment
from dslc.tools.suggest.instructions import Contents, Instruction, InstructionSet
from dslc.tools.suggest.samples import A_CALL, KEPT_ROWS, Samples, equal

_MOST_COMBINATIONS, _MOST_CHECKED = 150_000, 120


_Choices: TypeAlias = tuple[list[tuple[Constant, ...]], Contents]


class Form(NamedTuple):
    """A new value. An operand is another, or is numbered as a part's operand is."""

    instruction: Instruction
    payloads: tuple[Constant, ...]
    operands: tuple[Form | int, ...]


class Found(NamedTuple):
    form: Form | int
    cost: int
    swaps: bool  # the successors of a block


@dataclass(eq=False)
class _Group:
    """Forms of one cost and kind. Their contents have a row an input, and a column each."""

    slot: Slot
    forms: list[Form | int]
    contents: Contents
    reads: Vector  # a bit for each leaf


class Enumeration:
    def __init__(
        self, known: InstructionSet, usable: Sequence[Instruction], fragment: Fragment
    ) -> None:
        self.known, self.usable, self.fragment = known, usable, fragment
        self.samples = Samples(known, fragment)
        self.root = fragment.shape[-1].instruction
        self.carries = {
            p.operands[-1] for p in fragment.shape if _reads_carry(p.instruction)
        }
        self._payloads, self._constants = cache(self._payload_choices), cache(
            self._list_constants
        )
        self._typed = cache(self._typed_choices)

    def forms(self) -> Iterator[Found]:
        """Yield the cheapest first."""
        if self.samples.rows < KEPT_ROWS:
            return
        most = min(self.fragment.cost - 1, 2)
        groups = {0: self._atoms()}
        for group in groups[0] if not self.root.op.is_block else ():
            if self._may_replace(group.slot):
                wanted = tuple(
                    each[self.samples.kept, None] for each in self.samples.wanted
                )
                alike = np.flatnonzero(equal(wanted, group.contents).all(0))
                yield from filter(
                    None, (self._checked(group.forms[at], 0) for at in alike)
                )
        # A block's end costs nothing once it no longer branches.
        if self.root.op.is_block and not self.samples.needed:
            (first,) = self.known.of(self.known.target.scope.blocks["First"])
            yield from filter(None, [self._checked(Form(first, (), ()), 0)])
        for cost in range(1, most + 1):
            if cost > 1:
                groups[1] = _merged(self._level(groups, 1))
            yield from self._matches(groups, cost)

    def _atoms(self) -> list[_Group]:
        """The leaves, the parts that stay anyway, and free constants."""
        shape = self.fragment.shape
        reads = {~at: 1 << at for at in range(len(self.samples.leaves))}
        slots = {~at: slot for at, slot in enumerate(self.samples.leaves)}
        for at, part in enumerate(shape):
            reads[at] = reduce(int.__or__, (reads[o] for o in part.operands), 0)
            if not (self.fragment.dies[at] or part.instruction.is_free):
                slots[at] = part.instruction.result
        return _merged(
            [
                _Group(
                    slot,
                    [at],
                    tuple(s[self.samples.kept, None] for s in self.samples.values[at]),
                    np.array([reads[at]], np.uint8),
                )
                for at, slot in slots.items()
            ]
            + self._level({}, 0)
        )

    def _may_replace(self, slot: Slot) -> bool:
        return self.known.slots.fits(slot, self.root.result)

    def _payload_choices(self, instruction: Instruction, many: bool) -> _Choices:
        """Those that the instruction can encode."""
        of = tuple(payload.type for payload in instruction.payloads)
        choices, columns = self._typed(of, instruction.widths, many)
        if not (of and choices):
            return choices, ()
        self.samples.work += 10 * A_CALL
        legal = np.flatnonzero(
            np.broadcast_to(instruction.encodes(columns), len(choices))
        )
        return [choices[at] for at in legal.tolist()], tuple(c[legal] for c in columns)

    def _typed_choices(
        self, of: tuple[ExprType, ...], widths: tuple[int, ...], many: bool
    ) -> _Choices:
        choices = list(product(*map(self._constants(many).of, of)))
        numbers = [
            [
                n
                for t, c in zip(of, each, strict=True)
                for n in self.known.numbers(t, c.value)
            ]
            for each in choices
        ]
        self.samples.work += A_CALL * len(choices)
        return choices, tuple(map(vector, zip(*numbers, strict=True), widths))

    def _list_constants(self, many: bool) -> Constants:
        # What it gives most often, or the bits that it ever sets, may be a constant or a mask.
        outcome = self.samples.wanted[0]
        literals = (
            [int(np.bitwise_or.reduce(outcome))]
            if len(self.samples.wanted) == 1
            else []
        )
        ops = (
            name
            for name in self.known.case.codes
            if name in self.known.target.scope.ops
        )
        return Constants(self.fragment, literals, ops, many)

    def _combinations(
        self, groups: dict[int, list[_Group]], instruction: Instruction, cost: int
    ) -> Iterator[tuple[_Group, ...]]:
        fits = self.known.slots.fits
        for costs in product(range(cost), repeat=len(instruction.operands)):
            if sum(costs) == cost - 1 and not (
                instruction.op.commutative and costs[0] < costs[1]
            ):
                pairs = zip(costs, instruction.operands, strict=True)
                yield from product(
                    *([g for g in groups[c] if fits(g.slot, slot)] for c, slot in pairs)
                )

    def _grid(
        self,
        instruction: Instruction,
        payloads: Contents,
        operands: Sequence[_Group],
        rows: int,
    ) -> tuple[tuple[int, ...], Vector, Contents]:
        """Return the sizes of the axes, after that of the rows, and the values on them."""
        sizes = [len(payloads[0]) if payloads else 1, *(len(g.forms) for g in operands)]
        # numpy is quickest with the longest axis last.
        order = sorted(range(len(sizes)), key=sizes.__getitem__)

        def along(array: Vector, axis: int) -> Vector:
            return array.reshape(-1, *(sizes[axis] if a == axis else 1 for a in order))

        given = [
            tuple(along(s[:rows], i + 1) for s in g.contents)
            for i, g in enumerate(operands)
        ]
        whole = (rows, *sorted(sizes))
        defined, contents = self.samples.call(
            instruction, tuple(along(p, 0) for p in payloads), given, prod(whole)
        )
        back = [0, *(1 + order.index(axis) for axis in range(len(sizes)))]
        defined, *each = (
            np.broadcast_to(a, whole).transpose(back) for a in (defined, *contents)
        )
        return tuple(sizes), defined, tuple(each)

    def _level(self, groups: dict[int, list[_Group]], cost: int) -> list[_Group]:
        """All the forms of one op. At no cost, those are the constants that are free."""
        found = []
        for instruction in self.usable:
            if instruction.op.is_block or instruction.is_free == bool(cost):
                continue
            for operands in self._combinations(groups, instruction, 1):
                choices, payloads = self._payloads(
                    instruction, self.fragment.cost < 3 and not cost
                )
                if not choices:
                    continue
                _, defined, contents = self._grid(
                    instruction, payloads, operands, KEPT_ROWS
                )
                places = np.nonzero(defined.all(0))
                forms: list[Form | int] = [
                    _form(instruction, choices, operands, at)
                    for at in zip(*(p.tolist() for p in places), strict=True)
                ]
                self.samples.work += A_CALL * len(forms)
                reads = _reads(operands, places)
                found.append(
                    _Group(
                        instruction.result,
                        forms,
                        tuple(np.moveaxis(c, 0, -1)[places].T for c in contents),
                        reads,
                    )
                )
        return found

    def _matches(self, groups: dict[int, list[_Group]], cost: int) -> Iterator[Found]:
        is_block, left = self.root.op.is_block, _MOST_CHECKED
        wanted = tuple(each[self.samples.kept] for each in self.samples.wanted)
        widest = {
            g: int(np.bitwise_count(g.reads & self.samples.needed).max())
            for each in groups.values()
            for g in each
        }
        for instruction in self.usable:
            if instruction.op.is_block != is_block or not (
                is_block or self._may_replace(instruction.result)
            ):
                continue
            for operands in self._combinations(groups, instruction, cost):
                if sum(widest[g] for g in operands) < self.samples.needed.bit_count():
                    continue
                choices, payloads = self._payloads(instruction, cost == 1)
                if (
                    not 0
                    < len(choices) * prod(len(g.forms) for g in operands)
                    <= _MOST_COMBINATIONS
                ):
                    continue
                sizes, defined, contents = self._grid(
                    instruction, payloads, operands, self.samples.glance
                )
                glimpse = tuple(
                    w[: self.samples.glance].reshape(-1, *[1] * len(sizes))
                    for w in wanted
                )
                places = np.nonzero(self._agrees(glimpse, defined, contents))
                if not len(places[0]):
                    continue
                given = [
                    tuple(s[:, p] for s in g.contents)
                    for g, p in zip(operands, places[1:], strict=True)
                ]
                size = KEPT_ROWS * len(places[0])
                outcome = self.samples.call(
                    instruction, tuple(p[places[0]] for p in payloads), given, size
                )
                good = np.broadcast_to(
                    self._agrees(tuple(w[:, None] for w in wanted), *outcome),
                    len(places[0]),
                )
                reads = _reads(operands, places)
                for at in np.flatnonzero(
                    good & (reads & self.samples.needed == self.samples.needed)
                )[: _MOST_CHECKED // 6]:
                    if (left := left - 1) < 0:
                        return
                    form = _form(
                        instruction,
                        choices,
                        operands,
                        tuple(int(p[at]) for p in places),
                    )
                    yield from filter(None, [self._checked(form, cost)])

    def _agrees(self, wanted: Contents, defined: Vector, contents: Contents) -> Vector:
        """Whether all rows do. A branch may also go the other way in all of them."""
        same = equal(wanted, contents)
        agrees = np.asarray((same & defined).all(0))
        return agrees | (~same & defined).all(0) if self.root.op.is_block else agrees

    def _checked(self, form: Form | int, cost: int) -> Found | None:
        """Try one form on all the rows."""
        if not self._keeps_carries(form):
            return None
        defined, contents = self._value(form)
        if not self._agrees(self.samples.wanted, defined, contents):
            return None
        return Found(form, cost, not equal(self.samples.wanted, contents).all())

    def _keeps_carries(self, form: Form | int, is_carry: bool = False) -> bool:
        """The carry bit is in no register, though its meaning is a number like any other."""
        if isinstance(form, int):
            return is_carry == (form in self.carries)
        last = len(form.operands) - 1 if _reads_carry(form.instruction) else None
        return not is_carry and all(
            self._keeps_carries(each, at == last)
            for at, each in enumerate(form.operands)
        )

    def _value(self, form: Form | int) -> tuple[Vector, Contents]:
        if isinstance(form, int):
            return np.ones(1, dtype(0)), self.samples.values[form]
        instruction, operands = form.instruction, list(map(self._value, form.operands))
        numbers = (
            n
            for p, c in zip(instruction.payloads, form.payloads, strict=True)
            for n in self.known.numbers(p.type, c.value)
        )
        payloads = tuple(
            vector([n], w) for n, w in zip(numbers, instruction.widths, strict=True)
        )
        defined, contents = self.samples.call(
            instruction, payloads, [each for _, each in operands], self.samples.rows
        )
        return reduce(np.logical_and, (each for each, _ in operands), defined), contents


def _reads_carry(instruction: Instruction) -> bool:
    return "reads_carry" in instruction.op.attributes


def _reads(operands: Sequence[_Group], places: tuple[Vector, ...]) -> Vector:
    reads = np.zeros(len(places[0]), np.uint8)
    for group, place in zip(operands, places[1:], strict=True):
        reads |= group.reads[place]
    return reads


def _form(
    instruction: Instruction,
    choices: list[tuple[Constant, ...]],
    operands: Sequence[_Group],
    at: tuple[int, ...],
) -> Form:
    return Form(
        instruction,
        choices[at[0]],
        tuple(g.forms[i] for g, i in zip(operands, at[1:], strict=True)),
    )


def _merged(groups: list[_Group]) -> list[_Group]:
    """Join the groups of each kind, and keep the first of any forms that agree."""
    merged = []
    for kind in dict.fromkeys(group.slot.kind for group in groups if group.forms):
        alike = [group for group in groups if group.slot.kind == kind]
        forms = [form for group in alike for form in group.forms]
        contents = [
            np.concatenate(each, 1)
            for each in zip(*(g.contents for g in alike), strict=True)
        ]
        reads = np.concatenate([group.reads for group in alike])
        columns = np.concatenate(contents).T
        first: dict[object, int] = {}
        for at, column in enumerate(columns):
            # Few rows tell flags and truth values apart, so those are all kept.
            first.setdefault(at if column.dtype == bool else column.tobytes(), at)
        kept = list(first.values())
        merged.append(
            _Group(
                alike[0].slot,
                [forms[at] for at in kept],
                tuple(c[:, kept] for c in contents),
                reads[kept],
            )
        )
    return merged
