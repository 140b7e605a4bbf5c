"""Runs the pipeline with new rules at the ends of its passes, to see what they save."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from dslc.errors import DslcError
from dslc.hosts.target import HostTarget
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.project.live import LiveTarget
from dslc.ssa.ir import Function
from dslc.ssa.ruleset import Rewriter, RuleSet
from dslc.ssa.target import Target
from dslc.tools.pipeline import Pipeline


class Trial:
    """A pipeline, as it is so far. `passes` has those that may take a new rule."""

    def __init__(
        self,
        live: LiveTarget,
        target: Target,
        steps: Sequence[str],
        passes: dict[str, PassModel],
        compiled: dict[str, RuleSet] | None = None,
    ) -> None:
        self.live, self.target, self.steps, self.passes = live, target, steps, passes
        self.model: TargetModel = live.model
        self.compiled = compiled or {}
        bound = {name: target.bind(rules) for name, rules in self.compiled.items()}
        self._steps = [bound.get(step, step) for step in steps]

    @staticmethod
    def of(pipeline: Pipeline) -> Trial:
        config, analysis, target = pipeline.config, pipeline.analysis, pipeline.target
        if isinstance(target, HostTarget):
            raise DslcError(
                f"`suggest` reads only dslc's own IR, and {target.name} runs on a host's"
            )
        steps = [
            step if isinstance(step, str) else step.name for step in pipeline.steps
        ]
        # The passes of the last target that has any are those that see what is left.
        owners = [c for c in config.lineage() if not c.passes.keys().isdisjoint(steps)]
        if not owners:
            raise DslcError("no pass of rules runs, so none could take a new rule")
        owner = max(owners, key=lambda each: len(list(each.lineage())))
        passes = {
            name: analysis.one_pass(owner, name)
            for name in steps
            if name in owner.passes
        }
        analysis.raise_errors()
        return Trial(
            LiveTarget(analysis.ops(owner), target.definition), target, steps, passes
        )

    def optimized(self, func: Function) -> Function:
        copy = func.copy()
        self.target.optimize(copy, self._steps if self.compiled else self.steps)
        return copy

    def compile(self, rules: Iterable[Rule]) -> RuleSet:
        return self.live.compile(PassModel("suggested", tuple(rules)))

    def extended(self, name: str, rules: Sequence[Rule], code: RuleSet) -> Trial:
        old = self.compiled.get(name) or self.target.definition.rules(name)
        both = RuleSet(name)
        for op in (*old.rewriters, *code.rewriters):
            rewriter = _either(old.rewriters.get(op), code.rewriters.get(op))
            both.on(
                op, max(old.depth, code.depth), op in old.reads_uses | code.reads_uses
            )(rewriter)
        longer = replace(self.passes[name], rules=(*self.passes[name].rules, *rules))
        return Trial(
            self.live,
            self.target,
            self.steps,
            self.passes | {name: longer},
            self.compiled | {name: both},
        )


def _either(first: Rewriter | None, second: Rewriter | None) -> Rewriter:
    if not (first and second):
        only = first or second
        assert only
        return only

    def rewrite(node: Any, config: Any) -> str | None:
        return first(node, config) or second(node, config)

    return rewrite
