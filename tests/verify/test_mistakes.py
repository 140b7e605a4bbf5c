"""Mistakes that rule authors have made in public, each beside a sound twin."""

import csv
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from dslc.cli import cli

FOLDER = Path(__file__).parent / "mistakes"
with (FOLDER / "index.tsv").open(encoding="utf-8") as index:
    CASES = {row["case"]: row for row in csv.DictReader(index, delimiter="\t")}


def run(command, case, side):
    path = FOLDER / f"{case}.{side}.rules"
    options = ["--no-cache", "--jobs", "1"] if command == "verify" else []
    arguments = [
        command,
        "--json",
        "--target",
        CASES[case]["target"],
        *options,
        str(path),
    ]
    done = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    return done.exit_code, [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("case", CASES)
def test_the_mistake_is_found(case):
    kind = CASES[case]["kind"]
    status, findings = run("check", case, "wrong")
    if status:
        codes = {"type": {"aux-type", "width"}, "shadowed": {"shadowed"}}[kind]
        assert {finding["code"] for finding in findings} <= codes
        return
    status, records = run("verify", case, "wrong")
    assert status == 1
    verdict = {"wrong-value": "refuted", "aux-range": "refuted"}.get(kind, kind)
    assert {record["verdict"] for record in records} - {"proved"} == {verdict}
    if kind == "wrong-value":
        shown = dict(records[0]["example"])
        assert shown["match"] != shown["result"]


@pytest.mark.parametrize("case", CASES)
def test_its_twin_is_proved(case):
    assert run("check", case, "right")[0] == 0
    status, records = run("verify", case, "right")
    assert (status, {record["verdict"] for record in records}) == (0, {"proved"})
