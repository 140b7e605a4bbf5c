"""A pass's rules by root op, each in all its commutative orderings."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import takewhile
from typing import NamedTuple

from dslc.match.orderings import orderings
from dslc.model.declarations import OpDecl
from dslc.model.rules import Pattern, Rule
from dslc.model.targets import PassModel


class Ordering(NamedTuple):
    """A rule in one of its commutative orderings."""

    rule: Rule
    pattern: Pattern


class RuleIndex:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.by_root: dict[OpDecl, list[Rule]] = {}
        for rule in rules:
            self.by_root.setdefault(rule.pattern.op, []).append(rule)
        self.orderings, self.orderings_of = cache(self._orderings), cache(
            self._orderings_of
        )

    def _orderings(self, root: OpDecl) -> list[Ordering]:
        """In matching order."""
        return [
            ordering
            for rule in self.by_root.get(root, ())
            for ordering in self.orderings_of(rule)
        ]

    def _orderings_of(self, rule: Rule) -> list[Ordering]:
        return [Ordering(rule, pattern) for pattern in orderings(rule)]

    def before(self, rule: Rule) -> list[Ordering]:
        """The orderings that are tried before the rule's first."""
        every = self.orderings(rule.pattern.op)
        return list(takewhile(lambda each: each.rule is not rule, every))


@lru_cache(maxsize=16)
def index_of(rules: PassModel) -> RuleIndex:
    return RuleIndex(rules.rules)
