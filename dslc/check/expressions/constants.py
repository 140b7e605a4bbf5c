"""Literals, exact arithmetic on untyped constants, and giving those a type."""

from __future__ import annotations

import json
import operator
import re
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

from dslc import limits
from dslc.model import types
from dslc.model.expressions import (
    COMPARISONS,
    Binary,
    Builtin,
    Const,
    Construct,
    Convert,
    Expr,
    If,
    Let,
    Unary,
    Var,
)
from dslc.model.generics import width_name
from dslc.model.types import (
    PENDING,
    UNTYPED_FLOAT,
    UNTYPED_INT,
    UNTYPED_NIL,
    ExprType,
    FloatType,
    GenericInt,
    IntType,
)
from dslc.ssa import arith
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake

UNTYPED = frozenset({UNTYPED_INT, UNTYPED_FLOAT, UNTYPED_NIL, PENDING})
INTEGER_ONLY = frozenset({"%", "&", "|", "^", "&^", "<<", ">>"})

_FOLD: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": arith.quotient,
    "%": arith.remainder, "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "&^": lambda x, y: x & ~y, "<<": operator.lshift, ">>": operator.rshift,
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_HEX_FLOAT = re.compile(r"0x([0-9a-f]*)\.?([0-9a-f]*)p([+-]?[0-9]{1,4})")
_DECIMAL_FLOAT = re.compile(r"[0-9]*\.?[0-9]*(e[+-]?[0-9]{1,3})?")
# Exact numbers have no negative zero, so `-0.0` is this one float among the fractions.
_NEGATIVE_ZERO = -0.0


def number(literal: tree.Number) -> Const:
    text = literal.text.lower()
    try:
        if len(text) > limits.CONSTANT_BITS or not text.isascii():
            raise ValueError
        if found := _HEX_FLOAT.fullmatch(text.replace("_", "")):
            scale = Fraction(2) ** (int(found[3]) - 4 * len(found[2]))
            return _exact(int(found[1] + found[2], 16) * scale, literal.span)
        if not text.isdigit() and _DECIMAL_FLOAT.fullmatch(text):
            return _exact(Fraction(text), literal.span)
        octal = text.isdigit() and text.startswith("0")  # as in Go
        return _exact(int(text, 8 if octal else 0), literal.span)
    except ValueError:
        message = f"`{literal.text[:40]}` is not a number"
        hint = "write one as 12, 0xc, 0b1100, 1.2e1 or 0x1.8p3"
        raise Mistake("syntax", literal.span, message, hint) from None


def string(literal: tree.String) -> str:
    try:
        text: str = json.loads(literal.text, strict=False)
        text.encode()
    except ValueError:
        hint = r"the escapes are \" \\ \n \r \t and \uXXXX"
        raise Mistake("syntax", literal.span, "bad escape in a string", hint) from None
    return text


def _exact(value: int | Fraction, span: tree.Span) -> Const:
    size = max(abs(value.numerator), value.denominator).bit_length()
    if size > limits.CONSTANT_BITS:
        raise _too_large(span)
    return Const(UNTYPED_INT if isinstance(value, int) else UNTYPED_FLOAT, value)


def _too_large(span: tree.Span) -> Mistake:
    message = f"this constant is past the limit of {limits.CONSTANT_BITS} bits"
    return Mistake("overflow", span, message, "use a smaller one")


def wrap(value: int, to: IntType) -> Const:
    return Const(to, to.wrap(value))


def bits_needed(value: int) -> int:
    """The narrowest width that holds `value`, as a signed or as an unsigned number."""
    return (~value).bit_length() + 1 if value < 0 else max(value.bit_length(), 1)


def negate(constant: Const) -> Const:
    if constant.type is UNTYPED_FLOAT and not constant.value:
        negative = constant.value is _NEGATIVE_ZERO
        return Const(UNTYPED_FLOAT, Fraction(0) if negative else _NEGATIVE_ZERO)
    return Const(constant.type, -constant.value)


def fold(symbol: str, left: Const, right: Const, span: tree.Span) -> Const:
    """Apply an operator to two integer constants, or to untyped floats."""
    x, y = left.value, right.value
    if symbol in COMPARISONS:
        return Const(types.BOOL, _FOLD[symbol](x, y))
    if UNTYPED_FLOAT in (left.type, right.type):
        x, y = Fraction(x), Fraction(y)
        return _exact(x / y if symbol == "/" else _FOLD[symbol](x, y), span)
    if isinstance(left.type, IntType):
        y = min(y, left.type.bits) if symbol == "<<" else y
        return wrap(_FOLD[symbol](x, y), left.type)
    if symbol == "<<" and y > limits.CONSTANT_BITS:
        raise _too_large(span)
    return replace(_exact(_FOLD[symbol](x, y), span), type=left.type)


def default_type(expr: Expr) -> ExprType:
    """The type that an expression takes where its context gives none."""
    if expr.type not in UNTYPED:
        return expr.type
    match expr:
        case Builtin(name="list"):
            found = (t for t in map(default_type, expr.args) if t is not types.INT64)
            return types.list_of(next(found, types.INT64))
        case Construct():
            return types.tuple_of(*map(default_type, expr.args))
        case Let():
            return default_type(expr.body)
        case If():
            branches = [default_type(expr.then), default_type(expr.otherwise)]
            return next((t for t in branches if t is not types.INT64), types.INT64)
    if expr.type is UNTYPED_NIL:
        return types.SYM
    return types.FLOAT64 if expr.type is UNTYPED_FLOAT else types.INT64


def settle(expr: Expr, wanted: ExprType, span: tree.Span) -> Expr | None:
    """Give `expr` the type `wanted`, or return None if it is of another sort."""
    if expr.type not in UNTYPED:
        if isinstance(wanted, GenericInt) and is_count(expr):
            return Convert(wanted, expr)
        if isinstance(wanted, types.EnumType) and expr.type is types.BOOL:
            member = str(expr.value).lower() if isinstance(expr, Const) else ""
            return Const(wanted, member) if member in wanted.members else None
        return expr if types.assignable(expr.type, wanted) else None

    def part(inner: Expr) -> Any:
        return settle(inner, wanted, span)

    match expr:
        case Const():
            return _settle_constant(expr, wanted, span)
        case Construct():
            parts = wanted.parts if isinstance(wanted, types.TupleType) else ()
            pairs = zip(expr.args, parts, strict=False)
            args = tuple(filter(None, (settle(a, to, span) for a, to in pairs)))
            fits = len(args) == len(parts) == len(expr.args)
            return Construct(wanted, args) if fits else None
        case If():
            then, otherwise = part(expr.then), part(expr.otherwise)
            return (
                If(wanted, expr.test, then, otherwise) if then and otherwise else None
            )
        case Let():
            body = part(expr.body)
            return Let(wanted, expr.name, expr.value, body) if body else None
        case Convert():
            return Convert(wanted, expr.operand) if types.is_integer(wanted) else None
        case Builtin(name="list"):
            if not isinstance(wanted, types.ListType):
                return None
            items = [settle(item, wanted.element, span) for item in expr.args]
            return Construct(wanted, tuple(filter(None, items))) if all(items) else None
        case Builtin(name="panic" | "poison"):
            return Builtin(wanted, expr.name, ())
        case Builtin():
            fits = isinstance(wanted, IntType) or wanted is types.BOOL
            return Builtin(wanted, expr.name, ()) if fits else None
        case Unary() if _supports(wanted, expr.operator):
            operand = part(expr.operand)
            return Unary(wanted, expr.operator, operand) if operand else None
        case Binary() if _supports(wanted, expr.operator):
            left = part(expr.left)
            right = expr.right if expr.operator in ("<<", ">>") else part(expr.right)
            return (
                Binary(wanted, expr.operator, left, right) if left and right else None
            )
    return None


def is_count(expr: Expr) -> bool:
    """Whether it counts bits, and so may stand where an integer of any width is wanted."""
    if expr.type is not types.INT64:
        return False
    match expr:
        case Builtin():
            return expr.name in ("Bits", "clz", "ctz", "popcount")
        case Binary(operator="+" | "-" | "*" | "/", left=left, right=right):
            sides = [side for side in (left, right) if not isinstance(side, Const)]
            return all(map(is_count, sides))
    return isinstance(expr, Var) and expr.name.startswith(width_name(""))


def _supports(of: ExprType, symbol: str) -> bool:
    is_float = isinstance(of, FloatType)
    return types.is_integer(of) or (is_float and symbol not in INTEGER_ONLY)


def _settle_constant(
    constant: Const, wanted: ExprType, span: tree.Span
) -> Const | None:
    value = constant.value
    if constant.type is UNTYPED_NIL:
        nilable = wanted is types.SYM or isinstance(wanted, types.OpaqueType)
        return Const(wanted, None) if nilable else None
    if isinstance(value, str):  # a member of several enums
        return Const(wanted, value) if value in getattr(wanted, "members", ()) else None
    if isinstance(wanted, FloatType):
        if value is _NEGATIVE_ZERO:
            return Const(wanted, arith.fneg(0, wanted.format))
        pattern = arith.encode_ratio(value.numerator, value.denominator, wanted.format)
        if abs(arith.decode(pattern, wanted.format)) == float("inf"):
            message = f"this constant overflows {wanted}"
            raise Mistake("overflow", span, message, "`frombits` makes an infinity")
        return Const(wanted, pattern)
    if not types.is_integer(wanted) or value != int(value):
        return None
    value = int(value)
    if isinstance(wanted, GenericInt):
        if bits_needed(value) > 64:
            message = "this constant fits no width up to 64"
            raise Mistake("overflow", span, message, "use a smaller one")
    elif isinstance(wanted, IntType) and not wanted.min <= value <= wanted.max:
        hint = f"{wanted} holds {wanted.min} to {wanted.max}"
        if value.bit_length() <= wanted.bits:
            hint += f"; the same bits are {wrap(value, wanted).value}"
        shown = (
            f"the constant {value}" if value.bit_length() <= 130 else "this constant"
        )
        raise Mistake("overflow", span, f"{shown} overflows {wanted}", hint)
    return Const(wanted, value)
