"""Makes small ONNX models for `verify`, and runs them a node at a time."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import onnx
import onnx_ir as ir

from dslc.hosts import memory
from dslc.hosts.evaluation.dice import Dice
from dslc.hosts.evaluation.evaluator import (
    Built,
    Call,
    Evaluator,
    Invalid,
    Perturb,
    Run,
    Undecided,
)
from dslc.hosts.evaluation.graphs import INPUT, Graph, Leaf, Node, Value
from dslc.hosts.evaluation.recipes import absent
from dslc.hosts.evaluation.tensors import SIGNED, UNSIGNED, Data, Tensor, tensors_in
from dslc.hosts.host import Form
from dslc.hosts.onnx import constants, nodes, schemas
from dslc.hosts.onnx.constants import ABSENT
from dslc.hosts.onnx.evaluation import engines, recipes
from dslc.hosts.onnx.evaluation.engines import Step
from dslc.hosts.onnx.inference import infer_shapes

_OLDEST_OPSET = 7  # that onnxruntime runs
_NEWEST_OPSET = min(schemas.NEWEST_OPSET, onnx.defs.onnx_opset_version())
_DTYPES = (
    "float32",
    "int64",
    "float64",
    "float16",
    "bfloat16",
    *SIGNED[1:],
    *UNSIGNED,
    "bool",
)
_UNRANKED, _OVERRIDING = "an input of unknown rank", "an input that overrides a default"
_INITIALIZER, _CONSTANT = "an initializer", "a Constant node"
_RECORDED, _INFERRED, _NAMED = (
    "",
    "shapes inferred",
    "shapes inferred, with named sizes",
)
_UNINFERRED = "no shapes inferred"


class Setting(NamedTuple):
    opset: int
    shapes: str  # what the model says of its inner values

    def __str__(self) -> str:
        return ", ".join(filter(None, (f"opset {self.opset}", self.shapes)))


class OnnxEvaluator(Evaluator):
    name = "onnxruntime"
    every_dtype = _DTYPES
    input_forms = (INPUT, _UNRANKED, _OVERRIDING)
    constant_forms = (_INITIALIZER, _CONSTANT)
    literals = ("Constant", "Absent")
    conversions = ("Cast", "CastLike", "Identity")
    fixed = recipes.FIXED
    recipes = recipes.RECIPES

    def settings(self, ops: Collection[str]) -> Sequence[Setting]:
        """The opsets at which one of the ops changes, and those just before."""
        changes = {
            schema.since_version
            for name in ops
            for schema in schemas.histories("").get(schemas.operator(name)[1], ())
        }
        edges = {
            _OLDEST_OPSET,
            _NEWEST_OPSET,
            *changes,
            *(each - 1 for each in changes),
        }
        return [
            Setting(opset, shapes)
            for opset in sorted(edges, reverse=True)
            if _OLDEST_OPSET <= opset <= _NEWEST_OPSET
            for shapes in (*[_RECORDED] * 4, _INFERRED, _NAMED, _UNINFERRED)
        ]

    def family(self, op: str) -> str:
        return schemas.operator(op)[1]

    def dtypes(self, call: Call) -> Sequence[str]:
        """Operands with one type variable have one dtype."""
        formal = _formal(call.form.op.name, len(call.operands))
        for i, operand in enumerate(call.operands):
            if _formal(call.form.op.name, i).variable == formal.variable:
                for held in tensors_in(operand.data):
                    return [held.dtype]
        if not formal.dtypes:
            raise Undecided
        return formal.dtypes

    def dtype_named(self, hint: Any) -> str | None:
        is_code = (
            type(hint) is int and hint and hint in onnx.TensorProto.DataType.values()
        )
        return engines.dtype_name(hint) if is_code else None

    def operand(self, call: Call) -> Leaf:
        dice, formal = call.dice, _formal(call.form.op.name, len(call.operands))
        if (
            formal.is_optional
            and len(call.operands) + 1 < call.count
            and dice.chance(0.2)
        ):
            return absent(call)
        leaf = super().operand(call)
        if not (formal.is_sequence and isinstance(held := leaf.data, Tensor)):
            return leaf
        shapes = (
            held.shape if dice.chance(0.8) else dice.shape()
            for _ in range(dice.randint(0, 3))
        )
        return Leaf([held, *(dice.contents(shape, held.dtype) for shape in shapes)])

    def literal(self, op: str, leaf: Leaf, dice: Dice) -> Leaf:
        if op == "Absent":
            return leaf if leaf.data is None else Leaf(None)
        if not isinstance(leaf.data, Tensor):
            raise Invalid
        if leaf.form in self.constant_forms:
            return leaf
        return replace(leaf, form=dice.choice(self.constant_forms), unknown=frozenset())

    def apply(self, call: Call) -> Data:
        inputs = [each.data for each in call.operands]
        if inputs and inputs[-1] is None:
            raise Invalid  # the binding would see fewer operands
        operands = [ABSENT if each is None else None for each in inputs]
        lowered = _lower(call.form, call.attributes, operands, _NEWEST_OPSET)
        recipes.check_specified(call)
        step = _step(lowered.schema, lowered.attributes, call.outputs)
        return _whole(call.form, engines.run(step, inputs)[0])

    def build(self, graph: Graph) -> Built:
        try:
            return _Builder(self, graph).model()
        finally:
            memory.forget()

    def run(self, ir_: Any, graph: Graph, perturb: Perturb | None = None) -> Run:
        gaps = []

        def execute(step: Step, inputs: list[Data]) -> list[Data]:
            if perturb:
                inputs = [perturb(x) if isinstance(x, Tensor) else x for x in inputs]
            outputs, has_kernel = engines.run(step, inputs)
            if not has_kernel:
                dtype = next((each.dtype for each in tensors_in(*inputs)), "anything")
                gaps.append(f"{step.schema.name} of {dtype}")
            return outputs

        return Run(_interpret(ir_, graph, execute), tuple(gaps))

    def run_elsewhere(self, ir_: Any, graph: Graph) -> Data:
        return _interpret(ir_, graph, engines.in_reference)


class _Formal(NamedTuple):
    variable: str
    dtypes: Sequence[str]
    is_optional: bool
    is_sequence: bool


@cache
def _formal(op: str, index: int) -> _Formal:
    schema = schemas.declared(*schemas.operator(op)[:2])
    if schema is None:
        raise Undecided
    formal = schema.inputs[min(index, len(schema.inputs) - 1)]
    spelled = {
        name: ir.DataType(engines.dtype_code(name)).name.lower() for name in _DTYPES
    }
    is_sequence = all(each.startswith("seq(") for each in formal.types)
    return _Formal(
        getattr(formal, "type_str", None) or formal.typeStr,  # onnxruntime's spelling
        [n for n in _DTYPES if any(f"({spelled[n]})" in each for each in formal.types)],
        schemas.is_optional(formal),
        is_sequence,
    )


def _opset_of(domain: str, opset: int) -> int:
    histories = schemas.histories(domain).values()
    return max((h[-1].since_version for h in histories), default=1) if domain else opset


def _lower(
    form: Form, attributes: Any, operands: Sequence[Any], opset: int
) -> nodes.Lowered:
    given = {
        k: _tensor(x) if isinstance(x, Tensor) else x for k, x in attributes.items()
    }
    domain = schemas.operator(form.op.name)[0]
    if not (lowered := nodes.lower(form, given, operands, _opset_of(domain, opset))):
        raise Invalid
    return lowered


def _step(schema: Any, attributes: Collection[ir.Attr], outputs: int) -> Step:
    return Step(schema, list(map(ir.serde.serialize_attribute, attributes)), outputs)


def _tensor(held: Tensor) -> ir.Tensor[Any]:
    return ir.Tensor(engines.to_numpy(held))


def _whole(form: Form, outputs: list[Data]) -> Data:
    return tuple(outputs) if form.op.signatures[0].result.parts else outputs[0]


def _input_name(index: int) -> str:
    return f"input{index}"


class _Builder:
    """Each value with users outside the match goes to an output, through an `Identity`."""

    def __init__(self, evaluator: OnnxEvaluator, graph: Graph) -> None:
        self.evaluator, self.graph = evaluator, graph
        self.opset, self.shapes = graph.setting
        self.made = ir.Graph([], [], nodes=[], opset_imports={"": self.opset}, name="g")
        self.values: dict[Value, Any] = {}
        leaves = (each for each in graph.ordered() if isinstance(each, Leaf))
        if any(x.unknown or x.form == _UNRANKED for x in leaves) and not self.shapes:
            self.shapes = _INFERRED

    def model(self) -> Built:
        graph = self.graph
        for i, value in enumerate(graph.ordered()):
            made = self.node(value) if isinstance(value, Node) else self.leaf(value, i)
            self.values[value] = made
        # The binding counts just the optional outputs that are used.
        tuples = (x for x in graph.ordered() if isinstance(x.data, tuple))
        for value in dict.fromkeys((graph.root, *graph.shared, *tuples)):
            if (made := self.values[value]) is not ABSENT:
                for each in made.outputs if isinstance(made, ir.Node) else [made]:
                    self.made.append(user := ir.Node("", "Identity", [each]))
                    self.made.outputs.append(user.outputs[0])
        model = ir.Model(self.made, ir_version=onnx.IR_VERSION)
        if self.shapes in (_INFERRED, _NAMED):
            try:
                infer_shapes(model)
            except Exception as error:
                raise Invalid from error
        return Built(model, self.values[graph.root])

    def leaf(self, leaf: Leaf, index: int) -> ir.Value:
        if (held := leaf.data) is None:
            return ABSENT
        if isinstance(held, Tensor) and leaf.form in self.evaluator.constant_forms:
            if leaf.form == _CONSTANT:
                node = ir.Node(
                    "", "Constant", [], [ir.AttrTensor("value", _tensor(held))]
                )
                return self.append(node, held)[0]
            value = constants.value_of(_tensor(held))
            value.name = f"constant{index}"
            self.made.register_initializer(value)
            return value
        value = _annotate(ir.Value(name=_input_name(index)), held)
        self.made.inputs.append(value)
        if isinstance(held, Tensor):
            sizes: list[Any] = list(held.shape)
            for i in leaf.unknown.intersection(range(len(sizes))):
                sizes[i] = f"n{sizes[i]}" if self.shapes == _NAMED else None
            value.shape = None if leaf.form == _UNRANKED else ir.Shape(sizes)
            if leaf.form == _OVERRIDING:  # a rule that trusts the default goes wrong
                value.const_value = _tensor(held.holding(held.array == 0))
                self.made.register_initializer(value)
        return value

    def node(self, node: Node) -> Any:
        operands = [self.values[each] for each in node.operands]
        if node.part is not None:
            return operands[0].outputs[node.part]
        form = self.evaluator.host.forms[node.op]
        schema, attributes, count = _lower(form, node.attributes, operands, self.opset)
        self.made.opset_imports[schema.domain] = _opset_of(schema.domain, self.opset)
        inputs = [None if each is ABSENT else each for each in operands[:count]]
        outputs = nodes.count_outputs(form)
        made = ir.Node(
            schema.domain, schema.name, inputs, attributes, num_outputs=outputs
        )
        results = self.append(made, node.data)
        return made if isinstance(node.data, tuple) else results[0]

    def append(self, node: ir.Node, held: Data) -> Sequence[ir.Value]:
        self.made.append(node)
        if self.shapes == _RECORDED:
            parts = held if isinstance(held, tuple) else (held,)
            for value, part in zip(node.outputs, parts, strict=True):
                _annotate(value, part)
        return node.outputs


def _annotate(value: ir.Value, held: Data) -> ir.Value:
    if isinstance(held, Tensor):
        value.type = ir.TensorType(ir.DataType(engines.dtype_code(held.dtype)))
        value.shape = ir.Shape(held.shape)
    elif held:
        value.type = ir.serde.deserialize_type_proto_for_type(
            engines.type_of(held, False)
        )
    return value


def _interpret(
    model: ir.Model, graph: Graph, execute: Callable[[Step, list[Data]], list[Data]]
) -> Data:
    """The first outputs are the root's."""
    given = {_input_name(i): value.data for i, value in enumerate(graph.ordered())}
    known: dict[ir.Value | None, Data] = {None: None}
    for value in model.graph.initializers.values():
        if value.const_value is not None:
            known[value] = engines.from_numpy(value.const_value.numpy())
    known |= {value: given[value.name or ""] for value in model.graph.inputs}
    for node in model.graph:
        if not known.keys() >= set(node.inputs):
            raise Invalid(f"{node.op_type}: an input is not defined before it")
        inputs = [known[each] for each in node.inputs]
        if (constant := constants.tensor_of(node.outputs[0])) is not None:
            outputs = [engines.from_numpy(constant.numpy())]
        elif node.outputs[0].is_graph_output() and node.op_type == "Identity":
            outputs = inputs
        else:
            opset = model.opset_imports.get(node.domain, 0)
            if (schema := schemas.schema(node.domain, node.op_type, opset)) is None:
                if node.op_type not in schemas.histories(node.domain):
                    raise Undecided
                raise Invalid(f"opset {opset} has no {node.op_type}")
            outputs = execute(
                _step(schema, node.attributes.values(), len(node.outputs)), inputs
            )
        known.update(zip(node.outputs, outputs, strict=False))
    found, root = [known[value] for value in model.graph.outputs], graph.root.data
    return tuple(found[: len(root)]) if isinstance(root, tuple) else found[0]
