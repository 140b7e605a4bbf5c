"""Fixed-width arithmetic for generated code.

An integer is a Python int within its type's range. A float is its bit pattern, since
Python takes 0.0 and -0.0 for one key, and changes a float32 NaN when it converts one.
Functions that depend on a width take it last; for a bfloat16 that is `BFLOAT`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from struct import Struct
from typing import TypeVar

from dslc.errors import DslcError, InvariantError, Panic
from dslc.ssa.types import BFLOAT

T = TypeVar("T")
LONGEST_RANGE = 1 << 20
JUNK = 0xA5C3_96E1_5A3C_691F_A5C3_96E1_5A3C_691F


def _signed(bits: int) -> Callable[[int], int]:
    half, mask = 1 << bits - 1, (1 << bits) - 1
    return lambda x: x if x.bit_length() < bits else (x + half & mask) - half


def _unsigned(bits: int) -> Callable[[int], int]:
    return ((1 << bits) - 1).__and__


int8, int16, int32, int64, int128 = map(_signed, (8, 16, 32, 64, 128))
uint8, uint16, uint32, uint64, uint128 = map(_unsigned, (8, 16, 32, 64, 128))


def wrap(x: int, bits: int) -> int:
    if x.bit_length() < bits:
        return x
    half = 1 << bits - 1
    return (x + half) % (2 * half) - half


def uwrap(x: int, bits: int) -> int:
    return x & (1 << bits) - 1


def quotient(x: int, y: int) -> int:
    """Divide, rounding towards zero."""
    return x // y if (x < 0) == (y < 0) else -(-x // y)


def remainder(x: int, y: int) -> int:
    return x - quotient(x, y) * y


def shift_left(x: int, count: int, bits: int) -> int:
    """Shift without building a huge number. The caller wraps the result."""
    return x << count if count < bits else 0


def clz(x: int, bits: int) -> int:
    return 0 if x < 0 else bits - x.bit_length()


def ctz(x: int, bits: int) -> int:
    return (x & -x).bit_length() - 1 if x else bits


def popcount(x: int, bits: int) -> int:
    return (x % (1 << bits)).bit_count()


def bswap(x: int, bits: int) -> int:
    return int.from_bytes((x % (1 << bits)).to_bytes(bits // 8, "little"), "big")


def bitrev(x: int, bits: int) -> int:
    return int(f"{x % (1 << bits):0{bits}b}"[::-1], 2)


def rotl(x: int, count: int, bits: int) -> int:
    """Rotate left. The caller wraps the result."""
    x, count = x % (1 << bits), count % bits
    return x << count | x >> bits - count


def undefined(bits: int) -> int:
    return JUNK % (1 << bits)


def panic() -> int:
    raise Panic("the function panicked")


def element(items: tuple[T, ...], index: int) -> T:
    """Index a list. Python would count a negative index from the end."""
    return items[index if index >= 0 else len(items)]


def indices(count: int) -> tuple[int, ...]:
    if count > LONGEST_RANGE:
        raise Panic(f"a `range` is longer than {LONGEST_RANGE:,}")
    return tuple(range(count))


def broken_invariant(name: str) -> None:
    raise InvariantError(f"`{name}` was given an input that its `requires` excludes")


# Floats

_FLOAT = {16: Struct("<e"), 32: Struct("<f"), 64: Struct("<d")}
_WORD = {16: Struct("<H"), 32: Struct("<I"), 64: Struct("<Q")}
_FRACTION_BITS = {BFLOAT: 7, 16: 10, 32: 23, 64: 52}
_INFINITY = {BFLOAT: 0x7F80, 16: 0x7C00, 32: 0x7F800000, 64: 0x7FF0000000000000}
_SIGN = {bits: 1 << abs(bits) - 1 for bits in _INFINITY}


def decode(x: int, bits: int) -> float:
    if bits == BFLOAT:  # the top half of a float32
        x, bits = x << 16, 32
    value: float = _FLOAT[bits].unpack(_WORD[bits].pack(x))[0]
    return value


def encode(value: float, bits: int) -> int:
    """Round a Python float to a bit pattern. Every NaN becomes the same quiet one."""
    if value != value:
        return _INFINITY[bits] | 1 << _FRACTION_BITS[bits] - 1
    if bits == BFLOAT:
        if value and math.isfinite(value):
            return encode_ratio(*value.as_integer_ratio(), bits)
        return encode(value, 32) >> 16
    try:
        pattern: int = _WORD[bits].unpack(_FLOAT[bits].pack(value))[0]
    except OverflowError:
        return (value < 0) << bits - 1 | _INFINITY[bits]
    return pattern


def pattern_of(value: float, bits: int) -> int:
    """Like `encode`, but keep a NaN's sign, and raise OverflowError."""
    if bits == BFLOAT:
        pattern = pattern_of(value, 32) >> 16
        return encode(value, bits) if math.isfinite(value) else pattern
    return int.from_bytes(_FLOAT[bits].pack(value), "little")


def encode_ratio(numerator: int, denominator: int, bits: int) -> int:
    """Round an exact number once; going through a double would round a float32 twice."""
    if not numerator:
        return 0
    fraction_bits, size = _FRACTION_BITS[bits], abs(numerator)
    bias = _INFINITY[bits] >> fraction_bits + 1
    exponent = size.bit_length() - denominator.bit_length()
    exponent -= size << max(-exponent, 0) < denominator << max(exponent, 0)
    exponent = max(exponent, 1 - bias)
    scale = fraction_bits - exponent
    size, denominator = size << max(scale, 0), denominator << max(-scale, 0)
    digits, rest = divmod(size, denominator)
    digits += 2 * rest + (digits & 1) > denominator
    # The leading digit, if there is one, adds the last 1 to the exponent.
    pattern = (exponent + bias - 1 << fraction_bits) + digits
    return (numerator < 0) * _SIGN[bits] | min(pattern, _INFINITY[bits])


def float_to_int(x: int, bits: int, width: int) -> int:
    return _clamp(decode(x, bits), -(1 << width - 1), (1 << width - 1) - 1)


def float_to_uint(x: int, bits: int, width: int) -> int:
    return _clamp(decode(x, bits), 0, (1 << width) - 1)


def _clamp(value: float, low: int, high: int) -> int:
    return 0 if value != value else int(max(low, min(high, value)))


def isnan(x: int, bits: int) -> bool:
    return fabs(x, bits) > _INFINITY[bits]


def fabs(x: int, bits: int) -> int:
    return x % _SIGN[bits]


def fneg(x: int, bits: int) -> int:
    return x ^ _SIGN[bits]


# A double holds more than twice a float32's digits, so these round correctly at 32 bits.


def fadd(x: int, y: int, bits: int) -> int:
    return encode(decode(x, bits) + decode(y, bits), bits)


def fsub(x: int, y: int, bits: int) -> int:
    return encode(decode(x, bits) - decode(y, bits), bits)


def fmul(x: int, y: int, bits: int) -> int:
    return encode(decode(x, bits) * decode(y, bits), bits)


def fdiv(x: int, y: int, bits: int) -> int:
    a, b = decode(x, bits), decode(y, bits)
    return encode(a / b if b else a * math.copysign(math.inf, b), bits)


def fsqrt(x: int, bits: int) -> int:
    value = decode(x, bits)
    return encode(math.sqrt(value) if value >= 0 else math.nan, bits)


def fma(x: int, y: int, z: int, bits: int) -> int:
    a, b, c = decode(x, bits), decode(y, bits), decode(z, bits)
    if not (a and b and math.isfinite(a) and math.isfinite(b)):
        return encode(a * b + c, bits)  # the product is exact
    if not math.isfinite(c):
        return encode(c, bits)
    (p, q), (r, s), (t, u) = (value.as_integer_ratio() for value in (a, b, c))
    return encode_ratio(p * r * u + t * q * s, q * s * u, bits)


def _to_integral(choose: Callable[[float], int]) -> Callable[[int, int], int]:
    def rounded(x: int, bits: int) -> int:
        value = decode(x, bits)
        if math.isfinite(value):
            value = math.copysign(choose(value), value)
        return encode(value, bits)

    return rounded


ffloor, fceil = _to_integral(math.floor), _to_integral(math.ceil)
ftrunc, froundeven = _to_integral(math.trunc), _to_integral(round)
fround = _to_integral(lambda value: int(abs(value)) + (abs(value) % 1 >= 0.5))


def widen_float32(x: int) -> int:
    """Give the float64 that a register holds for a float32; a NaN keeps its payload."""
    if isnan(x, 32):
        return x >> 31 << 63 | _INFINITY[64] | x % (1 << 23) << 29
    return encode(decode(x, 32), 64)


def narrow_float32(x: int) -> int:
    """Undo `widen_float32`."""
    if isnan(x, 64):
        return x >> 63 << 31 | _INFINITY[32] | ((x >> 29) % (1 << 23) or 1 << 22)
    return encode(decode(x, 64), 32)


# Memory


def _span(memory: bytearray, at: int, bits: int) -> slice:
    end = at + bits // 8
    if end > len(memory):
        raise Panic(f"address {at:#x} is outside the {len(memory)} bytes of memory")
    return slice(at, end)


def load(memory: bytearray, at: int, bits: int) -> int:
    return int.from_bytes(memory[_span(memory, at, bits)], "little")


def load_bool(memory: bytearray, at: int) -> bool:
    byte = load(memory, at, 8)
    if byte > 1:
        raise InvariantError(f"a bool was loaded from {at:#x}, which holds {byte}")
    return bool(byte)


def store(memory: bytearray, at: int, x: int, bits: int) -> bytearray:
    memory[_span(memory, at, bits)] = (x % (1 << bits)).to_bytes(bits // 8, "little")
    return memory


def address(symbol: str | None) -> int:
    if symbol is not None:
        raise DslcError(f"the interpreter has no address for the symbol `{symbol}`")
    return 0
