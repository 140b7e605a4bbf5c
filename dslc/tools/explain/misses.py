"""Says why a rule does not match a value, with the actual values."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from dslc.diagnostics import count
from dslc.hosts import Unknown
from dslc.match.reference import Attempt, Bindings, Evaluate
from dslc.model import expressions as typed
from dslc.model import types
from dslc.model.expressions import Const, Expr, Var
from dslc.model.rules import Condition, Home, Pattern
from dslc.ssa.ir import Node
from dslc.ssa.text.floats import format_float
from dslc.ssa.text.printer import format_node
from dslc.syntax import tree
from dslc.syntax.parser import parse_text
from dslc.syntax.printer import BRACKETS, show

# Gives the place of the rule that rewrote a node away from an op, if one did.
History = Callable[[Node, str], str | None]
_PLAINLY_DECIMAL = 1 << 12


def distance(attempt: Attempt) -> tuple[int, int]:
    """Rank a miss: a failed condition first, then a wrong payload, then a shape."""
    if not isinstance(attempt.failed, Pattern) and not attempt.part:
        return 0, -attempt.passed
    return 2 if attempt.part in ("op", "count") else 1, -attempt.passed


def reason(
    attempt: Attempt,
    evaluate: Evaluate,
    history: History,
    show_node: Callable[[Any], str] = format_node,
) -> str:
    _, bindings, _, failed, part, subject = attempt
    if isinstance(failed, Condition):
        return _false_condition(failed, bindings, evaluate)
    if isinstance(failed, Home):
        return "there is no block where the new values are safe and have their operands"
    assert failed and subject
    line = f"`{show_node(subject)}`"
    if part == "value":
        name = str(failed.name)
        return f"`{name}` must be one value, but is both {bindings[name]} and {subject}"
    assert isinstance(failed, Pattern)
    if part == "op":
        place = history(subject, failed.op.name)
        since = f", which it was until {place}" if place else ""
        return f"{line} is not {failed.op}{since}"
    if part == "count":
        operands = count(len(failed.args), "operand")
        return f"{line} does not have {'at least ' * failed.rest}{operands}"
    wanted = getattr(failed, part)
    text = show_value(evaluate(wanted, bindings), wanted.type).join(BRACKETS[part])
    origin = f", the value of `{wanted.name}`" if isinstance(wanted, Var) else ""
    return f"{line} does not have {text}{origin}"


def _false_condition(
    condition: Condition, bindings: Bindings, evaluate: Evaluate
) -> str:
    if condition.implicit:
        return _unwritten_condition(condition, bindings, evaluate)
    parts = dict(_parts(parse_text(condition.text, "expr"), condition.test))
    words = re.findall(r"\w+", condition.text)
    for expr in typed.walk(condition.test):
        if isinstance(expr, Var) and expr.name in bindings and expr.name in words:
            parts[expr.name] = expr
        elif (name := _attribute_name(expr)) and expr not in parts.values():
            parts.setdefault(name, expr)
    parts.pop(condition.text, None)
    values = []
    for text, expr in parts.items():
        try:
            values.append(f"{text} = {show_value(evaluate(expr, bindings), expr.type)}")
        except Unknown:
            values.append(f"{text} is not known")
        except Exception:  # behind a guard, so the rule never computed it
            continue
    return f"`{condition.text}` is false{': ' * bool(values)}{', '.join(values)}"


def _unwritten_condition(
    condition: Condition, bindings: Bindings, evaluate: Evaluate
) -> str:
    """Explain a guard, or a pattern's attribute or payload that is tested as a condition."""
    test = condition.test
    read = list(typed.walk(test))
    if isinstance(test, typed.Builtin) and test.name == "identical":
        tested = [test.args[0]]
    else:
        tested = list(filter(_attribute_name, read))
    if tested:
        actual = show_value(evaluate(tested[0], bindings), tested[0].type)
        return f"the pattern requires that {condition.text}, but it is {actual}"
    of = (e for e in read if e.type is types.TYPE and not isinstance(e, Const))
    found = dict.fromkeys(str(evaluate(each, bindings)) for each in of)
    actual = f"; it finds {' and '.join(found)}" * bool(found)
    return f"a guard requires that {condition.text}{actual}"


def _attribute_name(expr: Expr) -> str | None:
    match expr:
        case typed.Field(_, Var(types.RecordType() as of, name), i) if name[0] == "%":
            return list(of.fields)[i]
    return None


def _parts(syntax: tree.Expr, expr: Expr) -> Iterator[tuple[str, Expr]]:
    """Yield the parts of a condition whose values explain it, with their text."""
    inner: list[tuple[tree.Expr, Expr]] = []
    match syntax, expr:
        case _, Const():
            return
        case tree.Group(parts=(only,)), _:
            yield from _parts(only, expr)
            return
        case tree.Binary(), typed.Binary() if expr.type is types.BOOL:
            yield from _parts(syntax.left, expr.left)
            yield from _parts(syntax.right, expr.right)
            return
        case tree.Unary(operator="!"), typed.Unary():
            yield from _parts(syntax.operand, expr.operand)
            return
        case tree.Binary(), typed.Binary():
            inner = [(syntax.left, expr.left), (syntax.right, expr.right)]
        case tree.Call(), typed.Call() if (
            len(syntax.args) == len(expr.args) - expr.helper.widths
        ):
            inner = list(zip(syntax.args, expr.args, strict=False))
        case tree.Call(function=tree.Name(text="all" | "any")), typed.Builtin():
            inner = list(zip(syntax.args, expr.args, strict=False))
    yield show(syntax, tree.PRECEDENCE["=="]), expr
    for pair in inner:
        yield from _parts(*pair)


def show_value(value: Any, of: types.ExprType) -> str:
    match of:
        case types.FloatType():
            return format_float(value, of.format)
        case types.GenericInt():  # its width is not known here
            return str(value)
        case types.ListType():
            return f"[{', '.join(show_value(item, of.element) for item in value)}]"
        case types.IntType() if abs(value) >= _PLAINLY_DECIMAL:
            return f"{value} ({value % (1 << of.bits):#x})"
        case types.RecordType():
            fields = zip(of.fields.items(), value, strict=False)
            shown = (f"{name}: {show_value(v, part)}" for (name, part), v in fields)
            return f"{of.name * (not of.is_attributes)}{{{', '.join(shown)}}}"
        case types.TupleType():
            return f"({', '.join(map(show_value, value, of.parts))})"
    if of is types.BOOL:
        return "true" if value else "false"
    return (
        "nil" if value is None else f'"{value}"' if of is types.STRING else str(value)
    )
