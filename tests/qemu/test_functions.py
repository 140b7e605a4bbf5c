"""Whole lowered functions do under qemu what they did in the interpreter."""

import random

import pytest

import dslc
from tests import outcomes, samples
from tests.fuzz import check
from tests.fuzz.generator import generate
from tests.qemu.functions import differences, lowered
from tests.qemu.machines import ARM64, PPC64
from tests.support import EVERYTHING

BATCH = 250 if EVERYTHING else 60
FUZZED = 2000 if EVERYTHING else BATCH
MACHINES = ARM64(), PPC64(power=9)
HEAD = """\
f func(uint64, uint64, uint64, ptr) (uint64)
  b1:
    v1 = InitMem <mem>
    v2 = Arg <uint64> [0] {a}
    v3 = Arg <uint64> [1] {b}
    v4 = Arg <uint64> [2] {c}
    v5 = Arg <ptr> [3] {p}
"""
# Each puts the values that make v20 from v8 between two readers of one compare, or carry.
BETWEEN_SELECTS = """
    v7 = Less64 <bool> v2 v3
    v8 = CondSelect <uint64> v3 v4 v7
    {}
    v21 = CondSelect <uint64> v20 v2 v7
    v22 = MakeResult <uint64,mem> v21 {memory}
    Ret v22
"""
WITHIN_A_CHAIN = """
    v6 = Const64 <uint64> [0]
    v7 = Add64carry <uint64,uint64> v2 v3 v6
    v15 = Select0 <uint64> v7
    v16 = Select1 <uint64> v7
    v17 = Add64carry <uint64,uint64> v15 v4 v16
    v8 = Select0 <uint64> v17
    v18 = Select1 <uint64> v17
    {}
    v21 = Add64carry <uint64,uint64> v20 v4 v18
    v22 = Select0 <uint64> v21
    v23 = MakeResult <uint64,mem> v22 {memory}
    Ret v23
"""
COMPARE = "v9 = Less64U <bool> v8 v2; v20 = CondSelect <uint64> v3 v4 v9"
MASK = "v9 = Const64 <uint64> [21845]; v20 = And64 <uint64> v8 v9"
SHIFT = "v9 = Const64 <uint64> [3]; v20 = Rsh64x64 <int64> [false] v8 v9"
SUBTRACT = "v9 = Const64 <uint64> [-7]; v20 = Sub64 <uint64> v9 v8"
SWAP = (
    "v9 = AtomicCompareAndSwap64 <bool,mem> v5 v8 v3 v1; v10 = Select0 <bool> v9;"
    "v11 = Select1 <mem> v9; v12 = CvtBoolToUint8 <uint8> v10;"
    "v20 = ZeroExt8to64 <uint64> v12"
)


def case(machine, frame, between):
    memory = "v11" if between is SWAP else "v1"
    text = HEAD + frame.format(between.replace(";", "\n"), memory=memory)
    generic, rng = dslc.load_target("generic"), random.Random(0)
    generic.check(function := generic.parse(text))
    inputs = [
        ([*(samples.register(rng) for _ in "abc"), 8], bytes(16)) for _ in range(50)
    ]
    return lowered(machine, text), outcomes.trials(function, inputs)


@pytest.mark.parametrize("first", range(0, FUZZED, BATCH))
def test_random_functions_run_under_qemu(first):
    drawn = [generate(seed) for seed in range(first, first + BATCH)]
    trials = [check.prepare(each) for each in drawn]
    for machine in MACHINES:
        functions = [lowered(machine, each.text) for each in drawn]
        for seed, function in enumerate(functions, first):
            function.name = f"seed {seed}"
        assert differences(machine, list(zip(functions, trials, strict=True))) == []


@pytest.mark.parametrize("machine", MACHINES, ids=lambda machine: machine.name)
def test_overwritten_flags_and_carries_are_computed_again(machine):
    cases = [
        case(machine, frame, between)
        for frame in (BETWEEN_SELECTS, WITHIN_A_CHAIN)
        for between in (COMPARE, MASK, SHIFT, SUBTRACT, SWAP)
    ]
    assert differences(machine, cases) == []


@pytest.mark.parametrize(
    ("machine", "op", "register", "frame", "between"),
    [
        (MACHINES[0], "LoweredAtomicCas64", "flags", BETWEEN_SELECTS, SWAP),
        (MACHINES[1], "LoweredAtomicCas64", "flags", BETWEEN_SELECTS, SWAP),
        (MACHINES[1], "ANDconst", "flags", BETWEEN_SELECTS, MASK),
        (MACHINES[1], "SRADconst", "carry", WITHIN_A_CHAIN, SHIFT),
        (MACHINES[1], "SUBFCconst", "carry", WITHIN_A_CHAIN, SUBTRACT),
    ],
    ids=["ARM64-swap", "PPC64-swap", "mask", "shift", "subtract"],
)
def test_an_undeclared_overwrite_gives_wrong_results(
    monkeypatch, machine, op, register, frame, between
):
    declared = dslc.load_target(machine.name).ops[op]
    monkeypatch.setattr(declared, f"overwrites_{register}", False)
    assert differences(machine, [case(machine, frame, between)])
