"""Tells an observer of each rule that fires. A pass with no observer runs none of this."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple

from dslc.ssa.ir import Block, Node, Value
from dslc.ssa.ruleset import Rewriter, RuleSet
from dslc.ssa.text.printer import format_node


class Firing(NamedTuple):
    pass_name: str
    rule: str  # its canonical text
    node: Node  # the root, which later firings go on changing
    before: str  # the root's line
    after: str
    new: tuple[Value, ...]  # the values that the rule made, operands first


OnRule = Callable[[Firing], object]


def observed(rules: RuleSet, on_rule: OnRule) -> RuleSet:
    def watch(rewriter: Rewriter, node: Node, config: Any) -> str | None:
        before = copy(node)
        if isinstance(before, Block):
            before.succs = before.succs.copy()
        func = node.func if isinstance(node, Block) else node.block.func
        if (rule := rewriter(node, config)) is not None:
            lines = format_node(before), format_node(node)
            on_rule(Firing(rules.name, rule, node, *lines, tuple(func.fresh)))
        return rule

    return rules.wrapped(watch)
