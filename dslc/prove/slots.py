"""Which kinds of value a target has, and which may stand for which."""

from __future__ import annotations

from functools import lru_cache

from dslc.model import types
from dslc.model.declarations import Slot
from dslc.model.targets import TargetModel
from dslc.ssa import kinds
from dslc.ssa.kinds import Kind
from dslc.ssa.types import Type

ANY = Slot("", kinds.ANY, types.ANY)
# A tuple of any shape. Its two types stand for all, since two of them may differ.
ANY_TUPLES = Type("a tuple", "tuple"), Type("another tuple", "tuple")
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


class Slots:
    def __init__(self, target: TargetModel) -> None:
        found = {_WORD.kind: _WORD} | {s.kind: s for s in target.scope.slots.values()}
        for op in target.scope.ops.values():
            for instance in op.instances:
                found.setdefault(instance.result.kind, instance.result)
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
