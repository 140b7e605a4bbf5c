import json

import pytest

from dslc.diagnostics import Source
from dslc.project.analysis import Selection, analyze_source, bundled
from dslc.verify import runner
from dslc.verify.jobs import plan
from dslc.verify.mends import runner as mending
from dslc.verify.mends.search import mends
from tests.support import dslc


def checked(text, target):
    model = bundled(target, passes=False)
    rules, diagnostics = analyze_source(Source.of("my.rules", text), model)
    assert [d for d in diagnostics if d.severity == "error"] == []
    return model, rules


def mends_of(text, target="generic"):
    model, rules = checked(text, target)
    return mends(model, rules, rules.rules[0], seconds=60)


@pytest.mark.parametrize(
    ("target", "template", "wrong", "right"),
    [
        ("generic", "(Sub8 (Add8 p q) q)  =>  {}", "q", "p"),
        ("generic", "(Com8 (And8 (Com8 x) (Com8 y))) => ({} x y)", "Xor8", "Or8"),
        ("generic", "(Sub8 (Const8 [c]) (Const8 [d])) => (Const8 [{}])", "c + d", "c - d"),
        ("generic", "(Add8 x x) => (Mul8 x (Const8 <v.Type> [{}]))", "3", "2"),
        ("generic", "(Com8 (Com8 x)) => {}", "(Neg8 x)", "x"),
        ("ARM64", "(SLL w (MOVDconst [n])) => (SLLconst [{}] w)", "n", "n&63"),
        ("ARM64", "(SLLconst [n] (SLLconst [k] x)){} => (SLLconst [n+k] x)", "", " && n+k < 64"),
        ("ARM64", "(ADD (SLLconst [n] x) (SRLconst [k] y)){} => (EXTRconst [k] x y)", "", " && n+k == 64"),
        ("generic", "(match (Mod8u x (Const8 <t> [c]))){} // why\n(result (And8 x (Const8 <t> [c-1])))", "", " (cond isOneBit(c))"),
        ("generic", "(Or8 (And8 x (Const8 [c])) k:(Const8 [d])) && {} => (Or8 x k)", "c < 9 || d < 9", "(c < 9 || d < 9) && c|d == -1"),
        ("arith", "(arith.addi x (arith.subi (arith.constant [0]) y)) => (arith.subi{} x y)", " {nuw: true}", ""),
        ("arith", "(arith.andi (arith.ori x (arith.constant [c])) k:(arith.constant [d])){} => (arith.andi x k)", "", " && c&d == 0"),
        ("generic", "(Not (Eq8 x y)) => (Neq8 x {})", "x", "y"),
        ("generic", "(Neg8 (Mul8 x (Const8 <t> [c]))) => ({} x (Const8 <t> [-c]))", "Lsh8x8", "Mul8"),
        ("ARM64", "(CondSelect x y (LessEqual f)) => (CSEL [{}] x y f)", "CondSelect", "LessEqual"),
        ("ARM64", "(CSEL [cc] _ y (FlagConstant [bits])){} => y", "", " && !holds(cc, flagsOf(bits))"),
        ("ARM64", "(MOVBUload [0] {{nil}} (ADDext [e] p i) m){} => (MOVBUloadext [e] p i m)", "", " && isIndexExtension(e, 0)"),
        ("generic", "(Rsh8x64 x n){} => (Rsh8Ux64 x n)", "", " && isSmall(x)"),
    ],
)  # fmt: skip
def test_the_first_mend(target, template, wrong, right):
    helper = "\nfunc isSmall(x Value) bool = rangeOf(x).high < signBit(x)"
    found = next(
        mends_of(template.format(wrong) + helper * ("isSmall" in right), target)
    )
    assert found == template.format(right)


def test_no_condition_leaves_the_rule_almost_no_input():
    """It is right where `d == 0`."""
    rule = (
        "(Less8 (Add8 w (Const8 [d])) (Const8 <t> [k])) => (Less8 w (Const8 <t> [k-d]))"
    )
    assert list(mends_of(rule)) == []


def test_no_mend_hides_the_pattern_in_an_op_on_a_constant():
    rule = "(Mul8 x (Const8 <t> [c])) => (Mul8 x (Const8 <t> [-c]))"
    assert list(mends_of(rule)) == []


def test_a_mend_does_not_loop():
    wrong, mend = (f"(Add8 x (Neg8 y)) => (Sub8 {args})" for args in ("y x", "x y"))
    assert next(mends_of(wrong)) == mend
    back = "\n(Sub8 <t> x y) => (Add8 x (Neg8 <t> y))"
    assert mend not in list(mends_of(wrong + back))


def test_a_run_stops_searching_at_its_limit(monkeypatch):
    model, rules = checked("(Neg(8|16|32) (Sub$1 x y)) => (Sub$1 x y)", "generic")
    selection = Selection([], [(model, rules)], [])
    records = runner.run(plan(selection), workers=1)
    monkeypatch.setattr(mending, "SECONDS_A_RUN", 0)
    found = [record.mends for record in mending.with_mends(selection, records, None, 1)]
    assert found == [("(Neg8 (Sub8 x y)) => (Sub8 y x)",), None, None]


def test_a_mend_that_outgrows_its_line_is_broken_as_fmt_would():
    x = "aDividendWithALongName"
    match, result = f"(Mod8u {x} (Const8 <t> [c]))", f"(And8 {x} (Const8 <t> [c-1]))"
    found = next(mends_of(f"(match {match}) (result {result})"))
    assert found == f"(match  {match})\n(cond   isOneBit(c))\n(result {result})"


def test_a_new_clause_lines_up_with_the_others():
    match, result = "(Mod8u x (Const8 <t> [c]))", "(And8 x (Const8 <t> [c-1]))"
    found = next(mends_of(f"(match  {match})\n// why\n(result {result})"))
    assert found == f"(match  {match})\n(cond   isOneBit(c))\n// why\n(result {result})"


@pytest.mark.parametrize(
    ("other", "expected"), [("0", ["(Odd (Odd x y) _) => (Odd x y)"]), ("y", [])]
)
def test_a_mend_holds_in_each_target_that_lists_the_file(tmp_path, other, expected):
    (tmp_path / "pyproject.toml").write_text('[tool.dslc]\nrules = "."\n')
    (tmp_path / "a.rules").write_text("(Odd (Odd x y) _) => (Odd y x)\n")
    targets = ""
    for name, meaning in ("one", "x"), ("two", other):
        op = f"op (Odd x:int8 y:int8) int8 = {meaning}\n"
        (tmp_path / f"{name}.ops").write_text(op)
        targets += f'[{name}]\nops = ["{name}.ops"]\npasses.opt = ["a.rules"]\n'
    (tmp_path / "targets.toml").write_text(targets)
    done = dslc("verify", "-j1", "--no-cache", "--json", cwd=tmp_path)
    records = list(map(json.loads, done.stdout.splitlines()))
    refuted = [r for r in records if r["verdict"] == "refuted"]
    assert refuted and all(r["mends"][:1] == expected for r in refuted)
