from importlib.util import find_spec
from textwrap import dedent

import pytest

from dslc.diagnostics import Source
from dslc.project.analysis import analyze_source, bundled
from dslc.tools.suggest.search import Suggestion, ranked
from tests.support import dslc, need
from tests.tools.toy import OPS

BITS = """
op (And x:int64 y:int64) int64  commutative = x & y
op (Or x:int64 y:int64) int64  commutative = x | y
op (Xor x:int64 y:int64) int64  commutative = x ^ y
"""


def function(*values, results=1):
    """`v2`, `v3` and `v4` are arguments, and the last values are returned."""
    lines = ["InitMem <mem>", *(f"Arg <int64> [{n}]" for n in range(3))]
    lines += (value.replace(" ", " <int64> ", 1) for value in values)
    last, types = len(lines), ["int64"] * results
    returned = " ".join(f"v{last - n}" for n in range(results))
    lines.append(f"MakeResult <{','.join(types)},mem> {returned} v1")
    body = "".join(f"v{n} = {line}\n" for n, line in enumerate(lines, 1))
    return f"f func(int64, int64, int64) ({', '.join(types)})\nb1:\n{body}Ret v{last + 1}\n"


@pytest.fixture
def suggest(toy):
    def run(text, rules="(Xor x x) => (Num [0])\n"):
        toy.write("rules/toy.ops", OPS + BITS)
        toy.write("rules/fold.rules", rules)
        toy.write("f.ssa", text)
        done = dslc("suggest", "--passes", "fold,deadcode", "f.ssa", cwd=toy.root)
        assert (done.returncode, done.stderr) == (0, "")
        return " ".join(done.stdout.split())

    return run


def test_a_rule_comes_with_its_saving_and_its_pass(suggest):
    found = suggest(function("And v2 v3", "Or v2 v3", "Add v5 v6"))
    assert "Cost before: 3. Saved: 2." in found
    assert "Saves 2 in 1 function, at the end of the pass `fold`." in found
    assert found.endswith("(match (Add (And x y) (Or x y))) (result (Add x y))")


def test_constants_become_payloads_under_a_condition(suggest):
    found = suggest(function("Shl [3] v2", "Shl [4] v5"))
    assert (
        "(match (Shl [d] (Shl [c] x))) (cond c+d < 64) (result (Shl [c+d] x))" in found
    )


def test_only_values_that_would_die_count(suggest):
    values = "Xor v2 v3", "And v5 v4", "Or v6 v2"
    assert "Saved: 1." in suggest(function(*values))
    assert suggest(function(*values, results=2)).startswith("// 0 rules")


def test_no_rule_undoes_one_of_the_pass(suggest):
    rules = "(Add x y) && x.Op == Arg => (Add (And <v.Type> x y) (Or <v.Type> x y))\n"
    assert "(result (Add x y))" not in suggest(function("Add v2 v3"), rules)


def test_equal_payloads_share_a_name(suggest):
    found = suggest(function("Shl [3] v2", "Shl [3] v3", "Xor v5 v6"))
    assert "(Shl [c] x)" in found and "(Shl [c] y)" in found


def test_no_rule_builds_an_op_after_its_lowering(tmp_path):
    """`LessThan` is one op, but stands for the two that `late` leaves."""
    text = """f func(int64, int64) (bool)
    b1:
    v1 = InitMem <mem>
    v2 = Arg <int64> [0]
    v3 = Arg <int64> [1]
    v4 = Less64 <bool> v2 v3
    v5 = MakeResult <bool,mem> v4 v1
    Ret v5
    """
    (tmp_path / "f.ssa").write_text(text)
    done = dslc("suggest", "--target", "PPC64", "f.ssa", cwd=tmp_path)
    assert done.stdout == "// 0 rules for PPC64. Cost before: 3. Saved: 0.\n"


def test_no_rule_reads_the_carry_as_a_register(toy):
    carry = """
    op (AddC x:int64 y:int64) (int64, int64)  carry  = (x+y, int64(uint64(x+y) < uint64(x)))
    op (Carry ca:int64) int64  reads carry  = ca
    """
    toy.write("rules/toy.ops", OPS + BITS + dedent(carry))
    toy.write("rules/fold.rules", "(Xor x x) => (Num [0])\n")
    text = function("AddC v2 v3", "Select1 v5", "Carry v6", "Add v7 v4")
    toy.write("f.ssa", text.replace("AddC <int64>", "AddC <int64,int64>"))
    done = dslc("suggest", "--passes", "fold,deadcode", "f.ssa", cwd=toy.root)
    assert done.stdout.startswith("// 0 rules")


def test_a_hosts_rules_have_any_width_and_fire_on_it(tmp_path):
    need(find_spec("xdsl"), "needs the extra `xdsl`")
    (tmp_path / "f.mlir").write_text("""
    func.func @f(%x: i16, %y: i16, %v: vector<2xi8>) -> (i16, vector<2xi8>) {
      %c = arith.constant 12 : i16
      %0 = arith.addi %x, %c overflow<nsw> : i16
      %1 = arith.minsi %0, %y : i16
      %2 = arith.maxsi %0, %y : i16
      %3 = arith.xori %1, %2 : i16
      %4 = arith.addi %v, %v : vector<2xi8>
      func.return %3, %4 : i16, vector<2xi8>
    }""")
    found = dslc("suggest", "--target", "arith", "f.mlir", cwd=tmp_path).stdout
    assert "Cost before: 4. Saved: 2." in found and "width(" not in found
    (tmp_path / "new.rules").write_text(found)
    rules = "--target", "arith", "--rules", "new.rules"
    after = dslc("opt", *rules, "f.mlir", cwd=tmp_path).stdout
    assert "arith.xori" in after and "minsi" not in after


def test_ranking_shadows_no_rule():
    texts = "(Sub8 x (Neg8 x)) => (Add8 x x)", "(Sub8 x (Neg8 y)) => (Add8 x y)"
    model = bundled("generic", passes=False)
    rules, _ = analyze_source(Source.of("my.rules", "\n".join(texts)), model)

    def savings(*each):
        found = [
            Suggestion(texts[at], "simplify", n, frozenset([at]), (rules.rules[at],))
            for at, n in enumerate(each)
        ]
        return [(s.text, s.saving, len(s.functions)) for s in ranked(model, found)]

    assert savings(5, 2) == [(texts[0], 5, 1), (texts[1], 2, 1)]
    assert savings(2, 5) == [(texts[1], 7, 2)]


def test_widths_become_a_family_that_verify_accepts(tmp_path):
    (tmp_path / "f.ssa").write_text(
        function("Sub64 v2 v3", "Sub64 v4 v3", "Add64 v6 v4", "Sub64 v5 v7")
    )
    first, again = (
        dslc("suggest", "--target", "generic", "f.ssa", cwd=tmp_path) for _ in "12"
    )
    assert "(Sub(8|16|32|64) " in first.stdout and first.stdout == again.stdout
    (tmp_path / "new.rules").write_text(first.stdout)
    assert (
        "4 proved"
        in dslc("verify", "--target", "generic", "new.rules", cwd=tmp_path).stdout
    )
    assert dslc("fmt", "--check", "new.rules", cwd=tmp_path).returncode == 0
