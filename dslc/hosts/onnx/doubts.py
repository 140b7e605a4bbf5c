"""Marks the shapes that ONNX's inference may have got wrong, so that no rule reads them.

A model may state such a shape itself, since exporters save what inference finds.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import onnx_ir as ir

from dslc.hosts.onnx import constants
from dslc.hosts.onnx.scopes import SCOPES, subgraphs

_MARK = "dslc.doubted"
_SUSPECTS = frozenset({"Slice", "DFT"})


def is_doubted(value: ir.Value) -> bool:
    return _MARK in value.meta


def mark_graphs(graphs: Sequence[ir.Graph]) -> None:
    """`graphs` are those of a model, each before those within it."""
    if any(
        node.op_type in _SUSPECTS and _misleads(node, SCOPES[graph].opsets)
        for graph in graphs
        for node in graph
    ):
        for graph in graphs:
            for node in graph:
                mark_node(node, SCOPES[graph].opsets)


def mark_node(node: ir.Node, opsets: Mapping[str, int]) -> None:
    """Doubt its outputs if it misleads inference, or reads a value that is doubted."""
    found = _misleads(node, opsets) or any(map(is_doubted, filter(None, node.inputs)))
    for graph in subgraphs(node):
        for value in graph.inputs if found else ():
            value.meta[_MARK] = True
        for inner in graph:
            mark_node(inner, opsets)
        found = found or any(map(is_doubted, graph.outputs))
    for value in node.outputs if found else ():
        value.meta[_MARK] = True


def _misleads(node: ir.Node, opsets: Mapping[str, int]) -> bool:
    def varying(values: Sequence[ir.Value | None]) -> list[ir.Value]:
        return [x for x in filter(None, values) if constants.tensor_of(x) is None]

    if node.domain or node.op_type not in _SUSPECTS:
        return False
    # These two give their result the name of the size that they change.
    is_named = any(x and x.shape and not x.shape.is_static() for x in node.inputs[:1])
    if node.op_type == "DFT":
        return is_named and bool(varying(node.inputs[1:2]))
    if is_named and opsets.get("") == 10:
        return True
    # Axes or steps of unknown shape are taken to be left out, if the bounds are constants.
    return not varying(node.inputs[1:3]) and any(
        x.shape is None for x in varying(node.inputs[3:])
    )
