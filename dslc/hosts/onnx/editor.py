"""How a pass changes an `onnx_ir.Model`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import onnx_ir as ir

from dslc.hosts import memory
from dslc.hosts.editor import Editor, Matcher, operand_key
from dslc.hosts.host import Host, New
from dslc.hosts.onnx import (
    building,
    constants,
    doubts,
    inference,
    nodes,
    schemas,
    scopes,
)
from dslc.hosts.onnx.constants import ABSENT
from dslc.hosts.onnx.scopes import SCOPES
from dslc.ssa.ops import SELECTORS, MakeTuple, Op, Select0, Select1

_MARKED: dict[Any, Any] = memory.descriptions()  # models, once for a whole pipeline
_UNSHADOWED: dict[Any, Any] = memory.descriptions()  # likewise, at the first rewrite


class OnnxEditor(Editor):
    def __init__(self, host: Host, model: ir.Model) -> None:
        super().__init__(host, model)
        self._graphs = scopes.graphs_of(model)
        if model not in _MARKED:
            _MARKED[model] = True
            doubts.mark_model(model)
        self._result: New | None = None  # of the rule that is firing
        self._placed: dict[ir.Value, ir.Value] = {}  # its constants
        self._replaced: set[ir.Value] = set()  # outputs of nodes that have others

    def values(self) -> list[Any]:
        found: list[Any] = []
        for graph in self._graphs:
            found += graph.initializers.values()
            for node in graph:
                found += self._values_of(node)
        return found

    def _values_of(self, node: ir.Node) -> Sequence[Any]:
        outputs = node.outputs
        if len(outputs) == 1:
            return outputs
        if (op := self.host.op(node)) and op.signatures[0].result.parts:
            return node, *filter(nodes.is_used, outputs)
        return outputs[:1]

    def candidates(
        self, matchers: Mapping[Op, Matcher]
    ) -> Iterable[tuple[Any, Matcher]]:
        """Most nodes are passed over by their op types alone."""
        wanted = {schemas.operator(op.name)[1] for op in matchers}
        if "Constant" in wanted or not SELECTORS.isdisjoint(matchers):
            yield from super().candidates(matchers)
            return
        for node in [n for graph in self._graphs for n in graph if n.op_type in wanted]:
            for value in self._values_of(node) if node.graph is not None else ():
                if (op := self.host.op(value)) and op in matchers:
                    yield value, matchers[op]

    def keyed(self) -> Iterable[tuple[Any, tuple[Any, ...]]]:
        """Of the initializers, only shapes and axes are shared: others may yet be trained."""
        host = self.host
        for value in self.values():
            op = None if self.is_erased(value) else host.op(value)
            if not op or op in SELECTORS:
                continue
            if op.name != "Constant":
                operands = operand_key(op, host.operands(value))
                yield value, (op, value.graph, host.payloads(value), operands)
            elif value.producer() or value.dtype is ir.DataType.INT64:
                yield value, (op, value.graph, id(constants.tensor_of(value)))

    def apply(self, root: Any, result: Any) -> list[New]:
        if self.ir not in _UNSHADOWED:
            _UNSHADOWED[self.ir] = True
            scopes.unshadow(self.ir)
        self._result = result
        self._placed.clear()
        return super().apply(root, result)

    def build(self, new: New, operands: Sequence[Any], root: Any) -> Any:
        if new.op is MakeTuple:
            return tuple(operands)
        if new.op in SELECTORS:
            index = {Select0: 0, Select1: 1}.get(new.op, new.auxint)
            return self._named(operands[0].outputs[index], root)
        if new.op.name == "Absent":
            return ABSENT
        if new.op.name == "Constant":
            return constants.detached(new.aux)
        form, scope = self.host.forms[new.op.name], SCOPES[root.graph]
        lowered = building.lower(form, new, list(operands), scope)
        assert lowered, "`accepts` has seen to this"
        inputs = [self._place(each, root) for each in operands[: lowered.inputs]]
        domain, op_type, _ = schemas.operator(new.op.name)
        count = nodes.count_outputs(form)
        node = ir.Node(domain, op_type, inputs, lowered.attributes, num_outputs=count)
        opset = scope.opsets.setdefault(domain, 1)
        self.ir.opset_imports.setdefault(domain, opset)  # for a function's nodes too
        is_root = new is self._result
        self._insert(node, root, is_root)
        if not is_root or count > 1:
            inference.infer_node(node, lowered.schema, scope.opsets)
        doubts.mark_node(node, scope.opsets)
        return node if count > 1 else node.outputs[0]

    def _insert(self, node: ir.Node, root: Any, is_root: bool) -> None:
        """Put a new node before the root, and name it after the root."""
        graph, old = root.graph, nodes.node_of(root)
        # A node with several outputs may outlive one of them.
        is_heir = is_root and (old is root or len(getattr(old, "outputs", ())) == 1)
        if is_heir and old:
            node.name = old.name
        else:
            node.name = self._fresh(old or root, node.op_type)
        for output in node.outputs:
            is_named = is_heir and old is not root
            output.name = root.name if is_named else self._fresh(node, "output")
        if old:
            node.doc_string = old.doc_string
            node.metadata_props.update(old.metadata_props)
        if first := old or next(iter(graph), None):
            graph.insert_before(first, node)
        else:
            graph.append(node)
        if is_heir and old and old.name is None:
            node.name = None

    def _fresh(self, after: Any, suffix: str) -> str:
        wanted = f"{after.name}_{suffix}" if after.name else suffix
        return scopes.fresh_name(self.ir, wanted)

    def _named(self, output: ir.Value, root: Any) -> ir.Value:
        """An output that was left out has no name."""
        output.name = output.name or self._fresh(root, "output")
        return output

    def _place(self, value: ir.Value, root: Any, as_node: bool = False) -> Any:
        """The value as an input. A constant that is in no graph is put in the root's."""
        if value is ABSENT or not constants.is_detached(value):
            return None if value is ABSENT else value
        if value not in self._placed:
            placed = constants.value_of(tensor := constants.copy_of(value.const_value))
            if as_node or not SCOPES[root.graph].takes_initializers:
                held = ir.AttrTensor("value", tensor)
                placed.const_value = None
                node = ir.Node("", "Constant", (), [held], outputs=[placed])
                self._insert(node, root, is_root=False)
            else:
                placed.name = self._fresh(root, "constant")
                root.graph.register_initializer(placed)
            self._placed[value] = placed
        return self._placed[value]

    def replace(self, old: Any, value: Any, is_new: bool) -> None:
        if nodes.is_node(old):
            parts = value if type(value) is tuple else value.outputs
            for output, part in zip(old.outputs, parts, strict=False):
                if nodes.is_used(output):
                    is_fresh = is_new and type(value) is not tuple
                    part = (
                        part if constants.is_detached(part) else self._named(part, old)
                    )
                    self.replace(output, part, is_fresh)
            self.erase_unused(list(parts) if type(value) is tuple else [])
            return
        is_output = old.is_graph_output()
        if constants.is_detached(value):
            value, is_new = self._place(value, old, as_node=is_output), True
        elif is_new and self._result and self._result.op in SELECTORS:
            is_new = type(self._result.args[0]) is New
        heir = value
        if is_output and not building.can_rename(value, old):
            node = ir.Node("", "Identity", [value])
            self._insert(node, old, is_root=True)
            heir = node.outputs[0]
        if is_new or is_output:
            self._hand_over(old, heir)
        for node, index in old.uses():
            node.replace_input_with(index, value)
        if is_output:
            old.replace_all_uses_with(heir, replace_graph_outputs=True)

    def _hand_over(self, old: ir.Value, heir: ir.Value) -> None:
        """Give the heir the old value's name, and all that the model says about it."""
        name, node = old.name, old.producer()
        if node is None or len(node.outputs) > 1:  # it may stay for a while
            old.name = self._fresh(old, "unused")
        heir.name = name
        heir.type = old.type or heir.type
        heir.shape = heir.shape if old.shape is None else old.shape
        heir.doc_string = old.doc_string or heir.doc_string
        heir.metadata_props.update(old.metadata_props)
        heir.meta.update(old.meta)

    def erase(self, value: Any) -> None:
        node = nodes.node_of(value)
        if node is None:
            del value.graph.initializers[value.name]
        elif len(node.outputs) > 1 and self.host.op(value) in SELECTORS:
            self._replaced.add(value)
        else:
            self._remove(node)

    def _remove(self, node: ir.Node) -> None:
        assert node.graph is not None
        node.resize_inputs(0)
        node.graph.remove(node)
        for graph in scopes.subgraphs(node):
            self._graphs.remove(graph)
            graph.outputs.clear()
            for inner in graph:
                self._remove(inner)

    def is_erased(self, value: Any) -> bool:
        if type(value) is tuple or value.graph is None:
            return True
        return value in self._replaced and not nodes.is_used(value)

    def is_unused(self, value: Any) -> bool:
        if self.is_erased(value):
            return False
        if nodes.is_node(value):
            return not any(map(nodes.is_used, value.outputs))
        return not nodes.is_used(value)
