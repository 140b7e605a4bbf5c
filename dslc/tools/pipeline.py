"""Passes that are ready to run, together with the typed rules behind them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from dslc.errors import DslcError
from dslc.hosts.target import HostTarget
from dslc.model.rules import Rule
from dslc.project.analysis import Analysis
from dslc.project.project import TargetConfig, display_name
from dslc.ssa.rewrite.observe import Firing, OnRule
from dslc.ssa.target import CLEANUPS, OnPass, Pass, Target


class Pipeline:
    def __init__(
        self,
        config: TargetConfig,
        analysis: Analysis,
        target: Target,
        steps: Iterable[str | Pass] | None = None,
        own: Path | None = None,
    ) -> None:
        """Any `Pass` among the steps was compiled from the file `own`."""
        self.config, self.analysis, self.target = config, analysis, target
        self.steps: list[str | Pass] = []  # a string is a clean-up
        self.is_whole = steps is None  # the target's own pipeline
        self._own = own
        self._own_passes: set[Pass] = set()
        self._rules: dict[Pass, dict[str, Rule]] = {}
        bound: dict[str, Pass] = {}
        for step in target.pipeline if steps is None else steps:
            if isinstance(step, Pass):
                self._own_passes.add(step)
            elif step not in CLEANUPS:
                rules = target.definition.rules(step)
                step = bound.setdefault(step, target.bind(rules))
            self.steps.append(step)

    @property
    def passes(self) -> list[Pass]:
        return list(dict.fromkeys(s for s in self.steps if isinstance(s, Pass)))

    def rules(self, step: Pass) -> dict[str, Rule]:
        """Return a pass's rules in order, by the text that its rewriters return."""
        if step not in self._rules:
            if self._own and step in self._own_passes:
                ops = self.analysis.ops(self.config)
                model = self.analysis.rules(ops, step.name, [self._own])
            else:
                owners = (c for c in self.config.lineage() if step.name in c.passes)
                if (owner := next(owners, None)) is None:
                    return {}  # the generated code is stale
                model = self.analysis.one_pass(owner, step.name)
            self._rules[step] = {}
            for rule in model.rules:
                self._rules[step].setdefault(rule.text, rule)
        return self._rules[step]

    def rules_at(self, path: Path, line: int | None) -> set[Rule]:
        """Return the rules of a file that cover `line`, or all of them."""
        every = (rule for step in self.passes for rule in self.rules(step).values())
        name = display_name(path)
        rules = {rule for rule in every if rule.origin.source.name == name}
        if not rules:
            raise DslcError(f"none of the passes that run has a rule from {name}")
        if line is None:
            return rules
        found = {
            r for r in rules if 0 <= line - r.origin.line <= r.origin.text.count("\n")
        }
        if not found:
            _, near = min((abs(r.origin.line - line), r.origin.line) for r in rules)
            raise DslcError(
                f"no rule stands at {name}:{line}; the nearest is on line {near}"
            )
        return found

    def place(self, step: Pass, text: str) -> str:
        rule = self.rules(step).get(text)
        return rule.place if rule else "stale code (run `dslc gen`)"

    def run(
        self,
        func: Any,
        on_rule: Callable[[Pass, Firing], object],
        on_pass: OnPass | None = None,
    ) -> Any:
        """Rewrite `func` in place. Return it, or a tree's new root."""
        if isinstance(self.target, HostTarget):

            def observe(step: Pass) -> OnRule:
                return partial(on_rule, step)

            return self.target.run_steps(
                func, self.steps, self.is_whole, observe, on_pass
            )
        for step in self.steps:
            observer = partial(on_rule, step) if isinstance(step, Pass) else None
            self.target.optimize(func, [step], on_rule=observer, on_pass=on_pass)
        return func


def suffixes_of(target: Target | None) -> tuple[str, ...]:
    """Those of the files that a target rewrites."""
    return target.host.suffixes if isinstance(target, HostTarget) else (".ssa",)


def files_in(path: Path, suffixes: Sequence[str]) -> list[Path]:
    """The files with these suffixes below a folder, or else the file itself."""
    if not path.is_dir():
        return [path]
    return sorted(found for suffix in suffixes for found in path.rglob(f"*{suffix}"))
