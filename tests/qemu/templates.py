"""Fills in an op's `asm` clause."""

import re
from functools import cache

from dslc.model import types
from dslc.ssa import arith
from tests.support import check_expression

CARRY = "ca"  # the name of an operand that is XER.CA
# The number of each scratch register, and its bits if it is a float.
SCRATCH = {"tmp": (5, 0), "tmp2": (6, 0), "ftmp": (5, 64)}


def float_bits(of):
    return of.bits if isinstance(of, types.FloatType) else 0


class Template:
    """The result is in register 0, and the operands in `registers` count from 1."""

    def __init__(self, machine, live, op):
        self.machine, self.live, self.op = machine, live, op
        (self.instance,) = op.instances
        result = self.instance.result.type
        self.parts = result.parts if isinstance(result, types.TupleType) else (result,)
        self.registers = [
            slot for slot in self.instance.operands
            if isinstance(slot.type, types.IntType | types.FloatType) and slot.name != CARRY
        ]  # fmt: skip
        self.registers.sort(key=lambda slot: slot.name != "p")  # an address is first

    def fill(self, payload, asm=None, taken="taken"):
        registers = {"out": (0, float_bits(self.parts[0])), **SCRATCH}
        for number, slot in enumerate(self.registers, 1):
            registers[slot.name] = number, float_bits(slot.type)

        def fill(found):
            name, _, view = found[1].partition(":")
            if name in registers:
                return self.machine.register(*registers[name], view)
            if name == "taken":
                return taken
            expr = placeholder(found[1], self.op, self.live)
            value = self.live.evaluate(expr, payload)
            bits = float_bits(expr.type)
            return str(arith.decode(value, bits) if bits else value)

        return re.sub(r"\{([^{}]*)\}", fill, asm or self.op.asm)


@cache
def placeholder(text, op, live):
    declared = {p.name: p.type for p in (op.auxint, op.aux) if p}
    return check_expression(text, live.model.scope, declared)
