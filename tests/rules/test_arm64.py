"""Which instructions the ARM64 rules select, and that those still compute the same."""

import random

import pytest

import dslc
from dslc.ssa import ops
from tests import outcomes, samples
from tests.rules import sketch

SELECTED = {
    # Immediates and operands
    "(Add64 x -5)": "(SUBconst x)",
    "(Add32 x -5)": "(SUBWconst x)",
    "(Sub64 x (Lsh64x64 y 3))": "(SUBshiftLL x y)",
    "(Xor32 x (Rsh32Ux64 y 3))": "(XORWshiftRL x y)",
    "(Xor32 x (RotateLeft32 y 7))": "(XORWshiftRO x y)",
    "(And32 x (Com32 y))": "(BIC x y)",
    "(Add64 x (SignExt32to64 y))": "(ADDext x y)",
    "(Add64 x (Lsh64x64 (ZeroExt8to64 y) 2))": "(ADDext x y)",
    # 32-bit forms
    "(ZeroExt32to64 (Add32 x y))": "(ADDW x y)",
    "(ZeroExt32to64 (Neg32 x))": "(NEGW x)",
    "(ZeroExt32to64 (Lsh32x64 x 4))": "(UBFIZ x)",
    "(ZeroExt32to64 (Mul32 x 5))": "(ADDWshiftLL x x)",
    "(ZeroExt32to64 (Trunc64to32 (Add64 x 3)))": "(ADDWconst x)",
    "(SignExt32to64 (Rsh32x64 x 3))": "(SBFX x)",
    # Products
    "(Add64 a (Mul64 x y))": "(MADD a x y)",
    "(Sub32 a (Mul32 x y))": "(MSUBW a x y)",
    "(Neg32 (Mul32 x y))": "(MNEGW x y)",
    "(Mul64 (SignExt32to64 x) (SignExt32to64 y))": "(MULL x y)",
    "(Add64 a (Mul64 (ZeroExt32to64 x) (ZeroExt32to64 y)))": "(UMADDL a x y)",
    "(Mul64 x 9)": "(ADDshiftLL x x)",
    "(Mul64 x 24)": "(SLLconst (ADDshiftLL x x))",
    "(Add64 y (Mul64 x 10))": "(ADDshiftLL y (ADDshiftLL x x))",
    # Bit fields
    "(And64 (Rsh64Ux64 x 5) 7)": "(UBFX x)",
    "(And64 (Rsh64Ux64 x 26) 0xfffffe000007ffff)": "(UBFX x)",
    "(Rsh64x64 (Lsh64x64 x 8) 16)": "(SBFX x)",
    "(Lsh64x64 (And64 x 255) 8)": "(UBFIZ x)",
    "(Or64 (And64 x -65281) (Lsh64x64 (And64 y 255) 8))": "(BFI x y)",
    "(Or32 (And32 x -65281) (Lsh32x64 (And32 y 255) 8))": "(BFI x y)",
    "(Or32 (And32 x -256) (And32 y 255))": "(BFXIL x y)",
    "(Or64 (And64 x -256) (And64 y 255))": "(BFXIL x y)",
    "(Or64 (Lsh64x64 x 8) (Rsh64Ux64 y 56))": "(EXTRconst x y)",
    "(Or32 (Lsh32x64 x 8) (Rsh32Ux64 y 24))": "(EXTRWconst x y)",
    "(Or16 (Lsh16x64 (ZeroExt8to16 x) 8) (ZeroExt8to16 y))": "(BFI y x)",
    "(Or64 (Lsh64x64 (ZeroExt32to64 x) 32) (ZeroExt32to64 y))": "(BFI y x)",
    # Shifts, rotates and counts
    "(Lsh64x64 x n)": "(CSEL0 (SLL x n) (CMPconst n))",
    "(Lsh64x8 x n)": "(CSEL0 (SLL x n) (CMPconst (MOVBUreg n)))",
    "(Lsh64x64 x (And64 n 63))": "(SLL x n)",
    "(Rsh32Ux32 x (And32 n 31))": "(SRLW x n)",
    "(Rsh32x64 x n)": "(SRAW x (CSINV n ZERO (CMPconst n)))",
    "(Lsh32x64 x (And64 n 63))": "(SLL x n)",
    "(RotateLeft8 x n)": "(SRL (BFI x x) (ANDconst (NEG n)))",
    "(RotateLeft8 x 3)": "(SRLconst (BFI x x))",
    "(RotateLeft16 x 8)": "(REV16W x)",
    "(RotateLeft32 x (Neg64 n))": "(RORW x n)",
    "(Sub64 64 (BitLen64 x))": "(CLZ x)",
    "(Sub64 (BitLen64 x) 1)": "(SUB MOVDconst (CLZ x))",
    "(Ctz8 x)": "(CLZW (RBITW (ORconst x)))",
    "(PopCount32 x)": "(FMOVDfpgp (VUADDLV (VCNT (FMOVDgpfp (MOVWUreg x)))))",
    # Compares
    "(Eq64 (And64 x y) 0)": "(Equal (TST x y))",
    "(Neq32 (And32 x 16) 0)": "(UBFX x)",
    "(Eq8 (And8 x 16) 0)": "(Equal (TSTconst x))",
    "(Eq8 x y)": "(Equal (CMPWext (MOVBUreg x) y))",
    "(Eq8 x 0)": "(Equal (TSTconst x))",
    "(Less8 x 0)": "(UBFX x)",
    "(Less16 x y)": "(LessThan (CMPWext (MOVHreg x) y))",
    "(Eq64 (Add64 x y) 0)": "(Equal (CMN x y))",
    "(Less64 x 0)": "(SRLconst x)",
    "(Less64 5 x)": "(GreaterThan (CMPconst x))",
    "(Less64 (Lsh64x64 x 2) y)": "(GreaterThan (CMPshiftLL y x))",
    "(Not (Less64F x y))": "(NotLessThanF (FCMPD x y))",
    # Selects
    "(CondSelect x (Add64 y 1) (Less64 a c))": "(CSINC x y (CMP a c))",
    "(CondSelect (Neg64 x) x (Less64 x 0))": "(CSNEG x x (CMPconst x))",
    "(CondSelect:int32 (Neg32 x) x (Less32 x 0))": "(CSNEG x x (CMPWconst x))",
    "(CondSelect 0 x (Less64U a c))": "(CSEL0 x (CMP a c))",
    "(CondSelect x y c)": "(CSEL x y (TSTconst c))",
    "(CondSelect 5 4 (Eq64 a c))": "(CSINC MOVDconst MOVDconst (CMP a c))",
    "(Add64 x (ZeroExt8to64 (CvtBoolToUint8 (Less64 a c))))": "(CSINC x x (CMP a c))",
    "(AndB (Less64 a c) (Less64U x y))": "(CSEL0 (LessThanU (CMP x y)) (CMP a c))",
    # Memory
    "(Load:int64 (Add64 p 16) m)": "(MOVDload p m)",
    "(Load:int32 (Add64 p (Lsh64x64 i 2)) m)": "(MOVWloadidx4 p i m)",
    "(Load:int32 (Add64 p (Lsh64x64 (SignExt32to64 i) 2)) m)": "(MOVWloadext p i m)",
    "(ZeroExt8to64 (Load:int8 p m))": "(MOVBUload p m)",
    "(SignExt16to64 (Load:uint16 p m))": "(MOVHload p m)",
    "(Store:int64 (Add64 p 8) y (Store:int64 p x m))": "(STP p x y m)",
    "(Store:int8 p 0 m)": "(MOVBstore p ZERO m)",
    "(Store:int64 p (Load:int64 q m) m)": "(MOVDstore p (MOVDload q m) m)",
    # Carries
    "(Select0 (Add64carry x y (Select1 (Add64carry a c 0))))": "(ADC x y (Select1 (ADDSflags a c)))",
    "(Select1 (Sub64borrow x y (Select1 (Sub64borrow a c 0))))": "(LessThanU (Select1 (SBCSflags x y (Select1 (SUBSflags a c)))))",
    # Floats
    "(Add64F a (Mul64F x y))": "(FADDD a (FMULD x y))",
    "(Neg64F (Mul64F x y))": "(FNMULD x y)",
    "(FMA (Neg64F x) y a)": "(FMSUBD a x y)",
    "(Cvt64to64F (SignExt32to64 x))": "(SCVTFWD x)",
}  # fmt: skip

# The condition that guards a panic, and the block that tests it.
BRANCHES = {
    "(Eq64 x 0)": "(Z x)",
    "(Neq32 x 0)": "(NZW x)",
    "(Less64 x 0)": "(TBNZ x)",
    "(Less8 x 0)": "(TBNZ x)",
    "(Neq64 (And64 (Rsh64Ux64 x 9) 1) 0)": "(TBNZ x)",
    "(Neq64 (And64 x (Lsh64x64 1 (And64 n 63))) 0)": "(TBNZ (SRL x n))",
    "(Less8U (Load:uint8 (And64 p 127) m) 128)": "(TBZ (MOVBUload (ANDconst p) m))",
    "(Less64 0 (Add64 x y))": "(GTnoov (CMN x y))",
    "(Eq64 (Add64 a (Mul64 x y)) 0)": "(Z (MADD a x y))",
    "(Less64F x y)": "(FLT (FCMPD x y))",
    "c": "(TBNZ c)",
}


def show(node):
    if node.op in (ops.Arg, ops.InitMem):
        return node.aux or "m"
    parts = [node.op.name, *map(show, node.args)]
    return f"({' '.join(parts)})" if node.args else node.op.name


def argument(rng, of):
    if of.category == "bool":
        return rng.getrandbits(1)
    if of.category == "float":
        return samples.float_bits(rng.choice(samples.FLOATS), 8 * of.size)
    return samples.integer(rng, 8 * of.size)


def lowered(text, given=()):
    arm64, rng = dslc.load_target("ARM64"), random.Random(0)
    func = sketch.build(text, given)
    inputs = [[argument(rng, of) for of in func.params] for _ in range(60)]
    inputs.append([int(of.category != "bool") * 8 for of in func.params])
    trials = outcomes.trials(func, [(args, sketch.MEMORY) for args in inputs])
    assert trials
    outcomes.lower(arm64, func)
    outcomes.expect(arm64, func, trials)
    return func


def names(func):
    return [value.op.name for value in func.values()]


@pytest.mark.parametrize("text", SELECTED)
def test_selects(text):
    assert show(sketch.result_of(lowered(text))) == SELECTED[text]


@pytest.mark.parametrize("condition", BRANCHES)
def test_branches(condition):
    func = lowered("(Neg64 r)", given=[condition])
    assert show(func.blocks[0]) == BRANCHES[condition]


def test_both_orders_of_a_comparison_share_one_compare():
    func = lowered("(NeqB (Less64 x y) (Leq64U y x))")
    assert names(func).count("CMP") == 1


def test_a_shared_product_is_computed_once():
    found = names(lowered("(Xor64 (Add64 a (Mul64 x y)) (Mul64 x y))"))
    assert "MUL" in found and "MADD" not in found


def test_a_shared_load_is_not_repeated_to_narrow_it():
    load = "(Load:int64 p m)"
    found = names(lowered(f"(Mul64 (And64 {load} 255) {load})"))
    assert [name for name in found if "load" in name] == ["MOVDload"]


def test_an_offset_past_32_bits_stays_out_of_a_load():
    func = sketch.build("(Load:int64 (Add64 p 0x80000000) m)")
    dslc.load_target("ARM64").optimize(func)
    assert show(sketch.result_of(func)) == "(MOVDload (ADDconst p) m)"
