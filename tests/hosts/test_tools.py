"""The command line on a host's own files. The host is the `ast` of docs/hosts.md."""

import json
import subprocess

import pytest

from tests.support import dslc


@pytest.fixture
def files(python_project):
    (python_project / "in").mkdir()
    (python_project / "in/a.py").write_text("y = (1 + 1) * a\nz = f() * 0\nw = p - q\n")
    return python_project


def test_opt_prints_or_writes_and_traces(files):
    after = "y = a + a\nz = f() * 0\nw = p - q\n"
    done = dslc("opt", "--target", "python", "--trace", "--check", "in/a.py")
    assert done.stdout == after
    assert "simplify  simplify.rules:2  (Mul x (Int [2]))" in done.stderr
    assert "  - 2 * a\n  + a + a\n" in done.stderr
    assert dslc("opt", "--target", "python", "in/a.py", "-o", "out.py").stdout == ""
    assert (files / "out.py").read_text() == after


def test_a_file_that_the_host_cannot_read(files):
    (files / "in/bad.py").write_text("y = (")
    done = dslc("opt", "--target", "python", "in/bad.py", "-o", "out.py")
    assert done.returncode == 2 and "python cannot read in/bad.py: '('" in done.stderr
    assert "Traceback" not in done.stderr and not (files / "out.py").exists()
    done = dslc("coverage", "in")
    assert done.returncode == 1 and "on 1 file; 1 more failed" in done.stdout


def test_coverage(files):
    records = map(json.loads, dslc("coverage", "--json", "in").stdout.splitlines())
    assert [each["firings"] for each in records] == [0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    "value, expected",
    [
        ("(1 + 1) * a", ["fires   simplify.rules:2", "+ a + a", "It ends as a + a"]),
        ("f() * 0", ["the host refuses the result"]),
        ("p - q", ["`x` must be one value, but is both p and q"]),
        ("f()", ["No declared op describes it"]),
        ("p - r", ["the file has no value `p - r`; did you mean `p - q`?"]),
    ],
)
def test_explain(files, value, expected):
    done = dslc("explain", "in/a.py", value)
    for line in expected:
        assert line in done.stdout + done.stderr


def test_diff_on_a_corpus(files):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *step], check=True)
    with (files / "simplify.rules").open("a") as file:
        file.write("(Sub x _) => x\n")
    report = dslc("diff", "--corpus", "in").stdout
    assert "the output of 1 of 1 functions changed" in report and "in/a.py" in report


@pytest.mark.parametrize(
    "old, new, why",
    [
        ('{"n": node', '{"value": node', "the host gives the attribute `value`, but `Int` declares `n`"),
        ('{"n": node.value}', "{}", "the host gives no `n`, which `Int` needs"),
        ('"n": node.value', '"n": str(node.value)', "its `n` is not an integer from"),
        ('return "Int"', 'return "Integer"', "the host calls it `Integer`, which is not declared"),
    ],
)  # fmt: skip
def test_explain_says_why_no_op_describes_a_value(files, old, new, why):
    binding = files / "pyast.py"
    binding.write_text(binding.read_text().replace(old, new))
    (files / "b.py").write_text("y = a * 2\n")
    assert f"`2` is not Int: {why}" in dslc("explain", "b.py", "a * 2").stdout


def test_suggest_says_that_it_needs_meanings(files):
    done = dslc("suggest", "--target", "python", "in")
    assert done.returncode == 2 and "no op of python has one" in done.stderr
