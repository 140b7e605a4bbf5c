"""Checks a pattern, and binds its variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dslc import limits
from dslc.check.expressions.checker import IN_RULE, Checker
from dslc.check.rules import nodes, shapes
from dslc.check.rules.inference import Inference
from dslc.check.rules.shapes import ANYTHING, Shape
from dslc.check.scope import Scope
from dslc.model import types
from dslc.model.declarations import Instance, OpDecl, PayloadDecl
from dslc.model.expressions import Binary, Builtin, Const, Expr, Field, Unary, Var
from dslc.model.rules import ROOT_BLOCK, ROOT_VALUE, Condition, Operand, Pattern
from dslc.model.structural import COPY, PHI
from dslc.model.types import ExprType
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import show

PREDEFINED = frozenset({"v", "b", "config", "typ", "fe", "true", "false", "nil"})


class Match:
    """A checked pattern, with what the rest of its rule may use."""

    def __init__(self, scope: Scope, syntax: tree.Node, result: object) -> None:
        """`result` is the syntax of the rule's, or None for a fact."""
        op = scope.op(syntax.op, blocks=result is not None)
        self._sides = syntax, result
        self.scope = scope
        self.variables: dict[str, ExprType] = {ROOT_BLOCK: types.BLOCK}
        if not op.is_block:
            self.variables[ROOT_VALUE] = types.VALUE
        self.checker = Checker(scope, self.variables, IN_RULE)
        self.bound: dict[str, tree.Span] = {}  # the author's names
        # The kinds of each value, and of the value whose type each `<t>` is.
        self.shapes: dict[str, Shape] = {}
        self.successors: list[tree.Name] = []
        self.conditions: list[Condition] = []  # tests that no attribute can hold
        self._nodes = 0
        self._above: dict[str, OpDecl] = {}  # the nodes around the present one
        # Tests of attributes wait until every variable is bound.
        self._tests: dict[tuple[str, str], tuple[tree.Expr, ExprType, str]] = {}
        self._compared: list[tuple[Expr, tree.Expr, str]] = []  # future conditions
        if syntax.name:
            hint = f"it is already called `{ROOT_BLOCK if op.is_block else ROOT_VALUE}`"
            raise Mistake("rebound", syntax.name.span, "the root cannot be named", hint)
        root = self._node(
            syntax, op, ROOT_BLOCK if op.is_block else ROOT_VALUE, ANYTHING
        )
        self.pattern = self._with_tests(root) if self._tests else root
        for actual, written, role in self._compared:
            wanted = self.checker.expect(written, actual.type, role, "aux-type")
            text = f"{role} is {show(written)}"
            self.conditions.append(Condition(_is(actual, wanted), text, implicit=True))

    @cached_property
    def inference(self) -> Inference:
        return Inference(self.scope, *self._sides)

    def payload_type(self, node: tree.Node, declared: PayloadDecl) -> ExprType:
        if isinstance(declared.type, types.GenericInt):
            return self.inference.payload_type(node, declared.type)
        return declared.type

    def type_shape(self, of: Expr) -> Shape:
        """The kinds of value that may have the type `of`."""
        match of:
            case Const():
                return shapes.of_type(of.value)
            case Var(name=name) | Builtin(name="Type", args=[Var(name=name)]):
                return self.shapes.get(name, ANYTHING)
        return ANYTHING

    def check_fresh(self, name: tree.Name) -> None:
        if name.text in PREDEFINED or not name.text.isidentifier():
            message = f"`{name.text}` is predefined, and cannot be bound"
            raise Mistake("reserved", name.span, message, "choose another name")
        if name.text in self.bound:
            hint = "choose another name; for the same value, repeat only the name"
            raise Mistake("rebound", name.span, f"`{name.text}` is already bound", hint)

    def _bind(self, name: tree.Name, of: ExprType, may_repeat: bool = True) -> None:
        known = self.variables.get(name.text) if name.text in self.bound else None
        if known and may_repeat:
            self.checker.used.add(name.text)
            if known is not of:
                message = f"`{name.text}` is already bound to {known}, and this is {of}"
                raise Mistake("rebound", name.span, message, "choose another name")
            return
        self.check_fresh(name)
        self.bound[name.text] = name.span
        self.variables[name.text] = of

    def _node(self, syntax: tree.Node, op: OpDecl, name: str, wanted: Shape) -> Pattern:
        parts = nodes.split(syntax, op)
        instances: Sequence[Instance] = op.instances
        if wanted is not ANYTHING:
            instances = shapes.giving(instances, wanted)
        if not instances:
            raise _misfit(
                syntax.op.span, f"`{op}`", shapes.results(op.instances), wanted
            )
        found = {
            kind: self._attribute(syntax, name, op, kind, value)
            for kind, value in parts.attributes.items()
        }
        args = []
        self._above[name] = op
        for i, arg in enumerate(parts.args):
            if isinstance(arg, tree.Rest):
                self._rest(
                    arg, name, i, is_last=arg is parts.args[-1] and not parts.rest
                )
                parts = parts._replace(rest=True)
                continue
            passes_through = op is PHI or op is COPY
            needed = wanted if passes_through else shapes.operands(instances, i)
            args.append(self._operand(arg, needed))
            if len(instances) > 1:
                instances = (
                    shapes.taking(instances, i, self._shape(args[-1])) or instances
                )
        del self._above[name]
        self._record_shapes(syntax, name, op, instances, args, wanted)
        if isinstance(bound_type := found.get("type"), Var):
            self.shapes.setdefault(bound_type.name, self.shapes[name])
        for successor in parts.successors:
            self.check_fresh(successor)
            self.bound[successor.text] = successor.span
            self.checker.used.add(successor.text)
            self.successors.append(successor)
        attributes = found.get("type"), found.get("auxint"), found.get("aux")
        widths = self.inference.widths(syntax) if op.is_generic else ()
        flags = parts.rest, syntax.ordered
        return Pattern(op, name, *attributes, tuple(args), *flags, widths)

    def _rest(self, syntax: tree.Rest, node: str, start: int, is_last: bool) -> None:
        if not (is_last and isinstance(syntax.operand, tree.Name)):
            message = "only a name at the end of a pattern can take the other operands"
            raise Mistake("arity", syntax.span, message, "write `xs...` last")
        args = Var(types.VALUE, node), Const(types.INT64, start)
        self._alias(syntax.operand, Builtin(types.list_of(types.VALUE), "Rest", args))

    def _alias(self, name: tree.Name, meaning: Expr) -> None:
        self._bind(name, meaning.type, may_repeat=False)
        self.checker.aliases[name.text] = meaning

    def _shape(self, arg: Pattern | Operand) -> Shape:
        return self.shapes[arg.name] if arg.name else ANYTHING

    def _record_shapes(
        self,
        syntax: tree.Node,
        name: str,
        op: OpDecl,
        instances: Sequence[Instance],
        args: list[Pattern | Operand],
        wanted: Shape,
    ) -> None:
        shape = shapes.results(instances)
        if len(op.instances) > 1:  # a later operand may tell more of an earlier one
            for i, arg in enumerate(args):
                if isinstance(arg, Operand) and arg.name:
                    known = shapes.narrowed(
                        self._shape(arg), shapes.operands(instances, i)
                    )
                    self.shapes[arg.name] = known or self._shape(arg)
        elif op.target is None:
            derived = shapes.structural_result(op, list(map(self._shape, args)))
            if derived == ():
                message = f"the operand of `{op}` is not a tuple with that part"
                raise Mistake("type", syntax.op.span, message, "this can never match")
            shape = derived or shape
            if not shapes.fits(shape, wanted):
                raise _misfit(syntax.op.span, f"this `{op}`", shape, wanted)
        self.shapes[name] = wanted if shape == ANYTHING else shape

    def _operand(
        self, syntax: tree.Node | tree.Expr, wanted: Shape
    ) -> Pattern | Operand:
        self._nodes += 1
        if self._nodes > limits.PATTERN_NODES:
            message = (
                f"a pattern has more than the limit of {limits.PATTERN_NODES} values"
            )
            raise Mistake("limit", syntax.span, message, "match it in steps")
        if isinstance(syntax, tree.Node):
            name = f"%{self._nodes}"
            if syntax.name and syntax.name.text != "_":
                name = syntax.name.text
                self._bind(syntax.name, types.VALUE, may_repeat=False)
            return self._node(syntax, self.scope.op(syntax.op), name, wanted)
        if not isinstance(syntax, tree.Name):
            hint = "bind a name here, and test it in the condition"
            message = "an operand in a pattern is a name, `_` or `(Op …)`"
            raise Mistake("syntax", syntax.span, message, hint)
        if syntax.text == "_":
            own = f"%{self._nodes}"
            if self.scope.has_generics and own in self.inference.names():
                self.shapes[own] = wanted
                return Operand(own)
            return Operand(None)
        if syntax.text == ROOT_BLOCK and ROOT_BLOCK not in self.bound:
            self._hide_block(syntax, wanted)
        else:
            self._bind(syntax, types.VALUE)
        if syntax.text in self._above:
            return self._earlier_self(syntax, wanted)
        earlier = self.shapes.get(syntax.text, ANYTHING)
        self.shapes[syntax.text] = shapes.narrowed(earlier, wanted)
        if not self.shapes[syntax.text]:
            raise _misfit(syntax.span, f"`{syntax.text}`", earlier, wanted)
        return Operand(syntax.text)

    def _hide_block(self, name: tree.Name, wanted: Shape) -> None:
        """`b` may name an operand of a declared `type`: graphs of those have little use for blocks."""
        is_opaque = all(of.category == "opaque" for kind in wanted for of in kind.types)
        uses_block = ROOT_VALUE not in self.variables or any(
            isinstance(part, tree.Node) and part.op.text == PHI.name
            for side in self._sides
            for part in tree.walk(side)
        )
        if wanted is ANYTHING or not is_opaque or uses_block:
            self.check_fresh(name)
        self.bound[name.text] = name.span
        self.variables[name.text] = types.VALUE

    def _earlier_self(self, name: tree.Name, wanted: Shape) -> Operand:
        """A value within its own pattern, where it holds what it did an iteration before."""
        between = list(self._above.values())[list(self._above).index(name.text) :]
        if PHI not in between:
            message = f"`{name.text}` can be its own operand only through a `Phi`"
            raise Mistake("cycle", name.span, message, "this can never match")
        own = f"%{self._nodes}"
        self.shapes[own] = wanted
        test = Binary(
            types.BOOL, "==", *(Var(types.VALUE, n) for n in (own, name.text))
        )
        self.conditions.append(Condition(test, f"this is `{name.text}`", implicit=True))
        return Operand(own)

    def _attribute(
        self, syntax: tree.Node, node: str, op: OpDecl, kind: str, value: tree.Expr
    ) -> Expr | None:
        declared = nodes.payload(op, kind) if kind != "type" else None
        of = self.payload_type(syntax, declared) if declared else types.TYPE
        if nodes.is_name(value, "_"):
            return None
        if isinstance(value, tree.Named):
            return self._named(Var(of, f"%attributes_of_{node.lstrip('%')}"), op, value)
        if self._is_variable(value, of) and show(value) not in self.checker.aliases:
            assert isinstance(value, tree.Name)
            if not (isinstance(of, types.GenericInt) and value.text in self.bound):
                self._bind(value, of)
                return Var(of, value.text)
        role = f"the {kind} of `{op}`"
        if isinstance(of, types.GenericInt):
            # Most numbers are held otherwise at the narrowest width that they fit.
            if show(value) == "0" or (of.signed and show(value) == "-1"):
                return Const(types.BIGINT, int(show(value)))
            actual = Var(of, f"%{kind}_of_{node.lstrip('%')}")
            self._compared.append((actual, value, role))
            return actual
        if isinstance(value, tree.Number):
            number = self.checker.expect(value, of, role, "aux-type")
            if (
                self.scope.dialect.one_zero
                and isinstance(of, types.FloatType)
                and number == Const(of, 0)
            ):
                zero = Var(of, f"_zero{len(self.conditions)}")
                test = Binary(types.BOOL, "==", zero, number)
                self.conditions.append(
                    Condition(test, f"{role} is zero", implicit=True)
                )
                return zero
            return number
        self._tests[node, kind] = value, of, role
        return None

    def _named(self, whole: Var, op: OpDecl, written: tree.Named) -> Var:
        fields: dict[str, ExprType] = getattr(whole.type, "fields", {})
        for name, value in nodes.by_name(written).items():
            actual = Field(fields[name], whole, list(fields).index(name))
            if nodes.is_name(value, "_"):
                continue
            if self._is_variable(value, actual.type) and show(value) not in self.bound:
                assert isinstance(value, tree.Name)
                self._alias(value, actual)
            else:
                self._compared.append((actual, value, f"`{name}` of `{op}`"))
        return whole

    def _is_variable(self, value: tree.Expr, of: ExprType) -> bool:
        return isinstance(value, tree.Name) and not self._is_constant(value, of)

    def _is_constant(self, name: tree.Name, of: ExprType) -> bool:
        """A declared constant is compared, unless only a new variable can be meant."""
        if name.text in ("true", "false", "nil"):
            return True
        if name.text in self.bound or (
            of is not types.OP and name.text not in self.scope.constants
        ):
            return False
        found = self.checker.constant(name.text, name.span)
        if isinstance(found, Const) and found.value in getattr(of, "members", ()):
            return found.type in (of, types.PENDING)
        return found is not None and (found.type is of or _both_numbers(found, of))

    def _with_tests(self, node: Pattern) -> Pattern:
        changes: dict[str, Expr] = {}
        for kind in ("type", "auxint", "aux"):
            if test := self._tests.get((node.name, kind)):
                changes[kind] = self.checker.expect(*test, "aux-type")
        if of := changes.get("type"):
            shape = shapes.narrowed(self.shapes[node.name], self.type_shape(of))
            if not shape and isinstance(of, Const):
                span, known = (
                    self._tests[node.name, "type"][0].span,
                    self.shapes[node.name],
                )
                message = (
                    f"`{node.op}` is {shapes.describe(known)}, and never {of.value}"
                )
                raise Mistake("width", span, message, "this can never match")
            self.shapes[node.name] = shape or self.shapes[node.name]
        args = tuple(
            self._with_tests(a) if isinstance(a, Pattern) else a for a in node.args
        )
        return replace(node, args=args, **changes)  # type: ignore[arg-type]


def _is(actual: Expr, wanted: Expr) -> Expr:
    if isinstance(wanted, Const) and wanted.type is types.BOOL:
        return actual if wanted.value else Unary(types.BOOL, "!", actual)
    return Builtin(types.BOOL, "identical", (actual, wanted))


def _both_numbers(constant: Expr, of: ExprType) -> bool:
    numbers = (types.IntType, types.FloatType)
    untyped = constant.type in (types.UNTYPED_INT, types.UNTYPED_FLOAT)
    return (isinstance(of, numbers) or of is types.BIGINT) and (
        untyped or isinstance(constant.type, numbers)
    )


def _misfit(span: tree.Span, what: str, given: Shape, wanted: Shape) -> Mistake:
    message = (
        f"{what} is {shapes.describe(given)}, but {shapes.describe(wanted)} stands here"
    )
    return Mistake("width", span, message, "this can never match")
