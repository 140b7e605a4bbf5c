"""Every machine op means what its instructions do under qemu."""

import os
import re
import subprocess
from dataclasses import replace

import pytest

from dslc.model import expressions as ex
from dslc.model.types import RecordType
from tests.evaluator import evaluator
from tests.qemu.comparison import Assembly, Trial
from tests.qemu.emulator import missing_tools
from tests.qemu.machines import MACHINES
from tests.qemu.templates import CARRY
from tests.support import ROOT, need

SHOWN = 3


def live(name):
    return evaluator(name, **MACHINES[name].options)


def declared(name):
    scope = live(name).model.scope
    return [
        op for op in (*scope.ops.values(), *scope.blocks.values()) if op.target == name
    ]


def trial(name, op):
    machine = MACHINES[name]
    need(not (missing := missing_tools(machine)), f"needs {', '.join(missing)}")
    return Trial(machine, live(name), op)


def declared_writes(run):
    attributes = run.op.attributes
    writes = {name for name in ("flags", "carry") if f"overwrites_{name}" in attributes}
    if any(isinstance(part, RecordType) for part in run.parts):
        writes.add("flags")
    return writes | (attributes & {"carry"})


@pytest.mark.parametrize(
    ("name", "op"),
    [(name, op) for name in MACHINES for op in declared(name) if op.asm],
    ids=str,
)
def test_meaning_agrees_with_qemu(name, op):
    run = trial(name, op)
    wrong = list(run.mismatches(op.instances[0].meaning))
    if wrong:
        shown = "\n".join(map(str, wrong[:SHOWN]))
        pytest.fail(f"{op} differs on {len(wrong)} inputs:\n{shown}", pytrace=False)
    assert run.written() == declared_writes(run), "see the op's `overwrites`"
    reads_carry = any(slot.name == CARRY for slot in run.instance.operands)
    assert reads_carry == ("reads_carry" in op.attributes)


@pytest.mark.parametrize("power", [8, 9])
def test_what_a_power_version_allows_assembles_for_it(power):
    machine, older = MACHINES["PPC64"], evaluator("PPC64", power=power)
    need(not (missing := missing_tools(machine)), f"needs {', '.join(missing)}")
    lines = []
    for op in declared("PPC64"):
        of_options = (t for t in op.instances[0].requires if not ex.variables(t))
        if op.asm and all(older.evaluate(test, {}) for test in of_options):
            snippets = Assembly(machine, older, op).snippets
            lines += (f"{snippet} # {op}" for snippet in snippets[:SHOWN])
    command = [f"{machine.triple}-as", f"-mpower{power}", "-o", os.devnull]
    text = "\n".join([*lines, "taken:", ""])
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert len(lines) > 200
    assert done.returncode == 0, done.stderr


# Each op is given the meaning of a near neighbour, which reads the same operands.
@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("ARM64", "MULW", "MUL"),  # the upper half
        ("ARM64", "REV16W", "REV16"),
        ("ARM64", "SRAconst", "SRLconst"),
        ("ARM64", "SBFX", "UBFX"),
        ("ARM64", "CMPW", "CMP"),  # flags
        ("ARM64", "ADCSflags", "SBCSflags"),
        ("ARM64", "LessThanNoov", "LessThan"),
        ("ARM64", "FRINTAD", "FRINTND"),  # ties
        ("ARM64", "MOVHstore", "MOVWstore"),  # memory
        ("ARM64", "MOVWload", "MOVWUload"),
        ("ARM64", "LoweredAtomicCas32", "LoweredAtomicCas64"),
        ("ARM64", "ZW", "Z"),  # blocks
        ("PPC64", "MULHW", "MULHWU"),  # beside undefined bits
        ("PPC64", "DIVWU", "DIVDU"),
        ("PPC64", "CMPU", "CMP"),
        ("PPC64", "ADDE", "ADDC"),  # the carry
        ("PPC64", "FNABS", "FNEG"),
        ("PPC64", "MOVWBRstoreidx", "MOVWstoreidx"),
        ("PPC64", "FLE", "LE"),  # unordered
    ],
)
def test_a_neighbours_meaning_is_refuted(name, right, wrong):
    ops = {op.name: op for op in declared(name)}
    assert any(trial(name, ops[right]).mismatches(ops[wrong].instances[0].meaning))


def test_a_wrong_carry_out_alone_is_refuted():
    op = live("PPC64").model.scope.ops["ADDC"]
    meaning = op.instances[0].meaning
    total, carry = (
        ex.Field(of, meaning, index) for index, of in enumerate(meaning.type.parts)
    )
    kept = ex.Construct(meaning.type, (total, carry))
    run = trial("PPC64", op)
    assert not any(run.mismatches(kept))
    assert any(run.mismatches(replace(kept, args=(total, ex.Const(carry.type, 0)))))


@pytest.mark.parametrize("name", MACHINES)
def test_ops_without_an_instruction_are_listed_in_the_docs(name):
    page = (ROOT / "docs" / f"{name.lower()}.md").read_text("utf-8")
    section = re.search(
        r"(?ims)^#+ [^\n]*(pseudo|no instruction|without an instruction).*?(?=^#|\Z)",
        page,
    )
    assert section, "no heading speaks of pseudo-ops"
    listed = re.findall(r"`(\w+)`", section[0])
    assert [op for op in declared(name) if not op.asm and op.name not in listed] == []
