"""Memory: bytes that are unknown until read, under a chain of stores.

Accesses are related through the differences of their addresses. A shared base pointer
cancels there, and the formula needs no theory of arrays.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import z3

from dslc.prove.terms import Bits, Formula, all_of, concatenate, equals, select


class Access(NamedTuple):
    address: Bits
    data: Bits

    @property
    def size(self) -> int:
        return int(self.data.size()) // 8


@dataclass(frozen=True, slots=True, eq=False)
class Unknown:
    """Arbitrary bytes. `reads` records those seen so far, so that reads agree."""

    fresh: Callable[[int], Bits]  # makes a variable of so many bits
    reads: list[Access] = field(default_factory=list)


@dataclass(frozen=True, slots=True, eq=False)
class Stored:
    before: Memory
    write: Access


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
    layers: list[tuple[Access, Bits]] = []
    for access in (*(store.write for store in stores), *start.reads):
        distance = z3.simplify(access.address - address)
        if z3.is_bv_value(distance):
            skipped = -distance.as_signed_long()
            if 0 <= skipped <= access.size - size:
                data = z3.Extract(8 * (skipped + size) - 1, 8 * skipped, access.data)
                break
        layers.append((access, distance))
    else:
        data = start.fresh(8 * size)
        start.reads.append(Access(address, data))
    for access, distance in reversed(layers):
        data = _overlay(data, access, distance)
    return data


def _overlay(data: Bits, access: Access, distance: Bits) -> Bits:
    """Replace the bytes of `data` that an access `distance` above it covers."""
    overlaps = range(1 - access.size, data.size() // 8)
    if z3.is_bv_value(distance):
        offset = distance.as_signed_long()
        return _splice(data, access.data, 8 * offset) if offset in overlaps else data
    result = data
    for offset in overlaps:
        spliced = _splice(data, access.data, 8 * offset)
        result = select(distance == offset, spliced, result)
    return result


def _splice(data: Bits, piece: Bits, at: int) -> Bits:
    low, high = max(at, 0), min(at + piece.size(), data.size())
    parts = [z3.Extract(high - at - 1, low - at, piece)]
    if high < data.size():
        parts.insert(0, z3.Extract(data.size() - 1, high, data))
    if low:
        parts.append(z3.Extract(low - 1, 0, data))
    return concatenate(parts)


def places(first: Memory, second: Memory) -> Iterator[tuple[Bits, int]]:
    """Yield the addresses and sizes outside which the two memories must agree."""
    (start, stores), (other_start, other_stores) = history(first), history(second)
    for store in (*stores, *other_stores):
        if (store in stores) != (store in other_stores):
            yield store.write.address, store.write.size
    if start is not other_start:
        yield start.fresh(64), 1


def agree(first: Memory, second: Memory) -> Formula:
    """Whether the two are equal. This may be proved, but not assumed."""
    return all_of(
        equals(load(first, address, size), load(second, address, size))
        for address, size in places(first, second)
    )
