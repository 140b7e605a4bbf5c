"""Rules that other compilers shipped wrong, restated from public reports, with right twins."""

from typing import NamedTuple

import pytest

from tests.prove.proving import fired


class Report(NamedTuple):
    ops: str
    wrong: str
    fault: str  # a part of the reason, or of the example
    right: str
    verdict: str = "proved"


BITS = """
op (Const [c:T]) T  where T: anyint  = c
op (And x:T y:T) T  where T: anyint  commutative  = x & y
op (Xor x:T y:T) T  where T: anyint  commutative  = x ^ y
op (Or {disjoint:bool = false} x:T y:T) T  where T: anyint  commutative
    = if disjoint && x&y != 0 then poison else x | y
op (Sub x:T y:T) T  where T: anyint  = x - y
op (Eq x:T y:T) bool  where T: anyint  commutative  = x == y
op (Less x:T y:T) bool  where T: anyint  = x < y
op (Select c:bool x:T y:T) T  where T: anyint  lazy  = if c then x else y
op (Rotr x:T n:T) T  where T: anyuint  = rotl(x, -bigint(n))
op (MulHigh x:T y:T) T  where T: anyint  = T(bigint(x) * bigint(y) >> width(T))
"""
FLOATS = """
func isinf(x float16) bool = abs(x) > 65504
op (Greater x:float16 y:float16) bool = x > y
op (Differ x:float16 y:float16) bool = x != y
op (Select {ninf:bool = false, nsz:bool = false} c:bool x:float16 y:float16) float16  lazy
    = let r = if c then x else y in if ninf && isinf(r) then poison else if nsz && r == 0 && undefined then -r else r
op (MaxNum {ninf:bool = false} x:float16 y:float16) float16
    = if ninf && (isinf(x) || isinf(y)) then poison else if x > y || isnan(y) then x else y
op (Const [c:float16]) float16 = c
op (Cast x:T) U  where T: bfloat16 | float32 | float64, U: bfloat16 | float32 | float64  = U(x)
"""
INDICES = """
op (Const [c:bigint]) bigint = c
op (Add x:bigint y:bigint) bigint = x + y
op (Mul x:bigint y:bigint) bigint = x * y
op (FloorDiv x:bigint y:bigint) bigint  requires y > 0  = floordiv(x, y)
op (Rem x:bigint y:bigint) bigint  requires y > 0  = x % y
op (Mod x:bigint y:bigint) bigint  requires y > 0  = floormod(x, y)
op (Natural x:bigint) bigint  requires x >= 0  = x
op (Below [n:bigint] x:bigint) bigint  requires 0 <= x && x < n  = x
op (Multiple [k:bigint] x:bigint) bigint  requires k > 0  requires x%k == 0  = x
"""
NULLS = """
record Nullable { null bool, value int32 }
func number(value int32) Nullable = Nullable{false, value}
op (Const [c:int32]) Nullable = number(c)
op (NotNull x:int32) Nullable = number(x)
op (Xor x:Nullable y:Nullable) Nullable = if x.null || y.null then Nullable{true, 0} else number(x.value ^ y.value)
"""
MASKED = "(Select (Eq (Xor x y) (Const [k])) (And x y) r:(And (Or x y) m:(Const [^k])))"
ROTATIONS = "(Eq (Rotr x m) (Rotr y n))"
SIGN = "(Select (Less x (Const [0])) (Const [-1]) (Const [0]))"
SHIFTED = "(Rem (FloorDiv (Natural (Add {x} (Mul (Mul (Natural y) d) m))) d) m)"
STRIDED = """(Mod (Add p:(Multiple [k] _) q:(Mul (Const [s]) (Below [n] _))) d:(Const [m]))
    && m%k == 0 && s >= 0 && (n-1)*s < {bound} => (Add (Mod p d) q)"""

REPORTS = {
    "llvm-disjoint-or": Report(
        BITS,
        f"{MASKED} => r",
        "only the result is poison",
        f"{MASKED.replace('r:', '')} => (And (Or x y) m)",
    ),
    "llvm-select-ninf": Report(
        FLOATS,
        "(Select {ninf: true} (Greater x k:(Const [c])) x k) && !isnan(c) => (MaxNum {ninf: true} x k)",
        "only the result is poison",
        "(Select {ninf: true} (Greater x k:(Const [c])) x k) && !isnan(c) => (MaxNum x k)",
    ),
    "llvm-select-nsz": Report(
        FLOATS,
        "(Select (Differ x y) x y) => x",
        "-0.0",
        "(Select {nsz: true} (Differ x y) x y) => x",
    ),
    "llvm-rotations": Report(
        BITS,
        f"{ROTATIONS} => (Eq (Rotr x (Sub m n)) y)",
        "width = 3",
        f"{ROTATIONS} && popcount(width(x)) == 1 => (Eq (Rotr x (Sub m n)) y)",
        "tested",
    ),
    "mlir-multiply-high": Report(
        BITS,
        f"(MulHigh x (Const [1])) => {SIGN}",
        "width = 1, x = -1",
        f"(MulHigh x (Const [1])) && width(x) > 1 => {SIGN}",
    ),
    "pytorch-modular-indexing": Report(
        INDICES,
        SHIFTED.format(x="x") + " => (Rem (FloorDiv x d) m)",
        "x = -",
        SHIFTED.format(x="x:(Natural _)") + " => (Rem (FloorDiv x d) m)",
        "tested",
    ),
    "tvm-strided-modulo": Report(
        INDICES,
        STRIDED.format(bound="m"),
        "the two sides differ",
        STRIDED.format(bound="k"),
        "tested",
    ),
    "pytorch-round-trip": Report(
        FLOATS,
        "(Cast <typ.Float32> (Cast <typ.BFloat16> x)) && x.Type == v.Type => x",
        "the two sides differ",
        "(Cast <typ.Float32> (Cast <typ.Float64> x)) && x.Type == v.Type => x",
    ),
    "datafusion-null": Report(
        NULLS,
        "(Xor x x) => (Const [0])",
        "null: true",
        "(Xor x:(NotNull _) x) => (Const [0])",
    ),
}


@pytest.mark.parametrize("name", REPORTS)
def test_the_wrong_rule_is_refuted_for_its_fault(name):
    found = fired(REPORTS[name].wrong, REPORTS[name].ops)
    assert found.verdict == "refuted", found
    assert REPORTS[name].fault in f"{found.reason} {found.example}"


@pytest.mark.parametrize("name", REPORTS)
def test_its_twin_passes(name):
    found = fired(REPORTS[name].right, REPORTS[name].ops)
    assert found.verdict in ("proved", REPORTS[name].verdict), found


def test_inputs_are_found_without_the_solver(monkeypatch):
    """Its models depend on what the process solved before, and a verdict must not."""
    monkeypatch.setattr("dslc.smt.tactics.trials.anchors", lambda *_: [])
    report = REPORTS["tvm-strided-modulo"]
    assert fired(report.right, report.ops).verdict == "tested"
