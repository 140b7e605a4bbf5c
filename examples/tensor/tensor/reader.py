"""An ONNX graph as a function of the `graph` target."""

from __future__ import annotations

from typing import Any

import onnx
from onnx import helper, numpy_helper

from dslc.ssa.ir import Value
from dslc.ssa.target import Target
from tensor.generated.graph.ops import RecordProduct
from tensor.helpers import Weights

ACTIVATIONS = ("Relu", "Sigmoid", "Tanh")
_FIRST_OPSET = 12  # the first with Einsum


def needed_names(node: onnx.NodeProto) -> list[str]:
    """Its inputs, then the outer values that its subgraphs use."""
    captured: list[str] = []
    for attribute in node.attribute:
        for graph in (attribute.g, *attribute.graphs):
            own = {value.name for value in (*graph.input, *graph.initializer)}
            own |= {name for inner in graph.node for name in inner.output}
            own |= {sparse.values.name for sparse in graph.sparse_initializer}
            used = [name for inner in graph.node for name in needed_names(inner)]
            used += [output.name for output in graph.output]
            captured += [name for name in used if name and name not in own]
    return [*node.input, *dict.fromkeys(captured)]


class Reader:
    def __init__(self, model: onnx.ModelProto, target: Target) -> None:
        graph = model.graph
        # An initializer that is also an input is only a default, so is not a weight.
        inputs = [value.name for value in graph.input]
        inputs += [sparse.values.name for sparse in graph.sparse_initializer]
        self._constants = {t.name: t for t in graph.initializer if t.name not in inputs}
        self._float_shapes = _float_shapes(model)
        self._modern = any(
            opset.domain in ("", "ai.onnx") and opset.version >= _FIRST_OPSET
            for opset in model.opset_import
        )
        results = ["Tensor"] * len(graph.output)
        self._build = target.builder("model", ["Tensor"] * len(inputs), results)
        self._values = {name: self._build.arg(i, name) for i, name in enumerate(inputs)}
        self._values[""] = self._new("Absent")
        for name, tensor in self._constants.items():
            self._values[name] = self._new(
                "Weight", aux=Weights(name, tuple(tensor.dims))
            )
        for node in graph.node:
            self._read(node)
        self._build.ret(*(self._values[output.name] for output in graph.output))
        self.function = self._build.finish()
        self.names: dict[Value, str] = {v: name for name, v in self._values.items()}

    def _new(self, op: str, *args: Value, **payloads: Any) -> Value:
        return self._build.value(op, "Tensor", *args, **payloads)

    def _read(self, node: onnx.NodeProto) -> None:
        args = [self._values[name] for name in needed_names(node)]
        standard = self._modern and node.domain in ("", "ai.onnx")
        if standard and (known := self._known(node, args)):
            self._values[node.output[0]] = known
            return
        if (
            standard
            and node.op_type == "Constant"
            and node.attribute[0].name == "value"
        ):
            self._constants[node.output[0]] = node.attribute[0].t
        whole = self._build.value(
            "Unknown", "Outputs", *args, aux=node.SerializeToString()
        )
        for i, name in enumerate(node.output):
            if name:
                self._values[name] = self._new("Output", whole, auxint=i)

    def _known(self, node: onnx.NodeProto, args: list[Value]) -> Value | None:
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        given = [name for name in node.input if name]
        # The fused kernels exist for float32 only.
        shapes = [self._float_shapes[n] for n in given if n in self._float_shapes]
        floats = len(shapes) == len(given)
        match node.op_type:
            case "SequenceConstruct":
                return self._new("Tuple", *args)
            case "SequenceAt" if node.input[1] in self._constants:
                index = int(
                    numpy_helper.to_array(self._constants[node.input[1]]).item()
                )
                return self._new(
                    "GetElement", *args, auxint=index, aux=node.SerializeToString()
                )
            case "Transpose" if "perm" in attributes:
                return self._new("Transpose", *args, aux=tuple(attributes["perm"]))
            case "Transpose" if floats:
                return self._new(
                    "Transpose", *args, aux=tuple(range(len(shapes[0])))[::-1]
                )
            case "Add":
                return self._new("Add", *args)
            case name if name in ACTIVATIONS:
                return self._new("Activate", *args, auxint=name)
            case "MatMul" if floats and len(shapes[0]) == len(shapes[1]) >= 2:
                product = RecordProduct(False, False, len(shapes[0]), shapes[1][-1])
                return self._new("BatchMatMul", *args, aux=product)
            case "Gemm" if floats and len(given) == 3:
                if attributes.get("alpha", 1) != 1 or attributes.get("beta", 1) != 1:
                    return None
                x, y = (bool(attributes.get(name)) for name in ("transA", "transB"))
                product = RecordProduct(x, y, 2, shapes[1][0 if y else 1])
                return self._new("FusedMatMul", *args, auxint="Linear", aux=product)
            case "Conv" if floats:
                message = node.SerializeToString()
                if len(given) == 2:
                    return self._new("Conv", *args[:2], aux=message)
                return self._new("FusedConv", *args, auxint="Linear", aux=message)
        return None


def _float_shapes(model: onnx.ModelProto) -> dict[str, list[int]]:
    """The shapes of the float32 values whose rank is known. An unknown size is -1."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    float32 = onnx.TensorProto.FLOAT
    shapes = {t.name: list(t.dims) for t in graph.initializer if t.data_type == float32}
    for value in (*graph.input, *graph.value_info, *graph.output):
        of = value.type.tensor_type
        if of.elem_type == float32 and of.HasField("shape"):
            shapes[value.name] = [dim.dim_value or -1 for dim in of.shape.dim]
    return shapes
