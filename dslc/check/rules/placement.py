"""Keeps rewrites of memory sound where no proof about values can see a fault."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from dslc.model import types
from dslc.model.expressions import Binary, Builtin, Const, Expr, Var
from dslc.model.rules import (
    ROOT_BLOCK,
    ROOT_VALUE,
    Build,
    Condition,
    Home,
    Pattern,
    Result,
)
from dslc.model.structural import PHI
from dslc.syntax.mistake import Mistake
from dslc.syntax.tree import Span


def _memory_of(node: Pattern) -> str | None:
    return node.args[-1].name if node.args and node.op.takes_memory else None


def _attribute(name: str, of: types.ExprType, value: str) -> Expr:
    return Builtin(of, name, (Var(types.VALUE, value),))


def skipped_stores(pattern: Pattern, result: Result) -> list[Condition]:
    """A result that goes on from an earlier memory must leave the later ones unused."""
    while isinstance(result, Build) and result.args:
        result = result.args[-1]
    chain = [pattern]
    while chain[-1].args and (chain[-1].op.gives_memory or not chain[-1].op.target):
        inner = chain[-1].args[-1]
        if inner.name and Var(types.VALUE, inner.name) == result:
            while chain and not chain[-1].op.gives_memory:
                chain.pop()
            return [_has_one_use(node) for node in chain[1:]]
        if not isinstance(inner, Pattern) or PHI in (inner.op, pattern.op):
            break
        chain.append(inner)
    return []


def _has_one_use(node: Pattern) -> Condition:
    uses = _attribute("Uses", types.INT32, node.name)
    test = Binary(types.BOOL, "==", uses, Const(types.INT32, 1))
    return Condition(test, f"the {node.op} has no other use", implicit=True)


def place(
    pattern: Pattern, result: Result, block: Expr | None, span: Span
) -> tuple[Result, list[Condition]]:
    """Give new loads their homes. `block` is the one written after `@`."""
    if not isinstance(result, Build):
        return result, []
    loads: dict[str, list[Build]] = {}
    for build in filter(_is_load, result.walk()):
        memory = build.args[-1]
        if isinstance(memory, Var):
            loads.setdefault(memory.name, []).append(build)
        elif not isinstance(memory, Build):
            raise _homeless(span)
    conditions: list[Condition] = []
    if block and not all(map(_may_move, result.walk())):
        test = Binary(types.BOOL, "==", block, Var(types.BLOCK, ROOT_BLOCK))
        text = "`@` names this block, since the result cannot move above a branch"
        conditions.append(Condition(test, text, implicit=True))
        block = None
    if block and len(loads) > 1:
        raise _homeless(span)
    homes: dict[Build, Home] = {}
    for memory_name, readers in loads.items():
        if block or _memory_of(pattern) != memory_name:
            anchors = _anchors(pattern, memory_name, conditions, span)
            moved = [b for top in ([result] if block else readers) for b in top.walk()]
            if not (homes.keys().isdisjoint(moved) and all(map(_may_move, moved))):
                raise _homeless(span)
            homes |= dict.fromkeys(moved, _home(anchors, moved, block))
    if block and not loads:
        homes = dict.fromkeys(result.walk(), _home([], result.walk(), block))
    return _with_homes(result, homes) if homes else result, conditions


def _is_load(build: Build) -> bool:
    op = build.op
    return op.takes_memory and bool(op.target) and not (op.gives_memory or op.is_block)


def _may_move(build: Build) -> bool:
    """A load may, since it goes where a matched one shows it to be safe."""
    op = build.op
    if any(isinstance(arg.type, types.ListType) for arg in build.args):
        return False  # nothing tells where spliced operands are available
    return op.is_speculatable or (
        _is_load(build) and op.is_pure and not op.restricts_operands
    )


def _dominating(node: Pattern) -> Iterator[Pattern]:
    """Yield the matched values that surely run before this one: none below a phi."""
    yield node
    for arg in node.args if node.op is not PHI else ():
        if isinstance(arg, Pattern):
            yield from _dominating(arg)


def _anchors(
    pattern: Pattern, memory: str, conditions: list[Condition], span: Span
) -> list[Pattern]:
    users = [node for node in _dominating(pattern) if _memory_of(node) == memory]
    if readers := [node for node in users if not node.op.gives_memory]:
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
        for node in _dominating(anchor)
        for arg in node.args
        if arg.name and node.op is not PHI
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
    hint = "load from a memory that a matched load reads, at an address that is safe to compute there"
    return Mistake("placement", span, message, hint)
