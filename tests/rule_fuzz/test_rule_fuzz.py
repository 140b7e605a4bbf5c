"""A quick run of the fuzzer of rules, and proof that it can see harm."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import dslc
from tests.rule_fuzz import product
from tests.rule_fuzz.campaign import run_seed, world_of
from tests.rule_fuzz.declarations import PRELUDE
from tests.rule_fuzz.judge import compare, reads_spare_bits
from tests.rule_fuzz.shrink import save, shrink
from tests.rule_fuzz.worlds import KINDS


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    ops = [
        "op (Print x:int64) int64  effect  = noted(x)",
        "op (Either x:int64) int64  = x + salted(undefined)",
    ]
    folder = tmp_path_factory.mktemp("target")
    return product.load(folder, product.write_project(folder, "generic", PRELUDE + ops))


@pytest.mark.parametrize(
    "seed",
    [KINDS.index(kind) for kind in [("generic", True), ("ARM64", False), (None, True)]],
)
def test_accepted_rules_do_no_harm(seed):
    tally = run_seed(seed, size=40)
    assert [(harm.text, harm.verdict.detail) for harm in tally.harms] == []
    assert tally.crashes == []
    assert tally.fired


@pytest.mark.parametrize(
    ("symptom", "old", "new"),
    [
        ("", "Neg64 <int64> v2", "Mul64 <int64> v2 v2"),
        ("results", "Neg64 <int64> v2", "Com64 <int64> v2"),
        ("effects", "Neg64 <int64> v2", "Print <int64> v2"),
        ("panic", "Neg64 <int64> v2", "NilCheck <int64> v2 v1"),
        ("new fault", "Neg64 <int64> v2", "Div64 <int64> v2 v2"),
        ("", "Either <int64> v2", "Neg64 <int64> v2"),
    ],
)
def test_the_judge_tells_a_change(target, symptom, old, new):
    def function(line):
        return target.parse(f"""
            f func(int64) (int64)
            b1:
              v1 = InitMem <mem>
              v2 = Arg <int64> [0]
              v3 = {line}
              v4 = MakeResult <int64,mem> v3 v1
              Ret v4
        """)

    assert (
        compare(target, function(old), function(new), [([0], b"")]).symptom == symptom
    )


@pytest.mark.parametrize(("op", "reads"), [("Xor8", True), ("XOR", False)])
def test_lowering_may_change_the_bits_above_a_narrow_value(op, reads):
    arm64 = dslc.load_target("ARM64")
    function = arm64.parse(f"""
        f func(int8) (int64)
        b1:
          v1 = Arg <int8> [0]
          v2 = {op} <int8> v1 v1
          v3 = MOVWreg <int64> v2
          v4 = MakeResult <int64> v3
          Ret v4
    """)
    assert reads_spare_bits(arm64, function) is reads


def test_a_prover_that_accepts_everything_is_caught(monkeypatch, tmp_path):
    def accept(folder, target, files, limit):
        return 0, [{"file": name, "verdict": "proved"} for name in files]

    monkeypatch.setattr(product, "verify", accept)
    seed = KINDS.index((None, True))
    harms = run_seed(seed, size=60).harms
    harm = next(harm for harm in harms if harm.verdict.symptom == "results")
    with world_of(seed) as world:
        small = shrink(harm, world)
        save(small, world, tmp_path)
    assert len(small.trial.function) <= len(harm.trial.function)

    def output(command):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path}
        return subprocess.check_output(
            command, shell=True, cwd=tmp_path, env=environment
        )

    rewrite, before, after = (tmp_path / "rerun.sh").read_text().splitlines()[-3:]
    output(rewrite)
    assert output(before) != output(after)
