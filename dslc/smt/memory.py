"""Memory: bytes that are unknown until read, under a chain of stores.

Accesses are related through the differences of their addresses. A shared base pointer
cancels there, and the formula needs no theory of arrays.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import z3

from dslc.smt.terms import (
    TRUE,
    Bits,
    Formula,
    all_of,
    concatenate,
    equals,
    negate,
    number,
    resize,
    select,
)


class ByteRun(NamedTuple):
    address: Bits
    data: Bits
    when: Formula = TRUE  # whether it happens

    @property
    def size(self) -> int:
        return int(self.data.size()) // 8


class Overlap(NamedTuple):
    """How far apart two accesses are, and when one reads what the other wrote."""

    distance: Bits
    happens: Formula = TRUE


@dataclass(frozen=True, slots=True, eq=False)
class Unknown:
    """Arbitrary bytes. `reads` records those seen so far, so that reads agree."""

    fresh: Callable[[int], Bits]  # makes a variable of so many bits
    # Gains the ways that accesses may overlap, which a condition often settles.
    overlaps: list[Overlap]
    reads: list[ByteRun] = field(default_factory=list)


@dataclass(frozen=True, slots=True, eq=False)
class Stored:
    before: Memory
    write: ByteRun


Memory = Unknown | Stored


def history(memory: Memory) -> tuple[Unknown, list[Stored]]:
    """Return the memory at the start, and the stores since, the latest first."""
    stores = []
    while isinstance(memory, Stored):
        stores.append(memory)
        memory = memory.before
    return memory, stores


def load(memory: Memory, address: Bits, size: int) -> Bits:
    start, stores = history(memory)
    layers: list[tuple[ByteRun, Bits]] = []
    for access in (*(store.write for store in stores), *start.reads):
        distance = z3.simplify(access.address - address)
        if z3.is_bv_value(distance) and access.when is TRUE:
            skipped = -distance.as_signed_long()
            if 0 <= skipped <= access.size - size:
                data = z3.Extract(8 * (skipped + size) - 1, 8 * skipped, access.data)
                break
        layers.append((access, distance))
    else:
        data = start.fresh(8 * size)
        start.reads.append(ByteRun(address, data))
    for access, distance in reversed(layers):
        data = _overlay(data, access, distance, start.overlaps)
    return data


def _overlay(
    data: Bits, access: ByteRun, distance: Bits, possible: list[Overlap]
) -> Bits:
    """Replace the bytes of `data` that an access `distance` above it covers."""
    width, overlaps = data.size(), range(1 - access.size, data.size() // 8)
    if z3.is_bv_value(distance):
        if (offset := distance.as_signed_long()) not in overlaps:
            return data
        return select(access.when, _splice(data, access.data, 8 * offset), data)
    position = distance - overlaps.start
    covers = all_of([access.when, z3.ULT(position, len(overlaps))])
    possible.append(Overlap(distance, covers))
    # Slide the piece up from where just its last byte overlaps.
    below = access.data.size() - 8
    count = resize(resize(position, 8), below + width) << 3
    piece, mask = (
        z3.Extract(below + width - 1, below, resize(x, below + width) << count)
        for x in (access.data, number(-1, access.data.size()))
    )
    return select(covers, data & ~mask | piece, data)


def _splice(data: Bits, piece: Bits, at: int) -> Bits:
    low, high = max(at, 0), min(at + piece.size(), data.size())
    parts = [z3.Extract(high - at - 1, low - at, piece)]
    if high < data.size():
        parts.insert(0, z3.Extract(data.size() - 1, high, data))
    if low:
        parts.append(z3.Extract(low - 1, 0, data))
    return concatenate(parts)


def choose(test: Formula, then: Memory, otherwise: Memory) -> Memory | None:
    """Merge two memories that have a common past."""
    (start, stores), (other_start, other_stores) = history(then), history(otherwise)
    if start is not other_start:
        return None
    merged: Memory = next((store for store in stores if store in other_stores), start)
    for side, taken in (stores, test), (other_stores, negate(test)):
        for store in reversed(side):
            if (store in stores) != (store in other_stores):
                when = all_of([taken, store.write.when])
                merged = Stored(merged, store.write._replace(when=when))
    return merged


def agree(first: Memory, second: Memory) -> Formula:
    """Whether the two are equal. This may be proved, but not assumed."""
    (start, stores), (other_start, other_stores) = history(first), history(second)

    def agree_at(address: Bits, size: int) -> Formula:
        return equals(load(first, address, size), load(second, address, size))

    unshared = (
        s for s in stores + other_stores if (s in stores) != (s in other_stores)
    )
    same = [agree_at(store.write.address, store.write.size) for store in unshared]
    if start is not other_start:  # then they may differ anywhere
        same.append(agree_at(start.fresh(64), 1))
    return all_of(same)
