import pytest

from dslc.cache import Cache
from dslc.verify.loops import cycles
from tests.support import dslc
from tests.verify.searches import findings, lines_with, planned

# A target, rules that loop, and an edit that mends them.
LOOPS = {
    "commutative operands swap": (
        "generic",
        "(Add64 x y) && x.ID != y.ID => (Add64 y x)",
        ("!=", ">"),
    ),
    "an order that allows equal operands": (
        "ARM64",
        "(CMP x y) && x.ID >= y.ID => (InvertFlags (CMP y x))",
        (">=", ">"),
    ),
    "a constant moves left, in either ordering": (
        "generic",
        "(Mul32 x c:(Const32)) => (Mul32 c x)",
        ("=> (Mul32 c x)", "&& x.Op != Const32 && v.Args[0] != c => (Mul32 c x)"),
    ),
    "the root rewrites to itself for one constant": (
        "generic",
        "(Lsh64x64 x (Const64 <t> [c])) && uint64(c) >= 64 => (Lsh64x64 x (Const64 <t> [64]))",
        (">=", ">"),
    ),
    "zero halves for ever": (
        "generic",
        "(Mul64 <t> x (Const64 [c])) && c&1 == 0"
        " => (Lsh64x64 (Mul64 <t> x (Const64 <t> [c>>1])) (Const64 <t> [1]))",
        ("&&", "&& c != 0 &&"),
    ),
    "a constant drifts": (
        "ARM64",
        "(ADDconst <t> [c] x) && c != 1 => (SUBconst [1] (ADDconst <t> [c+1] x))",
        ("c != 1", "-9 < c && c < 0"),
    ),
    "two constants take turns": (
        "generic",
        "(Eq64 (Neg64 <t> x) (Const64 [c])) && c < 0 => (Eq64 x (Const64 <t> [-c]))\n"
        "(Eq64 x (Const64 <t> [c])) && c > 0 => (Eq64 (Neg64 <t> x) (Const64 <t> [-c]))",
        ("c < 0", "c > 0"),
    ),
    "the minimum is its own negation": (
        "generic",
        "(Add16 x (Const16 <t> [c])) && c < 0 => (Sub16 x (Const16 <t> [-c]))\n"
        "(Sub16 x (Const16 <t> [c])) && c < 0 => (Add16 x (Const16 <t> [-c]))",
        ("c < 0 => (Sub16", "c < 0 && -c > 0 => (Sub16"),
    ),
    "a copied operand is the constant": (
        "ARM64",
        "(AND x (MOVDconst [c])) => (ANDconst [c] x)\n(ANDconst [-1] x) => (AND x x)",
        ("=> (ANDconst", "&& c != -1 => (ANDconst"),
    ),
    "four rules": (
        "generic",
        "(Neg64 <t> x) => (Sub64 (Const64 <t> [0]) x)\n"
        "(Sub64 <t> c:(Const64 [0]) x) => (Add64 (Com64 <t> x) (Const64 <t> [1]))\n"
        "(Add64 <t> (Com64 x) (Const64 [1])) => (Mul64 x (Const64 <t> [-1]))\n"
        "(Mul64 x (Const64 [-1])) => (Neg64 x)",
        ("(Mul64 x (Const64 [-1])) => (Neg64 x)", ""),
    ),
    "an operand is rewritten in between": (
        "generic",
        "(Com32 <t> (Com32 x)) => x\n"
        "(Sub32 <t> x y) => (Add32 x (Neg32 <t> y))\n"
        "(Neg32 <t> x) => (Mul32 x (Const32 <t> [-1]))\n"
        "(Add32 x (Mul32 y (Const32 [-1]))) => (Sub32 x y)",
        (
            "(Sub32 x y)",
            "(Add32 x (Add32 <typ.Int32> (Com32 <typ.Int32> y) (Const32 <typ.Int32> [1])))",
        ),
    ),
    "an operand is forwarded in between": (
        "generic",
        "(Com8 (Com8 x)) => x\n"
        "(Sub8 <t> x y) => (Add8 x (Com8 <t> (Com8 <t> (Neg8 <t> y))))\n"
        "(Add8 x (Neg8 y)) => (Sub8 x y)",
        ("(Com8 (Com8 x)) => x", ""),
    ),
    "a rewritten operand is looked at two rules later": (
        "generic",
        "(Sub64 <t> x y) => (Add64 x (Neg64 <t> y))\n"
        "(Neg64 <t> x) => (Mul64 x (Const64 <t> [-1]))\n"
        "(Add64 x y) => (AddPtr x y)\n"
        "(AddPtr x (Mul64 y (Const64 [-1]))) => (Sub64 x y)",
        ("(Sub64 x y)", "(SubPtr x y)"),
    ),
    "lowering is undone": (
        "ARM64",
        "(PopCount16 x) => (PopCount64 (ZeroExt16to64 x))\n"
        "(PopCount64 (ZeroExt16to64 x)) => (PopCount16 x)",
        ("(ZeroExt16to64 x)) => (PopCount16", "(ZeroExt32to64 x)) => (PopCount32"),
    ),
    "terms grow": (
        "generic",
        "(And64 <t> x y) => (Com64 (Or64 <t> (Com64 <t> x) (Com64 <t> y)))\n"
        "(Or64 <t> x y) => (Com64 (And64 <t> (Com64 <t> x) (Com64 <t> y)))",
        ("(Or64 <t> x y) =>", "(Or64 <t> x:(Neg64 _) y) =>"),
    ),
    "constants reassociate": (
        "generic",
        "(Add64 <t> (Add64 x c:(Const64)) y) => (Add64 (Add64 <t> x y) c)",
        ("=>", "&& y.Op != Const64 =>"),
    ),
    "blocks": (
        "generic",
        "(If (Not c) yes no) => (If c no yes)\n"
        "(If (Neq64 x y) yes no) => (If (Not (Not (Neq64 x y))) yes no)",
        ("(Not (Not (Neq64 x y))) yes no", "(Not (Eq64 x y)) yes no"),
    ),
    "an option": (
        "PPC64",
        "(ADD x (MOVDconst [c])) && config.power <= 9 => (ADDconst [c] x)\n"
        "(ADDconst [c] x) && config.power != 9 => (ADD x (MOVDconst [c]))",
        ("!= 9", "> 9"),
    ),
    "uses": (
        "generic",
        "(Neg64 <t> d:(Sub64 x y)) && d.Uses == 1 => (Sub64 y x)\n"
        "(Sub64 <t> x y) && x.ID > y.ID => (Neg64 (Sub64 <t> y x))",
        ("== 1", "> 1"),
    ),
    "a property": (
        "generic",
        "(Or64 x y) && knownZeros(x)|knownZeros(y) == 1<<64-1 => (Add64 x y)\n"
        "(Add64 x y) && knownZeros(x)&1 == 1 => (Or64 x y)",
        (
            "(Add64 x y) && knownZeros(x)&1 == 1",
            "(Add64 x y) && knownZeros(x)|knownZeros(y) == 0",
        ),
    ),
    "memory": (
        "ARM64",
        "(MOVDload [0] {nil} (ADD p i) m) => (MOVDloadidx p i m)\n"
        "(MOVDloadidx p i:(MOVDconst) m) => (MOVDload (ADD <typ.BytePtr> p i) m)",
        (
            "i:(MOVDconst) m) => (MOVDload (ADD <typ.BytePtr> p i)",
            "(MOVDconst [c]) m) => (MOVDload (ADDconst <typ.BytePtr> [c] p)",
        ),
    ),
    "an earlier rule takes the constant": (
        "ARM64",
        "(TST x (MOVDconst [c])) => (TSTconst [c] x)\n(TSTconst [-1] x) => (TST x x)",
        (
            "(TSTconst [-1] x)",
            "(TSTconst [c] (MOVDconst [d])) => (FlagConstant [testBits(uint64(c&d))])\n(TSTconst [-1] x)",
        ),
    ),
}


@pytest.mark.parametrize(("target", "rules", "edit"), LOOPS.values(), ids=LOOPS)
def test_a_loop_is_found_and_its_twin_is_not(target, rules, edit):
    assert lines_with("loop", rules, target)
    assert not lines_with("loop", rules.replace(*edit), target)


def test_the_report_shows_each_form_and_names_the_other_rules():
    target, rules, _ = LOOPS["the minimum is its own negation"]
    (_, outcome, others), _ = findings(rules, target)
    assert others == [2]
    assert outcome.reason.endswith("comes back after 2 rewrites")
    assert [text for _, text in outcome.example] == [
        "(Add16 x (Const16 [-32768]))",
        "(Sub16 x (Const16 [-32768]))",
        "(Add16 x (Const16 [-32768]))",
    ]


def test_the_report_names_the_option():
    target, rules, _ = LOOPS["an option"]
    assert ("with", "config.power = 8") in findings(rules, target)[0][1].example


def test_ops_need_no_meaning():
    ops = "type T\nop (Flip <T> x:T) T\nop (Flop <T> x:T) T"
    rules = "(Flip x) => (Flop x)\n(Flop x) => (Flip (Flip x))"
    assert lines_with("loop", rules, None, ops) == {1: [2], 2: [1]}


def test_a_loop_across_files_is_found_from_either(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.dslc]\nrules = "."\noutput = "out"\n'
    )
    (tmp_path / "targets.toml").write_text(
        '[mine]\nextends = "generic"\npipeline = ["p"]\n[mine.passes]\np = ["a.rules", "b.rules"]\n'
    )
    first, second = LOOPS["the minimum is its own negation"][1].splitlines()
    (tmp_path / "a.rules").write_text(first)
    (tmp_path / "b.rules").write_text(second)
    for name in "a.rules", "b.rules":
        done = dslc("verify", "--no-cache", name, cwd=tmp_path)
        assert done.returncode == 1, done.stderr
        assert f"loop: {name}:1" in done.stdout


def test_an_edit_repeats_only_the_searches_near_it(tmp_path, monkeypatch):
    narrow = LOOPS["the minimum is its own negation"][1]
    rules = f"{narrow}\n{narrow.replace('16', '32')}"
    stored = Cache(tmp_path / "cache")
    before = {job.key for job in planned(rules, stored=stored).jobs}

    tried, unroll = set(), cycles.Cycles.unroll

    def watched(self, cycle):
        tried.update(rule.origin.line for rule in cycle.rules)
        return unroll(self, cycle)

    monkeypatch.setattr(cycles.Cycles, "unroll", watched)
    assert {job.key for job in planned(rules, stored=stored).jobs} == before
    assert not tried
    edited = planned(
        rules.replace("c < 0 => (Sub32", "c < -1 => (Sub32"), stored=stored
    )
    assert tried == {3, 4}
    assert {
        job.subjects[0].origin.line for job in edited.jobs if job.key not in before
    } == {3}


@pytest.mark.parametrize(("target", "rules", "edit"), LOOPS.values(), ids=LOOPS)
def test_the_same_cycles_are_found_whichever_rule_came_last(
    tmp_path, target, rules, edit
):
    def keys(text, stored):
        return [job.key for job in planned(text, target, stored=stored).jobs]

    lines, stored = rules.splitlines(), Cache(tmp_path / "cache")
    for last in lines:
        keys("\n".join(line for line in lines if line != last), stored)
        assert keys(rules, stored) == keys(rules, None)
