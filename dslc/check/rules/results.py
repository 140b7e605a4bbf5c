"""Checks a result against its pattern."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dslc.check.declarations.ops import only_type, some_type
from dslc.check.rules import nodes, shapes
from dslc.check.rules.patterns import Match
from dslc.check.rules.shapes import ANYTHING, Shape
from dslc.model import types
from dslc.model.declarations import Instance, OpDecl
from dslc.model.expressions import Const, Construct, Expr, Var
from dslc.model.rules import ROOT_VALUE, Build, Result
from dslc.model.structural import COPY, MAKE_TUPLE, SELECTORS
from dslc.ssa import types as ssa_types
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import BRACKETS, show


class Rewrite:
    """A checked result."""

    def __init__(
        self, match: Match, syntax: tree.Node | tree.Attribute | tree.Expr
    ) -> None:
        self._match = match
        self._scope = match.scope
        self._loose = match.scope.dialect.loose_types
        self._shared: dict[tuple[Any, ...], Build] = {}
        self._named: dict[str, Build] = {}
        self._shapes: dict[Build, Shape] = {}
        self.swaps_successors = False
        self.result: Result
        if match.pattern.op.is_block:
            self.result = self._block(syntax)
        else:
            self.result = self._root(syntax)

    def _root(self, syntax: tree.Node | tree.Attribute | tree.Expr) -> Result:
        wanted = self._match.shapes[ROOT_VALUE]
        result: Result
        if isinstance(syntax, tree.Node):
            op = self._scope.op(syntax.op)
            result = self._build(syntax, op, nodes.split(syntax, op), wanted)
            if op is COPY and not isinstance(result.args[0], Build):
                result = result.args[0]
        else:
            result = self._value(
                syntax.value if isinstance(syntax, tree.Attribute) else syntax
            )
        if not isinstance(result, Build) or result.op is COPY or self._loose:
            # On a machine, one register can stand for a value of any width.
            wanted = tuple(map(self._scope.register_of, wanted))
        if not shapes.fits(self._shape(result), wanted):
            given, root = shapes.describe(self._shape(result)), self._match.pattern.op
            message = f"the result is {given}, but the `{root}` that it replaces is {shapes.describe(wanted)}"
            raise Mistake(
                "width", _head(syntax), message, "a rule keeps its root's kind"
            )
        return result

    def _block(self, syntax: tree.Node | tree.Attribute | tree.Expr) -> Build:
        op = (
            self._scope.op(syntax.op, blocks=True)
            if isinstance(syntax, tree.Node)
            else None
        )
        if not (op and op.is_block and isinstance(syntax, tree.Node)):
            hint = f"give a block, such as {nodes.signature(self._match.pattern.op)}"
            raise Mistake("type", _head(syntax), "a block cannot become a value", hint)
        parts = nodes.split(syntax, op)
        before = [name.text for name in self._match.successors]
        after = [name.text for name in parts.successors]
        if sorted(before) != sorted(after):
            strangers = (
                name.span for name in parts.successors if name.text not in before
            )
            hint = f"name each of these once: {' '.join(before) or 'none'}"
            message = "the result must keep the block's successors"
            raise Mistake("successors", next(strangers, syntax.span), message, hint)
        self.swaps_successors = before != after
        return self._build(syntax, op, parts, ANYTHING)

    def _shape(self, result: Result) -> Shape:
        if isinstance(result, Build):
            return self._shapes[result]
        name = result.name if isinstance(result, Var) else ""
        return self._match.shapes.get(name, ANYTHING)

    def _value(self, syntax: tree.Expr) -> Result:
        if isinstance(syntax, tree.Name):
            if syntax.text in self._named:
                return self._named[syntax.text]
            if syntax.text == ROOT_VALUE and ROOT_VALUE in self._match.variables:
                message = "the result cannot use the value that it replaces"
                raise Mistake("cycle", syntax.span, message, "use the root's operands")
            if syntax.text in ("_", "___"):
                message = f"`{syntax.text}` stands for nothing in a result"
                raise Mistake("unbound", syntax.span, message, "name it in the pattern")
        return self._match.checker.expect(syntax, types.VALUE, "an operand or a result")

    def _operand(self, syntax: tree.Node | tree.Expr) -> Result:
        if isinstance(syntax, tree.Rest):
            values = types.list_of(types.VALUE)
            return self._match.checker.expect(syntax.operand, values, "what is spliced")
        if not isinstance(syntax, tree.Node):
            return self._value(syntax)
        op = self._scope.op(syntax.op)
        build = self._build(syntax, op, nodes.split(syntax, op), None)
        if syntax.name:
            self._match.check_fresh(syntax.name)
            if syntax.name.text in self._named:
                message = f"`{syntax.name.text}` is already bound"
                raise Mistake(
                    "rebound", syntax.name.span, message, "choose another name"
                )
            self._named[syntax.name.text] = build
        return build

    def _build(
        self, syntax: tree.Node, op: OpDecl, parts: nodes.Parts, root: Shape | None
    ) -> Build:
        """`root` is the shape of what this replaces, or None for a new value."""
        if parts.rest:
            self._value(tree.Name(syntax.items[-1].span, "___"))
        if syntax.ordered:
            message = "a result is built as it is written"
            raise Mistake("syntax", syntax.op.span, message, "remove the `!`")
        auxint = self._payload(syntax, op, "auxint", parts)
        aux = self._payload(syntax, op, "aux", parts)
        args = tuple(map(self._operand, parts.args))
        instances: Sequence[Instance] = op.instances
        for i, (arg, written) in enumerate(zip(args, parts.args, strict=True)):
            instances = self._pass(op, instances, i, arg, written)
        if aux and instances[0].aux_kind:
            stored = self._match.type_shape(aux)
            instances = [
                i
                for i in instances
                if i.aux_kind and shapes.fits((i.aux_kind,), stored)
            ]
            if not instances:
                message = f"this type is {shapes.describe(stored)}, unlike the operands of `{op}`"
                raise Mistake(
                    "width", parts.attributes["aux"].span, message, "they must agree"
                )
        shape = shapes.results(instances)
        if op.target is None:
            derived = shapes.structural_result(op, list(map(self._shape, args)))
            if derived == ():
                message = f"the operand of `{op}` is not a tuple with that part"
                raise Mistake("type", parts.args[0].span, message, "use it as it is")
            shape = derived or shape
        of: Expr | None = None
        if written_type := parts.attributes.get("type"):
            of = self._match.checker.expect(written_type, types.TYPE, "a type")
            if not (self._loose and len(shape) == 1 and op.target):
                shape = self._typed(op, shape, of, written_type, root)
        elif root is None:
            of = self._default_type(syntax, op, shape, args)
        key = op, of, auxint, aux, args
        build = Build(*key) if root else self._shared.setdefault(key, Build(*key))
        self._shapes[build] = shape
        return build

    def _payload(
        self, syntax: tree.Node, op: OpDecl, kind: str, parts: nodes.Parts
    ) -> Expr | None:
        declared, written = nodes.payload(op, kind), parts.attributes.get(kind)
        if (
            declared
            and declared.named
            and (not written or isinstance(written, tree.Named))
        ):
            return self._named_attributes(
                syntax, op, nodes.by_name(written) if written else {}
            )
        if declared and written:
            role, of = f"the {kind} of `{op}`", self._match.payload_type(
                syntax, declared
            )
            return self._match.checker.expect(written, of, role, "aux-type")
        if declared and not (
            declared.optional or self._scope.dialect.optional_payloads
        ):
            hint = f"add {str(declared.type).join(BRACKETS[kind])}, as in {nodes.signature(op)}"
            raise Mistake(
                "aux-missing", syntax.op.span, f"`{op}` needs its {kind}", hint
            )
        return None

    def _named_attributes(
        self, syntax: tree.Node, op: OpDecl, given: dict[str, tree.Expr]
    ) -> Expr:
        assert op.aux and isinstance(op.aux.type, types.RecordType)
        values = dict(op.aux.defaults)
        for name, of in op.aux.type.fields.items():
            if name in given:
                role = f"`{name}` of `{op}`"
                values[name] = self._match.checker.expect(
                    given[name], of, role, "aux-type"
                )
            elif name not in values:
                message, hint = f"`{op}` needs its `{name}`", f"add {{{name}: …}}"
                raise Mistake("aux-missing", syntax.op.span, message, hint)
        return Construct(
            op.aux.type, tuple(map(values.__getitem__, op.aux.type.fields))
        )

    def _pass(
        self,
        op: OpDecl,
        instances: Sequence[Instance],
        position: int,
        arg: Result,
        written: tree.Node | tree.Expr,
    ) -> Sequence[Instance]:
        if fitting := shapes.taking(instances, position, self._shape(arg)):
            return fitting
        if self._loose:
            held = tuple(map(self._scope.register_of, self._shape(arg)))
            if fitting := shapes.taking(instances, position, held):
                return fitting
        wanted = shapes.describe(shapes.operands(instances, position))
        message = f"`{op}` takes {wanted} here, but this is {shapes.describe(self._shape(arg))}"
        raise Mistake("width", _head(written), message, "convert it, or use another op")

    def _typed(
        self, op: OpDecl, shape: Shape, of: Expr, written: tree.Expr, root: Shape | None
    ) -> Shape:
        """Check a written type, and return what it adds to the value's shape."""
        allowed = self._match.type_shape(of)
        for what, own in ((f"`{op}`", shape), ("the root", root or ANYTHING)):
            if any(kind.register for kind in shape):
                own = tuple(map(self._scope.register_of, own))
            if isinstance(of, Const):
                fits = any(kind.holds(of.value) for kind in own)
            else:
                fits = bool(shapes.narrowed(own, allowed))
            if not fits:
                named = of.value if isinstance(of, Const) else shapes.describe(allowed)
                message = f"{what} is {shapes.describe(own)}, but `{show(written)}` is {named}"
                raise Mistake("width", written.span, message, _type_hint(own))
        return shapes.narrowed(shape, allowed) or shape

    def _default_type(
        self, syntax: tree.Node, op: OpDecl, shape: Shape, args: tuple[Result, ...]
    ) -> Expr:
        if op.is_generic and (inferred := self._match.inference.type_of(syntax)):
            return inferred
        of = op.default_type or (only_type(shape[0]) if len(shape) == 1 else None)
        built = [a.type for a in args if isinstance(a, Build)]
        known = [part.value for part in built if isinstance(part, Const)]
        if op in SELECTORS and known and known[0].parts:
            of = known[0].parts[SELECTORS[op]]
        elif op is MAKE_TUPLE and len(known) == len(args) > 1:
            of = ssa_types.tuple_of(*known)
        if of is None and self._loose and op.target:
            of = some_type(shape[0])  # no meaning reads it
        # On a machine, a neighbour's type may be of any width.
        exact = not any(slot.kind.register for slot in self._scope.slots.values())
        if of is None and exact and (inferred := self._match.inference.type_of(syntax)):
            return inferred
        if of is None:
            message = f"this new `{op}` has no type"
            raise Mistake("untyped", syntax.op.span, message, _type_hint(shape))
        return Const(types.TYPE, of)


def _head(syntax: tree.Node | tree.Attribute | tree.Expr) -> tree.Span:
    return syntax.op.span if isinstance(syntax, tree.Node) else syntax.span


def _type_hint(shape: Shape) -> str:
    name = shape[0].name
    example = name.title() if name in ssa_types.BASIC else "UInt64"
    return f"give it a type such as <typ.{example}>, or that of a matched value like it"
