"""Boundary and random scalars, as bit patterns."""

import math
import struct
from functools import cache

FLOATS = (
    0.0, 0.25, 0.49999999999999994, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 0.1, 1e-45, 1e-38,
    3.4e38, 2.0**24, 2.0**31 - 1, 2.0**31 - 0.5, 2.0**31, 2.0**31 + 1, 2.0**32 - 1,
    2.0**32, 2.0**52 - 0.5, 2.0**52 + 1, 2.0**63, 2.0**64, math.inf, math.nan,
)  # fmt: skip


def signed(pattern, bits):
    pattern &= (1 << bits) - 1
    return pattern - (pattern >> bits - 1 << bits)


@cache
def integer_edges(bits):
    """Small numbers, shift counts, and the neighbours of each width's limits."""
    powers = [1 << n for n in (0, 3, 4, 5, 6, 7, 8, 12, 15, 16, 31, 32, 63) if n < bits]
    near = {sign * x + d for x in powers for sign in (1, -1) for d in (-1, 0, 1)}
    return sorted({x % (1 << bits) for x in near | {3}})


def corners(bits):
    """The few integers that break most arithmetic."""
    top = 1 << bits - 1
    return 0, 1, top - 1, top, 2 * top - 1


def ones(rng, bits):
    """A run of ones, which may wrap around."""
    run = (1 << rng.randint(1, bits)) - 1 << rng.choice((0, rng.randrange(bits)))
    return (run | run >> bits) % (1 << bits)


def integer(rng, bits):
    match rng.getrandbits(3):
        case 0:
            return rng.choice(corners(bits))
        case 1:
            return rng.choice(integer_edges(bits))
        case 2:
            return rng.randrange(bits + 2)
        case 3:
            return ones(rng, bits)
        case 4:
            power = rng.choice((1, 1, 1, -1, 3, 5)) << rng.randrange(bits)
            return (power + rng.choice((0, 0, 1, -1))) % (1 << bits)
        case 5:
            return (
                rng.choice((1, -1))
                * rng.getrandbits(rng.randint(1, bits))
                % (1 << bits)
            )
    return rng.getrandbits(bits)


def register(rng):
    """64 bits that are as often a narrow boundary value below junk as a wide one."""
    bits = rng.choice((8, 16, 32, 32, 32, 64, 64, 64, 64, 64))
    above = rng.choice((0, -1, rng.getrandbits(64)))
    return (above << bits | integer(rng, bits)) % (1 << 64)


def float_bits(number, bits):
    return int.from_bytes(struct.pack("<d" if bits == 64 else "<f", number), "little")


def widened(pattern):
    """The float64 that a float32 stands for."""
    return float_bits(struct.unpack("<f", pattern.to_bytes(4, "little"))[0], 64)


def is_nan(pattern, bits):
    return pattern % (1 << bits - 1) > float_bits(math.inf, bits)


@cache
def float_edges(bits):
    """Ties, limits of conversions and of the format, and a signalling NaN, with both signs."""
    infinity = float_bits(math.inf, bits)
    edges = {float_bits(x, bits) for x in FLOATS} | {1, infinity - 1, infinity + 1}
    return sorted(x | sign << bits - 1 for x in edges for sign in (0, 1))


def floating(rng, bits):
    match rng.randrange(6):
        case 0 | 1:
            return rng.choice(float_edges(bits))
        case 2:
            return float_bits(rng.randint(-40, 40) / 4, bits)
        case 3:
            return float_bits(rng.uniform(-2, 2), bits)
        case 4:
            return float_bits(rng.uniform(-1, 1) * 2.0 ** rng.randrange(70), bits)
    return rng.getrandbits(bits)


def scalar(rng, of):
    """A value of the SSA type `of`."""
    if of.category == "bool":
        return rng.getrandbits(1)
    return (floating if of.category == "float" else integer)(rng, 8 * of.size)
