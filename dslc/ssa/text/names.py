"""The names of a function's values or blocks, which its text may use before it defines."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from dslc.ssa.ir import Block, Value

N = TypeVar("N", Value, Block)


class Names(Generic[N]):
    def __init__(self, make_blank: Callable[[], N]) -> None:
        self.defined: dict[str, N] = {}
        self._make_blank: Callable[[], N] = make_blank
        # Those used but not yet defined, with the lines that use each.
        self._ahead: dict[str, tuple[N, list[int]]] = {}

    def define(self, name: str) -> N | None:
        """Return the node to fill in, or None if the name is taken."""
        node = self._ahead.pop(name)[0] if name in self._ahead else self._make_blank()
        return node if self.defined.setdefault(name, node) is node else None

    def use(self, line: int, text: str) -> tuple[N, ...]:
        defined, nodes = self.defined, []
        for name in text.split():
            nodes.append(defined.get(name) or self._use_ahead(line, name))
        return tuple(nodes)

    def _use_ahead(self, line: int, name: str) -> N:
        if name not in self._ahead:
            self._ahead[name] = self._make_blank(), []
        node, lines = self._ahead[name]
        lines.append(line)
        return node

    def undefined(self) -> Iterator[tuple[int, str]]:
        """Each line that uses a name which was never defined, with one such name."""
        found: dict[int, str] = {}
        for name, (_, lines) in self._ahead.items():
            for line in lines:
                found.setdefault(line, name)
        yield from found.items()
