"""What the solver is given besides a goal."""

from __future__ import annotations

from dataclasses import dataclass, field

import z3

from dslc.smt.memory import Overlap
from dslc.smt.terms import Bits, Formula


@dataclass(eq=False, kw_only=True)
class Problem:
    """Variables, what is assumed of them, and the roles that tactics go by."""

    effort: int = 1  # multiplies the solver's limits of work
    assumptions: list[Formula] = field(default_factory=list)
    inputs: list[z3.ExprRef] = field(default_factory=list)  # every variable
    payloads: list[Bits] = field(default_factory=list)  # those known when a rule fires
    floats: list[Bits] = field(default_factory=list)  # those that are a float's bits
    bfloats: list[Bits] = field(default_factory=list)  # the bfloat16s among those
    integers: list[z3.ArithRef] = field(default_factory=list)  # those with no bound
    overlaps: list[Overlap] = field(default_factory=list)  # see `memory.Unknown`
    models: list[z3.ModelRef] = field(default_factory=list)  # met along the way

    def bits(self, width: int, name: str = "") -> Bits:
        self.inputs.append(z3.BitVec(f"{name}!{len(self.inputs)}", width))
        return self.inputs[-1]

    def boolean(self, name: str = "") -> Formula:
        self.inputs.append(z3.Bool(f"{name}!{len(self.inputs)}"))
        return self.inputs[-1]

    def integer(self, name: str = "") -> z3.ArithRef:
        self.integers.append(z3.Int(f"{name}!{len(self.inputs)}"))
        self.inputs.append(self.integers[-1])
        return self.inputs[-1]

    def intermediates(self) -> list[Bits]:
        """Words computed on the way to a goal. Two of them may turn out to be equal."""
        return []
