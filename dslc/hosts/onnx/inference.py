"""Runs ONNX's shape inference on a model or a node, without the weights."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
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
    proto = without_weights(model)
    stated = list(proto.graph.value_info)
    del proto.graph.value_info[:]
    inferred = _inferred(proto)
    is_stale = _contradicts(inferred, model.graph)
    if not is_stale and any(
        value.shape is not None for _, value in _pairs(inferred, model.graph)
    ):
        proto.graph.value_info.extend(stated)  # they may say what inference cannot find
        inferred = _inferred(proto)
    for found, value in _pairs(inferred, model.graph):
        value.type = value.type or found.type
        if is_stale or found.shape is not None:
            value.shape = found.shape


def _inferred(proto: onnx.ModelProto) -> ir.Graph:
    found = onnx.shape_inference.infer_shapes(proto, data_prop=True)
    return ir.serde.deserialize_graph(found.graph)


def _pairs(copy: ir.Graph, graph: ir.Graph) -> Iterator[tuple[ir.Value, ir.Value]]:
    """Each inner value, after its copy. What a graph says of its outputs is its interface."""
    for copied, node in zip(copy, graph, strict=True):
        for inner, own in zip(*map(scopes.subgraphs, (copied, node)), strict=True):
            yield from zip(inner.inputs, own.inputs, strict=True)
            yield from _pairs(inner, own)
        for found, value in zip(copied.outputs, node.outputs, strict=False):
            if value.shape is None or not value.is_graph_output():
                yield found, value


def _contradicts(inferred: ir.Graph, graph: ir.Graph) -> bool:
    """Whether a stated size is left over from before the sizes of the inputs were edited."""
    free = {size for value in graph.inputs for size in value.shape or ()}
    return any(
        type(stated) is int and size != stated and (type(size) is int or size in free)
        for found, value in _pairs(inferred, graph)
        for size, stated in zip(found.shape or (), value.shape or (), strict=False)
    )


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
