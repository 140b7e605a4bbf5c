"""Rules and functions that once passed every check, and were then miscompiled."""

import csv
from pathlib import Path

import pytest
from click.testing import CliRunner

from dslc.cli import cli

FOLDER = Path(__file__).parent / "unsound"
with (FOLDER / "index.tsv").open(encoding="utf-8", newline="") as rows:
    CASES = {row["case"]: row for row in csv.DictReader(rows, delimiter="\t")}


def command(*words):
    return CliRunner().invoke(cli, words, catch_exceptions=False)


@pytest.mark.parametrize("name", CASES)
def test_a_case_is_refused_or_does_no_harm(name, monkeypatch, tmp_path):
    case = CASES[name]
    monkeypatch.chdir(FOLDER / name)
    target, rules = ("--target", case["target"]), ()
    if Path("r.rules").exists():
        rules, own = ("--rules", "r.rules"), Path("targets.toml").exists()
        verified = command(
            "verify", "--no-cache", "--no-mends", "-j1", "r.rules", *target * (not own)
        )
        assert verified.exit_code == (case["outcome"] == "refused"), verified.output
        assert case["says"] in verified.output
        if verified.exit_code:
            return
    passes = ("--passes", case["passes"]) if case["passes"] else ()
    rewritten = command("opt", *target, *rules, *passes, "f.ssa")
    assert rewritten.exit_code == 0, rewritten.output
    arguments = case["arguments"].split()
    before = command("run", *target, "f.ssa", *arguments)
    (tmp_path / "f.ssa").write_text(rewritten.stdout)
    after = command("run", *target, str(tmp_path / "f.ssa"), *arguments)
    assert "error[" not in after.stderr
    assert (before.exit_code, before.stdout) == (after.exit_code, after.stdout)
