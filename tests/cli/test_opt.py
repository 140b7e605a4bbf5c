import pytest
from click.testing import CliRunner

from benchmarks.startup import ABSOLUTE
from dslc.cli import cli

COUNT = """\
count func(uint32) (int64)
  b1:
    v1 = InitMem <mem>
    v2 = Arg <uint32> [0] {x}
    v3 = Ctz32 <int64> v2
    v4 = MakeResult <int64,mem> v3 v1
    Ret v4
"""


@pytest.fixture
def opt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(words, text=ABSOLUTE, rules=""):
        (tmp_path / "f.ssa").write_bytes(text.encode())
        (tmp_path / "my.rules").write_text(rules)
        return CliRunner().invoke(cli, ["opt", *words.split()])

    return run


@pytest.mark.parametrize("target", ["ARM64", "PPC64"])
def test_the_pipeline_lowers_and_its_output_reads_back(opt, target):
    result = opt(f"--target {target} --check f.ssa")
    assert result.exit_code == 0
    assert "= NEG <int64> v2" in result.stdout
    again = opt(f"--target {target} --passes lowered f.ssa", result.stdout)
    assert again.stdout == result.stdout


def test_an_option_changes_the_lowering(opt):
    assert "CNTTZW" in opt("--target PPC64 f.ssa", COUNT).stdout
    assert "POPCNT" in opt("--target PPC64 --option power=8 f.ssa", COUNT).stdout


def test_rules_alone_run_only_that_file_and_drop_dead_values(opt):
    rules = "(Less64 x _) => (Eq64 x (Neg64 <typ.Int64> x))"
    result = opt("--target ARM64 --rules my.rules f.ssa", rules=rules)
    assert result.stdout == ABSOLUTE.replace(
        "v3 = Const64 <int64> [0]", "v8 = Neg64 <int64> v2"
    ).replace("Less64 <bool> v2 v3", "Eq64 <bool> v2 v8")


def test_rules_are_a_pass_named_by_their_stem(opt):
    rules = "(Less64 x _) => (Eq64 x (Neg64 <typ.Int64> x))"
    result = opt("--target generic --rules my.rules --passes my,cse f.ssa", rules=rules)
    assert "v6 = Phi <int64> v2 v8" in result.stdout


def test_a_file_saved_on_windows_reads_the_same(opt):
    saved = "\ufeff" + ABSOLUTE.replace("\n", " // é\r\n")
    assert opt("--target generic --passes cse f.ssa", saved).stdout == ABSOLUTE


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--target ARM46 f.ssa", 2, "did you mean `ARM64`"),
        ("--target generic none.ssa", 2, "cannot read none.ssa"),
        ("--target generic .", 2, "cannot read ."),
        ("--target ARM64 --passes lowr f.ssa", 2, "did you mean `lower`"),
        ("--target PPC64 --option power=7 f.ssa", 2, "one of 8, 9, 10, not `7`"),
        ("--target PPC64 --option power f.ssa", 2, "is not K=V"),
        ("--target generic --rules my.rules --passes cse f.ssa", 2, "must name `my`"),
        ("--target ARM64 --passes lowered f.ssa", 1, "no rule lowers Neg64"),
        ("--target generic --rules my.rules f.ssa", 1, "(Neg64 x) => (Com64 x)"),
    ],
)
def test_errors(opt, words, status, message):
    result = opt(words, rules="(Neg64 x) => (Com64 x)\n(Com64 x) => (Neg64 x)")
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr


def test_an_ill_formed_function_is_explained_on_its_line(opt):
    text = ABSOLUTE.replace("Phi <int64> v2 v5", "Phi <int64> v5 v2 // swapped")
    result = opt("--target generic f.ssa", text)
    assert result.exit_code == 1
    assert result.stderr.splitlines()[:5] == [
        "error[dominance]: v5 is in b2, which does not dominate b1",
        "  --> f.ssa:12:5",
        "   |",
        "12 |     v6 = Phi <int64> v5 v2 // swapped",
        "   |     ^^^^^^^^^^^^^^^^^^^^^^",
    ]
