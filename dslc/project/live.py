"""Compiles a model in memory, with the same emitter as `gen` but no files and no layout."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import CodeType, SimpleNamespace
from typing import Any

from dslc.emit import modules
from dslc.emit.hosted import printer_for
from dslc.emit.names import Module
from dslc.hosts.target import HostTarget
from dslc.model.declarations import helpers_called
from dslc.model.expressions import Expr, variables
from dslc.model.targets import PassModel, TargetModel
from dslc.project.analysis import Analysis
from dslc.project.project import Project, TargetConfig
from dslc.ssa.definition import Definition
from dslc.ssa.ruleset import RuleSet
from dslc.ssa.target import INTERFACE, Target, define, load_target

MODEL = "__dslc_model__"  # in the namespace of an op table that was compiled here


class LiveTarget:
    def __init__(
        self,
        model: TargetModel,
        definition: Definition | None = None,
        base: Definition | None = None,
        host: str = "",
    ) -> None:
        """Give `definition` or `base` to share the op objects of one that is loaded.

        The code reads the IR that `definition` does, or else that of `host` or dslc's own.
        """
        self.model = model
        if definition and (connection := definition.modules("ops").get("HOST")):
            host = connection.spec
        self.host = host
        self._namespaces: dict[str, dict[str, Any]] = {}
        self._compiled: dict[Expr, tuple[Callable[..., Any], dict[str, str]]] = {}
        self._globals: dict[str, Any] = {}
        if model.base and not (definition or base):
            base = LiveTarget(model.base, host=host).definition
        self.definition: Definition = definition or define(
            INTERFACE,
            model.name,
            self._namespace,
            base=base,
            options={
                option.name: (option.default.value, [v.value for v in option.values])
                for option in model.own_options()
            },
            passes={name: name for name in model.passes},
            pipeline=model.pipeline,
            make_target=HostTarget if host else Target,
        )

    def target(self, **options: Any) -> Target:
        return self.definition.load(**options)

    def compile(self, rules: PassModel) -> RuleSet:
        text = modules.pass_module(self.model, rules, {}, self.host)
        found: RuleSet = self._run(text)["RULES"]
        return found

    def evaluate(
        self,
        expr: Expr,
        bindings: Mapping[str, Any],
        config: SimpleNamespace | None = None,
    ) -> Any:
        if expr not in self._compiled:
            self._compiled[expr] = self._compile_expression(expr)
        function, names = self._compiled[expr]
        values = {
            local: bindings[name] for name, local in names.items() if name in bindings
        }
        return function(config or self.target().config, **values)

    def _compile_expression(
        self, expr: Expr
    ) -> tuple[Callable[..., Any], dict[str, str]]:
        self._globals = self._globals or self._tables(self.definition.lineage)
        module = Module(self.model.scope, {}, self.host)
        if helpers := tuple(h for h in helpers_called(expr) if not h.target):
            # Another pass may have helpers of the same names.
            own = self._run(
                modules.pass_module(
                    self.model, PassModel("", (), helpers), {}, self.host
                )
            )
            module.helpers |= {helper.symbol for helper in helpers}
        text = printer_for(module).text(expr)
        names = {name: module.local(name) for name in sorted(variables(expr))}
        params = "".join(f", {local}=None" for local in names.values())
        space = own if helpers else self._globals
        exec("\n".join(module.imports()), space)
        return eval(f"lambda config{params}: {text}", space), names

    def _namespace(self, name: str) -> dict[str, Any]:
        if name not in self._namespaces:
            if name == "ops":
                space = self._tables(self.definition.lineage[:-1]) | {MODEL: self.model}
                exec(self._code(modules.ops_module(self.model, {}, self.host)), space)
            elif name == "meanings":
                space = self._run(modules.meanings_module(self.model, {}))
            else:
                space = {"RULES": self.compile(self.model.passes[name])}
            self._namespaces[name] = space
        return self._namespaces[name]

    def _run(self, text: str) -> dict[str, Any]:
        space = self._tables(self.definition.lineage)
        exec(self._code(text), space)
        return space

    def _code(self, text: str) -> CodeType:
        return compile(text, f"<dslc {self.model.name}>", "exec")

    @staticmethod
    def _tables(lineage: tuple[Definition, ...]) -> dict[str, Any]:
        """No two things share a name, so tables merge, and nothing need be imported."""
        return {
            name: value
            for each in lineage
            for name, value in each.modules("ops").items()
            if not (name.startswith("__") and name.endswith("__"))
        }


def load_config(config: TargetConfig, analysis: Analysis | None = None) -> Definition:
    """Compile a project's target over the installed code of any bundled one."""
    if config in Project.bundled().targets.values():
        return load_target(config.name).definition
    analysis = analysis or Analysis()
    base = load_config(config.base, analysis) if config.base else None
    passes = {name: analysis.one_pass(config, name) for name in config.passes}
    model = replace(analysis.ops(config), passes=passes)
    analysis.raise_errors()
    if str(config.root) not in sys.path:
        sys.path.append(str(config.root))  # for its externs and its host
    return LiveTarget(model, base=base, host=config.host).definition
