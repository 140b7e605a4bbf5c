"""Follows a value of a host's IR through the passes."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from types import SimpleNamespace
from typing import Any

from dslc.diagnostics import suggest
from dslc.errors import DslcError
from dslc.hosts import Host, New, Unknown
from dslc.hosts.target import HostTarget
from dslc.match.reference import Attempt, Bindings
from dslc.model import types
from dslc.model.expressions import Binary, Expr
from dslc.model.rules import Rule
from dslc.ssa.rewrite.observe import Firing, OnRule
from dslc.ssa.target import Pass
from dslc.tools.explain.follow import Explainer, Explanation, Trace, Visit
from dslc.tools.explain.misfits import misfit
from dslc.tools.pipeline import Pipeline

_MAX_VISITS = 64  # more is a loop
_UNDECLARED = SimpleNamespace(name="", successors=None)
_REFUSED = "it matches, but the host refuses the result: that would change a type or an effect, or needs an op that it lacks here"


class _View:
    """A host's value, with the fields that the reference matcher reads."""

    def __init__(self, host: Host, value: Any, others: list[_View]) -> None:
        self._host, self.value, self._others = host, value, others
        self.op = host.op(value) or _UNDECLARED
        self.type, self.block = host.type(value), host.block(value)
        self.auxint, self.aux = host.payloads(value)
        self._args: list[_View] | None = None
        others.append(self)

    def operands(self) -> list[_View]:
        if self._args is None:
            self._args = list(map(self._view, self._host.operands(self.value)))
        return self._args

    args = property(operands)

    def _view(self, value: Any) -> _View:
        """Values that the host takes for the same have one view."""
        same = (v for v in self._others if self._host.same(v.value, value))
        return next(same, None) or _View(self._host, value, self._others)

    def __repr__(self) -> str:
        return self._host.label(self.value)


def _unwrapped(bound: Any) -> Any:
    if type(bound) in (tuple, list):
        return tuple(map(_unwrapped, bound))
    return bound.value if isinstance(bound, _View) else bound


def _wrapped(host: Host, found: Any, of: types.ExprType) -> Any:
    """A view prints as the value's label, and not as the host's object."""
    if isinstance(of, types.ListType):
        return tuple(_wrapped(host, each, of.element) for each in found)
    return _View(host, found, []) if of is types.VALUE else found


class _HostExplainer(Explainer):
    def __init__(self, pipeline: Pipeline, host: Host) -> None:
        super().__init__(pipeline)
        evaluate = self._evaluate

        def on_values(expr: Expr, bindings: Bindings) -> Any:
            try:
                found = evaluate(expr, {k: _unwrapped(v) for k, v in bindings.items()})
                return _wrapped(host, found, expr.type)
            except Unknown:
                if expr.type is not types.BOOL:
                    raise
            match expr:  # as in generated code
                case Binary(operator="||"):
                    return on_values(expr.left, bindings) or on_values(
                        expr.right, bindings
                    )
                case Binary(operator="&&"):
                    return on_values(expr.left, bindings) and on_values(
                        expr.right, bindings
                    )
            return False

        self._evaluate = on_values
        self._show = lambda view: host.show(view.value)
        self._host = host

    def _miss(self, attempt: Attempt) -> Explanation:
        found = super()._miss(attempt)
        view: Any = attempt.subject
        if attempt.part != "op" or view.op is not _UNDECLARED:
            return found
        why = misfit(self._host, view.value)
        if not why and view.operands():  # an argument needs no word
            why = "no declared op describes it"
        return found._replace(reason=f"{found.reason}: {why}") if why else found


class HostFollower:
    """Rewrites `ir`, and records what happens to the value that `name` points at."""

    def __init__(
        self, pipeline: Pipeline, ir: Any, name: str, asked: Collection[Rule]
    ) -> None:
        assert isinstance(pipeline.target, HostTarget)
        self.pipeline, self.target, self.host = (
            pipeline,
            pipeline.target,
            pipeline.target.host,
        )
        self.explainer = _HostExplainer(pipeline, self.host)
        self.ir, self.name, self.asked = ir, name, asked
        self.value = self._find()
        self.visits: list[Visit] = []
        self.is_met = False  # by the pass that is running
        self.result: Any = None  # of the rule that is about to replace the value
        self.end = ""

    def _values(self) -> list[Any]:
        editor = self.host.edit(self.ir)
        try:
            return list(editor.values())
        finally:
            editor.close(False)

    def _find(self) -> Any:
        named = [(value, self.host.labels(value)) for value in self._values()]
        found = [each for each in named if self.name in each[1]]
        if not found:
            known = {label for _, labels in named for label in labels}
            hint = suggest(self.name, known, "name the result of an op")
            raise DslcError(f"the file has no value `{self.name}`; {hint}")
        exact = list(dict.fromkeys(labels[-1] for _, labels in found))
        if len(exact) > 1:
            raise DslcError(
                f"{len(found)} values are `{self.name}`; write one as `{exact[0]}`"
            )
        return found[0][0]

    def run(self) -> Trace:
        start = self.host.show(self.value)
        watched = {
            step: step.target.bind(step.rules.wrapped(partial(self._meet, step)))
            for step in self.pipeline.passes
        }
        steps = [watched[s] if isinstance(s, Pass) else s for s in self.pipeline.steps]
        waiting = list(self.pipeline.steps)

        def observer_of(_: Pass) -> OnRule:
            return self._fired

        def after(title: str, ir: Any) -> None:
            self.ir = ir
            self._finish(waiting.pop(0), title)

        try:
            self.target.run_steps(
                self.ir, steps, self.pipeline.is_whole, observer_of, after
            )
        except DslcError as error:
            self.end = (
                f"Pass `{getattr(waiting[0], 'name', waiting[0])}` fails: {error}"
            )
        end = self.end or f"It ends as {self.host.show(self.value)}"
        if not self.end and not self.host.op(self.value):
            why = misfit(self.host, self.value)
            cause = f": {why}" if why else ", with its types and attributes"
            end += f"\nNo declared op describes it{cause}."
        return Trace(start, list(dict.fromkeys(self.visits)), end)

    def _view(self) -> Any:
        return _View(self.host, self.value, [])

    def _meet(self, step: Pass, matcher: Any, value: Any, config: Any) -> Any:
        found = matcher(value, config)
        if value is self.value and not self.end and len(self.visits) < _MAX_VISITS:
            if self.is_met and not self.visits[-1].after:
                self.visits.pop()  # a later sweep sees more
            self.is_met = True
            outcomes = self._outcomes(step, found and found[0])
            self.visits.append(Visit(step.name, self.host.show(value), outcomes))
            self.result = found and found[1]
        return found

    def _outcomes(self, step: Pass, fired: str | None) -> tuple[Explanation, ...]:
        """The reference matcher does not ask the host, so what it puts first may not fire."""
        winner, others = list[Explanation](), list[Explanation]()
        for rule, verdict, reason in self.explainer.outcomes(step, self._view()):
            if rule.text == fired:
                winner.append(Explanation(rule, "fires"))
            elif verdict == "misses":
                others.append(Explanation(rule, verdict, reason))
            elif winner:
                why = f"it matches, but {winner[0].rule.place} comes first"
                others.append(Explanation(rule, "beaten", why))
            else:
                others.append(Explanation(rule, "misses", _REFUSED))
        return (*winner, *others)

    def _fired(self, firing: Firing) -> None:
        result, self.result = self.result, None
        if result is None or firing.node is not self.value:
            return
        after = tuple(firing.after.splitlines())
        self.visits[-1] = self.visits[-1]._replace(after=after)
        if type(result) is New and type(result.value) is not tuple:
            self.value = result.value
        else:
            other = self.host.label(result.value if type(result) is New else result)
            self.end = f"{other} takes its place in `{firing.pass_name}`."

    def _finish(self, step: str | Pass, title: str) -> None:
        is_met, self.is_met = self.is_met, False
        if self.end:
            return
        if not any(each is self.value for each in self._values()):
            self.end = f"It is gone after `{title}`."
        elif isinstance(step, Pass) and not is_met:
            rules = [r for r in self.pipeline.rules(step).values() if r in self.asked]
            if rules:
                outcome = self.explainer.wrong_root(rules, self._view())
                self.visits.append(Visit(title, self.host.show(self.value), (outcome,)))
