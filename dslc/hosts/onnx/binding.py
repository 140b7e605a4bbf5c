"""How rules read an `onnx_ir.Model`. A value is an `ir.Value`, and a tuple is its `ir.Node`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import onnx_ir as ir

from dslc.errors import DslcError
from dslc.hosts import memory
from dslc.hosts.editor import Editor
from dslc.hosts.host import UNTYPED, Contents, Form, Host
from dslc.hosts.onnx import constants, files, nodes
from dslc.hosts.onnx.attributes import Kind
from dslc.hosts.onnx.building import can_replace
from dslc.hosts.onnx.constants import ABSENT
from dslc.hosts.onnx.editor import OnnxEditor
from dslc.hosts.onnx.scopes import SCOPES
from dslc.hosts.target import import_for
from dslc.ssa.ops import SELECTORS, Op

_PLAIN_KINDS = frozenset({Kind.INT, Kind.INTS, Kind.STRING})


class _View(NamedTuple):
    """What a value is to a rule."""

    op: Op | None = None
    payloads: tuple[Any, Any] = (0, None)
    moved: tuple[ir.Value, ...] = ()  # operands that its node holds as attributes


_UNDESCRIBED = _View()


class Onnx(Host):
    suffixes = (".onnx",)
    is_binary = True

    def __init__(self, forms: Sequence[Form]) -> None:
        super().__init__(forms)
        self._views: dict[Any, _View] = memory.descriptions()
        self._alike: dict[Any, _View] = memory.descriptions()  # see `_describe_node`

    def op(self, value: Any) -> Op | None:
        return (self._views.get(value) or self._view(value)).op

    def payloads(self, value: Any) -> tuple[Any, Any]:
        return (self._views.get(value) or self._view(value)).payloads

    def name(self, value: Any) -> str | None:
        return op.name if (op := self.op(value)) else None

    def attributes(self, value: Any) -> Mapping[str, Any]:
        name = self.name(value)
        return self.forms[name].unpack(*self.payloads(value)) if name else {}

    def operands(self, value: Any) -> Sequence[Any]:
        op, _, moved = self._views.get(value) or self._view(value)
        if (node := nodes.node_of(value)) is None:
            return ()
        return (node,) if op in SELECTORS else _operands(node, moved)

    def _view(self, value: Any) -> _View:
        found = self._views[value] = self._describe(value)
        return found

    def _describe(self, value: Any) -> _View:
        if nodes.is_node(value):
            return self._describe_node(value)
        if value is ABSENT:
            return self._leaf("Absent", 0, None)
        node = value.producer()
        if node is None or (node.op_type == "Constant" and not node.domain):
            tensor = constants.tensor_of(value)
            return _UNDESCRIBED if tensor is None else self._leaf("Constant", 0, tensor)
        view = self._views.get(node) or self._view(node)
        if not view.op or not view.op.signatures[0].result.parts:
            return _UNDESCRIBED if value.index() else view
        index = value.index()
        return self._leaf(*((f"Select{index}", 0) if index < 2 else ("SelectN", index)))

    def _leaf(self, name: str, auxint: int, aux: Any = None) -> _View:
        form = self.forms.get(name)
        return _View(form.op, (auxint, aux)) if form else _UNDESCRIBED

    def _describe_node(self, node: ir.Node) -> _View:
        """Most nodes are just like an earlier one, but for their inputs."""
        if (graph := node.graph) is None or graph not in SCOPES:
            return _UNDESCRIBED
        opsets, inputs = SCOPES[graph].opsets, node.inputs
        held = [(a.name, a.type, a.value) for a in node.attributes.data.values()]
        if (
            len(node.outputs) > 1
            or None in inputs
            or node.device_configurations
            or not all(kind in _PLAIN_KINDS for _, kind, _ in held)
            or (not held and node.op_type == "Transpose")
        ):
            return self._read(node, opsets)
        key = node.op_identifier(), opsets.get(node.domain), len(inputs), *held
        if key not in self._alike:
            self._alike[key] = self._read(node, opsets)
        return self._alike[key]

    def _read(self, node: ir.Node, opsets: Mapping[str, int]) -> _View:
        if not (raised := nodes.raise_node(node, self.forms, opsets)):
            return _UNDESCRIBED
        form, given, moved = raised
        op, held = form.op, form.pack(given)
        types = [UNTYPED] * (1 + len(_operands(node, moved)))
        if held is None or self.widths(op, *types) is None:
            return _UNDESCRIBED
        if op.valid and not form.reads_options and not op.valid(*held, None):
            return _UNDESCRIBED
        return _View(op, held, moved)

    def users(self, value: Any) -> Sequence[Any]:
        """A use in a subgraph counts twice, since a loop may repeat it."""
        if nodes.is_node(value):
            return list(filter(nodes.is_used, value.outputs))
        found: list[Any] = [ABSENT] * value.is_graph_output()
        for node, _ in value.uses():
            is_tuple = (op := self.op(node)) and op.signatures[0].result.parts
            user = node if is_tuple or not node.outputs else node.outputs[0]
            found += [user] * (1 if node.graph is value.graph else 2)
        return found

    def block(self, value: Any) -> Any:
        return value.graph

    def same(self, first: Any, second: Any) -> bool:
        if first is second:
            return True
        tensor = constants.tensor_of(first)
        return tensor is not None and tensor is constants.tensor_of(second)

    def accepts(self, root: Any, result: Any) -> bool:
        return can_replace(self, root, result)

    def edit(self, ir_: Any) -> Editor:
        if not isinstance(ir_, ir.Model):
            raise DslcError(
                f"expected an onnx_ir.Model, not {type(ir_).__name__}; "
                "`onnx_ir.load` and `onnx_ir.from_proto` give one"
            )
        return OnnxEditor(self, ir_)

    def read(self, path: Path) -> Any:
        return files.load(path)

    def write(self, ir_: Any) -> bytes:
        return files.serialize(ir.serde.serialize_model(ir_))

    def files(self, ir_: Any, path: Path) -> Mapping[Path, Contents]:
        return files.contents(ir_, path)

    def check(self, ir_: Any) -> None:
        files.check(ir_)

    def evaluator(self) -> Any:
        return import_for("onnx", "dslc.hosts.onnx.evaluation.evaluator:OnnxEvaluator")(
            self
        )

    def size(self, ir_: Any) -> int:
        graphs = (ir_.graph, *ir_.functions.values())
        return sum(1 for graph in graphs for _ in graph.all_nodes())

    def label(self, value: Any) -> str:
        if constants.is_detached(value) and value is not ABSENT:
            tensor = value.const_value
            is_small = constants.is_small(tensor)
            return str(tensor.numpy().tolist() if is_small else f"Array{tensor.shape}")
        return str(value.name or "(Absent)")

    def labels(self, value: Any) -> Sequence[str]:
        node, label = nodes.node_of(value), self.label(value)
        return (node.name, label) if node and node.name else (label,)

    def show(self, value: Any) -> str:
        if (node := nodes.node_of(value)) is None:
            return self.label(value)
        parts = [self.label(each or ABSENT) for each in node.inputs]
        for name, each in node.attributes.items():
            is_large = each.type in (Kind.GRAPH, Kind.GRAPHS, Kind.TENSOR, Kind.TENSORS)
            held = list(each.value) if type(each.value) is tuple else each.value
            parts.append(f"{name}={'…' if is_large else repr(held)}")
        outputs = ", ".join(map(self.label, node.outputs))
        return f"{outputs} = {node.op_type}({', '.join(parts)})"


def _operands(node: ir.Node, moved: tuple[ir.Value, ...]) -> Sequence[Any]:
    inputs = node.inputs
    if not moved and None not in inputs:
        return inputs
    return nodes.present([ABSENT if x is None else x for x in (*inputs, *moved)])
