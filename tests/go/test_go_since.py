"""`dslc verify --go --since`, in a copy of Go's tree."""

import pytest

from tests.go.trees import append, commit, copy_tree, edit
from tests.support import dslc

SINCE = "verify", "--go", "--no-cache", "-j1", "--since", "HEAD"
RULES = """\
(MUL x (MOVDconst [c])) && isPowerOfTwo(c) => (SLLconst [log64(c)] x)
(MVN (NEG x)) => x
(SUB p q) && isSamePtr(p, q) => (MOVDconst [0])
"""


@pytest.fixture
def ssa(go, tmp_path):
    found = copy_tree(go, tmp_path)
    (found / "_gen/ARM64.rules").write_text(RULES)
    commit(tmp_path)
    return found


def since(ssa, *options):
    done = dslc(*SINCE, *options, "_gen/ARM64.rules", cwd=ssa)
    assert "Traceback" not in done.stderr
    lines = (done.stdout + done.stderr).splitlines()
    wanted = ": _gen", "error[", "stopped"
    return done.returncode, [x for x in lines if any(word in x for word in wanted)]


def start_from(ssa, rules):
    (ssa / "_gen/ARM64.rules").write_text(rules)
    commit(ssa.parents[4])


def test_old_findings_pass_wherever_they_move(ssa):
    assert since(ssa) == (0, [])
    edit(ssa / "_gen/ARM64.rules", "(MUL", "// More.\n(MVN (MVN x)) => x\n(MUL")
    # It has a new rule for the same op before it, so it is judged again.
    old = "refuted then too: _gen/ARM64.rules:4, and no worse"
    assert since(ssa) == (0, [old])
    append(ssa / "_gen/ARM64.rules", "(NEG (MVN x)) => x\n")
    assert since(ssa) == (1, ["refuted: _gen/ARM64.rules:6", old])


def test_helpers_and_contracts_are_followed(ssa):
    edit(ssa / "rewrite.go", "bits.Len64(n)) - 1", "bits.Len64(n)) - 2")
    edit(ssa / "rewrite.go", "return p1.Aux == p2.Aux", "return p1.Aux != p2.Aux")
    assert since(ssa) == (
        1,
        ["unsupported: _gen/ARM64.rules:3", "refuted: _gen/ARM64.rules:1"],
    )


def test_an_edit_that_changes_no_rule_needs_no_proof(ssa):
    edit(
        ssa / "rewrite.go", "int64(bits.Len64(n)) - 1", "int64(bits.TrailingZeros64(n))"
    )
    done = dslc(*SINCE, "_gen/ARM64.rules", cwd=ssa)
    assert done.returncode == 0 and "3 unchanged" in done.stdout


def test_a_broken_helper_stops_the_run_early(ssa):
    rule = "({} x (MOVDconst [c])) && is32Bit(c) => ({} [int64(int32(c))] x)\n"
    ops = "ADD", "SUB", "AND", "OR", "XOR", "CMP"
    start_from(ssa, "".join(rule.format(op, f"{op}const") for op in ops))
    edit(ssa / "rewrite.go", "n == int64(int32(n))", "n == int64(uint32(n))")
    refuted = [f"refuted: _gen/ARM64.rules:{line}" for line in range(1, 7)]
    stop = "stopped: 2 more use what has changed; --keep-going judges them"
    assert since(ssa) == (1, [*refuted[:4], stop])
    assert since(ssa, "--keep-going") == (1, refuted)


SHIELDED = """\
(NEG (MOVDconst [c])) && is32Bit(c) => (MOVDconst [-c])
(NEG (MOVDconst [c])) => (MOVDconst [@])
"""


@pytest.mark.parametrize(
    "result", ["c", "-c+b2i(c == 12345)"], ids=["refuted", "fallback"]
)
def test_a_rule_that_gets_wrong_inputs_from_an_earlier_one_fails(ssa, result):
    start_from(ssa, SHIELDED.replace("@", result))
    edit(
        ssa / "rewrite.go", "n == int64(int32(n))", "n == int64(int32(n)) && n != 12345"
    )
    assert since(ssa) == (1, ["refuted: _gen/ARM64.rules:2"])


def test_a_refuted_rule_may_get_better_but_not_worse(ssa):
    start_from(ssa, "(NEG (MOVDconst [c])) && is16Bit(c) => (MOVDconst [c])\n")
    edit(ssa / "rewrite.go", "n == int64(int16(n))", "n == int64(int8(n))")
    assert since(ssa) == (0, [])
    edit(
        ssa / "rewrite.go", "n == int64(int8(n))", "n == int64(int8(n)) || n == -1<<63"
    )
    assert since(ssa) == (0, ["refuted then too: _gen/ARM64.rules:1, and no worse"])
    edit(ssa / "rewrite.go", "n == -1<<63", "n == -1<<62")
    assert since(ssa) == (1, ["refuted: _gen/ARM64.rules:1"])


def test_an_edit_cannot_hide_behind_what_has_no_model(ssa):
    edit(
        ssa / "_gen/ARM64.rules", "=> (SLLconst [log64(c)] x)", "&& !isStackPtr(x) => x"
    )
    assert since(ssa) == (1, ["unsupported: _gen/ARM64.rules:1"])


def test_a_contract_covers_the_methods_that_its_function_calls(ssa):
    start_from(ssa, "(CSEL [cc] x _ f:(FlagConstant)) && ccARM64Eval(cc, f) > 0 => x\n")
    edit(ssa / "rewrite.go", "return !fc.Z() && fc.uge()", "return fc.uge()")
    assert since(ssa) == (1, ["unsupported: _gen/ARM64.rules:1"])


def test_changes_that_no_proof_covers_are_errors(ssa):
    start_from(ssa, "(MVN x) && isStackPtr(x) => (NEG x)\n")
    table = ssa / "_gen/ARM64Ops.go"
    edit(ssa / "rewrite.go", "func isStackPtr(", "// A comment.\nfunc isStackPtr(")
    assert since(ssa) == (0, [])
    edit(ssa / "rewrite.go", "v.Op == OpSP || v.Op == OpLocalAddr", "v.Op != OpSP")
    edit(
        ssa / "rewrite.go",
        "func auxIntToInt32(i int64) int32 {",
        "func auxIntToInt32(i int64) int32 { i++",
    )
    edit(table, 'asm: "ADD", commutative', 'asm: "SUB", commutative')
    edit(
        table,
        'name: "SUB", argLength: 2,',
        'name: "SUB", commutative: true, argLength: 2,',
    )
    status, errors = since(ssa)
    named = sorted(line.split("`")[1] for line in errors)
    assert (status, named) == (1, ["ADD", "SUB", "auxIntToInt32", "isStackPtr"])
