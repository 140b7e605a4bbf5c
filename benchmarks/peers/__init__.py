"""One rewriting workload, and a module for each engine that runs it."""

from __future__ import annotations

from typing import Any, Protocol

from benchmarks.peers.workload import Graph


class Engine(Protocol):
    def build(self, graph: Graph, /) -> Any:
        """Return the graph in the engine's own IR."""

    def rewrite(self, ir: Any, /) -> Any:
        """Apply the workload's rules until none matches, and return the result."""

    def export(self, ir: Any, /) -> Graph: ...
