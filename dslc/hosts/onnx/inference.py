"""Runs ONNX's shape inference on a model or a node, without the weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import onnx
import onnx_ir as ir

from dslc.hosts.onnx import constants, scopes


def without_weights(model: ir.Model) -> onnx.ModelProto:
    """The model with its weights as inputs, like the initializers that an input overrides."""
    graph, kept, weights = model.graph, list[ir.Value](), list[ir.Value]()
    for value in graph.initializers.values():
        if not value.is_graph_input() and (tensor := value.const_value) is not None:
            if constants.is_small(tensor):
                kept.append(value)
            else:
                weights.append(constants.value_of(tensor))
                weights[-1].name, weights[-1].const_value = value.name, None
    view: Any = ir.GraphView(
        (*graph.inputs, *weights),
        graph.outputs,
        nodes=graph,
        initializers=kept,
        opset_imports=graph.opset_imports,
        name=graph.name or "main",
    )
    functions = list(model.functions.values())
    light = ir.Model(view, ir_version=model.ir_version, functions=functions)
    return ir.serde.serialize_model(light)


def infer_shapes(model: ir.Model) -> None:
    """Give each value of the graph and its subgraphs the type and shape that ONNX finds."""
    inferred = onnx.shape_inference.infer_shapes(without_weights(model), data_prop=True)
    _copy_types(ir.serde.deserialize_graph(inferred.graph), model.graph)


def _copy_types(source: ir.Graph, graph: ir.Graph) -> None:
    pairs = list(zip(source.inputs, graph.inputs, strict=False))
    for inferred, node in zip(source, graph, strict=True):
        pairs += zip(inferred.outputs, node.outputs, strict=False)
        for inner in zip(
            scopes.subgraphs(inferred), scopes.subgraphs(node), strict=True
        ):
            _copy_types(*inner)
    for found, value in pairs:
        value.type = value.type or found.type
        # What a model says of its outputs is its interface, and stays.
        if found.shape is not None and (
            value.shape is None or not value.is_graph_output()
        ):
            value.shape = found.shape


def infer_node(node: ir.Node, schema: Any, opsets: Mapping[str, int]) -> None:
    """Give a new node's outputs their types, if those of its inputs are known."""
    if not isinstance(schema, onnx.defs.OpSchema):
        return
    types, data = dict[str, onnx.TypeProto](), dict[str, onnx.TensorProto]()
    for value in filter(None, node.inputs):
        name, tensor = value.name or "", constants.tensor_of(value)
        typed = value if tensor is None else constants.value_of(tensor)
        if typed.type is None:
            return
        types[name] = ir.serde.serialize_value(typed, name=name).type
        if tensor is not None and constants.is_small(tensor):
            data[name] = ir.serde.serialize_tensor(tensor)
    imports = [onnx.helper.make_opsetid(*each) for each in opsets.items()]
    try:
        found = onnx.shape_inference.infer_node_outputs(
            schema, ir.serde.serialize_node(node), types, data, opset_imports=imports
        )
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return  # the rule is wrong, which is for `verify` to say
    for output in node.outputs:
        if of := found.get(output.name or ""):
            output.type = ir.serde.deserialize_type_proto_for_type(of)
            output.shape = ir.serde.deserialize_type_proto_for_shape(of)
