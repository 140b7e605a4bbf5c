"""Marks the shapes that ONNX's inference may have got wrong, so that no rule reads them.

A model may state such a shape itself, since exporters save what inference finds.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import onnx_ir as ir

from dslc.hosts.onnx.pitfalls import PITFALLS
from dslc.hosts.onnx.scopes import SCOPES, graphs_of, subgraphs

_MARK = "dslc.doubted"


def is_doubted(value: ir.Value) -> bool:
    return _MARK in value.meta


def mark_model(model: ir.Model) -> None:
    graphs = graphs_of(model)
    if not any(
        node.op_type in PITFALLS and _misleads(node, SCOPES[graph].opsets)
        for graph in graphs
        for node in graph
    ):
        return
    callees: set[ir.OperatorIdentifier] = set()  # inference looks into a function
    while True:
        for graph in graphs:
            for node in graph:
                _mark(node.outputs if node.op_identifier() in callees else ())
        for graph in graphs:
            for node in graph:
                mark_node(node, SCOPES[graph].opsets)
        functions = model.functions.items()
        found = {name for name, f in functions if any(map(is_doubted, f.outputs))}
        if found == callees:
            return
        callees = found


def mark_node(node: ir.Node, opsets: Mapping[str, int]) -> None:
    """Doubt its outputs if it misleads inference, or reads a value that is doubted."""
    found = _misleads(node, opsets) or any(map(is_doubted, filter(None, node.inputs)))
    for graph in subgraphs(node):
        _mark(graph.inputs if found else ())
        for inner in graph:
            mark_node(inner, opsets)
        found = found or any(map(is_doubted, graph.outputs))
    _mark(node.outputs if found else ())


def _mark(values: Sequence[ir.Value]) -> None:
    for value in values:
        value.meta[_MARK] = True


def _misleads(node: ir.Node, opsets: Mapping[str, int]) -> bool:
    test = None if node.domain else PITFALLS.get(node.op_type)
    return test is not None and test(node, opsets.get("", 0))
