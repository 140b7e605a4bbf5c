import pytest
from click.testing import CliRunner

from dslc.cli import cli

MIXED = """\
mixed func(int8, float32, bool, ptr) (int8, uint8, float32, bool, uint16)
  b1:
    v1 = InitMem <mem>
    v2 = Arg <int8> [0]
    v3 = Arg <float32> [1]
    v4 = Arg <bool> [2]
    v5 = Arg <ptr> [3]
    v6 = Neg32F <float32> v3
    v7 = Not <bool> v4
    v8 = Load <uint16> v5 v1
    v9 = MakeResult <int8,uint8,float32,bool,uint16,mem> v2 v2 v6 v7 v8 v1
    Ret v9
"""


@pytest.fixture
def run(tmp_path):
    (path := tmp_path / "f.ssa").write_text(MIXED)

    def invoke(words, target="generic"):
        arguments = ["run", "--target", target, str(path), *words.split()]
        return CliRunner().invoke(cli, arguments)

    return invoke


@pytest.mark.parametrize("target", ["generic", "ARM64", "PPC64"])
def test_values_are_written_by_their_types(run, target):
    result = run("-3 -1.5 true 0x10", target)
    assert result.stdout.split() == ["-3", "253", "1.5", "false", "0"]


def test_bit_patterns(run):
    result = run("--bits 253 0x80000001 0 0")
    assert result.stdout.split() == ["253", "253", "1", "1", "0"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--memory 8 1 1 1 7", 1, "(at v8 = Load <uint16> v5 v1)"),
        ("--steps 3 1 1 1 1", 2, "has not returned after 3 steps"),
        ("1 1", 2, "mixed takes (int8, float32, bool, ptr)"),
        ("256 1 1 1", 2, "the argument `256` is no int8"),
        ("1 one 1 1", 2, "the argument `one` is no float32"),
        ("1 1 2 1", 2, "the argument `2` is no bool"),
        ("1 1 1 1 --bist", 2, "--bist"),
    ],
)
def test_errors(run, words, status, message):
    result = run(words)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
