"""Runs ONNX's shape inference on a model or a node, without the weights."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import onnx
import onnx_ir as ir

from dslc.hosts import memory
from dslc.hosts.onnx import constants, doubts, pitfalls, scopes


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
    """Give each value of the graph and its subgraphs the type and shape that ONNX finds.

    What is stated of outputs and in subgraphs is kept but not believed. Runtimes do not hold
    a model to it, and it often tells of one input, or of a loop's first turn.
    """
    proto, stated = _without_claims(model)
    inferred = _inferred(proto)
    is_stale = _contradicts(inferred, model.graph)
    if stated and not is_stale:
        proto.graph.value_info.extend(stated)  # they may say what inference cannot find
        inferred = _inferred(proto)
    before = {}
    for found, value in _pairs(inferred, model.graph):
        value.type = value.type or found.type
        is_interface = value.is_graph_output() or value.is_graph_input()
        is_believed = not is_interface and value.graph is model.graph
        if is_stale and not is_interface:
            value.shape = None
        before[value] = value.shape
        if not is_believed:
            pitfalls.believe(value, found.shape)
        if found.shape is not None and (is_believed or value.shape is None):
            value.shape = found.shape
    # A runtime might act on a wrong shape that was saved with the model.
    memory.forget()
    doubts.mark_model(model)
    memory.forget()
    for value in filter(doubts.is_doubted, before):
        value.shape = before[value]


def _without_claims(
    model: ir.Model,
) -> tuple[onnx.ModelProto, list[onnx.ValueInfoProto]]:
    """The model with only the shapes of its inputs, and those of the main graph's inner values."""
    proto, graphs = without_weights(model), scopes.survey(model)
    if len(graphs) > 1 + len(model.functions):
        proto = _with_bare_subgraphs(proto)
    stated = list(proto.graph.value_info)
    del proto.graph.value_info[:]
    for output, value in zip(proto.graph.output, model.graph.outputs, strict=True):
        if value.producer() and output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    # Inference must not give a new size any name that the model has.
    shapes = (value.shape or () for each in graphs for value in scopes.values_of(each))
    names = {str(size) for shape in shapes for size in shape if type(size) is not int}
    taken = onnx.helper.make_tensor_value_info("#", onnx.TensorProto.FLOAT, [*names])
    proto.graph.value_info.append(taken)
    return proto, stated


def _with_bare_subgraphs(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Inference also mixes up the contents of values that share a name, as in two branches."""
    copy = ir.serde.deserialize_model(proto)
    outermost = {copy.graph, *(each.graph for each in copy.functions.values())}
    for i, graph in enumerate(scopes.survey(copy)):
        for value in () if graph in outermost else [*scopes.values_of(graph)]:
            value.name = value.name and f"{value.name}#{i}"
            if not value.is_initializer():
                value.shape = None
    return ir.serde.serialize_model(copy)


def _inferred(proto: onnx.ModelProto) -> ir.Graph:
    found = onnx.shape_inference.infer_shapes(proto, data_prop=True)
    return ir.serde.deserialize_graph(found.graph)


def _pairs(copy: ir.Graph, graph: ir.Graph) -> Iterator[tuple[ir.Value, ir.Value]]:
    """Each output of a node and input of a subgraph, after its copy."""
    for copied, node in zip(copy, graph, strict=True):
        for inner, own in zip(*map(scopes.subgraphs, (copied, node)), strict=True):
            yield from zip(inner.inputs, own.inputs, strict=True)
            yield from _pairs(inner, own)
        yield from zip(copied.outputs, node.outputs, strict=False)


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
        typed = ir.Value(type=typed.type, shape=pitfalls.believed_shape(typed))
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
