"""The rewrite functions of one pass, as a generated module registers them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from dslc.ssa.ops import Op

# Takes a value or a block, and the options. Returns the text of the rule that fired.
Rewriter = Callable[[Any, Any], str | None]
_R = TypeVar("_R", bound=Rewriter)


class RuleSet:
    def __init__(self, name: str) -> None:
        self.name = name
        self.rewriters: dict[Op, Rewriter] = {}
        self.depth = 1  # the deepest level that any rule looks at; the root is 1
        # Those with a rule that may read `Uses`.
        self.reads_uses: dict[Op, Rewriter] = {}
        self.inspects = False  # whether a rule on a host gives a value to an extern
        # The driver's caches: with its own rewriters too, and the same by op number.
        self.with_own: dict[Op, Rewriter] = {}
        self.table: list[Rewriter | None] = []

    def on(
        self, op: Op, depth: int = 1, reads_uses: bool = False, inspects: bool = False
    ) -> Callable[[_R], _R]:
        """Register the function that tries all rules whose root is `op`."""

        def register(rewriter: _R) -> _R:
            self.rewriters[op] = rewriter
            self.table = []
            self.depth = max(self.depth, depth)
            self.inspects |= inspects
            if reads_uses:
                self.reads_uses[op] = rewriter
            return rewriter

        return register

    def wrapped(self, around: Callable[[Rewriter, Any, Any], str | None]) -> RuleSet:
        """The same pass, with `around(rewriter, node, config)` called for each rewriter."""
        rules = RuleSet(self.name)
        rules.inspects = self.inspects
        for op, rewriter in self.rewriters.items():
            rules.on(op, self.depth, op in self.reads_uses)(partial(around, rewriter))
        return rules
