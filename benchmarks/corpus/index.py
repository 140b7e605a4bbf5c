"""Reads a corpus, and defines the cost of a function."""

from __future__ import annotations

import csv
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ARCHES = {"ARM64": "arm64", "PPC64": "ppc64le"}  # dslc's targets, and Go's names
COLUMNS = (
    "function", "arch", "file", "values_in", "go_full", "go_rules",
    "branches_in", "branches_full", "branches_rules", "ops_full", "ops_rules",
)  # fmt: skip
# Pseudo-ops. A function's cost is its other values plus its two-way blocks.
NOT_COUNTED = frozenset({
    "Arg", "ArgIntReg", "ArgFloatReg", "Phi", "Copy", "InitMem", "MakeResult", "SP",
    "SB", "SPanchored", "Select0", "Select1", "SelectN", "VarDef", "VarLive",
    "KeepAlive", "Convert", "NilCheck", "LoweredNilCheck", "Round32F", "Round64F",
    "LoweredRound32F", "LoweredRound64F", "ZERO", "MOVDnop",
})  # fmt: skip
BRANCH = "branch"  # stands for the two-way blocks in a count of ops


@dataclass(frozen=True, slots=True)
class Entry:
    """A function on one architecture. The total of each count is a cost."""

    name: str
    path: Path
    go_rules: Counter[str]  # what Go leaves with its rules, CSE and dead-code removal
    go_full: Counter[str]  # and with all its passes

    def text(self) -> str:
        return self.path.read_text("utf-8")

    def recorded(self) -> list[tuple[list[int], list[int] | None]]:
        """Return arguments and Go's results for them, which are None for a panic."""
        path = self.path.with_suffix(".json")
        return json.loads(path.read_bytes()) if path.exists() else []


def entries(corpus: Path, target: str) -> list[Entry]:
    """Return a target's functions from every index in or below `corpus`."""
    found = []
    for index in sorted(corpus.rglob("index.tsv")):
        for row in csv.DictReader(
            index.read_text("utf-8").splitlines(), delimiter="\t"
        ):
            if row["arch"] == ARCHES[target]:
                counts = _count(row, "rules"), _count(row, "full")
                found.append(
                    Entry(row["function"], index.parent / row["file"], *counts)
                )
    return found


def _count(row: dict[str, str], stage: str) -> Counter[str]:
    pairs = (word.split(":") for word in row[f"ops_{stage}"].split())
    ops = Counter({op: int(times) for op, times in pairs})
    return ops + Counter({BRANCH: int(row[f"branches_{stage}"])})
