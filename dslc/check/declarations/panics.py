"""Finds the ops that plainly can panic, and so are not pure. No solver is used.

A division, a shift or a helper's `requires` counts if nothing at all tests its operand.
Where something does, the op is taken to be pure, and `verify` proves that it is.
"""

from __future__ import annotations

from functools import lru_cache

from dslc.model.declarations import Helper, Instance
from dslc.model.expressions import (
    MAY_PANIC,
    Binary,
    Builtin,
    Call,
    Convert,
    Expr,
    If,
    Let,
    Var,
    children,
    is_partial,
    traits,
    variables,
)


def plainly_panics(instance: Instance) -> bool:
    meaning = instance.meaning
    if meaning is None or not traits(meaning) & MAY_PANIC:
        return False
    inputs = variables(meaning) - _let_names(meaning) - set(instance.variables)
    return _panics(meaning, frozenset(inputs - variables(*instance.requires)))


def _let_names(expr: Expr) -> set[str]:
    own = {expr.name} if isinstance(expr, Let) else set()
    return own.union(*map(_let_names, children(expr)))


def _panics(expr: Expr, untested: frozenset[str]) -> bool:
    match expr:
        case Builtin(name="panic"):
            return True
        case If(test=test) | Binary(operator="&&" | "||", left=test):
            rest = untested - variables(test)
            later = children(expr)[1:]
            return _panics(test, untested) or any(_panics(e, rest) for e in later)
        case Let() if _is_one_of(expr.value, untested):
            return _panics(expr.body, untested | {expr.name})
        case Binary() if is_partial(expr) and _is_one_of(expr.right, untested):
            # A count that was unsigned may well stay positive.
            if expr.operator in ("/", "%") or isinstance(expr.right, Var):
                return True
        case Call(helper=helper):
            pairs = zip(helper.params, expr.args, strict=True)
            passed = frozenset(p.name for p, arg in pairs if _is_one_of(arg, untested))
            if _call_panics(helper, passed):
                return True
    return any(_panics(child, untested) for child in children(expr))


@lru_cache(maxsize=4096)
def _call_panics(helper: Helper, untested: frozenset[str]) -> bool:
    if untested & variables(*helper.requires):
        return True
    return helper.body is not None and _panics(helper.body, untested)


def _is_one_of(expr: Expr, names: frozenset[str]) -> bool:
    while isinstance(expr, Convert):
        expr = expr.operand
    return isinstance(expr, Var) and expr.name in names
