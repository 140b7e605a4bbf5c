"""What a firing can break besides values. Most wrong rules here stand beside a right twin."""

import pytest

from dslc.errors import CompileError
from dslc.project.live import LiveTarget
from dslc.verify.outcomes import prove_op
from tests.prove.proving import outcome
from tests.support import model_of

OPS = """\
extern func show(x int64) (r bool)  ensures true  = "builtins:bool"
extern func negated(x int64) (r int64)  ensures true  = "operator:neg"
extern func absent(x int64) (r int64)  ensures true  = "no_such_module:f"
func half(x int64) (r int64)  ensures r <= x || x < 0  = x >> 1
op (Print <int64> x:int64) int64  effect  = if show(x) then x else x
op (Echo <int64> x:int64) int64  effect  = if show(x) then x else x
op (Emit <int64> x:int64) int64  effect  = 0
op (Beep <int64> x:int64) int64  effect  = 0
op (Fence m:mem) mem  effect  = m
op (Check <int64> x:int64) int64  effect  = if x == 0 then panic else x
op (CheckedDiv <int64> x:int64 y:int64) int64 = x / y
op (Either <int64> x:int64 y:int64) int64 = if bool(undefined) then x else y
op (Noise) float64 = frombits(uint64(undefined))
op (Even <int64>) int64 = int64(undefined) << 1
op (Twice [c:int64] x:int64) int64  requires c != 0  = x
op (Shifted [c:int64] x:int64) int64  requires 0 <= c && c < 64  = x << c
"""

# A rule, its verdict, and words of its reason.
RULES = [
    # Phis
    ("(Phi (Neg64 x) (Neg64 y)) => (Neg64 (Phi <v.Type> x y))", "proved", ""),
    ("(Phi (Neg64 x) (Neg64 y)) => (Neg64 (Phi <v.Type> y x))", "refuted", "differ"),
    ("(Phi <t> x y) && t == typ.Int64 && x == y => x", "proved", ""),
    ("(Sub64 (Phi x y) (Phi x y)) => (Const64 [0])", "refuted", "differ"),
    ("(Sub64 i:(Phi _ (Add64 i _)) i) => (Const64 [0])", "proved", ""),
    ("(Neg64 (Phi x x)) => (Phi (Neg64 <v.Type> x) (Neg64 <v.Type> x))", "unsupported", "new `Phi`"),
    ("(Neg64 p:(Phi (Const64 [0]) (Const64 [0]))) => p.Args[0]", "unsupported", "its edge"),
    ("(Phi (Div64u x y) z) => (Phi (Div64u <v.Type> x y) z)", "unsupported", "away from"),
    ("(Sub64 (Phi n:(Neg64 x) _) (Neg64 x)) && knownZeros(n) == ^uint64(0) => v.Args[0]", "refuted", "differ"),
    # Effects
    ("(Print x) => (Echo x)", "proved", ""),
    ("(Print x) => x", "refuted", "drops the effect"),
    ("(Print x) => (Print (Print x))", "refuted", "one effect more"),
    ("(Print x) => (Neg64 (Print (Neg64 <typ.Int64> x)))", "refuted", "another effect"),
    ("(Emit (Neg64 (Neg64 x))) => (Emit x)", "proved", ""),
    ("(Emit (Neg64 x)) => (Emit x)", "refuted", "another effect"),
    ("(Emit x) => (Beep x)", "proved", ""),
    ("(Neg64 (Neg64 p:(Print _))) => p", "proved", ""),
    ("(AtomicStore64 p x m) => (Store {typ.Int64} p x m)", "refuted", "drops the effect"),
    ("(AtomicStore64 p x m) => (Fence (AtomicStoreRel64 p x (Fence m)))", "proved", ""),
    ("(Fence (Store {t} p x m)) => (Store {t} p x (Fence m))", "refuted", "moves past"),
    ("(Load p (Fence m)) => (Load p m)", "refuted", "moves above"),
    # Panics
    ("(Check c:(Const64 [k])) && k != 0 => c", "proved", ""),
    ("(CheckedDiv x (Const64 [1])) => x", "proved", ""),
    ("(CheckedDiv x x) => (Const64 [1])", "refuted", "only the match panics"),
    # One memory, and faults
    ("(Load <t> p m) && t == typ.Int64 => (Load p (Store {t} p (Load <t> p m) m))", "refuted", "two memories"),
    ("(Exit (Store {t} p x (Store {t} p _ m))) => (Exit (Store {t} p x m))", "proved", ""),
    ("(Load <t> p m) && t == typ.Int8 => (Trunc64to8 (Load <typ.Int64> p m))", "refuted", "reads a byte"),
    ("(Trunc64to8 (Load p m)) => (Load p m)", "proved", ""),
    ("(Store {t} p x m) && t == typ.Int8 => (Store {t} p x (Store {typ.Int64} p (Load <typ.Int64> p m) m))", "refuted", "a byte"),
    # Code that never runs is rewritten too.
    ("(Div64u (Const64 [c]) (Const64 [d])) => (Const64 [int64(uint64(c)/uint64(d))])", "refuted", "never runs"),
    ("(Div64u (Const64 [c]) (Const64 [d])) && d != 0 => (Const64 [int64(uint64(c)/uint64(d))])", "proved", ""),
    ("(Lsh64x64 [true] x (Const64 [c])) => (Shifted [c] x)", "refuted", "never runs"),
    ("(Twice [c] x) && 8/c > 1 => x", "proved", ""),
    # Tuples, and the structural ops
    ("(SelectN [0] (MakeTuple x ___)) => x", "proved", ""),
    ("(SelectN [i] (MakeTuple x ___)) && i != 1 => x", "refuted", ""),
    ("(SelectN [1] t) => (Select1 t)", "proved", ""),
    ("(SelectN [i] t) && i != 0 => (Select1 t)", "refuted", ""),
    ("(Sub64 x x) => (Mul64 (Arg <typ.Int64> [9]) (Const64 <typ.Int64> [0]))", "unsupported", "new `Arg`"),
    ("(Neg64 (Neg64 x)) => {if x.Uses == 1 then x else v}", "unsupported", "that it replaces"),
    ("(Add64 _ _) && addressOf(v).offset == 0 && !addressOf(v).indexed && addressOf(v).base.Type == v.Type => {addressOf(v).base}", "unsupported", "that it replaces"),
    # The result may settle what the root leaves undefined, and no more.
    ("(Either x _) => x", "proved", ""),
    ("(Either _ y) => y", "proved", ""),
    ("(Either x y) => (Add64 x y)", "refuted", "differ"),
    ("(Noise) => (Const64F [1.5])", "proved", ""),
    ("(Even) => (Const64 [6])", "proved", ""),
    ("(Even) => (Const64 [7])", "refuted", "differ"),
    ("(Neg64 (Either x _)) => (Neg64 x)", "refuted", "differ"),
    # Weak contracts
    ("(Neg64 (Const64 [c])) => (Const64 [negated(c)])", "unknown", "`negated`"),
    ("(Neg64 (Const64 [c])) => (Const64 [negated(c)+1])", "refuted", "differ"),
    ("(Neg64 (Const64 [c])) && show(c) => (Const64 [c])", "refuted", "differ"),
    ("(Neg64 (Const64 [c])) => (Const64 [absent(c)])", "unknown", "`absent`"),
    ("(Rsh64x64 (Const64 [c]) (Const64 [1])) => (Const64 [half(c)])", "proved", ""),
    ("(Rsh64x64 (Const64 [c]) (Const64 [2])) => (Const64 [half(c)])", "refuted", "differ"),
]  # fmt: skip


@pytest.mark.parametrize(("rule", "verdict", "words"), RULES)
def test_verdict(rule, verdict, words):
    found = outcome(rule, OPS, "generic")
    assert (found.verdict, words in found.reason) == (verdict, True), found


@pytest.mark.parametrize(
    ("meaning", "effect", "verdict"),
    [
        ("= x / y", True, "proved"),
        ("= x << y", True, "proved"),
        ("= ratio(x, y)", True, "proved"),
        ("= let d = y in if x > 0 then x % d else 0", True, "proved"),
        ("requires y != 0 = x / y", False, "proved"),
        ("= if y == 0 then 0 else ratio(x, y)", False, "proved"),
        ("= x << (y&63)", False, "proved"),
        ("= if y > 5 then 0 else x / y", False, "refuted"),
        ("= x / (y+1)", False, "refuted"),
    ],
)
def test_an_op_that_can_panic_is_kept_or_else_refuted(meaning, effect, verdict):
    ratio = "func ratio(a int64, b int64) int64 = a / b\n"
    model = model_of(f"{ratio}op (F x:int64 y:int64) int64 {meaning}")
    assert LiveTarget(model).target().ops["F"].effect == effect
    assert prove_op(model, model.scope.ops["F"]).verdict == verdict


def test_a_variadic_op_must_commute_at_any_length():
    ops = 'extern func f(xs int64...) (r int64) ensures true = "builtins:sum"\n'
    model = model_of(f"{ops}op (F xs:int64...) int64 commutative = f(xs)")
    assert prove_op(model, model.scope.ops["F"]).verdict != "proved"


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ("(NilCheck p (Store _ _ m)) => (NilCheck p m)", "placement"),
        ("(Or64 x z:(Or64 x z)) => z", "cycle"),
        ("(MakeTuple ...) => @v.Block (MakeTuple ...)", "placement"),
    ],
)
def test_a_rule_that_cannot_be_placed_is_an_error(rule, code):
    with pytest.raises(CompileError, match=rf"error\[{code}\]"):
        model_of("", rule, "generic")
