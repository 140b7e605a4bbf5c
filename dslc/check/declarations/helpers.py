"""Checks `func`, `extern func`, `property`, `const` and `option`."""

from __future__ import annotations

import keyword
import re
from dataclasses import replace

from dslc import limits
from dslc.check.declarations.choices import type_choices, width_variables
from dslc.check.declarations.clauses import Clauses, check_distinct
from dslc.check.declarations.one_memory import check_one_memory
from dslc.check.expressions import constants
from dslc.check.expressions.calls import parameter_types
from dslc.check.expressions.checker import (
    IN_CONSTANT,
    IN_ENSURES,
    IN_HELPER,
    IN_REQUIRES,
    IN_RULE,
    Checker,
)
from dslc.check.scope import Scope, TypeVariables
from dslc.model import types
from dslc.model.declarations import Helper, OptionDecl
from dslc.model.expressions import Call, Const, Expr, Var, traits, walk
from dslc.model.generics import generics_in, width_variable
from dslc.model.types import ExprType
from dslc.syntax import tree
from dslc.syntax.items import Item
from dslc.syntax.mistake import Mistake


def declare_function(
    scope: Scope, syntax: tree.FunctionDeclaration, item: Item, owner: str | None
) -> None:
    own = ["depth"] if syntax.keyword == "property" else ["requires", "where"]
    clauses = Clauses(syntax.clauses, ["ensures", *own])
    choices = type_choices(scope, clauses)
    overloaded = len(scope.pending["helper", syntax.name.text]) + len(choices) > 2
    overloaded |= syntax.name.text in scope.helpers
    # None is added until all are checked, since a check may have to wait and start over.
    checked = [_function(scope, syntax, clauses, c, item, owner) for c in choices]
    for helper in checked:
        params = tuple(param.type for param in helper.params)
        _check_overload(scope, syntax, params)
        symbol = unique_symbol(scope, helper.name, params if overloaded else ())
        scope.symbols[symbol] = helper = replace(helper, symbol=symbol)
        scope.helpers[helper.name] = (*scope.helpers.get(helper.name, ()), helper)


def _function(
    scope: Scope,
    syntax: tree.FunctionDeclaration,
    clauses: Clauses,
    choice: TypeVariables,
    item: Item,
    owner: str | None,
) -> Helper:
    name, is_property = syntax.name.text, syntax.keyword == "property"
    names = [param.name for param in syntax.params]
    check_distinct([*names, *filter(None, [syntax.result_name])])
    param_types = parameter_types(scope, syntax, choice)
    widths = list(map(width_variable, width_variables(choice)))
    if set(widths) - {each.width for of in param_types for each in generics_in(of)}:
        message = "an integer of any width takes its width from a parameter"
        raise Mistake("type", syntax.span, message, "use its variable for one")
    variables = {n.text: of for n, of in zip(names, param_types, strict=True)}
    result_name = syntax.result_name.text if syntax.result_name else "%result"
    result = Var(scope.type(syntax.result, choice), result_name)
    requires = clauses.tests("requires", Checker(scope, variables, IN_REQUIRES, choice))
    with_result = {**variables, result.name: result.type}
    ensures = clauses.tests("ensures", Checker(scope, with_result, IN_ENSURES, choice))
    body, extern, depth = None, None, None
    own = {"requires"} if requires else set()
    own |= traits(*ensures) & {"Args"}  # a proof must then tell operand orders apart
    if syntax.keyword == "extern func":
        extern = _extern_path(syntax.body)
        own.add("extern")
        if types.VALUE in param_types or types.BLOCK in param_types:
            own.add("inspects")
    else:
        checker = Checker(
            scope, variables, IN_RULE if is_property else IN_HELPER, choice
        )
        body = checker.expect(syntax.body, result.type, f"the result of `{name}`")
        check_one_memory(body, syntax.body.span)
    if is_property:
        depth = _property_depth(scope, syntax, clauses, param_types)
        own.add("property")
        check_asks_directly([body] if body else [], syntax.span)
    code = [*requires, *filter(None, [body])]
    return Helper(
        name,
        name,
        owner,
        (*(Var(of, param) for param, of in variables.items()), *widths),
        result,
        requires,
        ensures,
        body,
        extern,
        depth,
        traits(*code) | own,
        item,
        _call_depth([*code, *ensures], syntax.span),
        len(widths),
    )


def check_asks_directly(code: list[Expr], span: tree.Span) -> None:
    """Within a property, only a direct call of one counts against the depth."""
    for helper in (expr.helper for expr in walk(*code) if isinstance(expr, Call)):
        if "property" in helper.traits and not helper.depth:
            message = f"a property cannot ask for one through `{helper.name}`"
            raise Mistake("recursive", span, message, "ask for it directly")


def _check_overload(
    scope: Scope, syntax: tree.FunctionDeclaration, param_types: tuple[ExprType, ...]
) -> None:
    for other in scope.helpers.get(syntax.name.text, ()):
        same = tuple(param.type for param in other.params) == param_types
        if same or other.depth or syntax.keyword == "property":
            message = f"the name `{other.name}` is taken"
            hint = f"it is declared at {other.origin!r}"
            raise Mistake("redeclared", syntax.name.span, message, hint)


def unique_symbol(scope: Scope, name: str, param_types: tuple[ExprType, ...]) -> str:
    symbol = "_".join(re.findall(r"\w+", " ".join([name, *map(str, param_types)])))
    while symbol in scope.symbols:
        symbol += "_"
    return symbol


def _call_depth(code: list[Expr], span: tree.Span) -> int:
    called = (expr.helper for expr in walk(*code) if isinstance(expr, Call))
    depth = 1 + max((helper.call_depth for helper in called), default=0)
    if depth > limits.CALL_DEPTH:
        message = (
            f"helpers call one another past the limit of {limits.CALL_DEPTH} levels"
        )
        raise Mistake("limit", span, message, "merge some of them")
    return depth


def _extern_path(body: tree.Expr) -> str:
    path = constants.string(body) if isinstance(body, tree.String) else ""
    module, _, function = path.partition(":")
    parts = [*module.split("."), function]
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
        message = "an extern needs the path of a Python function"
        raise Mistake("extern", body.span, message, 'write "package.module:function"')
    return path


def _property_depth(
    scope: Scope,
    syntax: tree.FunctionDeclaration,
    clauses: Clauses,
    params: tuple[ExprType, ...],
) -> int:
    if params != (types.VALUE,):
        message, hint = (
            "a property is about one value",
            "write its parameter as `x Value`",
        )
        raise Mistake("type", syntax.span, message, hint)
    written = clauses.value("depth")
    depth = written and Checker(scope, {}, IN_CONSTANT).expect(
        written, types.INT64, "it"
    )
    if not isinstance(depth, Const) or not 1 <= depth.value <= limits.PROPERTY_DEPTH:
        hint = f"write `depth N`, with N from 1 to {limits.PROPERTY_DEPTH}"
        raise Mistake(
            "limit", (written or syntax).span, "a property needs a depth", hint
        )
    return int(depth.value)


def declare_constant(
    scope: Scope, syntax: tree.Constant, item: Item, owner: str | None
) -> None:
    forbidden = IN_CONSTANT - {"option"} if scope.dialect.host_fields else IN_CONSTANT
    name, checker = syntax.name.text, Checker(scope, {}, forbidden)
    value = checker.infer(syntax.body)
    if syntax.type or not isinstance(value, Const):
        of = scope.type(syntax.type) if syntax.type else constants.default_type(value)
        value = checker.coerce(value, of, syntax.body.span, f"`{name}`")
    if not isinstance(value, Const):
        # Spelling it out at each use could double its size with each constant.
        helper = Helper(
            name,
            unique_symbol(scope, name, ()),
            owner,
            params=(),
            result=Var(value.type, "%result"),
            requires=(),
            ensures=(),
            body=value,
            extern=None,
            depth=None,
            traits=traits(value),
            origin=item,
            call_depth=_call_depth([value], syntax.span),
        )
        scope.symbols[helper.symbol] = helper
        value = Call(value.type, helper, ())
    scope.constants[name] = value


def declare_option(scope: Scope, syntax: tree.Option, item: Item) -> None:
    name, of = syntax.name.text, scope.type(syntax.type)
    simple = of in (types.BOOL, types.STRING) or isinstance(
        of, types.IntType | types.EnumType
    )
    if not simple or keyword.iskeyword(name) or name.startswith("_"):
        hint = (
            "an option is an integer, a bool, a string or an enum, named as in Python"
        )
        raise Mistake("type", syntax.span, f"`{name}` cannot be an option", hint)

    def constant(written: tree.Expr) -> Const:
        value = Checker(scope, {}, IN_CONSTANT).expect(written, of, f"`{name}`")
        if not isinstance(value, Const):
            raise Mistake(
                "type", written.span, "this is not a constant", "write one out"
            )
        return value

    every = (False, True) if of is types.BOOL else getattr(of, "members", ())
    values = tuple(map(constant, syntax.values)) or tuple(Const(of, v) for v in every)
    default = constant(syntax.body)
    if default not in values:
        message = f"the default is not among the values of `{name}`"
        raise Mistake("type", syntax.body.span, message, "list them: `in 1, 2, 3`")
    scope.options[name] = OptionDecl(name, of, values, default, item)
