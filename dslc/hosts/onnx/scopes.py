"""The graphs of a model, and what each allows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import onnx_ir as ir

from dslc.hosts import memory

_GRAPH_KINDS = (ir.AttributeType.GRAPH, ir.AttributeType.GRAPHS)
_FREE_INITIALIZERS_SINCE = 4  # before this IR version, each had to be an input too


class Scope(NamedTuple):
    """A subgraph shares its opsets with the model or the function that it is in."""

    opsets: dict[str, int]
    takes_initializers: bool


SCOPES: WeakKeyDictionary[ir.Graph, Scope] = WeakKeyDictionary()
_GRAPHS: dict[Any, Any] = memory.descriptions()
_NAMES: dict[Any, Any] = memory.descriptions()


def graphs_of(model: ir.Model) -> list[ir.Graph]:
    """As `survey`, once for a whole pipeline."""
    if model not in _GRAPHS:
        _GRAPHS[model] = survey(model)
    graphs: list[ir.Graph] = _GRAPHS[model]
    return graphs


def survey(model: ir.Model) -> list[ir.Graph]:
    """Every graph, before those within it. Each is then in `SCOPES`."""
    is_free = model.ir_version >= _FREE_INITIALIZERS_SINCE
    found = _enter(model.graph, model.opset_imports, is_free)
    for function in model.functions.values():
        found += _enter(function.graph, function.opset_imports, False)
    return found


def _enter(graph: ir.Graph, opsets: dict[str, int], is_free: bool) -> list[ir.Graph]:
    inner = [
        each
        for node in graph
        if node.attributes.data
        for subgraph in subgraphs(node)
        for each in _enter(subgraph, opsets, is_free)
    ]
    SCOPES[graph] = Scope(opsets, is_free)
    return [graph, *inner]


def subgraphs(node: ir.Node) -> Iterator[ir.Graph]:
    for attribute in node.attributes.data.values():
        if attribute.type in _GRAPH_KINDS and not attribute.is_ref():
            held = attribute.value
            yield from held if type(held) is tuple else (held,)


def values_of(graph: ir.Graph) -> Iterator[ir.Value]:
    yield from graph.inputs
    yield from graph.initializers.values()
    for node in graph:
        yield from node.outputs


def unshadow(model: ir.Model) -> None:
    """Rename each value of a subgraph that has the name of one outside it.

    It might hide a value that a rewrite brings into use there, or clash with one that moves up.
    """
    graphs = graphs_of(model)
    for graph in graphs if len(graphs) > 1 else ():
        if inner := [*graph.subgraphs()]:
            taken = {value.name for value in values_of(graph)}
            for value in [value for each in inner for value in values_of(each)]:
                if value.name and value.name in taken:
                    value.name = fresh_name(model, value.name)


def fresh_name(model: ir.Model, wanted: str) -> str:
    """A name that no value or node of the model has."""
    if model not in _NAMES:
        graphs = graphs_of(model)
        named = [each for g in graphs for part in (g, values_of(g)) for each in part]
        _NAMES[model] = dict.fromkeys((each.name for each in named), 1)
    counts, name = _NAMES[model], wanted
    while name in counts:
        counts[wanted] += 1
        name = f"{wanted}_{counts[wanted]}"
    counts[name] = 1
    return name
