"""A function of the `graph` target, written back into the model that it came from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import onnx
from onnx import helper

from dslc.ssa.ir import Function, Value
from tensor.reader import needed_names

FUSED_DOMAIN = "com.microsoft"  # ONNX itself has no op with an activation fused in


class Writer:
    def __init__(self, original: onnx.ModelProto, names: dict[Value, str]) -> None:
        """A rewritten value keeps its identity, and so its name."""
        self.model = onnx.ModelProto()
        self.model.CopyFrom(original)
        self._graph = self.model.graph
        self._names: dict[Value, str] = dict(names)
        self._weights = {tensor.name: tensor for tensor in original.graph.initializer}
        self._defined: set[str] = set()

    def write(self, function: Function) -> onnx.ModelProto:
        graph = self._graph
        del graph.node[:], graph.initializer[:]
        graph.initializer.extend(
            self._weights[i.name] for i in graph.input if i.name in self._weights
        )
        for value in function.values():
            self._write(value)
        described = [info for info in graph.value_info if info.name in self._defined]
        del graph.value_info[:]
        graph.value_info.extend(described)
        domains = {opset.domain for opset in self.model.opset_import}
        if FUSED_DOMAIN in {node.domain for node in graph.node} - domains:
            self.model.opset_import.append(helper.make_opsetid(FUSED_DOMAIN, 1))
        return self.model

    def _name(self, value: Value) -> str:
        if value not in self._names:
            name = f"dslc_{value.id}"
            while name in self._names.values():
                name += "_"
            self._names[value] = name
        return self._names[value]

    def _write(self, value: Value) -> None:
        aux = value.aux
        match value.op.name:
            case "Weight":
                tensor = self._graph.initializer.add()
                tensor.CopyFrom(self._weights[aux.name])
                tensor.name, tensor.dims[:] = self._name(value), aux.dims
                self._defined.add(tensor.name)
            case "Unknown" | "GetElement":
                node = onnx.NodeProto.FromString(aux)
                count = len(node.input)
                self._bind(needed_names(node)[count:], value.args[count:])
                node.input[:] = map(self._name, value.args[:count])
                self._add(node)
            case "MakeResult":
                self._bind([output.name for output in self._graph.output], value.args)
            case "Tuple":
                self._node("SequenceConstruct", value)
            case "Transpose":
                self._node("Transpose", value, perm=aux)
            case "Add":
                self._node("Add", value)
            case "Activate":
                self._node(value.auxint, value)
            case "BatchMatMul":
                self._node("MatMul", value)
            case "Einsum":
                self._node("Einsum", value, equation=aux)
            case "FusedMatMul":
                self._fused("Gemm", value, transA=int(aux.adjX), transB=int(aux.adjY))
            case "Conv" | "FusedConv":
                attributes = onnx.NodeProto.FromString(aux).attribute
                self._fused(
                    "Conv",
                    value,
                    **{a.name: helper.get_attribute_value(a) for a in attributes},
                )

    def _fused(self, kind: str, value: Value, **attributes: Any) -> None:
        if value.auxint in (0, "Linear"):
            self._node(kind, value, **attributes)
        else:
            attributes |= {"activation": value.auxint, "domain": FUSED_DOMAIN}
            self._node(f"Fused{kind}", value, **attributes)

    def _node(self, kind: str, value: Value, **attributes: Any) -> None:
        inputs = list(map(self._name, value.args))
        self._add(helper.make_node(kind, inputs, [self._name(value)], **attributes))

    def _add(self, node: onnx.NodeProto) -> None:
        self._graph.node.append(node)
        self._defined.update(node.output)

    def _bind(self, names: Iterable[str], values: Sequence[Value]) -> None:
        """Outputs, and what subgraphs use, must keep their names even if folded away."""
        for name, value in zip(names, values, strict=True):
            if name != self._name(value) and name not in self._defined:
                self._add(helper.make_node("Identity", [self._name(value)], [name]))
