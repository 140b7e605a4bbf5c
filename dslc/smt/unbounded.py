"""Bigints that no expression computes, and so have no bound, as z3's integers."""

from __future__ import annotations

import operator
from collections.abc import Callable

import z3

from dslc.smt.terms import Term, select

_LONGEST_SHIFT = 1024


def is_unbounded(*terms: Term) -> bool:
    return any(isinstance(term, z3.ArithRef) for term in terms)


def lift(x: Term, signed: bool = True) -> z3.ArithRef:
    if is_unbounded(x):
        return x
    if z3.is_bv_value(x):
        return z3.IntVal(x.as_signed_long() if signed else x.as_long())
    return z3.BV2Int(x, signed)


def _floor_quotient(x: Term, y: Term) -> Term:
    """z3 rounds so that the remainder is not negative."""
    return select(y > 0, x / y, (-x) / (-y))


def _quotient(x: Term, y: Term) -> Term:
    return select(x >= 0, x / y, -((-x) / y))


_OPERATORS: dict[str, Callable[[Term, Term], Term]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda x, y: select(x >= 0, x % y, -((-x) % y)),
    "floordiv": _floor_quotient,
    "floormod": lambda x, y: select(y > 0, x % y, -((-x) % (-y))),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "min": lambda x, y: select(x < y, x, y),
    "max": lambda x, y: select(x > y, x, y),
}


def binary(name: str, x: Term, y: Term) -> Term:
    """Return None for what reads bits. The caller rules out a zero divisor."""
    if name in ("<<", ">>"):
        if not (z3.is_bv_value(y) and y.as_long() <= _LONGEST_SHIFT):
            return None
        return x * (1 << y.as_long()) if name == "<<" else x / (1 << y.as_long())
    return _OPERATORS[name](lift(x), lift(y)) if name in _OPERATORS else None
