"""A target whose passes run on a host, and what its generated package calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from dslc.errors import DslcError
from dslc.hosts import memory
from dslc.hosts.cleanups import cse, deadcode
from dslc.hosts.driver import Driver
from dslc.hosts.host import Form, Host, Unknown
from dslc.hosts.mistakes import blaming
from dslc.ssa import target as ssa
from dslc.ssa.definition import Definition
from dslc.ssa.ir import Function
from dslc.ssa.rewrite.observe import OnRule
from dslc.ssa.ruleset import RuleSet
from dslc.ssa.target import OnPass, Pass, Target

# The hosts that come with dslc. Each name is also that of the extra which installs it.
BUNDLED = {
    "xdsl": "dslc.hosts.xdsl.binding:Xdsl",
    "torch": "dslc.hosts.torch.binding:Torch",
    "onnx": "dslc.hosts.onnx.binding:Onnx",
}
_PACKAGES = {"xdsl": "'xdsl==0.75.*'", "onnx": "onnx onnx-ir onnxruntime"}
CLEANUPS = {"deadcode": deadcode, "cse": cse}
# The methods of a host that generated code calls.
_CALLED = (
    "accepts", "aux", "auxint", "block", "describe", "name", "op", "operands", "same",
    "type", "uses", "watched_uses",
)  # fmt: skip
# These are called outside a pass.
_FOR_TOOLS = "files", "label", "labels", "show", "size", "write"


class UnreadableFile(DslcError):
    """The host does not take a file as one of its own."""


def import_for(host: str, path: str) -> Any:
    """Import "module:name", which needs the package of `host`."""
    module, _, name = path.partition(":")
    try:
        return getattr(import_module(module), name)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        if host in BUNDLED and isinstance(error, ImportError):
            package = _PACKAGES.get(host, host)
            cause = f"{error}; install it with `pip install {package}`"
        raise DslcError(f"cannot load the host `{host}`: {cause}") from error


def read_with(host: Host, name: str, path: Path) -> Any:
    try:
        ir = host.read(path)
        host.check(ir)
    except (DslcError, OSError):
        raise
    except Exception as error:
        cause = str(error).strip() or type(error).__name__
        raise UnreadableFile(f"{name} cannot read {path}: {cause}") from error
    return ir


class Connection:
    """Stands for a target's host in generated code, and imports it at its first use."""

    Unknown = Unknown

    def __init__(self, spec: str, *forms: Form, base: Connection | None = None) -> None:
        self.spec = spec
        self.declared: tuple[Form, ...] = (*(base.declared if base else ()), *forms)
        # A `__getattr__` would slow every call, and not only the first.
        for name in _CALLED:
            setattr(self, name, partial(self._call_first, name))

    @cached_property
    def host(self) -> Host:
        cls = import_for(self.spec, BUNDLED.get(self.spec, self.spec))
        if not (isinstance(cls, type) and issubclass(cls, Host)):
            raise DslcError(f"`{self.spec}` is not a subclass of dslc.hosts.Host")
        with blaming(cls):
            host = cls(self.declared)
        for name in () if self.spec in BUNDLED else _FOR_TOOLS:
            setattr(host, name, blaming(cls)(getattr(host, name)))
        return host

    @staticmethod
    def surely(test: Callable[[], bool]) -> bool:
        try:
            return test()
        except Unknown:
            return False

    def _call_first(self, name: str, *args: Any) -> Any:
        setattr(self, name, method := getattr(self.host, name))
        return method(*args)


class HostPass(Pass):
    target: HostTarget

    def __call__(self, func: Any, on_rule: OnRule | None = None) -> Any:
        return self.target.optimize(func, [self], on_rule=on_rule)


class HostTarget(Target):
    """Rewrites a host's IR. `parse`, `builder` and `run` are still for dslc's own."""

    def __init__(self, definition: Definition, options: dict[str, Any]) -> None:
        super().__init__(definition, options)
        self.passes = (*definition.passes, *CLEANUPS)

    @property
    def connection(self) -> Connection:
        found: Connection = self.definition.modules("ops")["HOST"]
        return found

    @property
    def host(self) -> Host:
        return self.connection.host

    def bind(self, rules: RuleSet) -> HostPass:
        return HostPass(self, rules)

    def read(self, path: Path) -> Any:
        """Load and check one of the host's own files."""
        return read_with(self.host, self.name, path)

    def check(self, func: Any, *, scheduled: bool = False) -> None:
        if isinstance(func, Function):
            return super().check(func, scheduled=scheduled)
        host = self.host
        try:
            host.check(func)
        except Exception as error:
            raise DslcError(f"the IR is not well-formed: {error}") from error

    def optimize(
        self,
        func: Any,
        passes: Iterable[str | Pass] | None = None,
        *,
        on_rule: OnRule | None = None,
        on_pass: OnPass | None = None,
    ) -> Any:
        """Run the pipeline, or `passes`, in place. Return the IR, or a tree's new root.

        The pipeline's clean-ups wait for a rule to fire, so an IR that none matches is kept.
        """
        steps = self.pipeline if passes is None else self.plan(passes)
        return self.run_steps(func, steps, passes is None, lambda _: on_rule, on_pass)

    def run_steps(
        self,
        ir: Any,
        steps: Iterable[str | Pass],
        waits: bool,
        observer_of: Callable[[Pass], OnRule | None],
        on_pass: OnPass | None = None,
    ) -> Any:
        """With `waits`, clean-ups are left out until a rule has fired."""
        if isinstance(ir, Function):
            raise DslcError(
                f"the passes of {self.name} run on the IR of `{self.connection.spec}`, "
                "and this is a function of dslc's own"
            )
        settled: set[str | Pass] = set()  # the steps that would now change nothing
        memory.forget()
        try:
            for step in steps:
                if step not in settled and not (waits and step in CLEANUPS):
                    with blaming(type(self.host)):
                        ir, changed = self._run_step(ir, step, observer_of)
                    settled = {step} if changed else {step, *settled}
                    waits = waits and not changed
                if on_pass:
                    on_pass(step if isinstance(step, str) else step.name, ir)
                    settled.clear()  # it may have edited the IR
                    memory.forget()
        finally:
            memory.forget()
        return ir

    def _run_step(
        self, ir: Any, step: str | Pass, observer_of: Callable[[Pass], OnRule | None]
    ) -> tuple[Any, bool]:
        """Return the IR, and whether it changed."""
        editor, changed = self.host.edit(ir), True
        try:
            if isinstance(step, str) and step in CLEANUPS:
                changed = CLEANUPS[step](editor)
            else:
                bound = self.bound(step)
                config, on_rule = bound.target.config, observer_of(bound)
                changed = Driver(editor, bound.rules, config, on_rule).run()
        finally:
            editor.close(changed)
        memory.forget_facts()  # the next step's first sweep takes none for known
        return editor.ir, changed

    def bound(self, step: str | Pass) -> Pass:
        if not isinstance(step, Pass):
            return self.bind(self.definition.rules(step))
        other = step.target
        if not isinstance(other, HostTarget) or type(other.host) is not type(self.host):
            raise DslcError(f"{step!r} is not for the host of {self.name}")
        return step


def define(*args: Any, **options: Any) -> Definition:
    """Define the target of a generated package, as `dslc.ssa.target.define` does."""
    return ssa.define(*args, make_target=HostTarget, **options)
