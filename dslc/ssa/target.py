"""The runtime's public interface: targets, passes, and what a generated package calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from dslc.diagnostics import Source, suggest
from dslc.errors import DslcError
from dslc.ssa.check.checker import check_function
from dslc.ssa.check.typecheck import TypeChecker
from dslc.ssa.definition import Definition, Modules, Options
from dslc.ssa.ir import Function
from dslc.ssa.ops import STRUCTURAL, Op
from dslc.ssa.passes.cse import cse
from dslc.ssa.passes.deadcode import deadcode
from dslc.ssa.passes.schedule import schedule
from dslc.ssa.passes.steps import Step, lowered_step, rule_step
from dslc.ssa.rewrite import widths
from dslc.ssa.rewrite.observe import OnRule
from dslc.ssa.rewrite.progress import Progress
from dslc.ssa.ruleset import RuleSet
from dslc.ssa.text import parser
from dslc.ssa.types import Type

if TYPE_CHECKING:
    from dslc.ssa.builder import Builder
    from dslc.ssa.interpreter import Interpreter

INTERFACE = 2  # raised whenever older generated code would no longer work
MAX_STEPS = 10_000_000
CLEANUPS = ("deadcode", "cse", "schedule", "lowered")
_BUNDLED = "dslc.generated"
_STRUCTURAL = frozenset(STRUCTURAL)
# Passes trust their input. After one of these, the checker may know what is wrong with it.
_MALFORMED = (IndexError, KeyError, ValueError, AttributeError, TypeError)

OnPass = Callable[[str, Function], object]


class Pass:
    """A rule set with a target's options. Calling it rewrites a function to a fixpoint."""

    def __init__(self, target: Target, rules: RuleSet) -> None:
        self.target, self.rules, self.name = target, rules, rules.name

    def __call__(self, func: Function, on_rule: OnRule | None = None) -> None:
        self.target.optimize(func, [self], on_rule=on_rule)

    @cached_property
    def own_step(self) -> Step:
        definition = self.target.definition
        return rule_step(self.rules, self.target.config, definition, definition)

    def __repr__(self) -> str:
        return f"<pass {self.name} of {self.target.name}>"


class Target:
    """Reads, rewrites, checks and runs functions. Threads may share one."""

    def __init__(self, definition: Definition, options: Mapping[str, Any]) -> None:
        self.definition = definition
        self.name = definition.name
        self.options = options
        self.config = SimpleNamespace(**options)
        self.pipeline = definition.pipeline  # what `optimize` runs by default
        self.passes = (*definition.passes, *CLEANUPS)  # every pass, once
        self._pipelines = {each.name: each.pipeline for each in definition.lineage}
        self._steps: dict[str, Step] = {
            "deadcode": deadcode,
            "cse": cse,
            "schedule": schedule,
        }

    @property
    def ops(self) -> Mapping[str, Op]:
        return self.definition.ops

    @property
    def blocks(self) -> Mapping[str, Op]:
        return self.definition.blocks

    def parse(self, text: str, name: str = "<text>") -> Function:
        """Read a function. `name` is the file that diagnostics speak of."""
        return parser.parse(Source.of(name, text), self.definition)

    def builder(
        self, name: str, params: Iterable[Type | str], results: Iterable[Type | str]
    ) -> Builder:
        from dslc.ssa.builder import Builder

        return Builder(self, name, params, results)

    def check(self, func: Function, *, scheduled: bool = False) -> None:
        """Raise InvalidFunction unless `func` is well-formed SSA.

        If `scheduled`, or if `schedule` was its last pass, one flags register and one
        carry bit must also be enough for it.
        """
        check_function(func, self._type_checker, scheduled or func.scheduled)

    def bind(self, rules: RuleSet) -> Pass:
        return Pass(self, rules)

    def optimize(
        self,
        func: Function,
        passes: Iterable[str | Pass] | None = None,
        *,
        on_rule: OnRule | None = None,
        on_pass: OnPass | None = None,
    ) -> None:
        """Run the pipeline, or `passes`, in place.

        `on_rule` is called with each Firing, and `on_pass` with a pass's name and the
        function once that pass is done.
        """
        self.expect_own_ops(func)
        definition = self.definition
        if passes is None:
            steps = self._pipeline
        else:
            steps = [self._prepare(step, func) for step in self.plan(passes)]
        progress = Progress(func, on_rule)
        finished = progress.finished
        with_registers = bool(steps and definition.registers)
        try:
            progress.exact = not with_registers or widths.is_exact(func, definition)
            for name, step in steps:
                if step not in finished or not func.ordered:
                    step(func, progress)
                if on_pass:
                    if not progress.exact:
                        widths.make_exact(func, definition)
                    on_pass(name, func)
                    progress.forget()  # the observer may have edited the function
            if not (progress.exact or on_pass):
                widths.make_exact(func, definition)
        except _MALFORMED:
            self.check(func)
            raise

    def plan(self, passes: Iterable[str | Pass]) -> list[str | Pass]:
        """Check the names of passes, and spell out any that is a target's pipeline."""
        steps: list[str | Pass] = []
        for step in [passes] if isinstance(passes, str) else passes:
            if isinstance(step, Pass) or step in self.passes:
                steps.append(step)
            elif step in self._pipelines:
                steps += self._pipelines[step]
            else:
                known = f"it has {', '.join(self.passes)}"
                hint = suggest(str(step), self.passes, known)
                raise DslcError(f"{self.name} has no pass named `{step}`; {hint}")
        return steps

    def run(
        self,
        func: Function,
        arguments: Sequence[Any] = (),
        memory: bytearray | None = None,
        steps: int = MAX_STEPS,
    ) -> list[Any]:
        """Interpret `func`. Numbers go in and come out as unsigned bit patterns."""
        self.expect_own_ops(func)
        memory = bytearray() if memory is None else memory
        try:
            return self._interpreter.run(func, arguments, memory, steps)
        except Exception as error:
            if isinstance(error.__cause__ or error, _MALFORMED):
                self.check(func)
            raise

    def expect_own_ops(self, func: Function) -> None:
        """Refuse ops of another load: they compare by identity, so no rule would match."""
        for block in func.blocks:
            for value in reversed(block.values):  # the arguments, first, tell nothing
                op = value.op
                if op in _STRUCTURAL:
                    continue
                if self.definition.ops.get(op.name, op) is op:
                    return  # one load made all of a function, so one op tells
                raise DslcError(
                    f"the {op} of {func.name} is not that of this {self.name}: "
                    "parse or build the function with the target that you use on it "
                    "(a pass's is `.target`), or give that target to `compile_rules`"
                )

    def _prepare(self, step: str | Pass, func: Function) -> tuple[str, Step]:
        if isinstance(step, str):
            return step, self._named_step(step)
        owner = step.target
        if owner is self:
            return step.name, step.own_step
        owner.expect_own_ops(func)
        run = rule_step(step.rules, owner.config, owner.definition, self.definition)
        return step.name, run

    def _named_step(self, name: str) -> Step:
        definition = self.definition
        if name == "lowered" and name not in self._steps:
            self._steps[name] = lowered_step(definition)
        elif name not in self._steps:
            rules, owner = definition.rules(name), definition.passes[name][0]
            self._steps[name] = rule_step(rules, self.config, owner, definition)
        return self._steps[name]

    @cached_property
    def _pipeline(self) -> list[tuple[str, Step]]:
        return [(name, self._named_step(name)) for name in self.pipeline]

    @cached_property
    def _type_checker(self) -> TypeChecker:
        return TypeChecker(self.definition, self.config)

    @cached_property
    def _interpreter(self) -> Interpreter:
        from dslc.ssa.interpreter import Interpreter  # rewriting has no need of it

        return Interpreter(self.definition)

    def __repr__(self) -> str:
        options = "".join(f" {name}={value}" for name, value in self.options.items())
        return f"<target {self.name}{options}>"


def define(
    interface: int,
    name: str,
    modules: Modules,
    *,
    base: Definition | None = None,
    options: Options | None = None,
    passes: Mapping[str, str] | None = None,
    pipeline: Sequence[str] = (),
    make_target: Callable[[Definition, dict[str, Any]], Target] = Target,
    **unknown: Any,
) -> Definition:
    """Define the target of a generated package, which was written for `interface`."""
    if interface != INTERFACE or unknown:
        raise DslcError(
            f"the generated code of {name} is for another version of dslc; "
            "regenerate it with `dslc gen`"
        )
    return Definition(
        name, modules, base, options or {}, passes or {}, pipeline, make_target
    )


def package_modules(package: str) -> Modules:
    return lambda module: vars(import_module(f"{package}.{module}"))


def bundled_definition(name: str) -> Definition | None:
    if not name.isidentifier():
        return None
    try:
        module = import_module(f"{_BUNDLED}.{name}")
    except ModuleNotFoundError as error:
        if error.name != f"{_BUNDLED}.{name}":
            raise
        return None
    return getattr(module, "DEFINITION", None)


def load_target(name: str, /, **options: Any) -> Target:
    """Return a bundled target. Options are keywords."""
    if (definition := bundled_definition(name)) is None:
        from pkgutil import iter_modules

        modules = iter_modules(import_module(_BUNDLED).__path__)
        known = [module.name for module in modules if module.ispkg]
        hint = suggest(name, known, f"there are {', '.join(known)}")
        raise DslcError(f"no bundled target is named `{name}`; {hint}")
    return definition.load(**options)
