"""What is remembered about a host's nodes while a pipeline runs, and at no other time.

An object whose `id` is a key is held in some table, so that no other can take that key.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import wraps
from operator import methodcaller
from typing import Any, TypeVar

_Table = TypeVar("_Table", dict[Any, Any], list[Any])
_DESCRIPTIONS: list[Any] = []  # true until anything but dslc edits the IR
_FACTS: list[dict[Any, Any]] = []  # true until a value below is replaced


def until_edited(table: _Table) -> _Table:
    """Have `table` emptied whenever anything but dslc may edit the IR."""
    _DESCRIPTIONS.append(table)
    return table


def descriptions() -> dict[Any, Any]:
    return until_edited({})


def forget_facts() -> None:
    for table in _FACTS:
        table.clear()


def forget() -> None:
    forget_facts()
    # All at once, so that no other thread finds one table without another.
    deque(map(methodcaller("clear"), _DESCRIPTIONS), maxlen=0)


_lowest = 0  # the least depth left that the question in hand has reached


def remembered(deepest: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorate a property of xDSL's values. A replaced value has a new operation.

    An answer that did not run out of depth is that for any depth which is enough for it.
    """

    def decorate(ask: Callable[..., Any]) -> Callable[..., Any]:
        # Each entry is an answer, the depth that it took, and the operation.
        whole: dict[int, Any] = {}
        cut_short: list[dict[int, Any]] = [{} for _ in range(deepest + 1)]
        _FACTS.extend((whole, *cut_short))

        @wraps(ask)
        def recall(value: Any, depth: int = deepest) -> Any:
            global _lowest
            op = getattr(value, "op", None)
            if op is None or not depth or value.index:
                # Only for a block's argument, which no fact matches, is depth no matter.
                if op is not None or hasattr(value, "results"):
                    _lowest = 0
                return ask(value, depth)
            known = whole.get(id(op))
            if known is None or known[1] >= depth:
                known = cut_short[depth].get(id(op))
            if known is None:
                outer, _lowest = _lowest, depth
                answer = ask(value, depth)
                table = whole if _lowest else cut_short[depth]
                table[id(op)] = answer, depth - _lowest, op
                if outer < _lowest:
                    _lowest = outer
                return answer
            if depth - known[1] < _lowest:
                _lowest = depth - known[1]
            return known[0]

        return recall

    return decorate
