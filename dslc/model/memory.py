"""Keeps rewrites of memory sound where no proof about values can see a fault."""

from __future__ import annotations

from dataclasses import replace

from dslc.model import types
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Binary, Builtin, Const, Expr, Var
from dslc.model.rules import ROOT_VALUE, Build, Condition, Home, Pattern, Result
from dslc.ssa import kinds
from dslc.syntax.mistake import Mistake
from dslc.syntax.tree import Span


def takes_memory(op: OpDecl) -> bool:
    operands = op.instances[0].operands
    return bool(operands) and operands[-1].kind is kinds.MEM


def gives_memory(op: OpDecl) -> bool:
    kind = op.instances[0].result.kind
    return kind is kinds.MEM or kinds.MEM in kind.parts


def _memory_of(node: Pattern) -> str | None:
    return node.args[-1].name if node.args and takes_memory(node.op) else None


def _attribute(name: str, of: types.ExprType, value: str) -> Expr:
    return Builtin(of, name, (Var(types.VALUE, value),))


def skipped_stores(pattern: Pattern, result: Result) -> list[Condition]:
    """A result that goes on from an earlier memory must leave the later ones unused."""
    builds = result.walk() if isinstance(result, Build) else []
    continued = [b.args[-1] for b in builds if b.args and gives_memory(b.op)] or [
        result
    ]
    guards: list[Condition] = []
    skipped: list[Condition] = []
    node = pattern
    while gives_memory(node.op) and _memory_of(node):
        inner = node.args[-1]
        if inner.name and Var(types.VALUE, inner.name) in continued:
            guards = list(skipped)
        if not isinstance(inner, Pattern):
            break
        uses = _attribute("Uses", types.INT32, inner.name)
        test = Binary(types.BOOL, "==", uses, Const(types.INT32, 1))
        skipped.append(
            Condition(test, f"the {inner.op} has no other use", implicit=True)
        )
        node = inner
    return guards


def place(
    pattern: Pattern, result: Result, block: Expr | None, span: Span
) -> tuple[Result, list[Condition]]:
    """Give new loads their homes. `block` is the one written after `@`."""
    if not isinstance(result, Build):
        return result, []
    loads: dict[str, list[Build]] = {}
    for build in result.walk():
        if takes_memory(build.op) and not gives_memory(build.op) and build.op.target:
            memory = build.args[-1]
            if isinstance(memory, Var):
                loads.setdefault(memory.name, []).append(build)
            elif not isinstance(memory, Build):
                raise _homeless(span)
    if block and len(loads) > 1:
        raise _homeless(span)
    homes: dict[Build, Home] = {}
    conditions: list[Condition] = []
    for memory_name, readers in loads.items():
        if block or _memory_of(pattern) != memory_name:
            anchors = _anchors(pattern, memory_name, conditions, span)
            moved = [b for top in ([result] if block else readers) for b in top.walk()]
            if not homes.keys().isdisjoint(moved):
                raise _homeless(span)
            homes |= dict.fromkeys(moved, _home(anchors, moved, block))
    if block and not loads:
        homes = dict.fromkeys(result.walk(), _home([], result.walk(), block))
    return _with_homes(result, homes) if homes else result, conditions


def _anchors(
    pattern: Pattern, memory: str, conditions: list[Condition], span: Span
) -> list[Pattern]:
    users = [node for node in pattern.walk() if _memory_of(node) == memory]
    if readers := [node for node in users if not gives_memory(node.op)]:
        return readers
    if not users or pattern.op.is_block:
        raise _homeless(span)
    # Above a store, the load is behind the root's own checks only within one block.
    store = users[0]
    blocks = (
        _attribute("Block", types.BLOCK, name) for name in (store.name, ROOT_VALUE)
    )
    test = Binary(types.BOOL, "==", *blocks)
    conditions.append(
        Condition(test, f"the {store.op} is in this block", implicit=True)
    )
    return [store]


def _home(anchors: list[Pattern], moved: list[Build], block: Expr | None) -> Home:
    available = {
        Var(types.VALUE, arg.name)
        for anchor in anchors
        for node in anchor.walk()
        for arg in node.args
        if arg.name
    }
    used = (arg for build in moved for arg in build.args if not isinstance(arg, Build))
    doubtful = tuple(dict.fromkeys(arg for arg in used if arg not in available))
    return Home(tuple(anchor.name for anchor in anchors), doubtful, block)


def _with_homes(root: Build, homes: dict[Build, Home]) -> Build:
    rebuilt: dict[Result, Result] = {}
    for build in root.walk():
        args = tuple(rebuilt.get(arg, arg) for arg in build.args)
        rebuilt[build] = last = replace(build, args=args, home=homes.get(build))
    return last


def _homeless(span: Span) -> Mistake:
    message = "there is no one place where this result's new loads are known to be safe"
    hint = "load from a memory that a matched load reads, and do not nest two memories"
    return Mistake("placement", span, message, hint)
