import pytest

from tests.support import dslc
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
