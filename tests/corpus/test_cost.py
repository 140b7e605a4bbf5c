"""The bundled rules leave less than Go's, and the benchmark counts both alike."""

from collections import Counter

import pytest
from click.testing import CliRunner

import dslc
from benchmarks import cost
from benchmarks.corpus.index import ARCHES, COLUMNS, entries
from tests.support import shared

SIGN = """\
example.sign func(int64) (int64)
  b1:
    v1 = InitMem <mem>
    v2 = Arg <int64> [0] {x}
    v3 = CMPconst <flags> [0] v2
    LT v3 -> b2 b3
  b2: <- b1
    v4 = NEG <int64> v2
    Plain -> b3
  b3: <- b1 b2
    v5 = Phi <int64> v2 v4
    v6 = MakeResult <int64,mem> v5 v1
    Ret v6
"""
SUM = """\
example.sum func(int64, int64) (int64)
  b1:
    v1 = InitMem <mem>
    v2 = Arg <int64> [0] {x}
    v3 = Arg <int64> [1] {y}
    v4 = Add64 <int64> v2 v3
    v5 = MakeResult <int64,mem> v4 v1
    Ret v5
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "sum.ssa").write_text(SUM)
    rows = [
        COLUMNS,
        ("example.sum", "arm64", "sum.ssa", 1, 2, 3, 0, 0, 1, "ADD:2", "ADD:1 MUL:2"),
        ("example.free", "arm64", "sum.ssa", 1, 0, 0, 0, 0, 0, "", ""),
    ]
    (tmp_path / "index.tsv").write_text(
        "".join("\t".join(map(str, r)) + "\n" for r in rows)
    )
    return lambda *args: CliRunner().invoke(
        cost.main, ["--corpus", str(tmp_path), "--target", "ARM64", *args]
    )


def test_cost_is_instructions_and_two_way_blocks():
    function = dslc.load_target("ARM64").parse(SIGN)
    assert cost.count(function) == Counter(CMPconst=1, NEG=1, branch=1)


def test_totals_and_losses(run):
    assert run("--worst", "5").output.splitlines() == [
        "  +1 example.free: 1, go_rules 0, go_full 0",
        "       ours      ADD:1",
        "       go_rules  -",
        "ARM64: 2 functions cost 2, 0.500 of go_rules (4) and 1.000 of go_full (2); 1 better, 1 worse",
    ]


def test_filter_and_show(run):
    assert "1 functions cost 1, 0.250 of go_rules" in run("-k", "sum$").output
    assert "= ADD <int64>" in run("--show", "sum").output
    assert run("-k", "nothing").exit_code == run("-k", "(").exit_code == 2


@pytest.mark.parametrize("target", ARCHES)
def test_the_corpus_costs_at_most_78_percent_of_gos(target):
    listed = entries(shared("corpus"), target)
    ours = sum(cost.count(cost.optimized(target, entry)).total() for entry in listed)
    assert ours <= 0.78 * sum(entry.go_rules.total() for entry in listed)
