"""Makes small graphs of ATen ops for `verify`, and runs them eagerly."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
import torch._dynamo  # fake tensors load it, and would in each search's own process
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.fx.experimental import symbolic_shapes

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
from dslc.hosts.evaluation.tensors import Data, Tensor, tensor, tensors_in
from dslc.hosts.torch import aliases, recipes, schemas
from dslc.hosts.torch.schemas import Number

_NUMBER, _TRANSPOSED = "a Python number", "an input with its strides reversed"
_LITERALS = {"torch.bool": "bool", "torch.int": "int64", "torch.float": "float64"}
_CPU = torch.device("cpu")


class TorchEvaluator(Evaluator):
    name = "torch"
    input_forms = (INPUT, _TRANSPOSED)
    constant_forms = (_NUMBER,)
    literals = _LITERALS
    conversions = ("aten.to.dtype", "aten._to_copy.default", "aten.type_as.default")
    fixed = recipes.FIXED
    recipes = recipes.RECIPES

    def __init__(self, host: Any) -> None:
        super().__init__(host)
        torch.set_num_threads(1)  # `verify` has a process for each core

    def family(self, op: str) -> str:
        name = op.split(".")[1] if "." in op else op
        return name.removeprefix("_").removesuffix("_copy")

    def dtypes(self, call: Call) -> Sequence[str]:
        """Operands mostly have one dtype, though torch promotes them."""
        name, dice = call.next_name(), call.dice
        if name in ("condition", "mask"):
            return ["bool"]
        if name in ("index", "indices"):
            return ["int64", "int32"]
        given = list(tensors_in(*(each.data for each in call.operands)))
        if given and not dice.chance(0.3 * dice.daring):
            is_data = [
                n not in ("condition", "mask", "index", "indices")
                for n in call.form.operands
            ]
            if same := [
                x.dtype for x, keeps in zip(given, is_data, strict=False) if keeps
            ]:
                return same[:1]
        is_whole = call.op.startswith(("bitwise", "_and", "_or", "_xor", "gcd", "lcm"))
        return ["int64", *recipes.DTYPES] if is_whole else recipes.DTYPES

    def dtype_named(self, hint: Any) -> str | None:
        return hint if hint in recipes.DTYPES else None

    def expose(self, leaf: Leaf, dice: Dice) -> Leaf:
        if not isinstance(held := leaf.data, Tensor):
            return leaf
        if not held.shape and dice.chance(dice.constants):
            return replace(leaf, form=_NUMBER)
        form = _TRANSPOSED if dice.chance(dice.daring / 3) else INPUT
        # Dynamic sizes are slow to trace.
        hidden = (i for i in range(len(held.shape)) if dice.chance(0.5))
        is_dynamic = dice.hides and dice.chance(0.05)
        return Leaf(held, form, frozenset(hidden if is_dynamic else ()), leaf.is_free)

    def literal(self, op: str, leaf: Leaf, dice: Dice) -> Leaf:
        dtype, held = _LITERALS[op], leaf.data
        if not isinstance(held, Tensor) or not held.array.size:
            return Leaf(dice.contents((), dtype), _NUMBER)
        if (leaf.form, held.dtype, held.shape) == (_NUMBER, dtype, ()):
            return leaf
        return Leaf(tensor(held.array.flat[0], dtype), _NUMBER)

    def apply(self, call: Call) -> Data:
        operands = list(map(_native, call.operands))
        if operands and not any(
            isinstance(each, torch.Tensor) for each in operands[:2]
        ):
            raise Invalid  # no traced program calls an op on numbers alone
        function, args, kwargs = _call(
            call.form.op.name, call.attributes, operands, operands
        )
        if function._schema.is_mutable:
            raise Undecided
        return _held(_execute(function, args, kwargs))

    def build(self, graph: Graph) -> Built:
        made, values = torch.fx.Graph(), dict[Value, Any]()
        leaves = (each for each in graph.ordered() if isinstance(each, Leaf))
        is_dynamic = any(leaf.unknown for leaf in leaves)
        mode = (
            FakeTensorMode(shape_env=symbolic_shapes.ShapeEnv())
            if is_dynamic
            else _static_mode()
        )
        for i, value in enumerate(graph.ordered()):
            native = _native(value)
            if isinstance(value, Node):
                node = values[value] = self._node(value, values, made)
                node.meta["val"] = (
                    _traced(node, mode) if is_dynamic else _fake(native, mode)
                )
            elif isinstance(native, Number):
                values[value] = native
            else:
                node = values[value] = made.placeholder(f"input{i}")
                node.meta["index"] = i
                node.meta["val"] = (
                    _dynamic(native, value.unknown, mode)
                    if is_dynamic
                    else _fake(native, mode)
                )
        if not isinstance(root := values[graph.root], torch.fx.Node):
            raise Invalid
        parts = [root]
        if isinstance(graph.root.data, tuple):
            parts = [
                made.call_function(operator.getitem, (root, i))
                for i in range(len(graph.root.data))
            ]
            for part, fake in zip(parts, root.meta["val"], strict=True):
                part.meta["val"] = fake
        # A result that reached the caller as it is could not be replaced by an input.
        users = (
            x
            for x in (*parts, *map(values.get, graph.shared))
            if isinstance(x, torch.fx.Node)
        )
        made.output(
            [
                made.call_function(torch.ops.aten.clone.default, (x,))
                for x in users
                if not isinstance(x.meta["val"], tuple)
            ]
        )
        return Built(made, root)

    def _node(self, node: Node, values: dict[Value, Any], made: Any) -> Any:
        operands = [values[each] for each in node.operands]
        if node.op.startswith("Select"):
            index = node.attributes.get("index", int(node.op.endswith("1")))
            return made.call_function(operator.getitem, (operands[0], index))
        natives = list(map(_native, node.operands))
        return made.call_function(*_call(node.op, node.attributes, operands, natives))

    def run(self, ir: Any, graph: Graph, perturb: Perturb | None = None) -> Run:
        known: dict[Any, Any] = {}

        def read(node: Any) -> Any:
            native = known[node]
            if perturb and isinstance(native, torch.Tensor):
                moved = perturb(held := _held(native))  # type: ignore[arg-type]
                if moved is not held and native.is_contiguous():
                    return _tensor(moved)
                if moved is not held and 0 not in native.stride():
                    return torch.empty_strided(
                        native.shape, native.stride(), dtype=native.dtype
                    ).copy_(_tensor(moved))
            return native

        *nodes, output = ir.nodes
        for node in nodes:
            if node.op == "placeholder":
                known[node] = _native(graph.ordered()[node.meta["index"]])
            elif node not in output.args[0]:
                args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), read)
                known[node] = _execute(node.target, args, kwargs)
        found, root = [
            _held(known[each.args[0]]) for each in output.args[0]
        ], graph.root.data
        return Run(tuple(found[: len(root)]) if isinstance(root, tuple) else found[0])


def _call(
    name: str, attributes: Any, operands: Sequence[Any], natives: Sequence[Any]
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    first = next((each for each in natives if isinstance(each, torch.Tensor)), None)
    has_floats = first is not None and first.dtype.is_floating_point
    op = schemas.overload(name)
    try:
        return op, *schemas.call(op, operands, attributes, has_floats)
    except (
        AttributeError,
        RuntimeError,
        ValueError,
    ) as error:  # no such dtype or device
        raise Invalid from error


def _execute(function: Any, args: Any, kwargs: Any) -> Any:
    """A random op starts from the same seed each time, and the global one is left alone."""
    seeded: AbstractContextManager[Any] = nullcontext()
    if is_random := torch.Tag.nondeterministic_seeded in getattr(function, "tags", ()):
        seeded = torch.random.fork_rng(devices=[])
    if aliases.may_write(function):
        args = torch.fx.node.map_aggregate(
            args, lambda x: x.clone() if isinstance(x, torch.Tensor) else x
        )
    try:
        with seeded:
            if is_random:
                torch.default_generator.manual_seed(0)
            return function(*args, **kwargs)
    except Exception as error:  # torch refuses in many ways
        raise Invalid(f"{function}: {error}") from error


def _tensor(held: Tensor) -> Any:
    return torch.from_numpy(np.array(held.array, order="C")).to(
        getattr(torch, held.dtype)
    )


def _native(value: Value) -> Any:
    if isinstance(held := value.data, tuple):
        return tuple(each.native for each in tensors_in(held))
    if not isinstance(held, Tensor):
        raise Invalid
    if isinstance(value, Node):
        return held.native
    if value.form == _NUMBER and not held.shape and held.array.dtype.kind != "c":
        return Number(held.array.item())
    if value.form == _TRANSPOSED:
        order = list(range(len(held.shape)))[::-1]
        return _tensor(held).permute(order).contiguous().permute(order)
    return _tensor(held)


def _held(native: Any) -> Data:
    if isinstance(native, tuple | list):
        return tuple(map(_held, native))
    if not isinstance(native, torch.Tensor):
        raise Undecided
    dtype = str(native.dtype).removeprefix("torch.")
    try:
        wide = native.float() if dtype == "bfloat16" else native
        return Tensor(dtype, wide.numpy(force=True), native)
    except (
        TypeError,
        ValueError,
        RuntimeError,
    ) as error:  # numpy has no such dtype or layout
        raise Undecided from error


@cache
def _static_mode() -> Any:
    return FakeTensorMode()


def _fake(native: Any, mode: Any) -> Any:
    if isinstance(native, tuple):
        return tuple(_fake(each, mode) for each in native)
    meta = torch.empty_strided(
        native.shape, native.stride(), dtype=native.dtype, device="meta"
    )
    return FakeTensor(mode, meta, _CPU)


def _dynamic(native: Any, unknown: frozenset[int], mode: Any) -> Any:
    kinds = symbolic_shapes.DimDynamic
    sizes = [
        kinds.DYNAMIC if i in unknown else kinds.STATIC for i in range(native.dim())
    ]
    context = symbolic_shapes.StatelessSymbolicContext(dynamic_sizes=sizes)
    return mode.from_tensor(native, symbolic_context=context)


def _traced(node: Any, mode: Any) -> Any:
    args, kwargs = torch.fx.node.map_arg(
        (node.args, node.kwargs), lambda x: x.meta["val"]
    )
    with mode:
        return _execute(node.target, args, kwargs)
