"""The machines that only `verify --go` knows, for the comparison with hardware."""

import itertools
import platform
from functools import cache

from dslc.model import types
from dslc.project.live import LiveTarget
from tests.evaluator import Evaluator
from tests.qemu.comparison import Trial
from tests.qemu.machines import Machine
from tests.support import ROOT, model_of

CF, PF, ZF, SF, OF = (1 << bit for bit in (0, 2, 6, 7, 11))


class AMD64(Machine):
    name = "AMD64"
    triple = "x86_64-linux-gnu"
    assembler = ()
    qemu = () if platform.machine() == "x86_64" else ("qemu-x86_64", "-cpu", "max")
    jump = "jmp"
    flag_words = tuple(
        map(sum, itertools.product(*((0, flag) for flag in (CF, PF, ZF, SF, OF))))
    )

    def register(self, number, float_bits, view):
        return f"xmm{number}" if float_bits else f"r{8 + number}{view.strip('q')}"

    def flags(self, word, after_float_compare):
        c, p, z, s, o = (bool(word & flag) for flag in (CF, PF, ZF, SF, OF))
        return {
            "eq": z,
            "lt": s != o,
            "gt": not z and s == o,
            "ltu": c,
            "gtu": not c and not z,
            "unordered": p,
            "overflow": o,
        }

    def hold_float32(self, pattern, junk):
        return junk >> 32 << 32 | pattern

    def read_float32(self, word):
        return word % (1 << 32)


class RISCV64(Machine):
    name = "RISCV64"
    triple = "riscv64-linux-gnu"
    assembler = ("-march=rv64g_zba_zbb",)
    qemu = ("qemu-riscv64",)
    jump = "j"
    BOX = 0xFFFFFFFF << 32  # the ones above a float32

    def register(self, number, float_bits, view):
        return f"{'f' if float_bits else 'x'}{18 + number}"

    def hold_float32(self, pattern, junk):
        return self.BOX | pattern

    def read_float32(self, word):
        """A register without the ones keeps upper bits, and so equals no float32."""
        return word ^ self.BOX


MACHINES = {machine.name: machine for machine in (AMD64(), RISCV64())}


@cache
class GoEvaluator(Evaluator):
    """A machine's own ops over the generic target, which needs no Go tree."""

    def __init__(self, name):
        files = sorted((ROOT / "rules/go" / name).glob("*.ops"))
        texts = (file.read_text("utf-8") for file in files if file.stem != "passes")
        self.model = model_of("\n".join(texts), extends="generic")
        self.live = LiveTarget(self.model)
        self.config = self.live.target().config


class NarrowTrial(Trial):
    """A trial of an op whose result may be a bool, or only the low bits of its register."""

    def expected(self, meaning, inputs):
        parts = super().expected(meaning, inputs)
        return [int(part) if type(part) is bool else part for part in parts]

    def observed(self, state):
        parts = super().observed(state)
        if self.op.is_block:
            return parts
        for index, of in enumerate(self.parts):
            if of is types.BOOL:
                parts.insert(index, state.out & 0xFF)
            elif isinstance(of, types.IntType):
                parts[index] = (parts[index] - of.min) % (1 << of.bits) + of.min
        return parts
