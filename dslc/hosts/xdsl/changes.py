"""Which operations a pass must look at again, once it has seen them all.

A match depends on the values below its root, and on the counts of uses that it read.
So it can differ only at or above an operation that has changed, or whose count has.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from xdsl.ir import BlockArgument

from dslc.hosts import memory
from dslc.ssa.ruleset import RuleSet

# The operations that are new or have a new operand, in the order of those changes.
CHANGED: list[Any] = memory.until_edited([])
# The values whose uses were counted, by their ids and those counts.
_COUNTED: dict[tuple[int, int], Any] = memory.until_edited({})
_HISTORIES: dict[int, History] = memory.until_edited({})
_MOST_COUNTED = 1000  # so that counting takes a bounded time


class Swept(NamedTuple):
    """How far a pass has got."""

    config: Any
    changes: int  # it has seen the outcome of so many
    is_ordered: bool


class History:
    """What the steps of a pipeline have found below one operation."""

    def __init__(self) -> None:
        self.swept: dict[RuleSet, Swept] = {}
        self.blocks: list[Any] | None = None  # no rule makes or removes one
        self.unused: list[Any] | None = None  # operations with an unused result
        self.merged = CleanBlocks()  # those that `cse` is done with


def history_of(top: Any) -> History:
    return _HISTORIES.setdefault(id(top), History())


def watched_uses(value: Any) -> int:
    """Count the uses for a rule, which is tried again if the count changes."""
    count = count_uses(value)
    _COUNTED[id(value), count] = value
    return count


def count_uses(value: Any) -> int:
    try:
        count, use = 0, value.first_use
    except AttributeError:
        return sum(part.first_use is not None for part in value.results)
    while use is not None and count < _MOST_COUNTED:
        count, use = count + 1, use._next_use
    return count


def affected_since(start: int) -> list[Any]:
    """The operations at or above the changes from number `start` on, operands first."""
    for key, value in list(_COUNTED.items()):
        if count_uses(value) != key[1]:
            del _COUNTED[key]
            if type(value) is BlockArgument:
                CHANGED.extend(use._operation for use in value.uses)
            else:
                CHANGED.append(getattr(value, "op", value))
    users_first, seen = [], set()
    stack: list[tuple[Any, Iterator[Any]]] = [(None, reversed(CHANGED[start:]))]
    while stack:
        for op in stack[-1][1]:
            if op.parent is not None and id(op) not in seen:
                seen.add(id(op))
                stack.append((op, _users(op)))
                break
        else:
            users_first.append(stack.pop()[0])
    return users_first[-2::-1]


class CleanBlocks:
    """The blocks in which nothing has changed since they were added."""

    def __init__(self) -> None:
        self._ids: set[int] = set()
        self._changes = len(CHANGED)

    def add(self, block: Any) -> None:
        self._catch_up()
        self._ids.add(id(block))

    def __contains__(self, block: Any) -> bool:
        self._catch_up()
        return id(block) in self._ids

    def _catch_up(self) -> None:
        if self._ids and self._changes < len(CHANGED):
            self._ids -= {id(op.parent) for op in CHANGED[self._changes :]}
        self._changes = len(CHANGED)


def _users(op: Any) -> Iterator[Any]:
    for result in op.results:
        use = result.first_use
        while use is not None:
            yield use._operation
            use = use._next_use
