"""The forms that the generic pipeline leaves. Proofs show that a rule is right, and
these that the rules work together. Each case is also run before and after."""

import random
import struct

import pytest

from tests.rules.sketch import build, generic, simplified

FORMS = {
    # Arithmetic
    "(Sub64 x 3)": "(Add64 x -3)",
    "(Add64 (Add64 (Add64 x 1) y) 2)": "(Add64 (Add64 x y) 3)",
    "(Sub32 (Add32 x 5) (Add32 x 3))": "2",
    "(Mul64 x 8)": "(Lsh64x64 x 3)",
    "(Mul8 x -128)": "(Lsh8x64 x 7)",
    "(Mul32 x -4)": "(Neg32 (Lsh32x64 x 2))",
    "(Add64 (Mul64 x 15) (Mul64 x 31))": "(Mul64 x 46)",
    "(Add64 (Com64 x) 1)": "(Neg64 x)",
    "(Mod32u x 16)": "(And32 x 15)",
    "(Div8 -128 -1)": "-128",
    "(Select1 (Add64carry -1 0 1))": "1",
    "(Add64 (Sub64 (Or64 x y) (Xor64 y x)) (Or64 y x))": "(Add64 x y)",
    "(Or32 (And32 y (Com32 x)) x)": "(Or32 x y)",
    # Shifts and rotates
    "(Lsh32x8 x 200)": "0",
    "(Rsh16x64 x -1)": "(Rsh16x64 x 15)",
    "(Rsh64Ux64 (Lsh64x64 x 8) 8)": "(And64 x 72057594037927935)",
    "(Rsh64x64 (Lsh64x64 x 32) 32)": "(SignExt32to64 (Trunc64to32 x))",
    "(Xor32 (Rsh32Ux64 x 25) (Lsh32x64 x 7))": "(RotateLeft32 x 7)",
    "(RotateLeft32 x -1)": "(RotateLeft32 x 31)",
    "(Or64 (Lsh64x64 x (And64 n 63)) (Rsh64Ux64 x (And64 (Sub64 64 n) 63)))": (
        "(RotateLeft64 x n)"
    ),
    # Known bits and ranges
    "(Lsh64x64 x (And64 n 63))": "(Lsh64x64! x (And64 n 63))",
    "(Lsh32x64 x (And64 n 63))": "(Lsh32x64 x (And64 n 63))",
    "(And64 (Rsh64Ux64 x 56) 255)": "(Rsh64Ux64 x 56)",
    "(ZeroExt8to64 (Trunc64to8 (Rsh64Ux64 x 56)))": "(Rsh64Ux64 x 56)",
    "(IsInBounds (ZeroExt8to64 x) 256)": "true",
    "(IsInBounds (ZeroExt8to64 x) 255)": "(Less64U (ZeroExt8to64 x) 255)",
    "(IsInBounds (Mod64u x 10) 10)": "true",
    "(IsInBounds (BitLen64 x) 65)": "true",
    "(Mod64 (Rsh64Ux64 x 1) 8)": "(And64 (Rsh64Ux64 x 1) 7)",
    # Comparisons
    "(Not (Less32U x y))": "(Leq32U y x)",
    "(Not (Less64F x y))": "(Not (Less64F x y))",
    "(Less64 (Add64 x 1) 0)": "(Less64 (Add64 x 1) 0)",
    "(Eq64 (Add64 x 1) 0)": "(Eq64 x -1)",
    "(AndB (Leq8U 48 x) (Leq8U x 57))": "(Leq8U (Add8 x -48) 9)",
    # Memory
    "(Load p (Store (Add64 p 8) y (Store p x m)))": "x",
    "(Load:uint8 p (Store p x m))": "(Trunc64to8 x)",
    "(Load p (Store (Add64 p 7) y (Store p x m)))": (
        "(Load:int64 p (Store:int64 (Add64 p 7) y (Store:int64 p x m)))"
    ),
    "(Load p (Store q y (Store p x m)))": (
        "(Load:int64 p (Store:int64 q y (Store:int64 p x m)))"
    ),
    "(Store p y (Store p x m))": "(Store:int64 p y m)",
    "(Store:uint8 p y (Store p x m))": "(Store:int8 p y (Store:int64 p x m))",
}


@pytest.mark.parametrize("text", FORMS)
def test_form(text):
    assert simplified(text) == FORMS[text]


def byte_places(size, big_endian, descending):
    """Pairs of an address and the shift of the byte that is there."""
    places = [(f"(AddPtr p {at})", 8 * at) for at in range(size)]
    if big_endian:
        places = [(address, 8 * size - 8 - shift) for address, shift in places]
    return places[::-1] if descending else places


def widened(text, bits, width):
    return text if bits == width else f"(ZeroExt{bits}to{width} {text})"


LAYOUTS = pytest.mark.parametrize(
    ("bits", "width", "big_endian", "descending"),
    [
        (bits, width, big_endian, descending)
        for width in (16, 32, 64)
        for bits in (16, 32, 64)
        if bits <= width
        for big_endian in (False, True)
        for descending in (False, True)
    ],
)


@LAYOUTS
@pytest.mark.parametrize("join", ["Or", "Add"])
def test_byte_loads_merge(bits, width, big_endian, descending, join):
    text, *rest = (
        f"(Lsh{width}x64 (ZeroExt8to{width} (Load:uint8 {address} m)) {shift})"
        for address, shift in byte_places(bits // 8, big_endian, descending)
    )
    for piece in rest:
        text = f"({join}{width} {text} {piece})"
    load = f"(Load:int{bits} p m)"
    whole = f"(Bswap{bits} {load})" if big_endian else load
    assert simplified(text) == widened(whole, bits, width)


@LAYOUTS
def test_byte_stores_merge(bits, width, big_endian, descending):
    text = "m"
    for address, shift in byte_places(bits // 8, big_endian, descending):
        byte = f"(Trunc{width}to8 (Rsh{width}Ux64 x {shift}))"
        text = f"(Store:uint8 {address} {byte} {text})"
    value = "x" if bits == width else f"(Trunc{width}to{bits} x)"
    value = f"(Bswap{bits} {value})" if big_endian else value
    assert simplified(text) == f"(Store:int{bits} p {value} m)"


def test_stores_merge_across_repeated_nil_checks():
    func = generic().parse("""f func(ptr) ()
      b1:
        v1 = InitMem <mem>
        v2 = Arg <ptr> [0] {p}
        v3 = NilCheck <ptr> v2 v1
        v4 = Const8 <uint8> [-1]
        v5 = Store <mem> {uint8} v3 v4 v1
        v6 = NilCheck <ptr> v2 v5
        v7 = OffPtr <ptr> [1] v6
        v8 = Const8 <uint8> [2]
        v9 = Store <mem> {uint8} v7 v8 v5
        v10 = MakeResult <mem> v9
        Ret v10
    """)
    generic().optimize(func)
    names = [value.op.name for value in func.values()]
    assert (names.count("NilCheck"), names.count("Store")) == (1, 1)
    memory = bytearray(4)
    generic().run(func, [1], memory=memory)
    assert memory == b"\0\xff\2\0"


@pytest.mark.parametrize("part", [0, 1])
def test_long_division_is_exact(part):
    """Its two rules are waived, so this stands in for their proofs."""
    func = build(f"(Select{part} (Div128u hi lo y))")
    generic().optimize(func)
    assert "Div128u" not in str(func) and "Div96u" not in str(func)
    rng = random.Random(part)

    def number():
        """Extreme halves make the guessed digits wrong by 0, 1 and 2."""
        halves = (0, 1, 2, 2**31 - 1, 2**31, 2**31 + 1, 2**32 - 2, 2**32 - 1)
        high, low = (rng.choice([*halves, rng.getrandbits(32)]) for _ in range(2))
        return (high << 32 | low) >> rng.choice([0, 0, rng.randrange(64)])

    for _ in range(3000):
        y, lo = number() or 1, number()
        hi = rng.choice([number() % y, y - 1])
        assert generic().run(func, [hi, lo, y]) == [divmod(hi << 64 | lo, y)[part]]


@pytest.mark.parametrize("sign", [0, 1])
def test_division_by_every_power_of_two_is_exact(sign):
    def number(bits):
        return struct.unpack("<d", bits.to_bytes(8, "little"))[0]

    rng, rewritten = random.Random(sign), 0
    for exponent in range(1, 2048):
        divisor = sign << 63 | exponent << 52
        builder = generic().builder("f", ["float64"], ["float64"])
        constant = builder.value("Const64F", "float64", auxint=divisor)
        builder.ret(builder.value("Div64F", "float64", builder.arg(0), constant))
        func = builder.finish()
        generic().optimize(func, ["simplify"])
        rewritten += "Div64F" not in str(func)
        # The last one's quotient is subnormal, so it rounds.
        small = max(exponent - 1024, 0) << 52 | rng.getrandbits(52)
        for x in (0, 1 << 63, 1, (2047 << 52) - 1, rng.randrange(2047 << 52), small):
            (result,) = generic().run(func, [x])
            assert number(result).hex() == (number(x) / number(divisor)).hex()
    assert rewritten == 2045
