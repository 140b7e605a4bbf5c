"""Which tensors of a graph share memory, and which of them something writes to."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import torch
from torch._ops import OpOverload
from torch.export import ExportedProgram

from dslc.hosts.torch import schemas

# These update their running statistics, though their schemas do not say so.
_UPDATING = ("training", "use_input_stats")
# These may give any operand or a view of it, though their schemas do not say so.
_UNMARKED_VIEWS = frozenset({
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_tensors", "cartesian_prod",
    "conj_physical", "data", "dequantize", "einsum", "flatten_dense_tensors", "lift",
    "meshgrid", "set", "sum_to_size", "to_dense", "unflatten_dense_tensors", "unsafe_chunk",
    "unsafe_split", "unsafe_split_with_sizes", "_to_cpu", "_unsafe_view",
})  # fmt: skip


@cache
def viewed(op: Any) -> int | None:
    """How many leading operands the result may share memory with. None is all."""
    if not isinstance(op, OpOverload):
        return int(op is operator.getitem)
    if op._opname in _UNMARKED_VIEWS:
        return None
    shares = any(each.alias_info for each in op._schema.returns)
    return int(shares or "dropout" in op._opname or op._opname == "type_as")


def _sources(node: Any) -> list[Any]:
    """The operands that a node may be a view of."""
    count = viewed(node.target)
    return [] if count == 0 else node.all_input_nodes[:count]


def gives_new_alias(root: Any, shared: Iterable[Any]) -> bool:
    """Whether the caller could tell, if a view of the `shared` nodes stood for `root`."""
    pending = list(shared)
    if not (pending and _escapes(root)):
        return False
    seen = {_sure_base(root)}
    for node in pending:
        if node not in seen:
            seen.add(node)
            pending += (sources := _sources(node))
            if not sources and _escapes(node, root):
                return True
    return False


def _sure_base(node: Any) -> Any:
    """The earliest node whose memory this one is known to share."""
    while sources := _sources(node):
        op = node.target
        # A composite op, such as `to` or `reshape`, may copy instead.
        may_copy = op is not operator.getitem and (
            not viewed(op) or op._can_decompose()
        )
        if may_copy and set(_storages(node)) != set(_storages(sources[0])):
            break
        node = sources[0]
    return node


def _escapes(node: Any, *apart_from: Any) -> bool:
    """Whether the caller may hold this node's memory: as an input, or as an output."""
    seen, pending = {node, *apart_from}, [node]
    for each in pending:
        if each.op in ("placeholder", "get_attr", "output"):
            return True
        for user in each.users:
            if (user.op == "output" or viewed(user.target) != 0) and user not in seen:
                seen.add(user)
                pending.append(user)
    return False


@cache
def may_write(op: Any) -> bool:
    if not isinstance(op, OpOverload):
        return op is not operator.getitem
    return op._schema.is_mutable or any(
        a.name in _UPDATING for a in schemas.arguments(op)
    )


def _reads_storage(op: Any) -> bool:
    """Whether it sees past its operand's own elements, and so tells a view from a copy."""
    return isinstance(op, OpOverload) and op._opname.startswith("as_strided")


def _written_by(node: Any) -> list[Any]:
    op = node.target
    # A submodule or a function, which may do anything.
    if not isinstance(op, OpOverload):
        touched = (node, *node.all_input_nodes)
        return [each for each in touched if any(True for _ in _storages(each))]
    pairs = list(zip(op._schema.arguments, schemas.given(node), strict=True))
    updates = any(a.name in _UPDATING and value for a, (_, value) in pairs)
    found: list[Any] = node.all_input_nodes[:1] if _reads_storage(op) else []
    for argument, (_, value) in pairs:
        if (argument.alias_info and argument.alias_info.is_write) or (
            updates and argument.name.startswith("running_")
        ):
            torch.fx.node.map_arg(value, found.append)
    return found


def _state(graph: Any, ir: Any) -> dict[Any, Any]:
    """The real weights and buffers, by their nodes. Fake ones may not show what they share."""
    found = {
        node: operator.attrgetter(node.target)(graph.owning_module)
        for node in graph.find_nodes(op="get_attr")
        if graph.owning_module is not None
    }
    if isinstance(ir, ExportedProgram):
        tensors = {**ir.state_dict, **ir.constants}
        inputs = graph.find_nodes(op="placeholder")
        for node, spec in zip(inputs, ir.graph_signature.input_specs, strict=True):
            found[node] = tensors.get(spec.target)
    return found


def in_signatures(ir: Any) -> set[Any]:
    """The nodes that a submodule's preserved call signature names."""
    calls = ir.module_call_graph[1:] if isinstance(ir, ExportedProgram) else ()
    kept = [call.signature for call in calls if call.signature]
    names = {spec.name for each in kept for spec in (*each.inputs, *each.outputs)}
    return {node for node in ir.graph.nodes if node.name in names} if names else set()


def _storages(node: Any, *real: Any) -> Iterator[int]:
    held = node.meta.get("val")
    for each in *real, *(held if isinstance(held, list | tuple) else (held,)):
        if isinstance(each, torch.Tensor):
            is_dense = each.layout is torch.strided
            yield each.untyped_storage()._cdata if is_dense else id(each)


def overwritten(graph: Any, ir: Any) -> set[Any]:
    """The nodes whose memory an in-place op may write to at any time, or `as_strided` reads."""
    nodes = list(graph.nodes)
    calls = [node for node in nodes if node.op.startswith("call_")]
    targets = {id(node.target): node.target for node in calls}
    writing = {
        key
        for key, target in targets.items()
        if may_write(target) or _reads_storage(target)
    }
    calls = [node for node in calls if id(node.target) in writing]
    pending = [written for node in calls for written in _written_by(node)]
    if not pending:
        return set()
    sharing, state = defaultdict(list), _state(graph, ir)
    for node in nodes:
        for storage in _storages(node, state.get(node)):
            sharing[storage].append(node)
    found = set()
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            for storage in _storages(node, state.get(node)):
                pending += sharing.pop(storage, ())
            pending += (user for user in node.users if node in _sources(user))
            pending += _sources(node)
    return found
