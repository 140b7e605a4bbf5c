"""What is remembered about a host's nodes while a pipeline runs, and at no other time.

Each table is keyed by `id`, and holds the object so that no other can take its key.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

_DESCRIPTIONS: list[dict[int, Any]] = []  # true until anything but dslc edits the IR
_FACTS: list[dict[Any, Any]] = []  # true until a value below is replaced


def descriptions() -> dict[int, Any]:
    _DESCRIPTIONS.append(table := dict[int, Any]())
    return table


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
        _FACTS.append(table := dict[Any, Any]())

        @wraps(ask)
        def recall(value: Any, depth: int = deepest) -> Any:
            op = getattr(value, "op", value)
            part = 0 if op is value else value.index + 1
            known = table.get(key := (id(op), part, depth))
            if known is None:
                known = table[key] = ask(value, depth), op
            return known[0]

        return recall

    return decorate
