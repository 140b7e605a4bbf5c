"""Runs whole lowered functions under qemu, many in one program.

The program reads a call into a fixed address, runs its function, and writes the call back.
"""

import random
import struct

import dslc
from dslc.ssa.types import FLOAT32
from tests import outcomes
from tests.qemu import assembler, emulator
from tests.support import need

WORDS = 64  # the arguments, and afterwards the results
# The function's number, whether it panicked, words.
HEADER = struct.Struct(f"<2Q{WORDS}Q")


def lowered(machine, text):
    """Run the machine's pipeline on a function."""
    target = dslc.load_target(machine.name, **machine.options)
    function = target.parse(text)
    target.optimize(function)
    return function


def differences(machine, cases):
    """Describe each trial that goes another way. A case is a function and its trials."""
    need(
        not (missing := emulator.missing_tools(machine)), f"needs {', '.join(missing)}"
    )
    calls = [(at, f, trial) for at, (f, trials) in enumerate(cases) for trial in trials]
    room = max(len(trial.memory) for _, _, trial in calls)
    size, rng = HEADER.size + room, random.Random(0)
    inputs = b"".join(
        HEADER.pack(at, 0, *_arguments(machine, function, trial.args, rng))
        + trial.memory.ljust(room, b"\0")
        for at, function, trial in calls
    )
    source = _program(machine, [function for function, _ in cases], size)
    output, failure = emulator.run(machine, source, inputs)
    found = []
    for number, (_, function, trial) in enumerate(calls):
        call = f"{function.name} on {machine.name} with {outcomes.show(trial.args)}"
        state = output[number * size : (number + 1) * size]
        if not state:
            return [*found, f"{call}: qemu stops: {failure}"]
        _, panicked, *words = HEADER.unpack_from(state)
        got = None if panicked else _results(machine, function, words)
        if got != (wanted := trial.wanted.results):
            found.append(f"{call}: {outcomes.show(got)}, not {outcomes.show(wanted)}")
        elif state[HEADER.size :] != trial.wanted.memory.ljust(room, b"\0"):
            found.append(f"{call}: memory differs")
    return found


def _program(machine, functions, size):
    slots = emulator.STATE + size + -size % 8
    lines = [
        f"STATE = {emulator.STATE}; SIZE = {size}; WORDS = 16; SLOTS = {slots}",
        f"MEMORY = STATE + {HEADER.size}",
        machine.driver("-functions"),
        ".balign 8",
        "functions:",
        *(f".quad f{at}" for at in range(len(functions))),
    ]
    for at, function in enumerate(functions):
        lines += assembler.assemble(machine, function, f"f{at}")
    lines += ['.section .state, "aw"', f".space SIZE + 8 + 8*{assembler.SLOTS}", ""]
    return "\n".join(lines)


def _arguments(machine, function, args, rng):
    """Every bit that is no part of an argument is junk."""
    words = [0] * WORDS
    for at, (of, arg) in enumerate(zip(function.params, args, strict=True)):
        junk, bits = rng.getrandbits(64), 8 * of.size
        if of is FLOAT32:
            words[at] = machine.hold_float32(arg, junk)
        else:
            words[at] = junk >> bits << bits | arg % (1 << bits)
    return words


def _results(machine, function, words):
    results = [
        machine.read_float32(word) if of is FLOAT32 else word % (1 << 8 * of.size)
        for of, word in zip(function.results, words, strict=False)
    ]
    return outcomes.canonical(results, function)
