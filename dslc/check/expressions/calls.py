"""Types calls: of helpers and built-ins, conversions, and record literals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias

from dslc.check.expressions import builtins
from dslc.check.expressions.constants import UNTYPED, default_type, settle, wrap
from dslc.check.expressions.special_forms import FORMS
from dslc.check.scope import AlreadyReported, NotYet, Pending, Scope, TypeVariables
from dslc.diagnostics import count, suggest
from dslc.model import types
from dslc.model.declarations import Helper
from dslc.model.expressions import Builtin, Call, Const, Construct, Convert, Expr
from dslc.model.generics import substitute, width_of
from dslc.model.types import ExprType, FloatType, GenericInt, IntType
from dslc.ssa import types as ssa_types
from dslc.syntax import tree
from dslc.syntax.habits import HABITS
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import show

if TYPE_CHECKING:
    from dslc.check.expressions.checker import Checker

Overload: TypeAlias = tuple[Helper | Pending, tuple[ExprType, ...]]


def call(checker: Checker, syntax: tree.Call) -> Expr:
    scope, function, args = checker.scope, syntax.function, syntax.args
    # Variables cannot be called, so one named `len` or `min` hides no function.
    name = function.text if isinstance(function, tree.Name) else None
    if isinstance(function, tree.Select):
        if checker.is_value(function.operand):
            name, args = function.field.text, (function.operand, *args)
        else:
            name = checker.global_path(function)
    if name is None:
        if isinstance(function, tree.Call):  # as in `(and (a) (b))`
            call(checker, function)
        raise Mistake("type", function.span, "this cannot be called", "name a helper")
    if name in scope.helpers or scope.pending.get(("helper", name)):
        return _helper(checker, name, args, syntax.span)
    if name in scope.types or name in checker.type_variables or name in types.EXTRA:
        _count(name, 1, args, syntax.span)
        to = scope.type(tree.Name(function.span, name), checker.type_variables)
        operand = checker.infer(args[0])
        of_flags = operand.type is types.VALUE and getattr(to, "is_flags", False)
        if of_flags and scope.dialect.op_invariants:
            checker.allow(frozenset({"contents"}), name, syntax.span)
            return Builtin(to, "contents", (operand,))
        return _convert(operand, to, args[0].span)
    if signature := builtins.FUNCTIONS.get(name) or builtins.TYPE_METHODS.get(name):
        return _builtin(checker, name, signature, args, syntax.span)
    if name == "load":
        return _load(checker, args, syntax.span)
    if name == "tuple":
        return _tuple_type(checker, args, syntax.span)
    scope.wait_for("helper", name, function.span)
    scope.wait_for("type", name, function.span)
    if name in builtins.YIELDING:
        found = _builtin(checker, name, builtins.YIELDING[name], args, syntax.span)
        is_sign = name in ("signed", "unsigned")
        return Convert(found.type, found.args[0]) if is_sign else found
    if name == "bitcast":
        return _bitcast(checker, args, syntax.span)
    if name in FORMS:
        _count(name, 1, args, syntax.span)
        return FORMS[name](checker, args[0])
    known = [*scope.helpers, *builtins.NAMES, *builtins.TYPE_METHODS, *scope.types]
    known += [*builtins.YIELDING, *FORMS]
    hint = HABITS.get(name) or suggest(name, known, "declare it with `func`")
    span = function.span
    if isinstance(function, tree.Select) and "." not in name:
        span = function.field.span
    raise Mistake("unknown-helper", span, f"no helper named `{name}`", hint)


def _count(name: str, wanted: int, args: Sequence[object], span: tree.Span) -> None:
    if len(args) != wanted:
        message = f"`{name}` takes {count(wanted, 'argument')}, not {len(args)}"
        raise Mistake("arity", span, message, "add or remove arguments")


def converts(given: ExprType, to: ExprType) -> bool:
    def numeric(of: ExprType) -> bool:
        return types.is_integer(of) or isinstance(of, FloatType)

    if to is types.BIGINT or given is types.BOOL:
        return types.is_integer(to) and (types.is_integer(given) or given is types.BOOL)
    return numeric(given) and numeric(to)


def _convert(operand: Expr, to: ExprType, span: tree.Span) -> Expr:
    if settled := settle(operand, to, span):
        return settled
    if operand.type is types.PENDING:
        operand = settle(operand, default_type(operand), span) or operand
    if not converts(operand.type, to):
        hint = "conversions are between numbers, and from a bool to an integer"
        if operand.type is types.UNTYPED_FLOAT:
            hint = "the constant is not a whole number"
        raise Mistake("type", span, f"cannot convert {operand.type} to {to}", hint)
    exact = not isinstance(operand.type, FloatType | GenericInt)
    if (
        exact
        and not isinstance(to, GenericInt)
        and isinstance(operand, Const)
        and isinstance(to, IntType)
    ):
        return wrap(operand.value, to)
    return Convert(to, operand)


def parameter_types(
    scope: Scope, function: tree.FunctionDeclaration, variables: TypeVariables
) -> tuple[ExprType, ...]:
    declared = (
        (scope.type(p.type, variables), p.mark) for p in function.params if p.type
    )
    return tuple(types.list_of(of) if mark else of for of, mark in declared)


def _overloads(
    scope: Scope, name: str, args: list[Expr], span: tree.Span
) -> list[Overload]:
    found: list[Overload] = []
    for helper in scope.helpers.get(name, ()):
        params = helper.params[: len(helper.params) - helper.widths]
        found.append((helper, tuple(_applied(helper, args, p.type) for p in params)))
    for pending in scope.pending.get(("helper", name), ()):
        if any(clause.choices for clause in pending.tree.clauses):
            raise NotYet(pending, span)
        try:
            found.append((pending, parameter_types(scope, pending.tree, {})))
        except Mistake:
            raise AlreadyReported from None
    return found


def _integer_for(helper: Helper, args: list[Expr], width: Expr) -> IntType:
    """The type of the first argument that gives one of a helper's widths."""

    def pairs(wanted: ExprType, given: ExprType) -> Iterator[IntType]:
        match wanted, given:
            case GenericInt(), IntType() if (
                width_of(wanted) == width and given.bits <= 64
            ):
                yield given
            case types.ListType(), types.ListType():
                yield from pairs(wanted.element, given.element)
            case types.TupleType(), types.TupleType():
                for pair in zip(wanted.parts, given.parts, strict=False):
                    yield from pairs(*pair)

    each = zip(helper.params, args, strict=False)
    return next((of for p, arg in each for of in pairs(p.type, arg.type)), types.INT64)


def _applied(helper: Helper, args: list[Expr], of: ExprType) -> ExprType:
    """A type of the helper's, with the widths that the arguments give."""
    return substitute(
        of, lambda g: types.with_sign(_integer_for(helper, args, g.width), g.signed)
    )


def _helper(
    checker: Checker, name: str, syntax: Sequence[tree.Expr], span: tree.Span
) -> Expr:
    args = [checker.infer(arg) for arg in syntax]
    overloads = _overloads(checker.scope, name, args, span)
    if len({len(params) for _, params in overloads}) == 1:
        _count(name, len(overloads[0][1]), args, span)
    if len(overloads) > 1 or ("helper", name) in checker.scope.broken:
        overloads = [_choose(checker.scope, name, overloads, args, span)]
    ((helper, wanted),) = overloads
    if isinstance(helper, Pending):
        raise NotYet(helper, span)
    checker.allow(helper.traits, name, span)
    settled = [
        checker.coerce(arg, of, written.span, f"`{param.name}` of `{name}`")
        for arg, of, param, written in zip(
            args, wanted, helper.params, syntax, strict=False
        )
    ]
    settled += (
        width_of(_integer_for(helper, args, w)) for w in helper.params[len(args) :]
    )
    return Call(_applied(helper, args, helper.result.type), helper, tuple(settled))


def _choose(
    scope: Scope,
    name: str,
    overloads: list[Overload],
    args: list[Expr],
    span: tree.Span,
) -> Overload:
    natural = tuple(map(default_type, args))
    for overload in overloads:
        if overload[1] == natural:
            return overload
    fitting = []
    for overload in overloads:
        with suppress(Mistake, ValueError):  # a constant that overflows; a wrong count
            if all(settle(a, p, span) for a, p in zip(args, overload[1], strict=True)):
                fitting.append(overload)
    if len(fitting) == 1:
        return fitting[0]
    if ("helper", name) in scope.broken:
        raise AlreadyReported
    given = ", ".join(str(arg.type) for arg in args)
    forms = sorted(", ".join(map(str, params)) for _, params in fitting or overloads)
    hint = f"convert the arguments to one of: ({'), ('.join(forms)})"
    quantity = "more than one" if fitting else "no"
    raise Mistake("type", span, f"{quantity} `{name}` takes ({given})", hint)


def _builtin(
    checker: Checker,
    name: str,
    signature: builtins.Signature,
    syntax: Sequence[tree.Expr],
    span: tree.Span,
) -> Builtin:
    checker.allow(frozenset({name}), name, span)
    _count(name, len(signature.params), syntax, span)
    given = list(zip(signature.params, map(checker.infer, syntax), syntax, strict=True))
    chosen: dict[builtins.Family, ExprType] = {}
    for param, arg, written in given:
        if isinstance(param, builtins.Family) and arg.type not in UNTYPED:
            if not param.holds(arg.type):
                message = f"`{name}` takes {param.description}, but this is {arg.type}"
                raise Mistake("type", written.span, message, "convert it")
            chosen.setdefault(param, arg.type)
    args, variable = [], None
    for param, arg, written in given:
        if isinstance(param, builtins.Family):
            param = chosen.get(param, param.default)
            variable = variable or param
        args.append(
            checker.coerce(arg, param, written.span, f"this argument of `{name}`")
        )
    result = signature.result
    if not isinstance(result, ExprType):
        result = result(variable or types.INT64)
    return Builtin(result, name, tuple(args))


def _load(checker: Checker, args: Sequence[tree.Expr], span: tree.Span) -> Expr:
    _count("load", 3, args, span)
    of = checker.scope.type(args[0], checker.type_variables)
    if not builtins.SCALAR.holds(of):
        hint = f"load {builtins.SCALAR.description}"
        raise Mistake("type", args[0].span, f"cannot load a {of}", hint)
    signature = builtins.Signature([types.MEM, types.UINT64], of)
    return _builtin(checker, "load", signature, args[1:], span)


def _bitcast(checker: Checker, args: Sequence[tree.Expr], span: tree.Span) -> Expr:
    """The operand's bits, cut or extended with zeros, as a number of another type."""
    _count("bitcast", 2, args, span)
    to, bits = checker.scope.type(args[0], checker.type_variables), checker.concrete(
        args[1]
    )
    of = bits.type
    if not (
        isinstance(of, IntType | FloatType) and isinstance(to, IntType | FloatType)
    ):
        message = f"cannot take the bits of {of} for {to}"
        raise Mistake("type", span, message, "both must be integers or floats")
    if isinstance(of, FloatType):
        bits = Builtin(types.integer(of.bits, False), "floatbits", (bits,))
    else:
        bits = Convert(types.with_sign(of, False), bits)
    if isinstance(to, IntType):
        return Convert(to, bits)
    return Builtin(to, "frombits", (Convert(types.integer(to.bits, False), bits),))


def _tuple_type(checker: Checker, args: Sequence[tree.Expr], span: tree.Span) -> Expr:
    _count("tuple", max(2, len(args)), args, span)
    parts = tuple(checker.expect(arg, types.TYPE, "a part") for arg in args)
    known = [part.value for part in parts if isinstance(part, Const)]
    if len(known) == len(parts):
        return Const(types.TYPE, ssa_types.tuple_of(*known))
    return Builtin(types.TYPE, "tuple", parts)


def composite(checker: Checker, syntax: tree.Composite) -> Expr:
    record = checker.scope.type(syntax.type, checker.type_variables)
    if not isinstance(record, types.RecordType):
        message = f"`{show(syntax.type)}` is not a record"
        raise Mistake("type", syntax.type.span, message, "only records take `{…}`")
    names = list(record.fields)
    values: dict[str, Expr] = {}
    for i, (span, key, value) in enumerate(syntax.elements):
        name = key.text if key else names[i] if i < len(names) else str(i + 1)
        if name not in names or name in values:
            cause = "already has its" if name in values else "has no"
            hint = f"its fields are: {', '.join(names)}"
            raise Mistake(
                "unknown-field", span, f"{record} {cause} field `{name}`", hint
            )
        values[name] = checker.expect(value, record.fields[name], f"the field `{name}`")
    if missing := [name for name in names if name not in values]:
        hint = f"add: {', '.join(missing)}"
        raise Mistake("arity", syntax.span, f"this {record} lacks fields", hint)
    return Construct(record, tuple(values[name] for name in names))
