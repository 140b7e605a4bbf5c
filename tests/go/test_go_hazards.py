"""Rules whose values are right, or seem so, and that Go still cannot run safely."""

import csv
import json

import pytest

from tests.go.trees import judge
from tests.support import dslc, shared

pytestmark = pytest.mark.usefixtures("go")


def passes(folder, stem, text):
    errors, outcomes = judge(folder, stem, text)
    assert errors or {o.verdict for o in outcomes} <= {"proved", "refuted"}
    return not errors and all(outcome.verdict == "proved" for outcome in outcomes)


def test_the_shared_rules_are_judged_rightly(tmp_path):
    with shared("go/rules.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert len(rows) >= 25
    for row in rows:
        rules = row["rule"].replace("\\n", "\n")
        assert passes(tmp_path, row["file"], rules) == (row["truth"] == "right"), rules


# A rule with a hole; what makes it wrong, and words of the reason; what makes it right.
PAIRS = [
    ("generic", "(Mod32u (Const32 [c]) (Const32 [d]))@ => (Const32 [int32(uint32(c)%uint32(d))])", "", "never runs", " && d != 0"),
    ("generic", "(Add32F (Round32F x) y) => (Add32F y @)", "x", "fused", "(Round32F <x.Type> x)"),
    ("generic", "(Round64F x:(@ _ _)) => x", "Mul64F", "fused", "Add64F"),
    ("generic", "(Convert (Convert p m) @) => p", "_", "collector", "m"),
    ("generic", "(Load <t> p (Store {u} p x _)) && is16BitInt(t) && is32BitInt(u)@ => (Trunc32to16 x)", "", "differ", " && !config.BigEndian"),
    ("generic", "(Store {t} p x s:(Store {t} q y m)) && p == q@ => (Store {t} p x m)", "", "two memories", " && s.Uses == 1"),
    ("generic", "(AtomicLoad32 p m) => @", "(MakeTuple (Load <typ.UInt32> p m) m)", "effect", "(AtomicLoad32 (OffPtr <p.Type> [0] p) m)"),
    ("generic", "(Add64 x:(Neg64 y) z) => @.Block (Sub64 <v.Type> z y)", "@x", "available", "@v"),
    ("generic", "(Neg64 (Neg64 x)) => (Com64 (Com64 <@> x))", "typ.Float64", "another type", "typ.Int64"),
    ("generic", "(Neg64 (Neg64 x)) => (Com64 (Com64 <@> x))", "typ.Int32", "another type", "x.Type"),
    ("ARM64", "(NEG (SUB x y)) => (ADD y (NEG <@> x))", "typ.Int8", "differ", "typ.Int64"),
    ("ARM64", "(MOVWUreg x:(UDIVW _ _))@ => x", "", "differ", " && !x.Type.IsSigned() && x.Type.Size() == 4"),
    ("ARM64", "(NEG a:(NEG n:(MVN x))) && n.Uses == 1@ && clobber(n) => (MVN x)", "", "above it may stay", " && a.Uses == 1"),
    ("ARM64", "(SUB x n:(NEG y)) && @ => (ADD x y)", "clobberIfDead(n) && x.Uses == 1", "before a test", "x.Uses == 1 && clobberIfDead(n)"),
    ("ARM64", "(NEG (NEG n:(MOVDconst [c]))) && n.Uses == 1@ => n", " && clobber(n)", "the result uses", ""),
    ("ARM64", "(MOVBUreg x:(MOVBload [off] {sym} p m)) => @(MOVBUload <v.Type> [off] {sym} p m)", "@p.Block ", "may be gone", "@x.Block "),
    ("PPC64", "(MOVHZload [off] {sym} p (MOV@store [off] {sym} p x _)) => (MOVHZreg x)", "W", "differ", "H"),
    ("RISCV64", "(SRAI <t> [x] (MOVBreg y)) && x >= 8 => (SRAI [63] (SLLI <@> [56] y))", "t", "differ", "typ.Int64"),
    ("AMD64", "(MOVQatomicload [0] {s} (ADDQconst [8] p) m) => (MOVQatomicload [@] {s} p m)", "16", "differ", "8"),
    ("AMD64", "(ANDQlock [0] {s} (ADDQconst [8] p) (MOVQconst [-1]) m) => (ANDQlock [@] {s} p (MOVQconst <typ.Int64> [-1]) m)", "16", "another effect", "8"),
    ("AMD64", "(ANDQlock [o] {s} p y m) => (ANDQlock [o] {s} p @ m)", "(ANDQ <typ.Int64> y (MOVQload <typ.Int64> [o] {s} p m))", "another effect", "y"),
    ("AMD64", "(Select1 (AddTupleFirst64 _ x:(XADDQlock _ _ m))) => @", "m", "differ", "(Select1 x)"),
    ("AMD64", "(Select1 a:(LoweredAtomicOr64 p y m)) && a.Uses == 1@ => (ORQlock p y m)", "", "two memories", " && clobber(a)"),
    ("AMD64", "(Select1 a:(LoweredAtomicOr64 p y m)) && a.Uses == 1 && clobber(a) => (ORQ@ p y m)", "modify", "drops the effect", "lock"),
    ("AMD64", "(TESTQ l:(NEGQ x) k) && l == k && l.Uses == @ && clobber(l) => (TESTQ (NEGQ <l.Type> x) (NEGQ <l.Type> x))", "3", "other users", "2"),
    ("AMD64", "(ANDQ l:(NEGQ x) k) && l == k && l.Uses == 2 && clobber(l) => @", "k", "the result uses", "(NEGQ x)"),
    ("AMD64", "(ANDQ x (NEGQ x))@ => (BLSIQ x)", " && buildcfg.GOAMD64 >= 2", "GOAMD64=v3", " && buildcfg.GOAMD64 >= 3"),
    ("AMD64", "(ADDSD z (MULSD x y))@ => (VFMADD231SD z x y)", "", "GOAMD64=v3", " && buildcfg.GOAMD64 >= 3"),
    ("RISCV64", "(ADD (SLLI [1] x) y)@ => (SH1ADD x y)", "", "rva22u64", " && buildcfg.GORISCV64 >= 22"),
    ("ARM64", "(AtomicAdd64@ ...) => (LoweredAtomicAdd64Variant ...)", "", "ARMv8.1", "Variant"),
    ("generic", "(AtomicLoad@ p m) => (AtomicLoadAcq32 (OffPtr <p.Type> [0] p) m)", "32", "orders memory less", "Acq32"),
    ("PPC64", "(AtomicStore64 p x m) => (LoweredAtomicStore64 @ p x m)", "", "orders memory less", "[1]"),
    ("generic", "(Store {t} p x m) && t.Size() == 8 && !t.IsFloat()@ => (Store {typ.UInt64} p x m)", "", "no barrier", " && !t.IsPtr()"),
    ("generic", "(Load <t> p m) && @(t) => (Load <typ.UInt64> p m)", "isPtr", "collector", "is64BitInt"),
    ("generic", "(OffPtr [c] p)@ => (AddPtr p (Const64 <typ.Int64> [c]))", "", "64 bits", " && config.PtrSize == 8"),
    ("AMD64", "(Neg64F x) => (PXOR x (MOVSDconst <@> [math.Copysign(0, -1)]))", "typ.Float32", "spill", "typ.Float64"),
    ("AMD64", "(NEGQ (SUBQ x y)) => (SUBQ <@> y x)", "typ.Int32", "spill", "typ.Int64"),
    ("AMD64latelower", "(NEGQ (SUBQ x y)) => (@ y x)", "Sub64", "no later pass", "SUBQ"),
    ("AMD64", "(ADDQ x l:(MOVQload [o] {s} p m)) && @ && clobber(l) => (ADDQload x [o] {s} p m)", "l.Uses == 1 && l.Block == v.Block", "after `m` is gone", "canMergeLoad(v, l)"),
    ("AMD64", "(ADDQ x l:(MOVQload [o] {s} p m)) && @ (ADDQload <v.Type> [o] {s} x p m)", "l.Block == v.Block => @v.Block", "after `m` is gone", "canMergeLoad(v, l) =>"),
]  # fmt: skip


@pytest.mark.parametrize(("stem", "rule", "wrong", "reason", "right"), PAIRS)
def test_a_hazard_is_found_and_its_mend_is_proved(
    tmp_path, stem, rule, wrong, reason, right
):
    _, (outcome,) = judge(tmp_path, stem, rule.replace("@", wrong))
    assert outcome.verdict == "refuted" and reason in outcome.reason
    _, (outcome,) = judge(tmp_path, stem, rule.replace("@", right))
    assert outcome.verdict in ("proved", "loop")


@pytest.mark.parametrize(
    ("stem", "rule", "code"),
    [
        ("ARM64", "(NEG x) => (SUBW x x)", "unknown-op"),  # an op of dslc's alone
        ("ARM64", "(NZ x yes no) => (NEG x)", "unknown-op"),
        ("ARM64", "(MOVDconst [c]) && clz(c) == 1 => (MOVDconst [c])", "unknown-helper"),
        ("ARM64", "(MOVDconst [c]) && is32Bit(c, c) => (MOVDconst [c])", "arity"),
        ("ARM64", "(MOVDconst [c]) && bits.Length(c) == 1 => (MOVDconst [c])", "unbound"),
        ("ARM64", "(NEG <t> x) && t.Sise() == 1 => x", "unknown-field"),
        ("ARM64", "(NEG x) && x.Op == OpARM64NEGG => x", "unbound"),
        ("ARM64", "(GetG m) && isStackPtr(n) => m", "unbound"),
        ("ARM64", "(CALLstatic {s} m) && isSameCall(s) => m", "arity"),
        ("ARM64", "(MOVDload [off] p m) => (ADDconst [off] p)", "aux-type"),
        ("ARM64", "(NEG x) => (FNEGD x)", "width"),
        ("ARM64", "(NEG x) => (MVN (SUBconst [1] x))", "untyped"),
        ("generic", "(Add64 x y) => (Add32 x y)", "width"),
    ],
)  # fmt: skip
def test_a_mistake_is_an_error(tmp_path, stem, rule, code):
    assert judge(tmp_path, stem, rule) == ([code], [])


def test_flags_are_shown_as_a_compare(tmp_path):
    _, (outcome,) = judge(
        tmp_path, "ARM64", "(LessThan (InvertFlags f)) => (LessThan f)"
    )
    assert dict(outcome.example)["with"].startswith(("f = (CMP ", "f = (FCMP"))


def test_the_invariant_and_the_helper_are_named(tmp_path):
    _, (outcome,) = judge(tmp_path, "generic", "(Div8u x y) => (Neg8 (Neg8 <x.Type> (Div8u <typ.Int8> x y)))")  # fmt: skip
    assert outcome.reason.endswith("`!v.Type.IsSigned() || int$1(x) >= 0`")
    _, (outcome,) = judge(tmp_path, "ARM64", "(SRLconst [n] (MOVWUreg x)) => (UBFX [armBFAuxInt(n, 32-n)] x)")  # fmt: skip
    assert outcome.reason.endswith("`panic` in `armBFAuxInt`")


def test_a_wrong_rule_that_never_fires_is_no_miscompile(tmp_path):
    rules = "(NEG (MOVDconst [c])) => (MOVDconst [-c])\n(NEG (MOVDconst [c])) && c > 5 => (MOVDconst [c])"
    _, (_, outcome) = judge(tmp_path, "ARM64", rules)
    assert outcome[:2] == ("shadowed", "it is wrong, but can never fire: earlier rules take all its inputs")  # fmt: skip


def test_a_contract_may_count_on_the_rule_before(tmp_path):
    first = "(CSEL [cc] x y (InvertFlags f)) => (CSEL [arm64Invert(cc)] x y f)\n"
    second = "(CSEL [cc] x _ f) && ccARM64Eval(cc, f) > 0 => x"
    assert judge(tmp_path, "ARM64", first + second)[1][1].verdict == "proved"
    assert judge(tmp_path, "ARM64", second)[1][0].verdict == "unknown"


def test_a_mend_is_held_to_the_same_demands(tmp_path):
    rules = "(ADD a l:(MUL x y)) && clobber(l) => (MADD a x y)\n(SUB a (MUL x y)) => (MADD a x y)"
    (tmp_path / "ARM64.rules").write_text(rules)
    done = dslc("verify", "--go", "--no-cache", "--json", "ARM64.rules", cwd=tmp_path)
    clobbers, slips = (json.loads(line)["mends"] for line in done.stdout.splitlines())
    assert (clobbers, slips[0]) == ([], "(SUB a (MUL x y)) => (MSUB a x y)")


@pytest.mark.parametrize(
    ("stem", "rule"),
    [
        ("generic", "(Select0 (Div128u (Const64 [0]) x y)) => (Div64u x y)"),
        ("generic", "(SelectN [1] (MakeResult x y ___)) => y"),
        ("AMD64", "(MULQconst [-9] x) => (NEGQ (LEAQ8 <v.Type> x x))"),
        ("AMD64", "(Move [24] p q m) => (Move [8] (OffPtr <p.Type> [16] p) (OffPtr <q.Type> [16] q) (Move [16] p q m))"),
    ],
)  # fmt: skip
def test_what_go_guarantees_is_assumed(tmp_path, stem, rule):
    assert judge(tmp_path, stem, rule)[1][0].verdict == "proved"


@pytest.mark.parametrize(
    "rule",
    ["(SelectN [n] m:(MakeResult ___)) => m.Args[n]", "(Sub64 x x) && b.Kind == BlockIf => x"],
)  # fmt: skip
def test_what_go_has_and_no_model_covers_is_unsupported(tmp_path, rule):
    errors, outcomes = judge(tmp_path, "generic", rule)
    assert (errors, [outcome.verdict for outcome in outcomes]) == ([], ["unsupported"])
