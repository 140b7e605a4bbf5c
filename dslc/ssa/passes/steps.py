"""The steps of a pipeline, each made ready once so that running it costs little."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dslc.ssa.definition import Definition
from dslc.ssa.errors import Fault, NotLowered
from dslc.ssa.ir import Function, Node
from dslc.ssa.ops import Phi
from dslc.ssa.rewrite import widths
from dslc.ssa.rewrite.driver import rewrite
from dslc.ssa.rewrite.progress import Progress
from dslc.ssa.ruleset import Rewriter, RuleSet

Step = Callable[[Function, Progress], None]


def rule_step(
    rules: RuleSet, config: Any, owner: Definition, target: Definition
) -> Step:
    """Run on `target` the rules that `owner`, perhaps one of its bases, declares."""
    own = owner.registers == target.registers
    loosens = own and bool(target.registers)

    def run(func: Function, progress: Progress) -> None:
        if own or progress.exact:
            rewrite(func, rules, config, progress.on_rule, progress)
            if not func.memo:  # with which an extern may have answered from older facts
                progress.finished.add(run)
            if loosens:
                progress.exact = False
        else:
            with widths.exact_widths(func, owner):
                # A narrow phi carries whole registers, which these rules know nothing of.
                rewrite(func, rules.wrapped(_except_phis), config, progress.on_rule)
            progress.changed(clean=False)

    return run


def lowered_step(target: Definition) -> Step:
    """Raise NotLowered if an op is neither the machine's nor one that survives."""
    every = *target.ops.values(), *target.blocks.values()
    allowed = target.machine_ops | {op for op in every if op.survives}

    def run(func: Function, progress: Progress) -> None:
        if not func.ops() <= allowed:
            left = {node.op: node for node in func.nodes() if node.op not in allowed}
            raise NotLowered(
                f"{target.name} cannot lower {func.name}",
                [Fault("lowered", n, f"no rule lowers {op}") for op, n in left.items()],
            )

    return run


def _except_phis(rewriter: Rewriter, node: Node, config: Any) -> str | None:
    return None if node.op is Phi else rewriter(node, config)
