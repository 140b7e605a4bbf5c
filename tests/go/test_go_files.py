"""`dslc verify --go` on Go 1.26.3's own files, and the faults that it finds there."""

import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from dslc.go.selection import select_go
from dslc.verify.outcomes import prove_rule
from tests.support import dslc, goroot, need

RULES = {
    "generic": 1556,
    "divmod": 29,
    "divisible": 32,
    "ARM64": 1485,
    "ARM64latelower": 82,
    "PPC64": 996,
    "PPC64latelower": 42,
}
FAULTS = [("ARM64", 1563), ("ARM64", 1385), ("generic", 554)]
PROGRAMS = Path(__file__).parent / "go_faults"


def path_of(stem):
    return goroot() / f"src/cmd/compile/internal/ssa/_gen/{stem}.rules"


def test_every_rule_is_typed_or_says_what_it_lacks():
    selection = select_go(list(map(path_of, RULES)))
    assert not selection.diagnostics
    passes = [rules for _, rules in selection.passes]
    assert {p.name: len(p.rules) + len(p.unmodelled) for p in passes} == RULES
    assert all(rule.missing for p in passes for rule in p.unmodelled)


@pytest.mark.parametrize(("stem", "line"), FAULTS)
def test_known_fault(stem, line):
    ((target, rules),) = select_go([path_of(stem)]).passes
    family = [rule for rule in rules.rules if rule.origin.line == line]
    verdicts = {prove_rule(target, rule).verdict for rule in family}
    assert verdicts == {"refuted"}


def verified(*stems):
    """Each file is given to this once in the suite. The shares asked of it leave room for z3's luck."""
    need(os.environ.get("DSLC_TEST_EVERYTHING"), "takes minutes; .ci/run runs it")
    done = dslc("verify", "--go", "--json", "--no-mends", *map(path_of, stems))
    records = [json.loads(line) for line in done.stdout.splitlines()]
    has_findings = any(record["verdict"] == "refuted" for record in records)
    assert (done.returncode, done.stderr) == (has_findings, "")
    assert not [r for r in records if "a fault in dslc" in r.get("reason", "")]
    return records


def test_the_share_decided():
    records = verified(*RULES)
    assert Counter(Path(record["file"]).stem for record in records) == RULES
    verdicts = Counter(record["verdict"] for record in records)
    assert verdicts.total() == 4222
    assert verdicts["proved"] >= 0.8 * 4222
    assert verdicts["refuted"] <= 150
    refuted = (record for record in records if record["verdict"] == "refuted")
    assert {(Path(r["file"]).stem, r["line"]) for r in refuted} >= set(FAULTS)


def build(program, arch, folder):
    goroot()
    command = ["go", "build", "-o", folder / "program", PROGRAMS / program]
    env = os.environ | {"GOOS": "linux", "GOARCH": arch, "CGO_ENABLED": "0"}
    return subprocess.run(command, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arch", "emulator", "wrong"),
    [
        ("arm64", "qemu-aarch64", "hugeShift swapPairs invert isNegative overflows"),
        ("ppc64le", "qemu-ppc64le", "hugeShift lowHalf signedLowHalf atMost spilled"),
    ],
)
def test_go_miscompiles(tmp_path, arch, emulator, wrong):
    need(shutil.which(emulator), f"needs {emulator}")
    build("wrong.go", arch, tmp_path).check_returncode()
    command = [emulator, tmp_path / "program"]
    lines = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    assert [line.split()[0] for line in lines.splitlines()] == wrong.split()


@pytest.mark.parametrize(
    ("program", "cause"),
    [("quotient.go", "integer divide by zero"), ("field.go", "bit field width")],
)
def test_go_crashes(tmp_path, program, cause):
    done = build(program, "arm64", tmp_path)
    assert "internal compiler error" in done.stderr
    assert cause in done.stderr
