"""What the qemu test knows of each machine: its tools, its registers and its flags.

Nothing here is read from the ops under test.
"""

from pathlib import Path
from types import MappingProxyType

from dslc.ssa import arith


class Machine:
    jump = "b"
    flag_words = range(16)

    def driver(self, suffix=""):
        return Path(__file__).with_name(f"{self.name}{suffix}.s").read_text("utf-8")


class ARM64(Machine):
    name = "ARM64"
    triple = "aarch64-linux-gnu"
    assembler = ("-march=armv8.1-a",)
    qemu = ("qemu-aarch64",)
    options = MappingProxyType({})
    register_forms = MappingProxyType({})  # they have the immediate forms' names

    def register(self, number, float_bits, view):
        """Name a register. 0 is the result, and operands count from 1."""
        return f"{view or {0: 'x', 32: 's', 64: 'd'}[float_bits]}{number}"

    def flags(self, nzcv, after_float_compare):
        n, z, c, v = (bool(nzcv & bit) for bit in (8, 4, 2, 1))
        return {
            "eq": z,
            "lt": n != v,
            "gt": not z and n == v,
            "ltu": not c,
            "gtu": c and not z,
            "unordered": after_float_compare and nzcv == 0b0011,
            "negative": n,
            "carry": c,
        }

    def hold_float32(self, pattern, junk):
        return junk >> 32 << 32 | pattern

    def read_float32(self, word):
        return word % (1 << 32)


class PPC64(Machine):
    name = "PPC64"
    triple = "powerpc64le-linux-gnu"
    register_forms = MappingProxyType(
        {"addi": "add", "subfic": "subfc", "mulli": "mulld", "ori": "or", "xori": "xor"}
    )

    def __init__(self, power=10):
        self.assembler = (f"-mpower{power}",)
        self.qemu = ("qemu-ppc64le", "-cpu", f"power{power}")
        self.options = {"power": power}

    def register(self, number, float_bits, view):
        return str(14 + number)

    def flags(self, cr0, after_float_compare):
        lt, gt, eq, last = (bool(cr0 & bit) for bit in (8, 4, 2, 1))
        return {"less": lt, "greater": gt, "equal": eq, "unordered": last}

    def hold_float32(self, pattern, junk):
        return arith.widen_float32(pattern)

    def read_float32(self, word):
        """A register that holds no exact float32 is given whole, and so equals none."""
        pattern = arith.narrow_float32(word)
        return pattern if arith.widen_float32(pattern) == word else word


MACHINES = {machine.name: machine for machine in (ARM64(), PPC64())}
