"""Searches in a graph that is given as a function."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def reachable(starts: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[T]:
    """Return the starts and all that they lead to, each once, breadth first."""
    found = list(seen := dict.fromkeys(starts))
    for node in found:
        for successor in successors(node):
            if successor not in seen:
                seen[successor] = None
                found.append(successor)
    return found
