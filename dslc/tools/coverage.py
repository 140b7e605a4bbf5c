"""Counts each rule's firings over a set of functions."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from dslc.model.rules import Rule
from dslc.ssa.ir import Function
from dslc.ssa.target import Pass
from dslc.tools.pipeline import Pipeline


class Count(NamedTuple):
    pass_name: str
    rule: Rule
    firings: int
    functions: int  # in which it fired


class Coverage:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._firings: Counter[tuple[Pass, str]] = Counter()
        self._functions: Counter[tuple[Pass, str]] = Counter()

    def add(self, func: Function) -> None:
        """Rewrite `func`. If that raises, its firings do not count: a loop would swamp them."""
        fired: list[tuple[Pass, str]] = []
        self._pipeline.run(func, lambda step, firing: fired.append((step, firing.rule)))
        self._firings.update(fired)
        self._functions.update(set(fired))

    def counts(self) -> list[Count]:
        """Return a count for each expanded rule, in the order of passes and files."""
        return [
            Count(
                step.name, rule, self._firings[step, text], self._functions[step, text]
            )
            for step in self._pipeline.passes
            for text, rule in self._pipeline.rules(step).items()
        ]
