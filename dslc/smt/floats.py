"""Floats: exact bits, except in a NaN that arithmetic made.

z3 is slow to reason about a product or a sum, so each is put in one form (signs moved
outwards, operands ordered), and most rules then have the same term on both sides.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import z3

from dslc.model.types import IntType
from dslc.smt.terms import (
    FALSE,
    TRUE,
    Bits,
    Formula,
    all_of,
    equals,
    negate,
    number,
    resize,
    select,
)
from dslc.ssa.arith import decode, encode
from dslc.ssa.types import BFLOAT

# By their formats: see `FloatType.format`.
_SORTS = {32: z3.Float32(), 64: z3.Float64(), 16: z3.Float16(), BFLOAT: z3.FPSort(8, 8)}
_NEAREST = z3.RNE()
ROUNDINGS = {
    "floor": z3.RTN(),
    "ceil": z3.RTP(),
    "trunc": z3.RTZ(),
    "round": z3.RNA(),
    "roundeven": _NEAREST,
}
# The sign and payload of every NaN that arithmetic makes: unknown, but not chosen anew.
NAN_CHOICES = {each: z3.BitVec(f"NaN{each}", abs(each)) for each in _SORTS}


@dataclass(frozen=True, slots=True, eq=False)
class Float:
    value: z3.FPRef
    bits: Bits
    computed: Formula = FALSE  # whether any NaN would do in place of this one
    narrow: Float | None = None  # the float32 that this is the widening of

    @property
    def width(self) -> int:
        return int(self.bits.size())

    @property
    def format(self) -> int:
        return _format(self.value)


def _format(value: z3.FPRef) -> int:
    return BFLOAT if value.sbits() == 8 else int(value.ebits() + value.sbits())


def from_bits(bits: Bits, form: int = 0) -> Float:
    """`form` is the format, if the width does not tell it."""
    return Float(z3.fpBVToFP(bits, _SORTS[form or bits.size()]), bits)


def _computed(value: z3.FPRef) -> Float:
    width = value.ebits() + value.sbits()
    quiet = (1 << width - 1) - (1 << value.sbits() - 2)
    nan = NAN_CHOICES[_format(value)] | quiet
    return Float(value, select(z3.fpIsNaN(value), nan, z3.fpToIEEEBV(value)), TRUE)


def _minus(value: z3.FPRef) -> z3.FPRef:
    return value.arg(0) if z3.is_app_of(value, z3.Z3_OP_FPA_NEG) else z3.fpNeg(value)


def _factors(*values: z3.FPRef) -> tuple[bool, list[z3.FPRef]]:
    """Whether an odd number of the values are negations, and the values without them."""
    negated = [z3.is_app_of(value, z3.Z3_OP_FPA_NEG) for value in values]
    plain = [v.arg(0) if sign else v for v, sign in zip(values, negated, strict=True)]
    return sum(negated) % 2 == 1, plain


def _ordered(*values: z3.FPRef) -> list[z3.FPRef]:
    return sorted(values, key=lambda value: value.hash())


def _is_one(value: z3.FPRef) -> bool:
    return bool(z3.is_true(z3.simplify(value == z3.FPVal(1, None, value.sort()))))


def _exact_reciprocal(x: Float) -> Float | None:
    """If `x` is a constant power of two, whose reciprocal its format has too."""
    if not z3.is_bv_value(bits := z3.simplify(x.bits)):
        return None
    value = decode(bits.as_long(), x.format)
    if abs(math.frexp(value)[0]) != 0.5:
        return None
    inverse = encode(1 / value, x.format)
    exact = decode(inverse, x.format) * value == 1
    return from_bits(number(inverse, x.width), x.format) if exact else None


def arithmetic(name: str, x: Float, y: Float) -> Float:
    if name in "+-":
        addend = y.value if name == "+" else _minus(y.value)
        return _computed(z3.fpAdd(_NEAREST, *_ordered(x.value, addend)))
    # Folded here, a constant leaves equal terms even under a sum or a root.
    for kept, other in [(x, y), (y, x)][: 1 + (name == "*")]:
        if _is_one(other.value):
            return _computed(kept.value)
    if name == "/" and (reciprocal := _exact_reciprocal(y)):
        return arithmetic("*", x, reciprocal)
    negative, factors = _factors(x.value, y.value)
    if name == "*":
        value = z3.fpMul(_NEAREST, *_ordered(*factors))
    else:
        value = z3.fpDiv(_NEAREST, *factors)
    return _computed(_minus(value) if negative else value)


def fma(x: Float, y: Float, z: Float) -> Float:
    negative, factors = _factors(x.value, y.value)
    first, second = _ordered(*factors)
    first = _minus(first) if negative else first
    return _computed(z3.fpFMA(_NEAREST, first, second, z.value))


def sqrt(x: Float) -> Float:
    return _computed(z3.fpSqrt(_NEAREST, x.value))


def to_integral(name: str, x: Float) -> Float:
    return _computed(z3.fpRoundToIntegral(ROUNDINGS[name], x.value))


def negative(x: Float) -> Float:
    narrow = x.narrow and negative(x.narrow)
    return Float(_minus(x.value), x.bits ^ 1 << x.width - 1, x.computed, narrow)


def absolute(x: Float) -> Float:
    narrow = x.narrow and absolute(x.narrow)
    bits = x.bits & (1 << x.width - 1) - 1
    return Float(z3.fpAbs(x.value), bits, x.computed, narrow)


def is_nan(x: Float) -> Formula:
    return z3.fpIsNaN((x.narrow or x).value)


def compare(name: str, x: Float, y: Float) -> Formula:
    if x.narrow and y.narrow:
        x, y = x.narrow, y.narrow
    if name in ("==", "!="):
        same = z3.fpEQ(*_ordered(x.value, y.value))
        return same if name == "==" else negate(same)
    if name[0] == ">":
        x, y = y, x
    return (z3.fpLEQ if name.endswith("=") else z3.fpLT)(x.value, y.value)


def convert(x: Float, width: int) -> Float:
    """Change the format. From 32 bits to 64 or back, a NaN keeps its payload, as in a register."""
    if width == x.format:
        return x
    if x.narrow:
        return convert(x.narrow, width)
    value = z3.fpFPToFP(_NEAREST, x.value, _SORTS[width])
    if 16 in (x.width, abs(width)):
        return _computed(value)
    sign = z3.Extract(x.width - 1, x.width - 1, x.bits)
    if width == 64:
        nan = z3.Concat(sign, number(-1, 11), z3.Extract(22, 0, x.bits), number(0, 29))
    else:
        payload = z3.Extract(51, 29, x.bits)
        payload = select(payload == 0, number(1 << 22, 23), payload)
        nan = z3.Concat(sign, number(-1, 8), payload)
    bits = select(is_nan(x), nan, z3.fpToIEEEBV(value))
    return Float(value, bits, x.computed, x if width == 64 else None)


def from_integer(x: Bits, signed: bool, width: int) -> Float:
    make = z3.fpSignedToFP if signed else z3.fpUnsignedToFP
    if x.size() < 64:  # one width, so that an extended operand gives the same term
        x, make = resize(x, 64, signed), z3.fpSignedToFP
    value = make(_NEAREST, x, _SORTS[width])
    return Float(value, z3.fpToIEEEBV(value))


def to_integer(x: Float, of: IntType) -> Bits:
    """Truncate and saturate, with NaN giving 0."""
    x = convert(x, 32) if x.width == 16 else x.narrow or x  # so that the limits fit
    sort = _SORTS[x.format]
    cut = z3.fpToSBV if of.signed else z3.fpToUBV
    result = cut(z3.RTZ(), x.value, z3.BitVecSort(of.bits))
    low = z3.fpLEQ(x.value, z3.FPVal(float(of.min), None, sort))
    high = z3.fpGEQ(x.value, z3.FPVal(float(of.max + 1), None, sort))
    for test, value in (low, of.min), (high, of.max), (is_nan(x), 0):
        result = select(test, number(value, of.bits), result)
    return result


def choose(test: Formula, x: Float, y: Float) -> Float:
    merged = Float(
        select(test, x.value, y.value),
        select(test, x.bits, y.bits),
        select(test, x.computed, y.computed),
    )
    if x.narrow and y.narrow:
        return replace(merged, narrow=choose(test, x.narrow, y.narrow))
    return merged


def identical(x: Float, y: Float) -> Formula:
    if x.narrow and y.narrow:
        x, y = x.narrow, y.narrow
    return equals(x.bits, y.bits)


def may_become(old: Float, new: Float) -> Formula:
    """Whether `new` may stand for `old`."""
    if old.narrow and new.narrow:
        old, new = old.narrow, new.narrow
    # z3 has one NaN, and its `=` tells the two zeros apart.
    alike = equals(old.value, new.value)
    if old.computed is TRUE:
        return alike
    if old.computed is FALSE:
        return identical(old, new)
    return select(all_of([old.computed, is_nan(old)]), alike, identical(old, new))
