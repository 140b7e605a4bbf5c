"""Spells out how a `lazy` op reads its operands: one that is poison counts only if read."""

from __future__ import annotations

from collections.abc import Collection

from dslc.model.declarations import poison_flag
from dslc.model.expressions import Builtin, Expr, If, Var, children, with_children
from dslc.model.types import BOOL


def read_lazily(expr: Expr, operands: Collection[str]) -> Expr:
    if isinstance(expr, Var) and expr.name in operands:
        flag = Var(BOOL, poison_flag(expr.name))
        return If(expr.type, flag, Builtin(expr.type, "poison", ()), expr)
    parts = [read_lazily(child, operands) for child in children(expr)]
    return with_children(expr, parts, expr.type)
