"""How rules read and change a torch.fx graph of ATen ops. A value is a `Node`, or a `Number`."""

from __future__ import annotations

import logging
import operator
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from io import BytesIO
from itertools import takewhile
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.fx import Graph, Node

from dslc.errors import DslcError
from dslc.hosts import memory
from dslc.hosts.editor import Editor, Matcher
from dslc.hosts.host import Form, Host, New
from dslc.hosts.target import import_for
from dslc.hosts.torch import aliases, facts, schemas
from dslc.hosts.torch.schemas import Number
from dslc.ssa import arith
from dslc.ssa.ops import SELECTORS, MakeTuple, Op, Select0, Select1
from dslc.ssa.support import identical

_NUMBERS = {bool: "torch.bool", int: "torch.int", float: "torch.float"}
_FAKE_LOG = logging.getLogger("torch._subclasses.fake_tensor")
_LOAD_LOG = logging.getLogger("torch.export")
_MOST_REMEMBERED = 1 << 14
_OPERAND_CLASSES = frozenset({Node, *_NUMBERS})
_STATIC = frozenset({int, torch.dtype, torch.device})
_LAYOUTS = memory.descriptions()
_LEADING_TENSORS: dict[int, int] = {}
_Description = tuple[Op | None, tuple[Any, Any]]  # with the auxint and the aux
_name_of = cache(str)


class Torch(Host):
    suffixes = (".pt2",)
    is_binary = True
    # For each graph that a pass is running on: the nodes that rules must leave alone.
    # A target shares these with its bases.
    overwritten: ClassVar[dict[Any, set[Any]]] = {}

    def __init__(self, forms: Sequence[Form]) -> None:
        super().__init__(forms)
        # Of results, by their ops and operands' layouts.
        self._layouts: dict[Any, Any] = {}

        self._usual: dict[tuple[int, int], _Description] = {}  # see `_describe`

    def name(self, value: Any) -> str | None:
        if type(value) is Number:
            return _NUMBERS.get(type(value.value))
        if type(value) is not Node or value.op != "call_function":
            return None
        target = value.target
        if target is operator.getitem and type(index := value.args[1]) is int:
            return f"Select{index if index < 2 else 'N'}" if index >= 0 else None
        if not isinstance(target, OpOverload) or _name_of(target) not in self.forms:
            return None
        unstable = self.overwritten.get(value.graph)
        if unstable and not unstable.isdisjoint((value, *value.all_input_nodes)):
            return None
        return None if schemas.operands(value) is None else _name_of(target)

    def operands(self, value: Any) -> Sequence[Any]:
        if type(value) is not Node:
            return ()
        if _has_only_tensors(value):
            return [x if type(x) is Node else Number(x) for x in value._args]
        found = (
            schemas.operands(value) if isinstance(value.target, OpOverload) else None
        )
        return value.all_input_nodes if found is None else found

    def attributes(self, value: Any) -> Mapping[str, Any]:
        form = self.forms[self.name(value) or ""]
        if type(value) is Number:
            (number,) = value
            return {
                form.auxint: (
                    arith.encode(number, 64) if type(number) is float else number
                )
            }
        if form.op in SELECTORS:
            return {"index": value.args[1]} if form.auxint else {}
        declared, found = form.payloads(), {}
        for (name, of, default, _), given in schemas.given(value):
            if of not in schemas.TENSORS and (
                name in declared or not identical(given, default)
            ):
                has_floats = "number" in of and _has_floats(self.operands(value))
                found[name] = schemas.encode(of, given, has_floats)
        return found

    def op(self, value: Any) -> Op | None:
        return self._describe(value)[0]

    def payloads(self, value: Any) -> tuple[Any, Any]:
        return self._describe(value)[1]

    def _describe(self, value: Any) -> _Description:
        """Calls of one op with so many tensors and nothing else are all alike."""
        if (
            type(value) is not Node
            or not _has_only_tensors(value)
            or self.overwritten.get(value.graph)
        ):
            return super().op(value), super().payloads(value)
        key = id(value.target), len(value.args)
        if key not in self._usual:
            self._usual[key] = super().op(value), super().payloads(value)
        return self._usual[key]

    def users(self, value: Any) -> Sequence[Any]:
        if type(value) is not Node:
            return (None,)
        found: list[Any] = []
        for user in value.users:
            inputs: list[Any] = []
            if user.op != "output":
                torch.fx.node.map_arg((user.args, user.kwargs), inputs.append)
            found += [user] * max(inputs.count(value), 1)
        return found

    def same(self, first: Any, second: Any) -> bool:
        return first is second or (type(first) is Number and identical(first, second))

    def is_pure(self, value: Any) -> bool:
        """A random op is not, whatever its declaration says: it moves the generator on."""
        tags = getattr(getattr(value, "target", None), "tags", ())
        return torch.Tag.nondeterministic_seeded not in tags and super().is_pure(value)

    def accepts(self, root: Any, result: Any) -> bool:
        """The result must have the root's layout, and give the caller no new alias."""
        if type(root) is not Node or root in self.overwritten.get(root.graph, ()):
            return False
        if type(result) is New and result.op is MakeTuple:
            parts = [(user, _index(user, len(result.args))) for user in root.users]
            return all(
                i is not None and self.accepts(u, result.args[i]) for u, i in parts
            )
        if aliases.gives_new_alias(root, self._viewed(result)):
            return False
        return _agree(self._layout_of(result), _layout(root.meta.get("val")))

    def _viewed(self, result: Any) -> list[Any]:
        """The existing nodes that a result may be a view of."""
        if type(result) is not New or not result.args:
            return [result] if type(result) is Node else []
        is_part = result.op in SELECTORS
        op = operator.getitem if is_part else schemas.overload(result.op.name)
        return [
            x for arg in result.args[: aliases.viewed(op)] for x in self._viewed(arg)
        ]

    def _layout_of(self, result: Any) -> Any:
        """Run the result on fake tensors, unless one just like it has been run."""
        if type(result) is not New:
            return _layout(result.meta.get("val")) if type(result) is Node else None
        try:
            return self._layouts[key := _key(result)]
        except TypeError:  # a dynamic size has no hash
            return self._run(result)
        except KeyError:
            if len(self._layouts) > _MOST_REMEMBERED:
                self._layouts = {}
            return self._layouts.setdefault(key, self._run(result))

    def _run(self, result: New) -> Any:
        def evaluate(part: Any) -> Any:
            if type(part) is not New:
                return part.meta.get("val") if type(part) is Node else part
            return self.evaluate(part, list(map(evaluate, part.args)))

        # torch would print a traceback for each result that it refuses.
        was_disabled, _FAKE_LOG.disabled = _FAKE_LOG.disabled, True
        try:
            return _layout(evaluate(result))
        except DslcError:
            raise
        except Exception:  # torch refuses these shapes or types, in one of many ways
            return None
        finally:
            _FAKE_LOG.disabled = was_disabled

    def call(
        self, new: New, operands: Sequence[Any], has_floats: bool
    ) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
        """The function and the arguments of a new node."""
        if new.op in SELECTORS:
            index = {Select0: 0, Select1: 1}.get(new.op, new.auxint)
            return operator.getitem, (operands[0], index), {}
        op = schemas.overload(new.op.name)
        attributes = self.forms[new.op.name].unpack(new.auxint, new.aux)
        return op, *schemas.call(op, operands, attributes, has_floats)

    def evaluate(self, new: New, operands: Sequence[Any]) -> Any:
        """The fake tensor of a new node, from those of its operands."""
        if number := _number(new):
            return number
        tensors = [each for each in operands if isinstance(each, torch.Tensor)]
        has_floats = bool(tensors) and tensors[0].dtype.is_floating_point
        function, args, kwargs = self.call(new, operands, has_floats)
        mode = (
            torch._guards.detect_fake_mode(tensors)
            or torch._subclasses.FakeTensorMode()
        )
        shapes = mode.shape_env
        with mode, shapes.suppress_guards() if shapes else nullcontext():
            return function(*args, **kwargs)

    def edit(self, ir: Any) -> Editor:
        graph = ir if isinstance(ir, Graph) else getattr(ir, "graph", None)
        if not isinstance(graph, Graph):
            given = type(ir).__name__
            raise DslcError(
                f"expected an ExportedProgram or a GraphModule, not {given}"
            )
        inputs = graph.find_nodes(op="placeholder")
        if inputs and not any("val" in node.meta for node in inputs):
            raise DslcError(
                "this graph has no shapes; make it with `torch.export.export`"
            )
        return _TorchEditor(self, ir, graph)

    def read(self, path: Path) -> Any:
        # torch logs the true cause with a traceback, and then tries an older format.
        causes: list[BaseException] = []

        def keep(record: logging.LogRecord) -> bool:
            if record.exc_info and (cause := record.exc_info[1]):
                causes.append(cause)
            return not record.exc_info

        _LOAD_LOG.addFilter(keep)
        try:
            return torch.export.load(BytesIO(path.read_bytes()))
        except RuntimeError as error:
            raise (*causes, error)[0] from None
        finally:
            _LOAD_LOG.removeFilter(keep)

    def write(self, ir: Any) -> bytes:
        torch.export.save(ir, stream := BytesIO())
        return stream.getvalue()

    def comparable(self, ir: Any) -> bytes:
        """The code alone, since an archive also has each node's metadata."""
        return str(ir).encode()

    def check(self, ir: Any) -> None:
        getattr(ir, "graph", ir).lint()

    def evaluator(self) -> Any:
        return import_for("torch", "dslc.hosts.torch.evaluator:TorchEvaluator")(self)

    def label(self, value: Any) -> str:
        return (
            value.name
            if type(value) is Node
            else repr(value[0] if len(value) == 1 else value)
        )

    def show(self, value: Any) -> str:
        if type(value) is not Node or value.op != "call_function":
            return self.label(value)
        parts = [
            *map(repr, value.args),
            *(f"{k}={v!r}" for k, v in value.kwargs.items()),
        ]
        name = "getitem" if value.target is operator.getitem else value.target
        return f"{value.name} = {name}({', '.join(parts)})"


def _has_only_tensors(node: Any) -> bool:
    # torch keeps each op for ever, and hashes it slowly.
    key = id(target := node.target)
    if key not in _LEADING_TENSORS:
        if not isinstance(target, OpOverload):
            return False
        kinds = [each.type for each in schemas.arguments(target)]
        count = len(list(takewhile("Tensor".__eq__, kinds)))
        _LEADING_TENSORS[key] = count
    args = node._args
    if node._kwargs or len(args) != _LEADING_TENSORS[key]:
        return False
    return _OPERAND_CLASSES.issuperset(map(type, args))


def _number(new: New) -> Number | None:
    if new.op.name not in _NUMBERS.values():
        return None
    is_float = new.op.name == _NUMBERS[float]
    return Number(arith.decode(new.auxint, 64) if is_float else new.auxint)


def _has_floats(operands: Sequence[Any]) -> bool:
    return facts.is_float(next((x for x in operands if type(x) is Node), None))


def _index(user: Any, count: int) -> int | None:
    is_part = user.target is operator.getitem and user.args[1] in range(count)
    return user.args[1] if is_part else None


def _layout(held: Any) -> Any:
    """All that a tensor's users can tell of it, apart from its contents."""
    if id(held) not in _LAYOUTS:
        _LAYOUTS[id(held)] = _read_layout(held), held
    return _LAYOUTS[id(held)][0]


def _read_layout(held: Any) -> Any:
    if isinstance(held, list | tuple) and type(held) is not Number:
        return tuple(map(_layout, held))
    if not isinstance(held, torch.Tensor) or held.layout is not torch.strided:
        return None
    shape, strides = held.shape, [*held.stride()]
    for axis, size in enumerate(shape):
        if type(size) is int and size < 2:
            strides[axis] = 0
    return (
        held.dtype,
        getattr(held, "fake_device", None) or held.device,
        held.is_conj() + 2 * held.is_neg(),
        len(shape),
        *shape,
        *strides,
    )


def _agree(first: Any, second: Any) -> bool:
    if isinstance(first, tuple) and isinstance(second, tuple):
        if _STATIC.issuperset(map(type, first + second)):
            return first == second
        return len(first) == len(second) and all(map(_agree, first, second))
    return first is not None and facts.surely_equal(first, second)


def _key(part: Any) -> Any:
    if type(part) is New:
        auxint = None if _number(part) else part.auxint
        return part.op, auxint, part.aux, *map(_key, part.args)
    return _layout(part.meta.get("val")) if type(part) is Node else type(part.value)


def _retag(meta: dict[str, Any], function: Any) -> None:
    if "original_aten" in meta:
        meta["original_aten"] = function


class _TorchEditor(Editor):
    host: Torch

    def __init__(self, host: Torch, ir: Any, graph: Any) -> None:
        super().__init__(host, ir)
        self._graph = graph
        self._numbers: dict[str, Number] = {}
        host.overwritten[graph] = aliases.overwritten(
            graph, ir
        ) | aliases.in_signatures(ir)

    def values(self) -> list[Any]:
        return [node for node in self._graph.nodes if node.op == "call_function"]

    def keyed_operands(self, value: Any) -> Sequence[Any]:
        return [
            self._numbers.setdefault(repr(x), x) if type(x) is Number else x
            for x in self.host.operands(value)
        ]

    def apply(self, root: Any, result: Any) -> list[New]:
        if type(result) is not New or result.op is MakeTuple:
            return super().apply(root, result)
        # The root becomes the new call, and so keeps its users, its name and its layout.
        made: list[New] = []
        operands = [
            self.realize(arg, root, made) if type(arg) is New else arg
            for arg in result.args
        ]
        function, args, kwargs = self.host.call(result, operands, _has_floats(operands))
        old = root.all_input_nodes
        root.target = function
        root._update_args_kwargs(args, kwargs)
        _retag(root.meta, function)
        result.value = root
        self.erase_unused([*old, root])
        return [*made, result]

    def candidates(
        self, matchers: Mapping[Op, Matcher]
    ) -> Iterable[tuple[Any, Matcher]]:
        """Most nodes are passed over by their targets alone."""
        names, wanted = {op.name for op in matchers}, dict[int, bool]()
        for node in self.values():
            if (key := id(target := node.target)) not in wanted:
                wanted[key] = target is operator.getitem or str(target) in names
            if (
                wanted[key]
                and not node._erased
                and (op := self.host.op(node))
                and op in matchers
            ):
                yield node, matchers[op]

    def build(self, new: New, operands: Sequence[Any], root: Any) -> Any:
        if new.op is MakeTuple:
            return tuple(operands)
        if number := _number(new):
            return number
        function, args, kwargs = self.host.call(new, operands, _has_floats(operands))
        with self._graph.inserting_before(root):
            node = self._graph.call_function(function, args, kwargs)
        held = [x.meta["val"] if type(x) is Node else x for x in operands]
        node.meta.update(root.meta, val=self.host.evaluate(new, held))
        node.meta.pop("tensor_meta", None)
        _retag(node.meta, function)
        return node

    def replace(self, old: Any, value: Any, is_new: bool) -> None:
        if type(value) is tuple:
            for user in list(old.users):
                user.replace_all_uses_with(value[user.args[1]])
                self.erase(user)
            self.erase_unused(list(value))
            return
        old.replace_all_uses_with(value)

    def erase(self, value: Any) -> None:
        self._graph.erase_node(value)

    def is_erased(self, value: Any) -> bool:
        return type(value) is not Node or value._erased

    def is_unused(self, value: Any) -> bool:
        return not self.is_erased(value) and not value.users

    def close(self, changed: bool) -> None:
        self.host.overwritten.pop(self._graph, None)
        if changed and isinstance(self.ir, ExportedProgram):
            outputs = self._graph.output_node().args[0]
            for spec, node in zip(
                self.ir.graph_signature.output_specs, outputs, strict=True
            ):
                if isinstance(node, Node):
                    spec.arg.name = node.name
        if changed and (module := self._graph.owning_module):
            module.recompile()
