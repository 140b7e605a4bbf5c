"""Which kinds of value a target has, and which may stand for which."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

from dslc.model import types
from dslc.model.declarations import Instance, Slot
from dslc.model.generics import generics_in, instance_at
from dslc.model.targets import TargetModel
from dslc.ssa import kinds
from dslc.ssa.kinds import ANY_TUPLES, Kind
from dslc.ssa.types import EXTRA, WIDTHS

ANY = Slot("", kinds.ANY, types.ANY)
ANY_TUPLE = Slot(
    "", Kind("a tuple", frozenset(ANY_TUPLES)), types.OpaqueType("a tuple")
)
_WORD = Slot("", kinds.INT64, types.INT64)


def parts_of(slot: Slot) -> list[Slot]:
    if not isinstance(slot.type, types.TupleType):
        return []
    pairs = zip(slot.kind.parts, slot.type.parts, strict=True)
    return [Slot("", kind, of) for kind, of in pairs]


def tuple_of(parts: list[Slot]) -> Slot:
    kind = kinds.tuple_of(*(part.kind for part in parts))
    return Slot("", kind, types.tuple_of(*(part.type for part in parts)))


def _results(instance: Instance) -> Iterator[Slot]:
    if not any(generics_in(instance.result.type)):
        yield instance.result
    elif instance.result.kind.parts:  # a few widths stand for the shapes of the tuple
        for widths in product((8, 1), repeat=len(instance.variables)):
            yield instance_at(instance, widths).result


class Slots:
    def __init__(self, target: TargetModel) -> None:
        found = {_WORD.kind: _WORD} | {s.kind: s for s in target.scope.slots.values()}
        ops = target.scope.ops.values()
        for instance in (each for op in ops for each in op.instances):
            for result in _results(instance):
                found.setdefault(result.kind, result)
        self.is_generic = target.scope.has_generics
        self.has_poison = any("poisons" in op.attributes for op in ops)
        for bits in WIDTHS if self.is_generic else ():
            kind = kinds.named(f"int{bits}")
            found.setdefault(kind, Slot("", kind, types.integer(bits, True)))
        if self.is_generic:
            found[kinds.named("index")] = Slot("", kinds.named("index"), types.INT64)
        held = {of for kind in found for of in kind.types}
        self.extra_types = tuple(of for of in EXTRA.values() if of in held)
        found.pop(kinds.ANY, None)
        found.pop(kinds.VOID, None)
        self.registers = [slot for slot in found.values() if slot.kind.register]
        self._holders: dict[Kind, Slot | None] = {}
        # What a value may be if nothing says.
        self.all = list({h.kind: h for h in map(self.holder, found.values())}.values())

    def holder(self, slot: Slot) -> Slot:
        """The register class that holds a value, or else its own slot."""
        kind = slot.kind
        if kind.parts:
            return tuple_of([self.holder(part) for part in parts_of(slot)])
        if kind not in self._holders:
            holders = (r for r in self.registers if kind.types & r.kind.types)
            self._holders[kind] = next(holders, None)
        return self._holders[kind] or slot

    def fits(self, given: Slot, wanted: Slot) -> bool:
        """Whether an op that asks for `wanted` can read a value of `given`."""
        return self.holder(wanted).kind.accepts(self.holder(given).kind)

    @property
    def has_integer_registers(self) -> bool:
        return self.holder(_WORD).kind.register


@lru_cache(maxsize=16)
def slots_of(target: TargetModel) -> Slots:
    return Slots(target)
