"""Gives expressions their types. calls.py has calls and conversions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from dslc.check.expressions import builtins, calls, constants
from dslc.check.expressions.constants import INTEGER_ONLY, UNTYPED, default_type, settle
from dslc.check.scope import Scope, TypeVariables
from dslc.diagnostics import suggest
from dslc.model import expressions as typed
from dslc.model import types
from dslc.model.expressions import COMPARISONS, Builtin, Const, Convert, Expr, Var
from dslc.model.types import (
    BOOL,
    PENDING,
    UNTYPED_FLOAT,
    UNTYPED_INT,
    ExprType,
    GenericInt,
    IntType,
)
from dslc.syntax import tree
from dslc.syntax.habits import HABITS
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import show

# The traits that an expression may not have, by where it stands.
_RUNNING = frozenset({"undefined", "poison", "panic", "load", "store", "address"})
IN_RULE = _RUNNING | {"contents"}
IN_MEANING = frozenset({"option", "property", "contents"})
IN_REQUIRES = IN_RULE | {"property"}
IN_HELPER = frozenset({"contents"})
IN_ENSURES = frozenset({"undefined", "poison", "panic"})
IN_CONSTANT = IN_REQUIRES | {"option", "extern"}

_UNTYPED_NUMBERS = (UNTYPED_INT, UNTYPED_FLOAT)


class Checker:
    def __init__(
        self,
        scope: Scope,
        variables: dict[str, ExprType],
        forbidden: frozenset[str],
        type_variables: TypeVariables | None = None,
        aliases: dict[str, Expr] | None = None,
    ) -> None:
        """`aliases` has the expressions that some of the variables stand for."""
        self.aliases = dict(aliases or {})
        self.scope = scope
        self.variables = variables
        self.forbidden = forbidden
        self.type_variables = type_variables or {}
        self.used: set[str] = set()

    def expect(
        self, syntax: tree.Expr, wanted: ExprType, role: str, code: str = "type"
    ) -> Expr:
        return self.coerce(self.infer(syntax), wanted, syntax.span, role, code)

    def concrete(self, syntax: tree.Expr) -> Expr:
        expr = self.infer(syntax)
        return self.coerce(expr, default_type(expr), syntax.span, "this")

    def coerce(
        self,
        expr: Expr,
        wanted: ExprType,
        span: tree.Span,
        role: str,
        code: str = "type",
    ) -> Expr:
        if settled := settle(expr, wanted, span):
            return settled
        message = f"{role} must be {wanted}, but this is {expr.type}"
        raise Mistake(code, span, message, _mending(expr.type, wanted))

    def conjuncts(self, syntax: tree.Expr, role: str) -> list[tuple[tree.Expr, Expr]]:
        """Check the operands of a top-level `&&` one by one."""
        if isinstance(syntax, tree.Binary) and syntax.operator == "&&":
            return self.conjuncts(syntax.left, role) + self.conjuncts(
                syntax.right, role
            )
        return [(syntax, self.expect(syntax, BOOL, role, "not-bool"))]

    def allow(self, traits: frozenset[str], name: str, span: tree.Span) -> None:
        if banned := sorted(traits & self.forbidden):
            cause = "" if banned[0] == name else f": it involves `{banned[0]}`"
            message = f"`{name}` cannot be used here{cause}"
            places = {"option": "rules and `requires`", "contents": "`ensures`"}
            places |= dict.fromkeys(("property", "extern"), "rules")
            hint = f"it is for {places.get(banned[0], 'the meanings of ops')}"
            raise Mistake("misplaced", span, message, hint)

    def infer(self, syntax: tree.Expr) -> Expr:
        """The type may still be open: see `constants.settle`."""
        match syntax:
            case tree.Name():
                return self._name(syntax.text, syntax.span)
            case tree.Number():
                return constants.number(syntax)
            case tree.Binary():
                return self._binary(syntax)
            case tree.Call():
                return calls.call(self, syntax)
            case tree.Select():
                return self._select(syntax)
            case tree.Unary():
                return self._unary(syntax)
            case tree.Group(parts=[inner]):
                return self.infer(inner)
            case tree.Group():
                args = tuple(map(self.infer, syntax.parts))
                if any(arg.type in UNTYPED for arg in args):
                    return typed.Construct(PENDING, args)
                return typed.Construct(types.tuple_of(*(a.type for a in args)), args)
            case tree.String():
                return Const(types.STRING, constants.string(syntax))
            case tree.Index():
                return self._index(syntax)
            case tree.Composite():
                return calls.composite(self, syntax)
            case tree.If():
                return self._if(syntax)
            case tree.Let():
                return self._let(syntax)
            case tree.List():
                return self._list(syntax)
            case tree.Comprehension():
                return self._comprehension(syntax)
            case tree.Rest() | tree.Named() | tree.ListOf():
                message = f"`{show(syntax)}` cannot stand here"
                raise Mistake("syntax", syntax.span, message, "a value is needed")
            case tree.Assertion():
                hint = "declare the payload with the type that it has"
                raise Mistake("type", syntax.span, "there are no type assertions", hint)

    def global_path(self, syntax: tree.Expr) -> str | None:
        """The text of a name, with or without dots, that starts with no variable."""
        path = tree.dotted(syntax)
        return None if not path or path.partition(".")[0] in self.variables else path

    def constant(self, name: str, span: tree.Span) -> Expr | None:
        if name not in ("true", "false"):
            self.scope.wait_for("constant", name, span)
        if name in self.scope.constants:
            return self.scope.constants[name]
        op = self.scope.op_named(name)
        return Const(types.OP, op) if op else self.scope.extra_constant(name)

    def _name(self, name: str, span: tree.Span) -> Expr:
        if name in self.variables:
            self.used.add(name)
            return self.aliases.get(name) or Var(self.variables[name], name)
        if found := self.constant(name, span):
            return found
        if name in ("undefined", "poison", "panic"):
            self.allow(frozenset({name}), name, span)
            return Builtin(PENDING, name, ())
        if name.startswith("config."):
            return self._option(name.removeprefix("config."), span)
        visible = [known for known in self.variables if known.isidentifier()]
        hint = suggest(name, [*visible, *self.scope.constants, *self.scope.ops])
        if name in self.scope.helpers or name in builtins.NAMES:
            hint = f"call it: `{name}(…)`"
        hint = (
            HABITS.get(name)
            or hint
            or f"the variables here are: {', '.join(visible) or 'none'}"
        )
        raise Mistake("unbound", span, f"nothing is named `{name}`", hint)

    def _option(self, name: str, span: tree.Span) -> Expr:
        if name not in self.scope.options:
            self.scope.wait_for("option", name, span)
            hint = suggest(name, self.scope.options, "declare it with `option`")
            message = f"{self.scope.target} has no option named `{name}`"
            raise Mistake("unbound", span, message, hint)
        self.allow(frozenset({"option"}), f"config.{name}", span)
        return typed.Option(self.scope.options[name].type, name)

    def _select(self, syntax: tree.Select) -> Expr:
        path, (span, field) = self.global_path(syntax), syntax.field
        if path and (self._is_host_field(path) or not self.is_value(syntax.operand)):
            return self._name(path, syntax.span)
        operand = self.concrete(syntax.operand)
        of = operand.type
        known: Mapping[str, ExprType] = {}
        if of is types.VALUE:
            known = builtins.VALUE_ATTRIBUTES
            if field in known:
                return Builtin(known[field], field, (operand,))
        elif isinstance(of, types.RecordType):
            known = of.fields
            if field in known:
                return typed.Field(known[field], operand, list(known).index(field))
        if self.scope.dialect.host_fields and field in self.scope.helpers:
            return calls.call(self, tree.Call(syntax.span, syntax, ()))
        hint = suggest(field, known, f"it has: {', '.join(known) or 'no fields'}")
        if of is types.TYPE and field in builtins.TYPE_METHODS:
            hint = f"call it: `{field}()`"
        elif of is types.VALUE and field == "Args":
            hint = "pick one: `Args[0]`"
        raise Mistake("unknown-field", span, f"{of} has no field `{field}`", hint)

    def _is_host_field(self, path: str) -> bool:
        """A host's `config` may be a value as well, whose fields have fields."""
        return self.scope.dialect.host_fields and path.startswith("config.")

    def is_value(self, syntax: tree.Expr) -> bool:
        """Whether `syntax` means something alone, or only starts a dotted name."""
        path = self.global_path(syntax)
        if not path or path.startswith("config.") or self.constant(path, syntax.span):
            return True
        return isinstance(syntax, tree.Select) and self.is_value(syntax.operand)

    def _index(self, syntax: tree.Index) -> Expr:
        position = self.expect(syntax.position, types.INT64, "an index")
        match syntax.operand:
            case tree.Select(operand=owner, field=tree.Name(text="Args")):
                value = self.expect(owner, types.VALUE, "what has `.Args`")
                return Builtin(types.VALUE, "Args", (value, position))
        operand = self.concrete(syntax.operand)
        if isinstance(operand.type, types.ListType):
            return Builtin(operand.type.element, "element", (operand, position))
        if not isinstance(operand.type, types.TupleType):
            message = f"{operand.type} cannot be indexed"
            hint = "only lists, tuples and `.Args` can"
            raise Mistake("type", syntax.span, message, hint)
        parts = operand.type.parts
        if not isinstance(position, Const) or not 0 <= position.value < len(parts):
            hint = f"use a constant from 0 to {len(parts) - 1}"
            raise Mistake(
                "type", syntax.position.span, "no such part of the tuple", hint
            )
        return typed.Field(parts[position.value], operand, position.value)

    def _if(self, syntax: tree.If) -> Expr:
        test = self.expect(syntax.test, BOOL, "the test", "not-bool")
        then, otherwise = self.infer(syntax.then), self.infer(syntax.otherwise)
        if then.type in UNTYPED and otherwise.type in UNTYPED:
            return typed.If(PENDING, test, then, otherwise)
        of = otherwise.type if then.type in UNTYPED else then.type
        of = otherwise.type if types.assignable(of, otherwise.type) else of
        role = "like the other branch, this one"
        then = self.coerce(then, of, syntax.then.span, role)
        return typed.If(
            of, test, then, self.coerce(otherwise, of, syntax.otherwise.span, role)
        )

    def a_list(self, syntax: tree.Expr) -> Expr:
        found = self.concrete(syntax)
        if not isinstance(found.type, types.ListType):
            message = f"a list is needed here, but this is {found.type}"
            raise Mistake("type", syntax.span, message, "`range(n)` makes one")
        return found

    def _list(self, syntax: tree.List) -> Expr:
        items = tuple(map(self.infer, syntax.parts))
        of = next((item.type for item in items if item.type not in UNTYPED), None)
        if of is None:
            return Builtin(PENDING, "list", items)
        pairs = zip(items, syntax.parts, strict=True)
        settled = (self.coerce(item, of, part.span, "an item") for item, part in pairs)
        return typed.Construct(types.list_of(of), tuple(settled))

    def _comprehension(self, syntax: tree.Comprehension) -> Expr:
        source = self.a_list(syntax.source)
        assert isinstance(source.type, types.ListType)
        if any(isinstance(part, typed.Let) for part in typed.walk(source)):
            message, hint = "`let` cannot stand after `in`", "put it before the `[`"
            raise Mistake("syntax", syntax.source.span, message, hint)
        test: Expr = Const(BOOL, True)
        with self._bound(syntax.name, source.type.element):
            if syntax.test:
                test = self.expect(syntax.test, BOOL, "the test", "not-bool")
            body = self.concrete(syntax.body)
        if typed.traits(test, body) & {"load", "store"}:
            message = "a comprehension cannot touch memory"
            raise Mistake("misplaced", syntax.span, message, "spell it out")
        of = types.list_of(body.type)
        return typed.Comprehension(of, syntax.name.text, source, test, body)

    @contextmanager
    def _bound(self, variable: tree.Name, of: ExprType) -> Iterator[None]:
        span, name = variable
        if name in self.variables or name in ("true", "false", "nil", "config", "typ"):
            raise Mistake("rebound", span, f"`{name}` is taken", "choose another name")
        self.variables[name] = of
        try:
            yield
        finally:
            del self.variables[name]

    def _let(self, syntax: tree.Let) -> Expr:
        value = self.concrete(syntax.value)
        with self._bound(syntax.name, value.type):
            body = self.infer(syntax.body)
        of = PENDING if body.type in UNTYPED else body.type
        return typed.Let(of, syntax.name.text, value, body)

    def _unary(self, syntax: tree.Unary) -> Expr:
        symbol = syntax.operator
        if symbol == "!":
            operand = self.expect(
                syntax.operand, BOOL, "the operand of `!`", "not-bool"
            )
            return typed.Unary(BOOL, "!", operand)
        operand = self.infer(syntax.operand)
        _demand_operator(symbol if symbol != "*" else "unary *", operand, syntax.span)
        if symbol == "+":
            return operand
        if isinstance(operand, Const) and operand.type in _UNTYPED_NUMBERS:
            if symbol == "-":
                return constants.negate(operand)
            return Const(UNTYPED_INT, ~operand.value)
        if isinstance(operand, Const) and type(operand.type) is IntType:
            return constants.wrap(-operand.value - (symbol == "^"), operand.type)
        return typed.Unary(operand.type, symbol, operand)

    def _binary(self, syntax: tree.Binary) -> Expr:
        symbol, span = syntax.operator, syntax.span
        if symbol in ("&&", "||"):
            role = f"an operand of `{symbol}`"
            left = self.expect(syntax.left, BOOL, role, "not-bool")
            right = self.expect(syntax.right, BOOL, role, "not-bool")
            return typed.Binary(BOOL, symbol, left, right)
        left, right = self.infer(syntax.left), self.infer(syntax.right)
        if symbol in ("<<", ">>"):
            right = self._shift_count(right, syntax.right.span)
        else:
            left, right = self._unify(left, right, syntax)
            _demand_operator(symbol, right, span)
        _demand_operator(symbol, left, span)
        exact = right.type in _UNTYPED_NUMBERS or types.is_integer(right.type)
        if isinstance(right, Const) and exact:
            if symbol in ("/", "%") and not right.value:
                raise Mistake("zero-divisor", span, "division by zero", "this panics")
            is_open = GenericInt in (type(left.type), type(right.type))
            if isinstance(left, Const) and not is_open:
                return constants.fold(symbol, left, right, span)
        of = BOOL if symbol in COMPARISONS else left.type
        return typed.Binary(PENDING if of in UNTYPED else of, symbol, left, right)

    def _shift_count(self, count: Expr, span: tree.Span) -> Expr:
        if not types.is_integer(count.type):
            count = self.coerce(count, types.INT64, span, "a shift count")
        if isinstance(count, Const) and count.value < 0:
            raise Mistake(
                "overflow", span, "negative shift count", "shift the other way"
            )
        return count

    def _unify(self, left: Expr, right: Expr, syntax: tree.Binary) -> tuple[Expr, Expr]:
        of = right.type if left.type in UNTYPED else left.type
        for count, other in (left, right), (right, left):
            if isinstance(other.type, GenericInt) and constants.is_count(count):
                if syntax.operator in COMPARISONS:  # a width need not fit in itself
                    return Convert(types.BIGINT, left), Convert(types.BIGINT, right)
                of = other.type
        if left.type is BOOL and isinstance(right.type, types.EnumType):
            of = right.type
        if of in UNTYPED:
            numbers = left.type in _UNTYPED_NUMBERS and right.type in _UNTYPED_NUMBERS
            if numbers or syntax.operator not in COMPARISONS:
                return left, right
            of = default_type(left)
        first = settle(left, of, syntax.left.span)
        second = settle(right, of, syntax.right.span)
        if first and second and first.type is second.type:
            return first, second
        message = f"`{syntax.operator}` has {left.type} on its left and {right.type} on its right"
        hint = _mending(right.type, left.type, show(syntax.right))
        raise Mistake("type", syntax.span, message, hint)


def _demand_operator(symbol: str, operand: Expr, span: tree.Span) -> None:
    of = operand.type
    if symbol in ("==", "!="):
        fits = _comparable(of)
    elif isinstance(of, types.ListType):
        fits = symbol == "+"
    elif types.is_integer(of) or of is UNTYPED_INT or of is PENDING:
        fits = symbol != "unary *"
    else:
        is_float = isinstance(of, types.FloatType) or of is UNTYPED_FLOAT
        fits = is_float and symbol not in INTEGER_ONLY and symbol != "unary *"
    if not fits:
        hint = _mending(of, types.INT64)
        if isinstance(of, types.RecordType | types.TupleType):
            hint = "work on its parts"
        raise Mistake("type", span, f"`{symbol}` does not apply to {of}", hint)


def _comparable(of: ExprType) -> bool:
    """A float inside a record is not: it would be compared by its bits."""
    whole, *inner = types.within(of)
    has_floats = any(isinstance(part, types.FloatType) for part in inner)
    return not has_floats and types.MEM not in (whole, *inner)


def _mending(given: ExprType, wanted: ExprType, text: str = "…") -> str:
    if types.VALUE in (given, wanted) and types.TYPE in (given, wanted):
        return "a value's type is `x.Type`"
    if given is types.VALUE:
        return "this is an SSA value; to get a number, match a constant's `[auxint]`"
    if wanted is BOOL:
        return "compare it with something, as in `c != 0`"
    if isinstance(wanted, GenericInt) and calls.converts(given, wanted):
        return f"convert it: `resize({text if len(text) < 30 else '…'})`"
    if calls.converts(given, wanted):
        return f"convert it: `{wanted}({text if len(text) < 30 else '…'})`"
    return f"this needs the type {wanted}"
