"""Generated expressions against an independent evaluation, at the edges of every width.

Integers are checked against strings of bits and C's own types, and floats against exact
fractions rounded by search. Neither shares anything with dslc's arithmetic.
"""

import ctypes
import math
import random
import struct
from fractions import Fraction
from itertools import product

import pytest

from dslc.model import types
from dslc.project.live import LiveTarget
from tests.support import check_expression, model_of

LIVE = LiveTarget(model_of())
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def run(text, of, **values):
    expr = check_expression(
        text, LIVE.model.scope, dict.fromkeys(values, types.NAMED[of])
    )
    return LIVE.evaluate(expr, values)


def compiled(text, of, names="xy"):
    expr = check_expression(
        text, LIVE.model.scope, dict.fromkeys(names, types.NAMED[of])
    )
    return lambda *values: LIVE.evaluate(expr, dict(zip(names, values, strict=True)))


def c_value(of, value):
    return getattr(ctypes, f"c_{of}")(value).value


def width(of):
    return 8 * ctypes.sizeof(getattr(ctypes, f"c_{of}"))


def bit_string(of, value):
    return format(c_value(f"uint{width(of)}", value), f"0{width(of)}b")


def edges(of):
    bits = width(of)
    near = (0, 2, bits, 1 << bits // 2, 1 << bits - 1, 0x5A3C_96E1_C3A5_7F81)
    return sorted(
        {c_value(of, n + d) for n in near for d in (-1, 0, 1)} | {c_value(of, -bits)}
    )


def shifted(of, x, count, left):
    bits, count = bit_string(of, x), min(count, 200)
    fill = bits[0] if of[0] == "i" else "0"
    moved = (
        (bits + "0" * count)[-len(bits) :]
        if left
        else (fill * count + bits)[: len(bits)]
    )
    return int(moved, 2)


BINARY = {
    "+": lambda of, x, y: x + y,
    "-": lambda of, x, y: x - y,
    "*": lambda of, x, y: x * y,
    "/": lambda of, x, y: math.trunc(Fraction(x, y)),
    "%": lambda of, x, y: x - y * math.trunc(Fraction(x, y)),
    "&": lambda of, x, y: x & y,
    "|": lambda of, x, y: x | y,
    "^": lambda of, x, y: x ^ y,
    "&^": lambda of, x, y: x - (x & y),
    "<<": lambda of, x, y: shifted(of, x, y, True) if y >= 0 else 1 // 0,
    ">>": lambda of, x, y: shifted(of, x, y, False) if y >= 0 else 1 // 0,
}
UNARY = {
    "-": lambda of, x: -x,
    "^": lambda of, x: -1 - x,
    "bitrev": lambda of, x: int(bit_string(of, x)[::-1], 2),
    "bswap": lambda of, x: int(
        bytes.fromhex(f"{int(bit_string(of, x), 2):0{width(of) // 4}x}")[::-1].hex(), 16
    ),
}


def random_expression(rng, of, depth):
    """Return its text, and a function that evaluates it."""
    roll = rng.random()
    if not depth or roll < 0.1:
        constant = rng.choice(edges(of))
        return rng.choice(
            [
                ("x", lambda x, y: x),
                ("y", lambda x, y: y),
                (f"{of}({constant})", lambda x, y: constant),
            ]
        )
    if roll < 0.3:
        other = rng.choice(INTEGERS)
        text, inner = random_expression(rng, of, depth - 1)
        sum_text = f"{other}({text}) * 3 + {other}(y)"
        return f"{of}({sum_text})", lambda x, y: c_value(
            of, c_value(other, inner(x, y) * 3 + y)
        )
    left_text, left = random_expression(rng, of, depth - 1)
    if roll < 0.45:
        name = rng.choice(list(UNARY))
        return f"{name}({left_text})", lambda x, y: c_value(
            of, UNARY[name](of, left(x, y))
        )
    right_text, right = random_expression(rng, of, depth - 1)
    if roll < 0.55:
        text = f"(if {left_text} < {right_text} then x else y)"
        return text, lambda x, y: x if left(x, y) < right(x, y) else y
    symbol = rng.choice(list(BINARY))
    if symbol in ("/", "%", "<<", ">>"):  # a constant that panics is a compile error
        right_text, right = "y", lambda x, y: y
    text = f"({left_text} {symbol} {right_text})"
    return text, lambda x, y: c_value(of, BINARY[symbol](of, left(x, y), right(x, y)))


def outcome(function, *args):
    try:
        return function(*args)
    except (ZeroDivisionError, ValueError):
        return "panic"


@pytest.mark.parametrize("of", INTEGERS)
@pytest.mark.parametrize("symbol", BINARY)
def test_each_operator(of, symbol):
    function = compiled(f"x {symbol} y", of)
    for x, y in product(edges(of), repeat=2):
        expected = outcome(lambda x, y: c_value(of, BINARY[symbol](of, x, y)), x, y)
        assert outcome(function, x, y) == expected, (x, y)


@pytest.mark.parametrize("of", INTEGERS)
def test_random_nestings(of):
    rng = random.Random(of)
    for _ in range(150):
        text, expected = random_expression(rng, of, 4)
        function = compiled(text, of)
        for _ in range(25):
            x, y = rng.choices(edges(of), k=2)
            assert outcome(function, x, y) == outcome(expected, x, y), (text, x, y)


@pytest.mark.parametrize("of", INTEGERS)
def test_counts_rotates_and_conversions(of):
    for x in edges(of):
        bits = bit_string(of, x)
        assert run("clz(x)", of, x=x) == len(bits) - len(bits.lstrip("0"))
        assert run("ctz(x)", of, x=x) == len(bits) - len(bits.rstrip("0"))
        assert run("popcount(x)", of, x=x) == bits.count("1")
        assert run("rotl(x, 3)", of, x=x) == c_value(of, int(bits[3:] + bits[:3], 2))
        assert run("rotl(x, -1)", of, x=x) == c_value(of, int(bits[-1] + bits[:-1], 2))
        assert run("bigint(x) * bigint(x) - 1", of, x=x) == x * x - 1
        for other in INTEGERS:
            assert run(f"{other}(x)", of, x=x) == c_value(other, x)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2*3 << 1", 13),
        ("7 &^ 2 | 8 ^ 1", 12),
        ("1<<100 >> 98", 4),
        ("-7/2 + -7%2", -4),
        ("010 + 0x10 + 0b10 + 1_0", 36),
        ("int64(0x1.8p1 * 1e2)", 300),
        ("uint8(1) << 9", 0),
        ("^uint16(0)", 65535),
        ("int8(1<<x)", -128),
        ("x&1 == 1 && !(x > 7)", True),
        ("let y = x*2 in y + (let z = y in z)", 28),
        ("(x, 2)[1]", 2),
        ("floatbits(float32(-0.0))", 0x80000000),
        ("floatbits(float32(0.1))", 0x3DCCCCCD),
        (
            "floatbits(float32(16777217.000000001))",
            0x4B800001,
        ),  # not by way of a double
    ],
)
def test_constants_and_precedence(text, value):
    assert run(text, "int64", x=7) == value


FORMATS = {"float32": ("<f", "<I", 32), "float64": ("<d", "<Q", 64)}


def as_float(of, pattern):
    return struct.unpack(FORMATS[of][0], struct.pack(FORMATS[of][1], pattern))[0]


def as_pattern(of, value):
    return struct.unpack(FORMATS[of][1], struct.pack(FORMATS[of][0], value))[0]


def nearest(of, exact):
    """Bisect the patterns, which are in the order of their values."""
    infinity = as_pattern(of, math.inf)
    low, high = 0, infinity

    def value(pattern):
        if pattern == infinity:
            return 2 * value(pattern - 1) - value(pattern - 2)
        return Fraction(as_float(of, pattern))

    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if value(middle) <= abs(exact) else (low, middle)
    best = min((low, high), key=lambda p: (abs(value(p) - abs(exact)), p % 2))
    return best | (exact < 0) << FORMATS[of][2] - 1


def finite_edges(of):
    one, infinity = as_pattern(of, 1.0), as_pattern(of, math.inf)
    sizes = [1, 3, one - 1, one, one + 1, as_pattern(of, 0.1), infinity - 1, one >> 1]
    return sizes + [size | 1 << FORMATS[of][2] - 1 for size in sizes[1::2]]


@pytest.mark.parametrize("of", FORMATS)
def test_floats_round_once(of):
    cases = {
        "x + y": lambda x, y: x + y,
        "x - y": lambda x, y: x - y,
        "x * y": lambda x, y: x * y,
        "x / y": lambda x, y: x / y,
        "fma(x, y, -x)": lambda x, y: x * y - x,
    }
    for text, exact in cases.items():
        function = compiled(text, of)
        for x, y in product(finite_edges(of), repeat=2):
            expected = nearest(
                of, exact(Fraction(as_float(of, x)), Fraction(as_float(of, y)))
            )
            assert function(x, y) == expected, (text, x, y)
    for source in INTEGERS:
        for n in [*edges(source), c_value(source, (1 << 60) + (1 << 36) + 1)]:
            assert run(f"{of}(x)", source, x=n) == nearest(of, Fraction(n)), (source, n)


@pytest.mark.parametrize("of", FORMATS)
@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("x + 0", -0.0, 0.0),
        ("x + x", -0.0, -0.0),
        ("-x", 0.0, -0.0),
        ("1 / x", -0.0, -math.inf),
        ("x / x", 0.0, math.nan),
        ("x - x", math.inf, math.nan),
        ("sqrt(x)", -0.0, -0.0),
        ("sqrt(x)", -1.0, math.nan),
        ("fma(x, 1, x)", -0.0, -0.0),
        ("fma(x, 0, 1)", math.inf, math.nan),
        ("ceil(x)", -0.5, -0.0),
        ("floor(x)", -0.5, -1.0),
        ("round(x)", -2.5, -3.0),
        ("roundeven(x)", 2.5, 2.0),
        ("x == 0", -0.0, True),
        ("x == x || x < x || x >= x", math.nan, False),
        ("x != x", math.nan, True),
        ("int8(x)", -1.9, -1),
        ("int8(x)", 300.0, 127),
        ("uint64(x)", math.inf, 2**64 - 1),
        ("uint8(x)", math.nan, 0),
    ],
)
def test_zeros_infinities_and_nans(of, text, x, expected):
    result = run(text, of, x=as_pattern(of, x))
    assert repr(
        as_float(of, result) if isinstance(expected, float) else result
    ) == repr(expected)


def test_a_signalling_nan_keeps_its_bits_through_sign_changes():
    assert run("abs(-x)", "float32", x=0x7F800001) == 0x7F800001
