"""Which values are states of memory, and which values end one."""

from __future__ import annotations

from dslc.ssa.ir import Value
from dslc.ssa.ops import SELECTORS, Copy, MakeTuple
from dslc.ssa.types import MEM

_ALIASES = SELECTORS | {Copy, MakeTuple}


def holds_memory(value: Value) -> bool:
    of = value.type
    return of is MEM or (bool(of.parts) and of.parts[-1] is MEM)


def makes_memory(value: Value) -> bool:
    """Whether `value` is a new state of memory, and not an alias of an earlier one."""
    return holds_memory(value) and value.op not in _ALIASES


class States(dict[Value, Value]):
    """Maps a value that holds memory to the value that made that state."""

    def __missing__(self, value: Value) -> Value:
        if value.op not in _ALIASES:
            return value
        path = []
        while value not in self:
            self[value] = value
            if value.op not in _ALIASES or not value.args:
                break
            path.append(value)
            value = value.args[-1]
        state = self[value]
        self.update(dict.fromkeys(path, state))
        return state
