"""Finds which values of a rule have one type, as the variables of their ops decide.

This runs on the syntax, since a payload of any width needs its type before any
expression can be checked. What only the result or a repeated name makes equal, the match
does not ensure, so `widths.py` adds a guard for it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import count

from dslc.check.declarations.ops import only_type
from dslc.check.rules import nodes
from dslc.check.scope import Scope
from dslc.model import types
from dslc.model.declarations import OpDecl, Written
from dslc.model.expressions import Builtin, Const, Expr, Var
from dslc.model.expressions import variables as variables_of
from dslc.model.generics import substitute
from dslc.model.rules import ROOT_VALUE
from dslc.model.structural import COPY, MAKE_TUPLE, PHI, SELECTORS
from dslc.model.types import ExprType, GenericInt
from dslc.ssa import kinds
from dslc.ssa import types as ssa_types
from dslc.ssa.kinds import Kind
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake


@dataclass(eq=False)
class TypeClass:
    """Values that have one type."""

    kind: Kind | None = None  # if some op or `<type>` fixes it
    # For each op's variable that it stands for: whether "all", "some" or "none" of the
    # choices are of any width.
    choices: set[str] = field(default_factory=set)
    # The matched values that have it: a rank, a name and its type. The least is used.
    shown: list[tuple[tuple[bool, int], str, Expr]] = field(default_factory=list)
    parts: dict[int, TypeClass] = field(default_factory=dict)
    merged: TypeClass | None = None

    def find(self) -> TypeClass:
        return self.merged.find() if self.merged else self

    @property
    def is_generic(self) -> bool:
        return "all" in self.choices or self.choices == {"some"}

    @property
    def example(self) -> tuple[str, Expr] | None:
        return min(self.shown, key=lambda each: each[0])[1:] if self.shown else None

    @property
    def fixed_width(self) -> int | None:
        held = self.kind.types if self.kind and not self.kind.register else ()
        return next((of.bits for of in held if of.category == "int"), None)


def bits_of(of: Expr) -> Expr:
    return Builtin(types.INT64, "Bits", (of,))


class Inference:
    def __init__(self, scope: Scope, pattern: tree.Node, result: object = None) -> None:
        self._scope = scope
        self._named: dict[str, TypeClass] = {}  # values, `<t>`s and payloads
        self._nodes: dict[int, tuple[TypeClass, dict[str, TypeClass]]] = {}
        self._later: list[tuple[TypeClass, tree.Expr]] = []
        self._classes: list[TypeClass] = []
        self._numbers = count(1)  # as `Match` numbers the values
        self._span = pattern.span
        root = self._named[ROOT_VALUE] = self._node(pattern, ROOT_VALUE, (False, 0))
        # As the match alone has them: each class, a type in it, and a copy of the class.
        self.matched = [
            (each, example[1], TypeClass(each.kind, set(each.choices)))
            for each in self._classes
            if not each.merged and (example := each.example)
        ]
        if isinstance(result, tree.Attribute):
            result = result.value
        if isinstance(result, tree.Node | tree.Name):
            self._merge(root, self._new_value(result))
        for each, written in self._later:
            self._tie(each, written)

    def names(self) -> set[str]:
        """The matched values whose types stand for their classes."""
        return variables_of(*(of for _, of, _ in self.matched))

    def width(self, of: TypeClass, span: tree.Span) -> Expr:
        if (fixed := of.fixed_width) is not None:
            return Const(types.INT64, fixed)
        if not of.example:
            hint = "give it a type such as <typ.Int32>, or that of a matched value"
            raise Mistake("untyped", span, "nothing decides this width", hint)
        return bits_of(of.example[1])

    def widths(self, node: tree.Node) -> tuple[tuple[str, Expr], ...]:
        classes = {name: each.find() for name, each in self._nodes[id(node)][1].items()}
        return tuple(
            (name, self.width(each, node.op.span))
            for name, each in classes.items()
            if each.is_generic and (each.kind is None or each.fixed_width)
        )

    def payload_type(self, node: tree.Node, declared: ExprType) -> ExprType:
        def own(of: GenericInt) -> ExprType:
            assert isinstance(of.width, Var)
            each = self._nodes[id(node)][1][of.width.name].find()
            label = str(each.fixed_width or (each.example or "?")[0])
            return types.generic(self.width(each, node.op.span), of.signed, label)

        return substitute(declared, own)

    def type_of(self, node: tree.Node) -> Expr | None:
        """The type of a new value, if its neighbours decide it."""
        return self._type(self._nodes[id(node)][0].find())

    def _type(self, of: TypeClass) -> Expr | None:
        if of.example:
            return of.example[1]
        if of.parts:
            found = [self._type(of.parts[i].find()) for i in sorted(of.parts)]
            parts = tuple(filter(None, found))
            return Builtin(types.TYPE, "tuple", parts) if all(found) else None
        only = of.kind and only_type(of.kind)
        if of.is_generic and of.fixed_width:
            only = ssa_types.integer(of.fixed_width)
        return Const(types.TYPE, only) if only else None

    def _new(self, kind: Kind | None = None) -> TypeClass:
        self._classes.append(TypeClass(kind))
        return self._classes[-1]

    def _merge(self, kept: TypeClass, gone: TypeClass) -> None:
        kept, gone = kept.find(), gone.find()
        if kept is gone:
            return
        gone.merged = kept
        kept.choices |= gone.choices
        kept.shown += gone.shown
        first, second = kept.kind, gone.kind
        if kept.is_generic and first and second and not first.accepts(second):
            message = f"one value would have to be both {first} and {second}"
            raise Mistake("width", self._span, message, "convert it, or use another op")
        kept.kind = first or second
        for i, part in gone.parts.items():
            self._merge(kept.parts.setdefault(i, part), part)

    def _slot(
        self, written: Written, kind: Kind, variables: dict[str, TypeClass]
    ) -> TypeClass:
        if isinstance(written, str):
            return variables.setdefault(written, self._new())
        if not kind.parts:
            return self._new(None if kind is kinds.ANY else kind)
        whole = self._new()
        for i, part in enumerate(kind.parts):
            whole.parts[i] = self._slot(
                written[i] if written else None, part, variables
            )
        return whole

    def _signature(self, node: tree.Node, op: OpDecl, count: int) -> list[TypeClass]:
        """Return the classes of `count` operands, and last that of the result."""
        variables: dict[str, TypeClass] = {}
        slots = *op.instances[0].operands, op.instances[0].result
        written = op.written or (None,) * len(slots)
        places = [*(min(i, len(slots) - 2) for i in range(count)), -1]
        *args, result = (
            self._slot(written[i], slots[i].kind, variables) for i in places
        )
        for name, each in variables.items():
            generic = [name in instance.variables for instance in op.instances]
            each.choices.add(
                "all" if all(generic) else "some" if any(generic) else "none"
            )
        if op is PHI or op is COPY:
            args = [result] * count
        elif op is MAKE_TUPLE:
            result.parts = dict(enumerate(args))
        elif op in SELECTORS:
            args[0].parts[SELECTORS[op]] = result
        self._nodes[id(node)] = result, variables
        return [*args, result]

    def _attributes(self, node: tree.Node, op: OpDecl, parts: nodes.Parts) -> None:
        result, variables = self._nodes[id(node)]
        for kind, written in parts.attributes.items():
            declared = nodes.payload(op, kind) if kind != "type" else None
            if not declared:
                self._later.append((result, written))
            elif isinstance(of := declared.type, GenericInt) and isinstance(
                of.width, Var
            ):
                self._later.append((variables[of.width.name], written))

    def _tie(self, own: TypeClass, written: tree.Expr) -> None:
        """Note what a type or a payload, as it is written, says of a class."""
        self._span = written.span
        match written:
            case tree.Name(text=name) if (
                name != "_" and name not in self._scope.constants
            ):
                self._merge(self._named.setdefault(name, own), own)
            case tree.Select(
                operand=tree.Name(text=name), field=tree.Name(text="Type")
            ):
                self._merge(self._named.get(name, own), own)
            case tree.Select() if name := tree.dotted(written) or "":
                found = self._scope.constants.get(name) or self._scope.extra_constant(
                    name
                )
                if isinstance(found, Const) and found.type is types.TYPE:
                    self._merge(
                        own, self._new(Kind(found.value.name, frozenset({found.value})))
                    )
            case tree.Unary(operand=inner) | tree.Group(parts=[inner]):
                self._tie_known(own, inner)
            case tree.Binary(operator=symbol, left=left, right=right):
                for side in (left,) if symbol in ("<<", ">>") else (left, right):
                    self._tie_known(own, side)

    def _tie_known(self, own: TypeClass, written: tree.Expr) -> None:
        if not isinstance(written, tree.Name) or written.text in self._named:
            self._tie(own, written)

    def _show(
        self, each: TypeClass, name: str, rank: tuple[bool, int], of: Expr
    ) -> None:
        each.find().shown.append((rank, name, of))
        for i, part in each.find().parts.items():
            field = Builtin(types.TYPE, "FieldType", (of, Const(types.INT64, i)))
            self._show(part, name, (True, rank[1]), field)

    def _node(self, node: tree.Node, name: str, rank: tuple[bool, int]) -> TypeClass:
        op = self._scope.op(node.op, blocks=name == ROOT_VALUE)
        parts = nodes.split(node, op)
        args = [arg for arg in parts.args if not isinstance(arg, tree.Rest)]
        *wanted, result = self._signature(node, op, len(args))
        self._attributes(node, op, parts)
        if not op.is_block:
            self._show(result, name, rank, _type_of(name))
        for arg, slot in zip(args, wanted, strict=True):
            number = next(self._numbers)
            own = arg.name if isinstance(arg, tree.Node) else arg
            text = own.text if isinstance(own, tree.Name) else "_"
            text = f"%{number}" if text == "_" else text
            below = rank[0] or op is PHI, number
            if isinstance(arg, tree.Node):
                self._merge(slot, self._node(arg, text, below))
            else:
                self._show(slot, text, below, _type_of(text))
            self._span = arg.span
            self._merge(self._named.setdefault(text, slot), slot)
        return result

    def _new_value(self, node: tree.Node | tree.Expr) -> TypeClass:
        self._span = node.span
        if not isinstance(node, tree.Node):
            known = isinstance(node, tree.Name) and self._named.get(node.text)
            return known or self._new()
        op = self._scope.op(node.op, blocks=node.op.text not in self._scope.ops)
        parts = nodes.split(node, op)
        *wanted, result = self._signature(node, op, len(parts.args))
        self._attributes(node, op, parts)
        for arg, slot in zip(parts.args, wanted, strict=True):
            self._merge(slot, self._new_value(arg))
        if node.name:
            self._named.setdefault(node.name.text, result)
        self._span = node.span
        return result


def _type_of(name: str) -> Expr:
    return Builtin(types.TYPE, "Type", (Var(types.VALUE, name),))
