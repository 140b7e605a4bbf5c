"""dslc's passes as xDSL's `ModulePass` and `RewritePattern`, to mix with a user's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from dslc.errors import DslcError
from dslc.hosts import memory
from dslc.hosts.editor import Editor, Matcher
from dslc.hosts.host import New
from dslc.hosts.target import CLEANUPS, HostTarget
from dslc.hosts.xdsl.binding import Xdsl
from dslc.hosts.xdsl.editor import XdslEditor
from dslc.ssa.ops import SELECTORS, MakeTuple, Op
from dslc.ssa.target import Pass, Target


def _target_of(rules: Target | Pass) -> HostTarget:
    target = rules.target if isinstance(rules, Pass) else rules
    if not (isinstance(target, HostTarget) and isinstance(target.host, Xdsl)):
        raise DslcError(f"{rules!r} does not run on xDSL")
    return target


def module_pass(rules: Target | Pass, name: str | None = None) -> Any:
    """Return a subclass of `ModulePass` that runs one pass, or a target's pipeline."""
    target, title = _target_of(rules), name or f"dslc-{rules.name}"

    @dataclass(frozen=True)
    class DslcPass(ModulePass):  # type: ignore[misc]
        name = title

        def apply(self, ctx: Any, op: Any) -> None:
            target.optimize(op, [rules] if isinstance(rules, Pass) else None)

    return DslcPass


def rewrite_pattern(rules: Target | Pass, *passes: str) -> Any:
    """Return a `RewritePattern` with the rules of one pass, or of a target's `passes`.

    With none named, it has those of the whole pipeline, which then take turns on each op.
    """
    target = _target_of(rules)
    steps = (
        [rules] if isinstance(rules, Pass) else target.plan(passes or target.pipeline)
    )
    kept = (step for step in dict.fromkeys(steps) if step not in CLEANUPS)
    return _Pattern(target, list(map(target.bound, kept)))


class _Pattern(RewritePattern):  # type: ignore[misc]
    def __init__(self, target: HostTarget, passes: list[Pass]) -> None:
        self._host, self._passes = cast(Xdsl, target.host), passes

    def match_and_rewrite(self, op: Any, rewriter: Any) -> None:
        try:
            self._rewrite(op, _Notifying(self._host, rewriter))
        finally:
            memory.forget()  # other patterns may edit anything

    def _rewrite(self, op: Any, editor: XdslEditor) -> None:
        for step in self._passes:
            matchers = cast(dict[Op, Matcher], step.rules.rewriters)
            for value, matcher in editor.candidates_in(op, matchers):
                found = matcher(value, step.target.config)
                if found and found[1] is not value:
                    Editor.apply(editor, value, found[1])
                    return


class _Notifying(XdslEditor):
    """Tells xDSL's walker, its `ir`, of each change."""

    def build(self, new: New, operands: Sequence[Any], root: Any) -> Any:
        value = super().build(new, operands, root)
        if new.op is not MakeTuple and new.op not in SELECTORS:
            self.ir.handle_operation_insertion(getattr(value, "op", value))
        return value

    def replace(self, old: Any, value: Any, is_new: bool) -> None:
        users = [use.operation for use in getattr(old, "uses", ())]
        super().replace(old, value, is_new)
        self.close(True)
        self.ir.has_done_action = True
        for user in users:
            self.ir.handle_operation_modification(user)

    def _remove(self, op: Any, unused: list[Any]) -> None:
        unused += op._operands
        self.ir.erase(op)
