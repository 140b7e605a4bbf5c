"""A pass as searches use it: its rules by root op, compiled only where they are run."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from typing import Any, NamedTuple

from dslc.match.orderings import orderings
from dslc.model.declarations import OpDecl
from dslc.model.expressions import traits
from dslc.model.rules import Pattern, Rule
from dslc.model.targets import PassModel
from dslc.project.live import LiveTarget
from dslc.ssa.ruleset import Rewriter, RuleSet


class Way(NamedTuple):
    """A rule in one of its commutative orderings."""

    rule: Rule
    pattern: Pattern


class Index:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.by_root: dict[OpDecl, list[Rule]] = {}
        for rule in rules:
            self.by_root.setdefault(rule.pattern.op, []).append(rule)
        self.ways, self.ways_of = cache(self._ways), cache(self._ways_of)

    def _ways(self, root: OpDecl) -> list[Way]:
        """In matching order."""
        return [
            way for rule in self.by_root.get(root, ()) for way in self.ways_of(rule)
        ]

    def _ways_of(self, rule: Rule) -> list[Way]:
        return [Way(rule, pattern) for pattern in orderings(rule)]

    def before(self, rule: Rule) -> list[Way]:
        """The ways that are tried before the rule's first."""
        ways = self.ways(rule.pattern.op)
        return ways[: next(i for i, way in enumerate(ways) if way.rule is rule)]


@lru_cache(maxsize=16)
def index_of(rules: PassModel) -> Index:
    return Index(rules.rules)


class Compiled:
    def __init__(self, live: LiveTarget, rules: PassModel) -> None:
        self._live, self._rules = live, rules
        self.rewriter = cache(self._compile)

    def _compile(self, root: OpDecl) -> Rewriter:
        group = tuple(index_of(self._rules).by_root[root])
        compiled = self._live.compile(replace(self._rules, rules=group))
        (rewriter,) = compiled.rewriters.values()
        return rewriter

    @cached_property
    def rule_set(self) -> RuleSet:
        found, definition = RuleSet(self._rules.name), self._live.definition
        for root, rules in index_of(self._rules).by_root.items():
            op = (definition.blocks if root.is_block else definition.ops)[root.name]
            depth = max(sum(1 for _ in rule.pattern.walk()) for rule in rules) + 1
            uses = any(traits(*r.expressions()) & {"Uses", "inspects"} for r in rules)
            found.on(op, depth, uses)(partial(self._rewrite, root))
        return found

    def _rewrite(self, root: OpDecl, node: Any, config: Any) -> str | None:
        return self.rewriter(root)(node, config)


compiled = lru_cache(maxsize=16)(Compiled)
