"""A rule's commutative variants."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import product

from dslc.model.rules import Operand, Pattern, Rule, swappable


def orderings(rule: Rule) -> list[Pattern]:
    """In matching order: the written one first, and the latest choice flips first."""
    names = {node.name for node in swappable(rule)}
    return _orderings(rule.pattern, names) if names else [rule.pattern]


def _orderings(node: Pattern, swaps: Collection[str]) -> list[Pattern]:
    choices: list[Sequence[Pattern | Operand]] = [
        _orderings(arg, swaps) if isinstance(arg, Pattern) else [arg]
        for arg in node.args
    ]
    lists = list(product(*choices))
    if node.name in swaps:
        lists += [(args[1], args[0], *args[2:]) for args in lists]
    head = node.op, node.name, node.type, node.auxint, node.aux
    return [
        Pattern(*head, args, node.rest, node.ordered, node.widths) for args in lists
    ]
