"""Which tensors of a graph share memory, and which of them something writes to."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Node

from dslc.hosts.torch import schemas

# These update their running statistics, though their schemas do not say so.
_UPDATING = ("training", "use_input_stats")


@cache
def is_view(op: Any) -> bool:
    """Whether the result of an op may be its first operand, or a part of it."""
    if not isinstance(op, OpOverload):
        return op is operator.getitem
    shares = any(each.alias_info for each in op._schema.returns)
    return shares or "dropout" in op._opname or op._opname == "type_as"


def base_of(node: Any) -> Any:
    """The node that made the memory which `node` may be a view of."""
    while is_view(node.target) and node.args and isinstance(node.args[0], Node):
        node = node.args[0]
    return node


def escapes(node: Any) -> bool:
    """Whether the caller may hold this node's memory: as an input, or as an output."""
    pending = [node]
    for each in pending:
        if each.op in ("placeholder", "get_attr", "output"):
            return True
        pending += (u for u in each.users if u.op == "output" or is_view(u.target))
    return False


@cache
def may_write(op: Any) -> bool:
    if not isinstance(op, OpOverload):
        return op is not operator.getitem
    return op._schema.is_mutable or any(
        a.name in _UPDATING for a in schemas.arguments(op)
    )


def _written_by(node: Any) -> list[Any]:
    op = node.target
    # A submodule or a function, which may do anything.
    if not isinstance(op, OpOverload):
        touched = (node, *node.all_input_nodes)
        return [each for each in touched if any(True for _ in _storages(each))]
    pairs = list(zip(op._schema.arguments, schemas.given(node), strict=True))
    updates = any(a.name in _UPDATING and value for a, (_, value) in pairs)
    found: list[Any] = []
    for argument, (_, value) in pairs:
        if (argument.alias_info and argument.alias_info.is_write) or (
            updates and argument.name.startswith("running_")
        ):
            torch.fx.node.map_arg(value, found.append)
    return found


def _storages(node: Any) -> Iterator[int]:
    held = node.meta.get("val")
    for each in held if isinstance(held, list | tuple) else (held,):
        if isinstance(each, torch.Tensor):
            is_dense = each.layout is torch.strided
            yield each.untyped_storage()._cdata if is_dense else id(each)


def overwritten(nodes: Iterable[Any]) -> set[Any]:
    """The nodes whose memory an in-place op may write to, at any time."""
    nodes = list(nodes)
    calls = [node for node in nodes if node.op.startswith("call_")]
    targets = {id(node.target): node.target for node in calls}
    writing = {key for key, target in targets.items() if may_write(target)}
    calls = [node for node in calls if id(node.target) in writing]
    pending = [written for node in calls for written in _written_by(node)]
    if not pending:
        return set()
    sharing = defaultdict(list)
    for node in nodes:
        for storage in _storages(node):
            sharing[storage].append(node)
    found = set()
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += (n for each in _storages(node) for n in sharing.pop(each, ()))
            pending += (
                u for u in node.users if is_view(u.target) and node in u.args[:1]
            )
            pending += node.all_input_nodes[:1] if is_view(node.target) else ()
    return found
