"""Compares an op's meaning with what its assembly does."""

import itertools
import random
from dataclasses import replace
from functools import cache
from typing import NamedTuple
from unittest import mock

from dslc.model import expressions as ex
from dslc.model import types
from dslc.ssa import arith
from tests import samples
from tests.qemu import emulator, payloads
from tests.qemu.emulator import OPERANDS, WINDOW, WINDOW_SIZE, State
from tests.qemu.templates import CARRY, Template, float_bits

CASES = 1000
# Which NaN these give is left open. `isnan` marks a minimum or a maximum.
ARITHMETIC = {"sqrt", "floor", "ceil", "trunc", "round", "roundeven", "fma", "isnan"}


class Mismatch(NamedTuple):
    snippet: str
    inputs: dict
    meaning: list
    hardware: list

    def __str__(self):
        inputs = ", ".join(f"{name} = {show(x)}" for name, x in self.inputs.items())
        return (
            f"`{self.snippet}` with {inputs}\n"
            f"  meaning {show(self.meaning)}\n  qemu    {show(self.hardware)}"
        )


def show(x):
    if type(x) is list:
        return ", ".join(map(show, x))
    return hex(x) if type(x) is int else x.hex() if type(x) is bytes else str(x)


def computes_floats(expr):
    """Whether a meaning may make a NaN of its own. If not, it is held to every bit of one."""
    for node in ex.walk(expr):
        match node:
            case ex.Binary(type=types.FloatType()) | ex.Convert(type=types.FloatType()):
                return True
            case ex.Builtin() if node.name in ARITHMETIC:
                return True
            case ex.Call() if computes_floats(node.helper.body):
                return True
    return False


def first_address(expr):
    """The address that a meaning accesses first, as an expression; None if there is none."""
    for child in ex.children(expr):
        if found := first_address(child):
            if isinstance(expr, ex.Let) and child is expr.body:
                return replace(expr, type=found.type, body=found)
            return found
    if isinstance(expr, ex.Builtin) and expr.name in ("load", "store"):
        return expr.args[1]
    return None


@cache
def flag_states(machine, of, live):
    """Every state of the hardware that is a value of the flags `of`, with that value."""
    states = {}
    for bits, after_floats in itertools.product(machine.flag_words, (False, True)):
        readings = machine.flags(bits, after_floats)
        fields = {name: readings[name] for name in of.fields}
        if all(live.evaluate(invariant, fields) for invariant in of.invariants):
            states[bits, live.record(of, *fields.values())] = None
    return list(states)


class Assembly:
    """One op's instructions, with each of many payloads."""

    def __init__(self, machine, live, op):
        self.machine, self.live, self.op = machine, live, op
        template = Template(machine, live, op)
        self.instance, self.parts = template.instance, template.parts
        self.registers = template.registers
        self.rng = random.Random(op.name)
        self.choices, self.invariants = payloads.draw(self.rng, op, live)
        assert (
            self.choices
        ), f"no payload that was drawn meets {op}'s requires and encodes"
        self.snippets = [template.fill(choice) for choice in self.choices]


class Trial(Assembly):
    """One op's assembly, run under qemu on boundary and random inputs."""

    def __init__(self, machine, live, op):
        super().__init__(machine, live, op)
        operands, choices = self.instance.operands, self.choices
        self.memory_name = next((s.name for s in operands if s.type is types.MEM), None)
        self.memory = bytearray(WINDOW + WINDOW_SIZE if self.memory_name else 0)
        self.address = first_address(self.instance.meaning)

        self.inputs, states = [], []
        for number in range(50 * CASES):
            index = number % len(choices)
            bindings, state = self.draw(index, choices[index])
            if all(live.evaluate(invariant, bindings) for invariant in self.invariants):
                self.inputs.append(bindings)
                states.append(state)
                if len(states) == CASES:
                    break
        assert len(states) == CASES, f"too few inputs meet {op}'s requires"
        self.states = states
        self.outputs = emulator.execute(machine, self.snippets, states)

    def written(self):
        """Which of the flags and the carry the instructions changed, on any input."""
        pairs = list(zip(self.states, self.outputs, strict=True))
        return {
            name
            for name in ("flags", "carry")
            if any(getattr(old, name) != getattr(new, name) for old, new in pairs)
        }

    def draw(self, snippet, payload):
        """Return the meaning's variables, and the same inputs as a machine state."""
        rng = self.rng
        bindings = dict(payload)
        flags, carry, window = rng.getrandbits(4), rng.getrandbits(1), b""
        for slot in self.instance.operands:
            if slot.name == CARRY:
                bindings[CARRY] = carry
            elif isinstance(slot.type, types.RecordType):
                flags, bindings[slot.name] = rng.choice(
                    flag_states(self.machine, slot.type, self.live)
                )
        words = self.operand_values(payload)
        if self.memory_name:
            window = bindings[self.memory_name] = self.aim(words, bindings)
        bindings |= {
            slot.name: word for slot, word in zip(self.registers, words, strict=True)
        }
        # Both classes of registers get the operands, and every other bit is junk.
        junk = rng.getrandbits(64)
        for index, slot in enumerate(self.registers):
            if slot.type is types.FLOAT32:
                words[index] = self.machine.hold_float32(words[index], junk)
        words += [junk] * (OPERANDS - len(words))
        return bindings, State(
            snippet, words, words, flags, carry, junk, junk, 0, window
        )

    def operand_values(self, payload):
        rng = self.rng
        words = []
        related = [x for x in payload.values() if type(x) is int]
        # A quarter of the cases combine only the very edges.
        extreme = rng.random() < 0.25
        for slot in self.registers:
            if bits := float_bits(slot.type):
                word = (
                    rng.choice(samples.float_edges(bits))
                    if extreme
                    else samples.floating(rng, bits)
                )
                if bits == 64 and rng.random() < 0.3:
                    word = samples.widened(samples.floating(rng, 32))
                if (
                    words
                    and rng.random() < 0.1
                    and slot.type is self.registers[len(words) - 1].type
                ):
                    word = words[-1] ^ rng.getrandbits(1) << bits - 1
            elif extreme:
                word = rng.choice(samples.corners(rng.choice((32, 64))))
            elif related and rng.random() < 0.2:
                near = rng.choice((1, 1, -1)) * rng.choice(related) + rng.choice(
                    (0, 0, 1, -1)
                )
                word = (near ^ rng.choice((0, rng.getrandbits(32) << 32))) % (1 << 64)
            else:
                word = samples.register(rng)
            words.append(word)
            related.append(word)
        return words

    def aim(self, words, bindings):
        """Choose the first operand so that the access falls in the window; fill that."""
        rng = self.rng
        window = bytearray(rng.randbytes(WINDOW_SIZE))
        # Atomics, the ops with an effect, need alignment.
        at = rng.randrange(32, 96, 8 if "effect" in self.op.attributes else 1)
        contents = rng.choice(
            (*words[1:2], samples.register(rng), samples.floating(rng, 32))
        )
        size = rng.choice((4, 8))
        window[at : at + size] = contents.to_bytes(8, "little")[:size]
        if words:
            words[0] = 0
            operands = {
                slot.name: word
                for slot, word in zip(self.registers, words, strict=True)
            }
            operands[self.memory_name] = self.memory
            offset = (
                self.live.evaluate(self.address, bindings | operands)
                if self.address
                else 0
            )
            words[0] = (WINDOW + at - offset) % (1 << 64)
        return bytes(window)

    def expected(self, meaning, inputs):
        if self.memory_name:
            self.memory[WINDOW:] = inputs[self.memory_name]
            inputs = inputs | {self.memory_name: self.memory}
        result = self.live.evaluate(meaning, inputs)
        parts = list(result) if len(self.parts) > 1 else [result]
        for index, of in enumerate(self.parts):
            if isinstance(of, types.RecordType):
                parts[index] = {name: getattr(parts[index], name) for name in of.fields}
        parts = [
            x
            for x, of in zip(parts, self.parts, strict=True)
            if of not in (types.MEM, types.VOID)
        ]
        # Memory is compared even where the result has none: a load must not write.
        return [*parts, bytes(self.memory[WINDOW:])] if self.memory_name else parts

    def observed(self, state):
        parts = []
        for index, of in enumerate(self.parts):
            if self.op.is_block:
                parts.append(bool(state.taken))
            elif isinstance(of, types.RecordType):
                floats = any(float_bits(slot.type) for slot in self.registers)
                readings = self.machine.flags(state.flags, floats)
                parts.append({name: readings[name] for name in of.fields})
            elif of is types.FLOAT32:
                parts.append(self.machine.read_float32(state.float_out))
            elif of is types.FLOAT64:
                parts.append(state.float_out)
            elif isinstance(of, types.IntType):
                parts.append(state.carry if index else state.out)
        return [*parts, state.memory] if self.memory_name else parts

    def mismatches(self, meaning):
        """Yield the cases in which `meaning` differs from qemu in a bit that it defines."""
        nan_bits = float_bits(self.parts[0]) if computes_floats(meaning) else 0
        for inputs, state in zip(self.inputs, self.outputs, strict=True):
            wanted, got = self.expected(meaning, inputs), self.observed(state)
            if wanted == got:
                continue
            if nan_bits and all(samples.is_nan(x[0], nan_bits) for x in (wanted, got)):
                continue
            with mock.patch.object(arith, "JUNK", ~arith.JUNK):
                otherwise = self.expected(meaning, inputs)
            if not all(map(agree, got, wanted, otherwise)):
                yield Mismatch(self.snippets[state.snippet], inputs, wanted, got)


def agree(got, wanted, otherwise):
    """Compare where the meaning gives the same whatever `undefined` is."""
    if type(got) is int:
        return not (got ^ wanted) & ~(wanted ^ otherwise)
    if type(got) is dict:
        return all(got[flag] in (wanted[flag], otherwise[flag]) for flag in got)
    return got in (wanted, otherwise)
