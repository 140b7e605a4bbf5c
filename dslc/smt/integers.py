"""Integers as bit vectors. A `bigint` is a signed vector that grows with each operation."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache

import z3

from dslc.model.types import ExprType, IntType
from dslc.smt.terms import Bits, Formula, concatenate, number, resize, select
from dslc.smt.unbounded import is_unbounded, lift

# The farthest that a `bigint` may be shifted left by a count that is not a constant.
LONGEST_SHIFT = 192

_Operator = Callable[[Bits, Bits], Bits]
_SIGNLESS: dict[str, _Operator] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "&^": lambda x, y: x & ~y,
}
_SIGNED: dict[str, _Operator] = _SIGNLESS | {
    "/": operator.truediv,
    "%": z3.SRem,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_UNSIGNED: dict[str, _Operator] = _SIGNLESS | {
    "/": z3.UDiv,
    "%": z3.URem,
    "<": z3.ULT,
    "<=": z3.ULE,
    ">": z3.UGT,
    ">=": z3.UGE,
}


def is_signed(of: ExprType) -> bool:
    return not isinstance(of, IntType) or of.signed


def constant(of: ExprType, value: int) -> Bits:
    return number(value, of.bits if isinstance(of, IntType) else value.bit_length() + 1)


def align(x: Bits, y: Bits, spare: int = 0) -> tuple[Bits, Bits]:
    """Extend two bigints to one width."""
    if is_unbounded(x, y):
        return lift(x), lift(y)
    width = max(x.size(), y.size()) + spare
    return resize(x, width, signed=True), resize(y, width, signed=True)


def binary(of: ExprType, name: str, x: Bits, y: Bits) -> Bits | Formula:
    """Apply any operator but a shift, `==` or `!=`. The caller rules out a zero divisor."""
    if not isinstance(of, IntType):
        spare = min(x.size(), y.size()) if name == "*" else int(name in "+-/")
        x, y = align(x, y, spare)
    return (_SIGNED if is_signed(of) else _UNSIGNED)[name](x, y)


def unary(of: ExprType, name: str, x: Bits) -> Bits:
    if is_unbounded(x):
        return -x - int(name == "^")
    if name == "^":
        return ~x
    return -(x if isinstance(of, IntType) else resize(x, x.size() + 1, signed=True))


def shift(of: ExprType, name: str, x: Bits, count: Bits) -> Bits:
    """Shift by a count that is not negative, nor past `LONGEST_SHIFT` for a bigint."""
    if name == "<<" and not isinstance(of, IntType):
        reach = count.as_long() if z3.is_bv_value(count) else LONGEST_SHIFT
        x = resize(x, x.size() + min(reach, LONGEST_SHIFT), signed=True)
    width = x.size()
    if z3.is_bv_value(count):
        count = number(min(count.as_long(), width), width)
    elif count.size() > width:
        within = z3.ULT(count, width)
        count = select(within, resize(count, width), number(width, width))
    count = resize(count, width)
    if name == "<<":
        return x << count
    return x >> count if is_signed(of) else z3.LShR(x, count)


def convert(source: ExprType, wanted: ExprType, x: Bits) -> Bits:
    if is_unbounded(x):
        return z3.Int2BV(x, wanted.bits) if isinstance(wanted, IntType) else x
    signed = is_signed(source)
    width = wanted.bits if isinstance(wanted, IntType) else x.size() + (not signed)
    return resize(x, width, signed)


def extreme(of: ExprType, name: str, x: Bits, y: Bits) -> Bits:
    """`min` or `max`."""
    x, y = align(x, y)
    return select(binary(of, "<" if name == "min" else ">", x, y), x, y)


def floored(of: ExprType, name: str, x: Bits, y: Bits) -> Bits:
    """`floordiv` or `floormod`."""
    x, y = align(x, y, spare=not isinstance(of, IntType))
    if not is_signed(of):
        return z3.UDiv(x, y) if name == "floordiv" else z3.URem(x, y)
    rest = z3.SRem(x, y)
    is_high = z3.And(rest != 0, (rest < 0) != (y < 0))
    if name == "floordiv":
        return select(is_high, x / y - 1, x / y)
    return select(is_high, rest + y, rest)


def rotate_left(x: Bits, count: Bits, signed: bool = True) -> Bits:
    width = x.size()
    if width == 1:
        return x
    if width.bit_count() == 1:
        count = resize(resize(count, width.bit_length() - 1, signed), width)
    else:
        wide = resize(count, count.size() + 8, signed)
        count = resize(z3.URem(z3.SRem(wide, width) + width, width), width)
    return x << count | z3.LShR(x, width - count)


def as_rotation(word: Bits) -> tuple[Bits, Bits] | None:
    """If `rotate_left` made `word`, return its operand and its count's low bits."""
    width = word.size()
    if z3.is_app_of(word, z3.Z3_OP_BOR) and z3.is_app_of(word.arg(0), z3.Z3_OP_BSHL):
        x, count = word.arg(0).children()
        if z3.is_app_of(count, z3.Z3_OP_ZERO_EXT) and 1 << count.arg(0).size() == width:
            return (x, count.arg(0)) if word.eq(rotate_left(x, count.arg(0))) else None
    return None


def _first_set(bits: list[Bits]) -> Bits:
    count = number(len(bits), 8)
    for place, bit in reversed(list(enumerate(bits))):
        count = select(bit == 1, number(place, 8), count)
    return resize(count, 64)


def _sum(bits: list[Bits]) -> Bits:
    if len(bits) == 1:
        return bits[0]
    low, high = _sum(bits[: len(bits) // 2]), _sum(bits[len(bits) // 2 :])
    return resize(low, high.size() + 1) + z3.ZeroExt(1, high)


def _pieces(x: Bits, size: int) -> list[Bits]:
    return [z3.Extract(low + size - 1, low, x) for low in range(0, x.size(), size)]


BIT_FUNCTIONS: dict[str, Callable[[Bits], Bits]] = {
    "clz": lambda x: _first_set(_pieces(x, 1)[::-1]),
    "ctz": lambda x: _first_set(_pieces(x, 1)),
    "popcount": lambda x: resize(_sum(_pieces(x, 1)), 64),
    "bswap": lambda x: concatenate(_pieces(x, 8)),
    "bitrev": lambda x: concatenate(_pieces(x, 1)),
}


@cache
def _template(name: str, width: int) -> tuple[Bits, Bits]:
    hole = z3.BitVec("hole", width)
    return hole, BIT_FUNCTIONS[name](hole)


def bit_function(name: str, x: Bits) -> Bits:
    # These terms are large, and z3 copies one far faster than Python builds it.
    hole, body = _template(name, x.size())
    return z3.substitute(body, (hole, x))
