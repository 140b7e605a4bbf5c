"""Each decision of the model, with a rule that it accepts and one that it rejects."""

from functools import cache

import pytest

from dslc.model.dialect import Dialect
from dslc.verify.outcomes import prove_contract, prove_op, prove_rule
from tests.prove.proving import outcome
from tests.support import model_of

MACHINE = """
register reg uint64
register freg float64
option level int64 in 1, 2, 3 = 1
flags Order { eq bool, lt bool }  invariant !(eq && lt)
flags Full extends Order { carry bool }
enum Way { Up, Down }

op (K <uint64> [c:int64]) reg = uint64(c)
op (Plus <uint64> x:reg y:reg) reg  commutative  = x + y
op (PlusW <uint64> x:reg y:reg) reg = uint64(uint32(x + y))
op (Word <uint64> x:reg) reg = uint64(uint32(x))
op (Shift <uint64> [n:int64] x:reg) reg  requires 0 <= n && n < 64  = x << n
op (Fancy <uint64> x:reg) reg  requires config.level >= 2  = x + x
op (Ratio <uint64> x:reg y:reg) reg = if y == 0 then undefined else x / y
op (Low <uint64> x:reg) reg = uint64(uint32(x)) | uint64(uint32(undefined))<<32
op (Step <uint64> [way:Way] x:reg) reg = if way == Up then x + 1 else x - 1
op (Compare x:reg y:reg) Order = Order{x == y, x < y}
op (Test x:reg) Full = Full{x == 0, false, true}
op (Same <uint64> f:Order) reg = uint64(f.eq)
op (Below <uint64> f:Order) reg = uint64(f.lt)
op (Both <uint64> f:Order) reg = uint64(f.eq && f.lt)
op (Single <float32> x:freg y:freg) freg = float64(float32(x) + float32(y))
op (Double <float64> x:freg y:freg) freg = x + y
op (Fetch <uint64> [off:int32] {s:Sym?} p:reg m:mem) reg = load(uint64, m, p + uint64(off) + address(s))
op (Byte <uint64> p:reg m:mem) reg = uint64(load(uint8, m, p))
op (Mystery <uint64> x:reg) reg
block (Zero x:reg) -> 2 = x == 0

extern func guess(n int64) int64 = "no.such.module:guess"
extern func twice(n int64) (r int64)  ensures r == 2*n  = "no.such.module:twice"
extern func some(n int64) (r int64)  ensures r >= 0  = "no.such.module:some"
func half(n int64) int64  requires n%2 == 0  = n / 2
property zeros(x Value) (mask uint64)  depth 2  ensures contents(x)&mask == 0  = 0
"""

GENERIC_RULES = """
proved      (Sub32 (Add32 x y) y) => x
refuted     (Sub32 (Add32 x y) x) => x
proved      (Div64 x x) => (Const64 [1])
refuted     (Mul64 x (Const64 [0])) => (Mod64 (Const64 <typ.Int64> [0]) x)
refuted     (Lsh64x64 [false] x n) => (Lsh64x64 [true] x n)
proved      (Lsh64x64 [true] x n) => (Lsh64x64 [false] x n)
proved      (CondSelect x x _) => x
refuted     (CondSelect x _ _) => x
refuted     (Ctz64 (Const64 [1])) => (Const64 [0])
proved      (Ctz64 <t> (Const64 [1])) && t.Size() == 8 => (Const64 [0])
vacuous     (Add32 <t> x _) && t.Size() == 8 => x
vacuous     (Add64 x (Const64 [c])) && c > 1 && c < 2 => x
vacuous     (Div64 x (Const64 [0])) => x
refuted     (Add64 x (Const64 [c])) && 8/c == 0 && c == 0 => x
proved      (Mul64 x (Const64 [c])) && c != 0 && 8/c == 8 => x
refuted     (Add64 x (Const64 [c])) && int64(1)<<c == 1 => x
refuted     (Mul64 (Const64 [c]) (Const64 [0])) => (Const64 [0/c])
proved      (Sub64 x y) && x == y => (Const64 [0])
refuted     (Sub64 x y) && x != y => (Const64 [0])
proved      (Sub64 x y) && x.ID <= y.ID && y.ID <= x.ID => (Const64 [0])
refuted     (Sub64 x y) && x.Uses == 1 && y.Block == b => (Const64 [0])
vacuous     (Neg64 n:(Neg64 x)) && n.Op != Neg64 => x
proved      (Neg64 n:(Neg64 _)) => n.Args[0]
refuted     (Neg64 x) && x.Op != Const64 => x
unknown     (Neg64 x) && x.Op == Const64 => x
refuted     (NilCheck p _) => p
proved      (NilCheck q:(NilCheck _ _) _) => q
proved      (Phi (Const8 [c]) (Const8 [c])) => (Const8 [c])
refuted     (Phi (Const8 [c]) (Const8 [_])) => (Const8 [c])
refuted     (Phi x ___) => x
proved      (Select0 (MakeTuple x _)) => x
refuted     (Select1 (Mul64uhilo x y)) => (Hmul64u x y)
proved      (Select0 (Mul64uhilo x y)) => (Hmul64u y x)
proved      (If (Not c) yes no) => (If c no yes)
refuted     (If (Not c) yes no) => (If c yes no)
proved      (If (ConstBool [false]) yes no) => (First no yes)
proved      (Mul64F x (Const64F [1])) => x
proved      (Sqrt (Mul64F x (Const64F [1]))) => (Sqrt x)
proved      (Neg64F (Neg64F x)) => x
refuted     (Neg64F x) => (Mul64F x (Const64F <typ.Float64> [-1]))
refuted     (Sub64F x x) => (Const64F [0])
refuted     (Eq64F x x) => (ConstBool [true])
refuted     (Add64F (Mul64F x y) z) => (FMA x y z)
proved      (Mul64F (Neg64F x) (Neg64F y)) => (Mul64F y x)
proved      (Load <t> p (Store {t} p x _)) => x
refuted     (Load <t> p (Store {t} _ x _)) => x
refuted     (Load <t> p (Store {t} (Add64 p (Const64 [1])) _ m)) => (Load p m)
proved      (Store {t} p x (Store {t} p _ m)) => (Store {t} p x m)
refuted     (Store {t} p x (Store p _ m)) => (Store {t} p x m)
refuted     (Store {t} p x (Store {t} q y m)) => (Store {t} q y (Store {t} p x m))
proved      (Mul64 x (Const64 <t> [c])) && isPowerOfTwo(c-1) => (Add64 x (Lsh64x64 <t> x (Const64 <t> [log2(c-1)])))
refuted     (Mul64 x (Const64 <t> [c])) && isPowerOfTwo(c+1) => (Add64 x (Lsh64x64 <t> x (Const64 <t> [log2(c+1)])))
proved      (Mod64 <t> x y) => (Sub64 x (Mul64 <t> y (Div64 <t> x y)))
proved      (Div64u x (Lsh64x64 (Const64 [1]) n)) => (Rsh64Ux64 x n)
refuted     (Mod64 <t> x y) => (Sub64 x (Mul64 <t> y (Div64u <t> x y)))
refuted     (Div64 x (Const64 <t> [c])) && isPowerOfTwo(c) => (Rsh64x64 x (Const64 <t> [log2(c)]))
refuted     (Div64u <t> x (Const64 [c])) && c > 2 && !isOneBit(c) => (Rsh64Ux64 (Hmul64u <t> x (Const64 <t> [int64(reciprocal(uint64(c), 64+log2(c)))])) (Const64 <t> [log2(c)]))
"""

MACHINE_RULES = """
proved      (Add32 x y) => (Plus x y)
proved      (Trunc64to8 x) => x
refuted     (ZeroExt32to64 x) => x
refuted     (ZeroExt32to64 x:(Add32 _ _)) => x
proved      (ZeroExt32to64 x:(PlusW _ _)) => x
refuted     (PlusW x y) => (Plus x y)
refuted     (PlusW <t> x y) && t.Size() == 4 => (Plus x y)
refuted     (Word x) && x.Type.Size() == 4 => x
proved      (CvtBoolToUint8 x) => x
refuted     (Neq8 x (K [0])) => x
refuted     (If c yes no) => (Zero c no yes)
refuted     (Add64 x (K [n])) && n&63 == 0 && n == 0 => (Shift [n-1] x)
refuted     (Plus x x) => (Fancy x)
proved      (Plus x x) && config.level > 1 => (Fancy x)
vacuous     (Plus x x) && config.level > 3 => (Fancy x)
proved      (Div64u x y) => (Ratio x y)
proved      (Ratio x (K [0])) => x
refuted     (Plus r:(Ratio x (K [0])) (K [0])) && r.Uses == 1 => x
refuted     (Word x) => (Low x)
proved      (Low (Word x)) => (Low x)
proved      (Low x) => x
proved      (Step [Up] (Step [Down] x)) => x
refuted     (Step [_] (Step [Down] x)) => x
proved      (Both _) => (K [0])
proved      (Compare x (K [0])) => (Test x)
refuted     (Below (Compare x y)) => (Below (Compare y x))
proved      (Same (Compare x y)) => (Same (Compare y x))
proved      (Add32F x y) => (Single x y)
refuted     (Add32F x y) => (Double x y)
proved      (Cvt32Fto64F x) => (Copy x)
refuted     (Cvt64Fto32F x) => (Copy x)
proved      (Load <t> p m) && t.Size() == 1 => (Byte p m)
refuted     (Load <t> p m) && t.Size() <= 2 => (Byte p m)
refuted     (Fetch [o] {_} p m) => (Fetch [o] p m)
proved      (Fetch [o] {s} p m) && s == nil => (Fetch [o] p m)
proved      (Word x) && zeros(x)>>32 == 0xffffffff => x
refuted     (Word x) && zeros(x)>>33 == 0x7fffffff => x
proved      (Plus (K [c]) (K [c])) => (K [twice(c)])
refuted     (Plus (K [c]) (K [c])) => (K [some(c)])
proved      (K [c]) => (K [c + some(c) - some(c+0)])
refuted     (Plus (K [c]) (K [c])) => (K [4*half(c)])
unsupported (K [c]) => (K [guess(c)])
unsupported (Mystery (Mystery x)) => x
"""


def table(text):
    return [line.split(maxsplit=1) for line in text.strip().splitlines()]


@pytest.mark.parametrize(("verdict", "rule"), table(GENERIC_RULES))
def test_generic_rule(verdict, rule):
    found = outcome(rule, extends="generic")
    assert found.verdict == verdict, found
    assert found.cacheable, "the interpreter disagrees with the solver"


@pytest.mark.parametrize(("verdict", "rule"), table(MACHINE_RULES))
def test_machine_rule(verdict, rule):
    found = outcome(rule, MACHINE, extends="generic")
    assert found.verdict == verdict, found


def test_what_is_missing_or_trusted_is_named():
    both = outcome("(Mystery (K [c])) => (K [guess(c)])", MACHINE, "generic")
    assert both.missing == ("Mystery", "guess")
    found = outcome("(Plus (K [c]) (K [c])) => (K [twice(c)])", MACHINE, "generic")
    assert found.trusted == ("what `twice` ensures",)


def test_a_counterexample_is_small_and_in_the_rules_names():
    found = outcome("(Sub64 a (Add64 a other)) => other", extends="generic")
    assert found.example == (
        ("with", "a = 0, other = 1"),
        ("match", "-1  (0xffffffffffffffff)"),
        ("result", "1"),
    )


def test_a_counterexample_names_the_option():
    found = outcome(
        "(Plus x (K [0])) => (Shift [config.level/3] x)", MACHINE, "generic"
    )
    assert found.example[0] == ("with", "x = 1, config.level = 3")


def test_a_counterexample_that_the_interpreter_denies_is_not_shown_as_one(monkeypatch):
    from dslc.smt import integers

    monkeypatch.setitem(integers._SIGNED, "-", lambda x, y: y - x)
    found = outcome("(Sub64 x (Const64 [0])) => x", extends="generic")
    assert (found.verdict, found.cacheable) == ("unknown", False)
    assert "a fault in dslc" in found.reason


@cache
def with_facts():
    facts = """
fact zeros (Word _) = 0xffffffff00000000
fact zeros (Shift [n] x) = zeros(x) << n
fact zeros (Plus x y) = zeros(x) & zeros(y)
property ones(x Value) (mask uint64)  depth 1  ensures contents(x)&mask == mask  = 1
op (Minus <uint64> x:reg y:reg) reg  commutative  = x - y
op (Odd x:reg) Order = Order{x == 0, x < 1}
"""
    return model_of(MACHINE + facts, extends="generic")


def test_facts_and_defaults_keep_their_promise():
    target = with_facts()
    (zeros,), (ones,) = target.scope.helpers["zeros"], target.scope.helpers["ones"]
    found = [prove_rule(target, f, zeros) for f in target.facts["zeros"]]
    assert [each.verdict for each in found] == ["proved", "proved", "refuted"]
    assert prove_contract(target, zeros).verdict == "proved"
    assert prove_contract(target, ones).verdict == "refuted"


@pytest.mark.parametrize(
    ("op", "fault"),
    [("Plus", ""), ("Compare", ""), ("Minus", "commutative"), ("Odd", "invariant")],
)
def test_an_op_bears_out_what_rules_assume_of_it(op, fault):
    found = prove_op(with_facts(), with_facts().scope.ops[op])
    assert found.verdict == ("refuted" if fault else "proved")
    assert fault in found.reason


@pytest.mark.parametrize(
    ("verdict", "rule"),
    [
        ("proved", "(Add64F (Mul64F x y) z) => (FMA x y z)"),
        ("refuted", "(Sub64F (Mul64F x y) z) => (FMA x y z)"),
        ("refuted", "(FMA <t> x y z) => (Add64F (Mul64F <t> x y) z)"),
        ("proved", "(PlusW <t> x y) && t.Size() <= 4 => (Plus x y)"),
        ("refuted", "(PlusW <t> x y) => (Plus <t> x y)"),
    ],
)
def test_by_gos_conventions(verdict, rule):
    assert (
        outcome(
            rule, MACHINE, "generic", Dialect(fuses_products=True, narrow_roots=True)
        ).verdict
        == verdict
    )
