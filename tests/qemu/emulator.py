"""Runs snippets of assembly under qemu-user, each from a given machine state.

A static program reads a state into a fixed address, loads the registers, jumps to the
state's snippet, and writes the state back.
"""

import shutil
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

OPERANDS = 4  # registers of each class
WINDOW_SIZE = 128
LAYOUT = struct.Struct(f"<Q{OPERANDS}Q{OPERANDS}Q5Q16x{WINDOW_SIZE}s")
STATE = 0x20000
TIMEOUT = 120
WINDOW = STATE + LAYOUT.size - WINDOW_SIZE  # the address of `State.memory`


class State(NamedTuple):
    snippet: int
    integers: tuple[int, ...]
    floats: tuple[int, ...]
    flags: int  # the four bits of NZCV or of CR0
    carry: int  # XER.CA
    out: int
    float_out: int
    taken: int
    memory: bytes

    def pack(self):
        return LAYOUT.pack(self.snippet, *self.integers, *self.floats, *self[3:])

    @classmethod
    def unpack(cls, fields):
        floats, rest = 1 + OPERANDS, 1 + 2 * OPERANDS
        return cls(fields[0], fields[1:floats], fields[floats:rest], *fields[rest:])


class EmulatorError(Exception):
    """A snippet did not assemble, or it crashed."""


def missing_tools(machine):
    tools = f"{machine.triple}-as", f"{machine.triple}-ld", *machine.qemu[:1]
    return [tool for tool in tools if not shutil.which(tool)]


def program(machine, snippets):
    lines = [f"STATE = {STATE}", f"SIZE = {LAYOUT.size}", machine.driver()]
    for number, snippet in enumerate(snippets):
        lines.append(f"snippet{number}: {snippet}; {machine.jump} done")
    lines += [".balign 8", "snippets:"]
    lines += [f".quad snippet{number}" for number in range(len(snippets))]
    lines += ['.section .state, "aw"', ".space SIZE"]
    return "\n".join(lines) + "\n"


def execute(machine, snippets, states):
    """Return the state that each of `states` ends in."""
    inputs = b"".join(state.pack() for state in states)
    output, failure = run(machine, program(machine, snippets), inputs)
    if failure:
        raise EmulatorError(f"qemu fails on `{snippets[0]}`:\n{failure}")
    return [State.unpack(fields) for fields in LAYOUT.iter_unpack(output)]


def run(machine, source, inputs):
    """Assemble and run a program. Return its output, and why it stopped if it failed."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.s").write_text(source, "utf-8")
        for tool, *options in (
            ("as", "--fatal-warnings", *machine.assembler, "-o", "a.o", "a.s"),
            ("ld", f"--section-start=.state={STATE:#x}", "a.o"),
        ):
            command = f"{machine.triple}-{tool}", *options
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                raise EmulatorError(f"{command[0]} fails:\n{done.stderr[:600]}")
        # Files, because a read from a pipe may stop in the middle of a state.
        given, output = Path(folder, "in"), Path(folder, "out")
        given.write_bytes(inputs)
        with given.open("rb") as stdin, output.open("wb") as stdout:
            streams = {"stdin": stdin, "stdout": stdout, "stderr": subprocess.PIPE}
            try:
                command = *machine.qemu, "./a.out"
                done = subprocess.run(command, cwd=folder, timeout=TIMEOUT, **streams)
                failure = (
                    done.returncode and f"{done.returncode} {done.stderr.decode()}"
                )
            except subprocess.TimeoutExpired:
                failure = f"no end after {TIMEOUT} seconds"
        return output.read_bytes(), failure
