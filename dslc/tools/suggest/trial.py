"""Runs the pipeline with new rules at the ends of its passes, to see what they save."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from dslc.errors import DslcError
from dslc.hosts.target import HostTarget
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Var
from dslc.model.rules import Operand, Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.project.live import LiveTarget
from dslc.ssa.ir import Function
from dslc.ssa.ops import STRUCTURAL
from dslc.ssa.ruleset import Rewriter, RuleSet
from dslc.ssa.target import Target
from dslc.tools.pipeline import Pipeline
from dslc.verify.compiled import Compiled

_FREE = frozenset(STRUCTURAL)


class Trial:
    """A pipeline, as it is so far. `passes` has those that may take a new rule."""

    def __init__(
        self,
        live: LiveTarget,
        target: Target,
        steps: Sequence[str],
        passes: dict[str, PassModel],
        compiled: dict[str, RuleSet] | None = None,
        has_free_constants: bool = False,
    ) -> None:
        self.live, self.target, self.steps, self.passes = live, target, steps, passes
        self.model: TargetModel = live.model
        self.compiled, self.has_free_constants = compiled or {}, has_free_constants
        bound = {name: target.bind(rules) for name, rules in self.compiled.items()}
        self._steps = [bound.get(step, step) for step in steps]

    @staticmethod
    def of(pipeline: Pipeline) -> Trial:
        config, analysis, target = pipeline.config, pipeline.analysis, pipeline.target
        steps = [
            step if isinstance(step, str) else step.name for step in pipeline.steps
        ]
        # The passes of the last target that has any are those that see what is left.
        owners = [c for c in config.lineage() if not c.passes.keys().isdisjoint(steps)]
        if not owners:
            raise DslcError("no pass of rules runs, so none could take a new rule")
        owner = max(owners, key=lambda each: len(list(each.lineage())))
        is_hosted = isinstance(target, HostTarget)
        every = {
            name: analysis.one_pass(each, name)
            for each in (owners if is_hosted else [owner])
            for name in steps
            if name in each.passes
        }
        analysis.raise_errors()
        ops = (op for op in analysis.ops(config).scope.ops.values() if op.target)
        if not any(op.instances[0].meaning for op in ops):
            raise DslcError(
                f"`suggest` works from meanings, and no op of {config.name} has one"
            )
        passes = {name: every[name] for name in every if name in owner.passes}
        if not is_hosted:
            live = LiveTarget(analysis.ops(owner), target.definition)
            return Trial(live, target, steps, passes)
        # The same rules, compiled to run on a mirror of the host's IR.
        live = LiveTarget(analysis.ops(config))
        for rule in (r for p in every.values() for r in p.rules if r.uses("extern")):
            raise DslcError(
                f"the rule at {rule.place} calls an extern, which needs the host's own "
                "nodes, and `suggest` works on copies; leave its pass out with --passes"
            )
        compiled = {name: Compiled(live, p).rule_set for name, p in every.items()}
        return Trial(live, live.target(**target.options), steps, passes, compiled, True)

    def optimized(self, func: Function) -> Function:
        copy = func.copy()
        self.target.optimize(copy, self._steps if self.compiled else self.steps)
        return copy

    def cost(self, func: Function) -> int:
        """Count its values and its branches. Structural ops, such as phis, are free."""
        values = sum(
            value.op not in _FREE and bool(value.args or not self.has_free_constants)
            for value in func.values()
        )
        return values + sum(len(block.succs) > 1 for block in func.blocks)

    def places_for(self, rule: Rule) -> list[str]:
        """Leave out the passes that come too late to lower an op which the rule builds."""
        built = {build.op for build in rule.builds()}
        last = {step: at for at, step in enumerate(self.steps)}
        places = sorted(self.passes, key=last.__getitem__)
        end = len(places)
        for op in built:
            limit = len(places)
            for at, name in enumerate(places, 1):
                lowered, made = _lowered_and_made(self.passes[name])
                limit = at if op in lowered else len(places) if op in made else limit
            end = min(end, limit)
        return [name for name in self.passes if name in places[:end]]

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
            self.has_free_constants,
        )


@lru_cache(maxsize=16)
def _lowered_and_made(rules: PassModel) -> tuple[set[OpDecl], set[OpDecl]]:
    """The ops that a pass rewrites whatever their operands, and those that it builds."""
    lowered = set()
    for rule in rules.rules:
        root = rule.pattern
        payloads = [each for each in (root.type, root.auxint, root.aux) if each]
        names = [arg.name for arg in root.args if isinstance(arg, Operand)]
        is_bare = len(set(names)) == len(root.args) and not rule.cond_text
        if is_bare and all(isinstance(each, Var) for each in payloads):
            lowered.add(root.op)
    return lowered, {build.op for rule in rules.rules for build in rule.builds()}


def _either(first: Rewriter | None, second: Rewriter | None) -> Rewriter:
    if not (first and second):
        only = first or second
        assert only
        return only

    def rewrite(node: Any, config: Any) -> str | None:
        return first(node, config) or second(node, config)

    return rewrite
