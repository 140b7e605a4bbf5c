"""`dslc verify --go`, on rules written here in Go's manner."""

import json
from pathlib import Path

import pytest

from dslc.diagnostics import Source, errors_in
from dslc.errors import CompileError
from dslc.go.selection import select_go
from dslc.project.analysis import analyze_source, bundled
from dslc.verify import runner
from dslc.verify.jobs import plan
from tests.support import dslc, model_of

pytestmark = pytest.mark.usefixtures("go")


def outcomes(folder, name, text):
    path = Path(folder, f"{name}.rules")
    path.write_text(text)
    selection = select_go([path])
    assert not selection.diagnostics
    return [record.outcome for record in runner.run(plan(selection), workers=1)]


# Each is sound for Go, and is an error or is refuted without --go.
LOOSER = [
    ("generic", "(Neg16 <t> (Const16 [1])) => (Trunc64to16 (Const64 <t> [-1]))"),
    ("generic", "(Sub32 <t> x x) => (Const32)"),
    ("generic", "(IsInBounds (Const16 [-3]) _) => (ConstBool [false])"),
    ("ARM64", "(NZ (NEG x)) => (NZ x)"),
    ("ARM64", "(Neg8 x) => (Neg64 x)"),
    ("ARM64", "(LTnoov (CMPconst [0] x) yes no) => (TBNZ [63] x yes no)"),
    ("ARM64", "(MNEG <t> x y) && t.Size() == 2 => (MNEGW x y)"),
    ("ARM64", "(FSUBD a (FNMULD x (FNEGD y))) => (FMSUBD a x y)"),
    ("PPC64", "(NEG (NEG x)) && buildcfg.GOPPC64 > 8 => x"),
]


@pytest.mark.parametrize(("name", "rule"), LOOSER)
def test_only_go_mode_accepts(tmp_path, name, rule):
    from dslc.verify.outcomes import prove_rule

    assert [o.verdict for o in outcomes(tmp_path, name, rule)] == ["proved"]
    target = bundled(name, passes=False)
    rules, found = analyze_source(Source("strict.rules", rule), target)
    assert errors_in(found) or prove_rule(target, rules.rules[0]).verdict == "refuted"


WRONG = [
    # Go's [0] matches -0 too.
    ("generic", "(Neg64F (Const64F [0])) => (Const64F [-0.0])"),
    ("generic", "(Sub64F (Const64F [c]) (Const64F [c])) => (Const64F [c-c])"),
    ("generic", "(EqPtr p q) && !isSamePtr(p, q) => (ConstBool [false])"),
    ("generic", "(Div32u x (Const32 <t> [5])) => (Div32 x (Const32 <t> [5]))"),
    # A result must keep an invariant that the match may assume.
    (
        "generic",
        "(Div32u x (Const32 <t> [5])) => (Neg32 (Neg32 <t> (Div32u <typ.Int32> x (Const32 <t> [5]))))",
    ),
    ("ARM64", "(MNEG x y) => (MNEGW x y)"),
    ("ARM64", "(MNEG <t> x y) && t.IsSigned() => (MNEGW x y)"),
    ("ARM64", "(FSUBD a (FMULD x y)) => (FMADDD a x y)"),
    ("ARM64", "(FMSUBD a x y) => (FSUBD a (FMULD <a.Type> x y))"),
    ("ARM64", "(CSINC [cc] x _ f) && ccARM64Eval(cc, f) != 0 => x"),
    ("PPC64", "(Move [6] p q m) => (MOVWstore p (MOVWZload q m) m)"),
]


@pytest.mark.parametrize(("name", "rule"), WRONG)
def test_refuted(tmp_path, name, rule):
    assert [o.verdict for o in outcomes(tmp_path, name, rule)] == ["refuted"]


def test_a_contract_is_trusted_by_name(tmp_path):
    rule = "(SubPtr p q) && isSamePtr(p, q) => (ConstNil)"
    (outcome,) = outcomes(tmp_path, "generic", rule)
    assert (outcome.verdict, outcome.trusted) == (
        "proved",
        ("what `isSamePtr` ensures",),
    )


def test_an_invariant_reads_the_type(tmp_path):
    rule = "(Div8u <t> x (Const8 [5])) && t.IsSigned() => (Div8 x (Const8 <t> [5]))"
    assert [o.verdict for o in outcomes(tmp_path, "generic", rule)] == ["proved"]
    with pytest.raises(CompileError, match="`invariant` is no clause here"):
        model_of("op (A x:int8) int8 invariant x > 0 = x")


@pytest.mark.parametrize(
    ("rule", "missing"),
    [
        ("(GetG m) => (LoweredGetCallerSP m)", ("GetG", "LoweredGetCallerSP")),
        ("(NEG <t> x) && t.Alignment() == 1 => x", ("Alignment",)),
        ("(NEG x) && x.OnWasmStack => x", ("OnWasmStack",)),
        ("(NEG x) && config.SoftFloat => x", ("config.SoftFloat",)),
        ("(NEG x) && isStackPtr(x) => x", ("isStackPtr",)),
        ("(ADDconst [c] x) && c == bits.UintSize => x", ("bits.UintSize",)),
        ("(Zero [40] _ m) => m", ("largeZero",)),
    ],
)
def test_what_has_no_model_is_named(tmp_path, rule, missing):
    (outcome,) = outcomes(tmp_path, "ARM64", rule)
    assert (outcome.verdict, outcome.missing) == ("unsupported", missing)


def test_loops_and_shadowing(tmp_path):
    text = "(NEG x) => (SUB (MOVDconst [0]) x)\n(SUB (MOVDconst [0]) x) => (NEG x)\n"
    text += "(MVN (MVN x)) => x\n(MVN (MVN y)) => y\n"
    verdicts = [o.verdict for o in outcomes(tmp_path, "ARM64", text)]
    assert verdicts == ["loop", "loop", "proved", "shadowed"]


UNDECIDED = """\
((NEG|GetG|MVN) (MOVDconst [0])) && isStackPtr(v) => (MOVDconst [0])
((GetG|NEG) (NEG x)) => x
(MVN (MOVDconst [c])) && c < c => (MOVDconst [0])
"""


def test_the_command_fails_only_for_faults(tmp_path):
    def run(*args):
        return dslc("verify", "--go", "--no-cache", "-j1", *args, cwd=tmp_path)

    (tmp_path / "ARM64.rules").write_text(UNDECIDED)
    done = run("ARM64.rules")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[1:] == [
        "missing: isStackPtr (3 rules)",
        "missing: GetG (2 rules)",
        "6 rules: 1 proved, 4 unsupported, 1 vacuous",
    ]

    (tmp_path / "mine.rules").write_text(UNDECIDED + "(MVN (NEG x)) => x\n")
    done = run("--json", "--target", "ARM64", "mine.rules")
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 1
    assert [(r["line"], r["verdict"]) for r in records] == [
        *[(1, "unsupported")] * 3,
        (2, "unsupported"),
        (2, "proved"),
        (3, "vacuous"),
        (4, "refuted"),
    ]


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ([], 2, "needs a FILE"),
        (["Z80.rules"], 2, "has no model for `Z80`"),
        (["--target", "Z81", "Z80.rules"], 2, "has no model for `Z81`"),
        (["PPC64.rules"], 2, "PPC64.rules"),
        (["generic.rules"], 1, "error[unfinished]"),
    ],
)
def test_bad_input(tmp_path, args, status, message):
    for name in ("Z80", "generic"):
        (tmp_path / f"{name}.rules").write_text("(Neg8 x) =>\n")
    done = dslc("verify", "--go", "--no-cache", *args, cwd=tmp_path)
    assert done.returncode == status
    assert message in done.stderr and "Traceback" not in done.stderr
