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
    with tempfile.TemporaryDirectory() as folder:

        def run(*command, **streams):
            done = subprocess.run(
                command, cwd=folder, capture_output=True, timeout=120, **streams
            )
            if done.returncode:
                message = done.stderr.decode()[:600]
                raise EmulatorError(
                    f"{command[0]} fails on `{snippets[0]}`:\n{message}"
                )
            return done.stdout

        source = program(machine, snippets).encode()
        run(
            f"{machine.triple}-as",
            "--fatal-warnings",
            *machine.assembler,
            "-o",
            "a.o",
            input=source,
        )
        run(f"{machine.triple}-ld", f"--section-start=.state={STATE:#x}", "a.o")
        # A file, because a read from a pipe may stop in the middle of a state.
        inputs = Path(folder, "states")
        inputs.write_bytes(b"".join(state.pack() for state in states))
        with inputs.open("rb") as stdin:
            output = run(*machine.qemu, "./a.out", stdin=stdin)
    return [State.unpack(fields) for fields in LAYOUT.iter_unpack(output)]
