"""Built-in functions that no one signature describes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from dslc.model import types
from dslc.model.declarations import poison_flag
from dslc.model.expressions import Builtin, Const, Convert, Expr, Var
from dslc.model.generics import width_of
from dslc.model.types import INT64, FloatType, IntType
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import show

if TYPE_CHECKING:
    from dslc.check.expressions.checker import Checker


def _width(checker: Checker, arg: tree.Expr) -> Expr:
    if (name := show(arg)) in checker.type_variables and name not in checker.variables:
        of = checker.type_variables[name].type
    else:
        operand = checker.concrete(arg)
        if operand.type is types.VALUE:
            operand = Builtin(types.TYPE, "Type", (operand,))
        if (of := operand.type) is types.TYPE:
            return Builtin(INT64, "Bits", (operand,))
    if not isinstance(of, IntType | FloatType):
        hint = "give it a number, a value or a type"
        raise Mistake("type", arg.span, f"{of} has no width", hint)
    return width_of(of) if isinstance(of, IntType) else Const(INT64, of.bits)


def _resize(checker: Checker, arg: tree.Expr) -> Expr:
    operand = checker.concrete(arg)
    if not (types.is_integer(operand.type) or operand.type is types.BOOL):
        message = f"`resize` takes an integer or a bool, but this is {operand.type}"
        raise Mistake("type", arg.span, message, "convert it")
    return Convert(types.PENDING, operand)


def _len(checker: Checker, arg: tree.Expr) -> Expr:
    return Builtin(INT64, "len", (checker.a_list(arg),))


def _ispoison(checker: Checker, arg: tree.Expr) -> Expr:
    if (flag := poison_flag(show(arg))) not in checker.variables:
        message = "`ispoison` takes an operand of a `lazy` op"
        raise Mistake("misplaced", arg.span, message, "add `lazy` to the op")
    return Var(types.BOOL, flag)


FORMS: dict[str, Callable[[Checker, tree.Expr], Expr]] = {
    "width": _width,
    "resize": _resize,
    "len": _len,
    "ispoison": _ispoison,
}
