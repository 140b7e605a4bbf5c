"""Compiles a pass one root op at a time, since a search runs only a few of them."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from typing import Any

from dslc.match.index import index_of
from dslc.model.declarations import OpDecl
from dslc.model.targets import PassModel
from dslc.project.live import LiveTarget
from dslc.ssa.ruleset import Rewriter, RuleSet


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
            uses = any(r.uses("Uses", "inspects") for r in rules)
            found.on(op, depth, uses)(partial(self._rewrite, root))
        return found

    def _rewrite(self, root: OpDecl, node: Any, config: Any) -> str | None:
        return self.rewriter(root)(node, config)


compiled = lru_cache(maxsize=16)(Compiled)
