"""Makes small graphs of ATen ops for `verify`, and runs them eagerly."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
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
# The dtypes of the operands that say which elements are meant.
_SELECTORS = {
    **dict.fromkeys(("condition", "mask"), ("bool",)),
    **dict.fromkeys(("index", "indices"), ("int64", "int32")),
}
_CPU = torch.device("cpu")


class TorchEvaluator(Evaluator):
    name = "torch"
    every_dtype = recipes.DTYPES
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
        if chosen := _SELECTORS.get(call.next_name()):
            return chosen
        if not call.dice.chance(0.3 * call.dice.daring):
            for name, operand in zip(call.form.operands, call.operands, strict=False):
                if name not in _SELECTORS and isinstance(operand.data, Tensor):
                    return [operand.data.dtype]
        return ["int64"] * call.op.startswith("bitwise") + [*recipes.DTYPES]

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
        natives = list(map(_native, call.operands))
        if natives and all(isinstance(each, Number) for each in natives[:2]):
            raise Invalid  # no traced program calls an op on numbers alone
        function, *args = _call(call.form.op.name, call.attributes, natives, natives)
        with _seeded([function]):
            return _held(_execute(function, *args))

    def build(self, graph: Graph) -> Built:
        return _Builder(graph).built()

    def run(self, ir: Any, graph: Graph, perturb: Perturb | None = None) -> Run:
        known: dict[Any, Any] = {}
        values, (*nodes, output) = graph.ordered(), ir.nodes
        (copies,) = output.args

        def read(node: Any) -> Any:
            return _perturbed(known[node], perturb) if perturb else known[node]

        with _seeded(node.target for node in nodes):
            for node in nodes:
                if node.op == "placeholder":
                    known[node] = _native(values[node.meta["index"]])
                elif node not in copies:
                    arguments = torch.fx.node.map_arg((node.args, node.kwargs), read)
                    known[node] = _execute(node.target, *arguments)
        found = [_held(known[copy.args[0]]) for copy in copies]
        root = graph.root.data
        return Run(tuple(found[: len(root)]) if isinstance(root, tuple) else found[0])


class _Builder:
    """Each value with users outside the match is copied to an output.

    One that reached the caller as it is could not be replaced by an input.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, self.made = graph, torch.fx.Graph()
        self.values: dict[Value, Any] = {}
        self.is_dynamic = any(
            isinstance(x, Leaf) and x.unknown for x in graph.ordered()
        )
        self.mode = _static_mode()
        if self.is_dynamic:
            self.mode = FakeTensorMode(shape_env=symbolic_shapes.ShapeEnv())

    def built(self) -> Built:
        for i, value in enumerate(self.graph.ordered()):
            made = self.node(value) if isinstance(value, Node) else self.leaf(value, i)
            self.values[value] = made
        if isinstance(root := self.values[self.graph.root], Number):
            raise Invalid
        outputs: list[Any] = []
        for value in (self.graph.root, *self.graph.shared):
            if isinstance(value.data, tuple):
                outputs += (
                    self.part(self.values[value], i) for i in range(len(value.data))
                )
            elif not isinstance(self.values[value], Number):
                outputs.append(self.values[value])
        copy = torch.ops.aten.clone.default
        self.made.output([self.made.call_function(copy, (x,)) for x in outputs])
        return Built(self.made, root)

    def leaf(self, leaf: Leaf, index: int) -> Any:
        if isinstance(native := _native(leaf), Number):
            return native
        made = self.made.placeholder(f"input{index}")
        made.meta["index"] = index
        if self.is_dynamic:
            made.meta["val"] = _dynamic(native, leaf.unknown, self.mode)
        else:
            made.meta["val"] = _fake(native, self.mode)
        return made

    def node(self, node: Node) -> Any:
        operands = [self.values[each] for each in node.operands]
        if node.part is not None:
            return self.part(operands[0], node.part)
        natives = list(map(_native, node.operands))
        function, *args = _call(node.op, node.attributes, operands, natives)
        made = self.made.call_function(function, *args)
        if self.is_dynamic:
            fakes = torch.fx.node.map_arg(args, lambda each: each.meta["val"])
            with self.mode:
                made.meta["val"] = _execute(function, *fakes)
        else:
            made.meta["val"] = _fake(_native(node), self.mode)
        return made

    def part(self, whole: Any, index: int) -> Any:
        made = self.made.call_function(operator.getitem, (whole, index))
        made.meta["val"] = whole.meta["val"][index]
        return made


def _call(
    name: str, attributes: Any, operands: Sequence[Any], natives: Sequence[Any]
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    first = next((each for each in natives if isinstance(each, torch.Tensor)), None)
    has_floats = first is not None and first.dtype.is_floating_point
    op = schemas.overload(name)
    try:
        return op, *schemas.call(op, operands, attributes, has_floats)
    except (AttributeError, RuntimeError, ValueError) as error:
        raise Invalid("there is no such dtype or device") from error


@contextmanager
def _seeded(functions: Iterable[Any]) -> Iterator[None]:
    """Random ops start from the same seed in each run, and the global one is put back."""
    tags = (tag for each in functions for tag in getattr(each, "tags", ()))
    if torch.Tag.nondeterministic_seeded not in tags:
        yield
        return
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def _execute(function: Any, args: Any, kwargs: Any) -> Any:
    if function is not operator.getitem and function._schema.is_mutable:
        raise Invalid(f"{function}: it writes to a tensor that others may read")
    if aliases.may_write(function):  # to its running statistics
        args = [x.clone() if isinstance(x, torch.Tensor) else x for x in args]
    try:
        return function(*args, **kwargs)
    except Exception as error:  # torch refuses in many ways
        raise Invalid(f"{function}: {error}") from error


def _perturbed(native: Any, perturb: Perturb) -> Any:
    """Keep the strides, on which a view depends."""
    if not isinstance(native, torch.Tensor) or 0 in native.stride():
        return native
    (held,) = tensors_in(_held(native))
    made = torch.empty_strided(native.shape, native.stride(), dtype=native.dtype)
    return made.copy_(_tensor(perturb(held)))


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
    except (TypeError, ValueError, RuntimeError) as error:
        # numpy has no such dtype or layout.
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
