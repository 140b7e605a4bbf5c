"""Each AMD64 and RISCV64 op means what its instructions do."""

import re
from dataclasses import replace

import pytest

from tests.qemu.emulator import missing_tools
from tests.qemu.go_machines import MACHINES, GoEvaluator, NarrowTrial
from tests.support import ROOT, need


def declared(name):
    model = GoEvaluator(name).model
    ops = *model.scope.ops.values(), *model.scope.blocks.values()
    return {op.name: op for op in ops if op.target == model.name}


def trial(name, op):
    machine = MACHINES[name]
    need(not (missing := missing_tools(machine)), f"needs {', '.join(missing)}")
    return NarrowTrial(machine, GoEvaluator(name), op)


@pytest.mark.parametrize(
    ("name", "op"),
    [(name, op) for name in MACHINES for op in declared(name).values() if op.asm],
    ids=str,
)
def test_meaning_agrees_with_the_machine(name, op):
    for instance in op.instances:
        run = trial(name, replace(op, instances=(instance,)))
        if wrong := next(run.mismatches(instance.meaning), None):
            pytest.fail(f"{op} differs:\n{wrong}", pytrace=False)


# Each op is given the meaning of a near neighbour, which reads the same operands.
@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("AMD64", "ADDL", "ADDQ"),  # the upper half
        ("AMD64", "SARW", "SHRW"),  # a narrow result
        ("AMD64", "DIVL", "DIVLU"),  # two results
        ("AMD64", "BSFQ", "BSRQ"),  # beside undefined flags
        ("AMD64", "CMPW", "CMPB"),
        ("AMD64", "ADCQ", "ADDQcarry"),
        ("AMD64", "SETL", "SETLE"),
        ("AMD64", "CMOVQEQF", "CMOVQEQ"),  # unordered
        ("AMD64", "CVTTSD2SL", "CVTTSD2SQ"),
        ("AMD64", "ADDLloadidx4", "SUBLloadidx4"),
        ("AMD64", "MOVLstoreconst", "MOVQstoreconst"),
        ("AMD64", "BTSQconstmodify", "BTCQconstmodify"),
        ("AMD64", "CMPXCHGLlock", "CMPXCHGQlock"),
        ("AMD64", "UGT", "GT"),  # blocks
        ("RISCV64", "SRLW", "SRAW"),
        ("RISCV64", "DIVUW", "DIVW"),
        ("RISCV64", "FNMADDD", "FNMSUBD"),
        ("RISCV64", "FCVTWD", "FCVTLD"),
        ("RISCV64", "MOVWload", "MOVWUload"),
        ("RISCV64", "LoweredAtomicCas32", "LoweredAtomicCas64"),
        ("RISCV64", "BLEZ", "BLTZ"),
    ],
)
def test_a_neighbours_meaning_is_refuted(name, right, wrong):
    ops = declared(name)
    run = trial(name, ops[right])
    assert not any(run.mismatches(ops[right].instances[0].meaning))
    assert any(run.mismatches(ops[wrong].instances[0].meaning))


@pytest.mark.parametrize("name", MACHINES)
def test_ops_without_an_instruction_are_listed_in_the_docs(name):
    listed = re.findall(r"`(\w+)`", (ROOT / "docs/go-machines.md").read_text("utf-8"))
    ops = declared(name).values()
    assert len(ops) > 100
    assert [op for op in ops if not op.asm and op.name not in listed] == []
