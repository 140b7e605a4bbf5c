"""Which instructions PPC64 picks. Each case also runs against the generic function."""

import pytest

import dslc
from benchmarks.cost import NOT_COUNTED
from tests import outcomes
from tests.rules import sketch


def instructions(text, power=9, given=()):
    """The sorted instructions and two-way blocks that the expression ends as."""
    original = sketch.build(text, given)
    target = dslc.load_target("PPC64", power=power)
    function = target.parse(str(original))
    target.optimize(function, on_pass=lambda _, func: target.check(func))
    outcomes.expect_instructions(target, function)
    for arguments in sketch.samples(original, 40):
        try:
            expected = sketch.behaviour(original, arguments)
        except dslc.errors.InvariantError:
            continue
        if expected is not None:
            memory = bytearray(sketch.MEMORY)
            assert (target.run(function, arguments, memory=memory), memory) == expected
    names = [value.op.name for value in function.values()]
    names += [block.op.name for block in function.blocks if len(block.succs) == 2]
    return " ".join(sorted(name for name in names if name not in NOT_COUNTED))


@pytest.mark.parametrize(
    "text, power8, power9, power10",
    [
        ("(Ctz32 x)", "ADDconst ANDN MOVWZreg POPCNTD", "CNTTZW", "CNTTZW"),
        ("(Ctz64 x)", "ADDconst ANDN POPCNTD", "CNTTZD", "CNTTZD"),
        ("(Add64 (Mul64 x y) z)", "ADD MULLD", "MADDLD", "MADDLD"),
        ("(Mod64u x y)", "DIVDU MULLD SUB", "MODUD", "MODUD"),
        ("(Bswap32 x)", "RLWMI RLWMI ROTLWconst", "RLWMI RLWMI ROTLWconst", "BRW"),
        ("(Less64 x y)", "CMP ISELZ MOVDconst", "CMP ISELZ MOVDconst", "CMP SETBC"),
        ("(Neq64 x 0)", "ADDCconst ADDZEzero", "CMPUconst SETB", "CMPconst SETBCR"),
        ("(Add64 x 0x100000000)", "ADD MOVDconst", "ADD MOVDconst", "ADDconst"),
    ],
)
def test_the_option_picks_instructions(text, power8, power9, power10):
    found = [instructions(text, power) for power in (8, 9, 10)]
    assert found == [power8, power9, power10]


@pytest.mark.parametrize(
    "text, expected",
    [
        # Immediates
        ("(Add32 x -5)", "ADDconst"),
        ("(Sub64 7 x)", "SUBFCconst"),
        ("(Or32 x 0x80000001)", "ORconst"),
        ("(And64 x 0x5550000)", "ANDISconst"),
        ("(Mul16 x 1000)", "MULLDconst"),
        # Rotate and mask
        ("(And64 (Rsh64Ux64 x 12) 0xfff)", "RLDICL"),
        ("(And64 x -16)", "RLDICR"),
        ("(And32 x 0xff0000ff)", "RLWINM"),
        ("(Lsh64x64 (ZeroExt32to64 x) 3)", "CLRLSLDI"),
        ("(Lsh64x64 (ZeroExt8to64 (Trunc32to8 (Rsh32Ux64 x 8))) 2)", "RLWINM"),
        ("(Lsh64x64 (SignExt32to64 x) 3)", "EXTSWSLconst"),
        ("(Or64 (Lsh64x64 x 32) (And64 y 0xffffffff))", "RLDIMI"),
        ("(Or32 (And32 x 0xffff00ff) (Lsh32x64 (And32 y 0xff) 8))", "RLWMI"),
        # Extensions
        ("(ZeroExt32to64 (Rsh32Ux64 x 3))", "SRWconst"),
        (
            "(ZeroExt8to64 (Xor8 (Load:uint8 p m) (Load:uint8 q m)))",
            "MOVBZload MOVBZload XOR",
        ),
        ("(SignExt32to64 (Load:uint32 p m))", "MOVWload"),
        ("(SignExt32to64 (Rsh32x64 x 3))", "SRAWconst"),
        ("(Mul64 (SignExt32to64 x) (SignExt32to64 y))", "MULLW"),
        # Shifts by a register
        ("(Lsh64x64 x n)", "CMPUconst ISELZ SLD"),
        ("(Lsh64x64 x (And64 n 127))", "SLD"),
        # Selects
        ("(CondSelect x y (Less64U a b))", "CMPU ISEL"),
        ("(CondSelect x 0 (Less64 a b))", "CMP ISELZ"),
        ("(CondSelect 0 x (Less64 5 a))", "CMPconst ISELZ"),
        ("(CondSelect x y (Eq64 (And64 a b) 0))", "ANDCC ISEL"),
        ("(And64 x (Slicemask n))", "ISELZ NEGCC"),
        # Addresses
        ("(Load:int64 (AddPtr p 24) m)", "MOVDload"),
        ("(Load:int16 (AddPtr p i) m)", "MOVHloadidx"),
        ("(Bswap32 (Load:uint32 (AddPtr p i) m))", "MOVWBRloadidx"),
        ("(Store:int32 p 0 m)", "MOVWstorezero"),
        # Signed division by a power of two
        ("(Div64 x 8)", "ADDZE SRADCconst"),
        ("(Div32 x 8)", "ADDZE SRAWCconst"),
        ("(Mod64 x 8)", "ADDZE SLDconst SRADCconst SUB"),
        # Carries
        ("(Select0 (Add64carry a b (Select1 (Add64carry x y 0))))", "ADDC ADDE"),
        ("(Select0 (Sub64borrow a b (Select1 (Sub64borrow x y 0))))", "SUBC SUBE"),
        (
            "(Add64 (Hmul64u x y) (Select1 (Add64carry (Mul64 x y) z 0)))",
            "MADDHDU",
        ),
        # A product is rounded before it is added.
        ("(Add64F (Mul64F x y) z)", "FADD FMUL"),
    ],
)
def test_selection(text, expected):
    assert instructions(text) == expected


def test_a_signed_remainder_avoids_the_undefined_case():
    assert instructions("(Mod64 x y)") == "DIVD MULLD SUB"
    assert instructions("(Mod64 x (And64 y 0xff))") == "MODSD MOVBZreg"


def test_compares_of_one_pair_are_shared():
    text = "(CondSelect (CondSelect a b (Less64 x y)) c (Less64 y x))"
    assert instructions(text) == "CMP ISEL ISEL"


@pytest.mark.parametrize(
    "text, expected",
    [
        ("(Add64 x y)", "ADDCC"),
        ("(Sub64 x y)", "SUBCC"),
        ("(And64 x y)", "ANDCC"),
        ("(And64 x (Com64 y))", "ANDNCC"),
        ("(Or64 x y)", "ORCC"),
        ("(Xor64 x y)", "XORCC"),
        ("(Neg64 x)", "NEGCC"),
        ("(Add64 x -1)", "ADDCCconst"),
        ("(And64 x -8)", "RLDICRCC"),
    ],
)
def test_a_result_that_is_tested_and_used_has_a_record_form(text, expected):
    found = instructions(text, given=[f"(Less64 0 {text})"])
    assert set(found.split()) == {expected, "GT"}


@pytest.mark.parametrize(
    "text, expected",
    [("(And64 x 0x55)", "ANDCCconst"), ("(Rsh64Ux64 x 8)", "RLDICLCC")],
)
def test_a_field_that_is_tested_and_used_has_a_record_form(text, expected):
    found = instructions(text, given=[f"(Neq64 {text} 0)"])
    assert set(found.split()) == {expected, "NE"}


@pytest.mark.parametrize("name", ["And8", "And32", "Or8", "Or32"])
def test_atomic_logic(name):
    assert instructions(f"(Atomic{name} p x m)") == f"LoweredAtomic{name}"


@pytest.mark.parametrize(
    "consumer, results",
    [
        ("LessThan <int64> v3", [0, 0, 1]),
        ("SETBC <int64> [1] v3", [1, 0, 0]),
        ("SETBCR <int64> [1] v3", [0, 1, 1]),
        ("ISELZ <int64> [0] v1 v3", [0, 0, 6]),
        ("SETB <int64> v3", [1, 0, 2**64 - 1]),
    ],
)
def test_machine_ops_in_the_input_absorb_a_turned_compare(consumer, results):
    target = dslc.load_target("PPC64", power=10 if "SETBC" in consumer else 9)
    function = target.parse(f"""f func(int64) (int64)
      b1:
        v1 = Arg <int64> [0]
        v2 = MOVDconst <int64> [5]
        v3 = CMP <flags> v2 v1
        v4 = {consumer}
        v5 = MakeResult <int64> v4
        Ret v5""")
    outcomes.lower(target, function)
    assert "CMPconst" in str(function)
    assert [target.run(function, [x])[0] for x in (4, 5, 6)] == results
