"""A user's own code, or machine, may fail; no command then shows a traceback."""

import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from dslc import limits
from dslc.cli import cli
from tests.support import dslc

OPS = """
extern func raises(n int64) int64 = "failing_externs:raises"
extern func misspelt(n int64) int64 = "failing_externs:raisse"
extern func homeless(n int64) int64 = "failing_extrens:raises"
extern func silent(n int64) int64 = "failing_externs:silent"
op (Num <int64> [n:int64]) int64 = n
op (Means x:int64) int64 = {0}
op (Needs x:int64) int64  requires {0} == 1  = x
op (Valid [x:int64]) int64  requires {0} == 1  = x
op (Tested x:int64) int64 = x
op (Matched x:int64 y:int64) int64 = x
op (Built x:int64) int64 = x
block (Branch x:int64) -> 2 = {0} == 1
"""
RULES = """
(Tested (Num [x])) && {0} == 1 => (Num [0])
(Matched (Num [x]) (Num [{0}])) => (Num [0])
(Built (Num [x])) => (Num [{0}])
"""
FUNCTION = """f func() (int64)
  b1:
    v1 = Num <int64> [0]
    v2 = {}
    v3 = MakeResult <int64> v2
    Ret v3
"""
# Code that fails where x is 0, and what `run` says of it.
PANICS = {
    "1 / x": "division by zero",
    "1 % x": "division by zero",
    "int64(1 / uint64(x))": "division by zero",
    "x << (x-1)": "negative shift count",
    "x >> (x-1)": "negative shift count",
}
ERRORS = {
    "raises(x)": "ZeroDivisionError: not a panic, in the extern `failing_externs:raises`",
    "misspelt(x)": "cannot load the extern `failing_externs:raisse`",
    "homeless(x)": "No module named 'failing_extrens'",
    "silent(x)": "TypeError",
}
FAILURES = PANICS | ERRORS


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "rules").mkdir()
    (tmp_path / "pyproject.toml").write_text("[tool.dslc]\n")
    (tmp_path / "rules/targets.toml").write_text(
        '[t]\nops = ["t.ops"]\npasses = { p = ["p.rules"] }\n'
    )
    (tmp_path / "failing_externs.py").write_text(
        "def raises(n): raise ZeroDivisionError('not a panic')\ndef silent(n): pass\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def write(ops, rules, value="Copy <int64> v1"):
        (tmp_path / "rules/t.ops").write_text(ops)
        (tmp_path / "rules/p.rules").write_text(rules)
        (tmp_path / "f.ssa").write_text(FUNCTION.format(value))

    return write


def invoke(words):
    arguments = [*words.split(), "--target", "t"]
    return CliRunner().invoke(cli, arguments, catch_exceptions=False)


@pytest.mark.parametrize("op", ["Means", "Needs"])
@pytest.mark.parametrize("code", FAILURES)
def test_run_says_what_failed_and_where(project, code, op):
    project(OPS.format(code), "", f"{op} <int64> v1")
    result = invoke("run f.ssa")
    assert result.exit_code == (1 if code in PANICS else 2)
    assert FAILURES[code] in result.stderr
    assert f"(at v2 = {op} <int64> v1)" in result.stderr


@pytest.mark.parametrize("code", FAILURES)
def test_a_requires_of_payloads_that_fails(project, code):
    project(OPS.format(code), "", "Valid <int64> [0]")
    assert ERRORS.get(code, "breaks what Valid requires") in invoke("opt f.ssa").stderr


@pytest.mark.parametrize("words", ["opt f.ssa", "explain f.ssa v2", "coverage f.ssa"])
@pytest.mark.parametrize("value", ["Tested v1", "Matched v1 v1", "Built v1"])
@pytest.mark.parametrize("code", ["1 / x", "x >> (x-1)", "misspelt(x)"])
def test_a_rule_that_fails_is_named(project, code, value, words):
    op, _, operands = value.partition(" ")
    project(OPS.format("x"), RULES.format(code), f"{op} <int64> {operands}")
    assert f"({op} (Num [x])" in invoke(words).output


def test_verify_follows_helpers_to_both_limits(project):
    last, added = limits.CALL_DEPTH - 1, limits.NESTING - 4
    helpers = [
        f"func f{i}(n int64) int64 = f{i + 1}(n){' + 1' * added}" for i in range(last)
    ]
    helpers.append(f"func f{last}(n int64) int64 = n")
    rules = [
        f"(Tested (Num [c])) => (Num [f0(c) - {last * added}])",
        "(Built (Num [c])) => (Num [f0(c)])",
    ]
    project(OPS.format("x") + "\n".join(helpers), "\n".join(rules))
    done = dslc("verify", "--no-cache", "--jobs", "1", "rules/p.rules")
    assert "1 proved, 1 refuted" in done.stdout, done.stderr[-2000:]


@pytest.mark.skipif(sys.platform == "win32", reason="every user has a name")
@pytest.mark.parametrize("command", ["gen", "fmt", "verify"])
def test_a_user_with_no_name_and_no_home(project, tmp_path, command):
    project("op (Same x:int64) int64 = x\n", "(Same   x) => x\n" + "// ...\n" * 400)
    program = "import pwd, dslc.cli; pwd.getpwuid = {}.__getitem__; dslc.cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", program, command],
        env={"PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / "~").exists()
