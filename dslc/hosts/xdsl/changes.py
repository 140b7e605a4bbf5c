"""Which operations a pass must look at again, once it has seen them all.

A match depends on the values below its root, and on the counts of uses that it read.
So it can differ only at or above an operation that has changed, or where such a count has.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from xdsl.ir import BlockArgument

from dslc.hosts import memory
from dslc.ssa.ruleset import RuleSet

# The operations that are new or have a new operand, in the order of those changes.
CHANGED: list[Any] = memory.until_edited([])
# The arguments of `watched_uses`, by their ids and its result.
_Counts = dict[tuple[int, int, int], tuple[Any, Any]]
_COUNTED: _Counts = memory.until_edited({})  # in the present sweep
_HISTORIES: dict[int, History] = memory.until_edited({})
_MOST_COUNTED = 1000  # so that counting takes a bounded time


class Swept:
    """How far a pass has got."""

    def __init__(self, config: Any) -> None:
        self.config = config
        self.changes = 0  # it has seen the outcome of so many
        self.is_ordered = True
        self._counts: _Counts = {}

    def end_sweep(self, changes: int, is_ordered: bool) -> None:
        self.changes, self.is_ordered = changes, is_ordered
        self._counts |= _COUNTED
        _COUNTED.clear()

    def affected(self, matches: Callable[[Any], bool]) -> list[Any]:
        """The operations that the next sweep must look at, operands first."""
        changed = CHANGED[self.changes :]
        for key, (value, root) in list(self._counts.items()):
            if (count := count_uses(value)) == key[2]:
                continue
            del self._counts[key]
            if root is not None:
                # With no use left, the value is no longer below the root.
                if (count or value is root) and matches(root):
                    changed.append(getattr(root, "op", root))
            elif type(value) is BlockArgument:
                changed += (use._operation for use in value.uses)
            else:
                changed.append(getattr(value, "op", value))
        return _at_or_above(changed)


class History:
    """What the steps of a pipeline have found below one operation."""

    def __init__(self) -> None:
        self.swept: dict[RuleSet, Swept] = {}
        self.blocks: list[Any] | None = None  # no rule makes or removes one
        self.unused: list[Any] | None = None  # operations with an unused result
        self.merged = CleanBlocks()  # those that `cse` is done with


def history_of(top: Any) -> History:
    return _HISTORIES.setdefault(id(top), History())


def watched_uses(value: Any, root: Any = None) -> int:
    """Count uses. If that changes, `root` is tried again, or else all above the value."""
    count = count_uses(value)
    _COUNTED[id(value), id(root), count] = value, root
    return count


def count_uses(value: Any) -> int:
    try:
        count, use = 0, value.first_use
    except AttributeError:
        return sum(part.first_use is not None for part in value.results)
    while use is not None and count < _MOST_COUNTED:
        count, use = count + 1, use._next_use
    return count


def _at_or_above(changed: list[Any]) -> list[Any]:
    users_first, seen = [], set()
    stack: list[tuple[Any, Iterator[Any]]] = [(None, reversed(changed))]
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

    def others(self, blocks: list[Any]) -> Iterator[Any]:
        """Yield each block that is not clean, and add it when the caller is done with it."""
        for block in blocks:
            if self._changes < len(CHANGED):
                self._catch_up()
            if id(block) not in self._ids:
                yield block
                if self._changes < len(CHANGED):
                    self._catch_up()
                self._ids.add(id(block))

    def _catch_up(self) -> None:
        if self._ids:
            self._ids -= {id(op.parent) for op in CHANGED[self._changes :]}
        self._changes = len(CHANGED)


def _users(op: Any) -> Iterator[Any]:
    for result in op.results:
        use = result.first_use
        while use is not None:
            yield use._operation
            use = use._next_use
