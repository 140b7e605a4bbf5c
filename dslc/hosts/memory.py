"""What is remembered about a host's nodes while a pipeline runs, and at no other time.

Each table is keyed by `id`, and holds the object so that no other can take its key.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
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
    for table in _DESCRIPTIONS:
        table.clear()


def remembered(deepest: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorate a property of xDSL's values. A replaced value has a new operation."""

    def decorate(ask: Callable[..., Any]) -> Callable[..., Any]:
        tables: list[dict[int, Any]] = [{} for _ in range(deepest + 1)]
        _FACTS.extend(tables)

        @wraps(ask)
        def recall(value: Any, depth: int = deepest) -> Any:
            op = getattr(value, "op", None)
            if op is None or not depth or value.index:
                return ask(value, depth)
            known = tables[depth].get(id(op))
            if known is None:
                known = tables[depth][id(op)] = ask(value, depth), op
            return known[0]

        return recall

    return decorate
