"""What the runtime raises, besides the exceptions of `dslc.errors`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from dslc.errors import DslcError
from dslc.ssa.ir import Block, Value


class Fault(NamedTuple):
    code: str
    node: Value | Block
    message: str


class InvalidFunction(DslcError):
    """A function is not well-formed SSA."""

    def __init__(self, heading: str, faults: Iterable[Fault]) -> None:
        self.faults = tuple(faults)
        lines = [f"  {fault.node}: {fault.message}" for fault in self.faults]
        super().__init__("\n".join([f"{heading}:", *lines]))


class NotLowered(InvalidFunction):
    """Ops are left that the machine does not have."""


class RewriteLoop(DslcError):
    """A pass does not reach a fixpoint. `rules` are those that fired last."""

    def __init__(self, pass_name: str, function: str, rules: Iterable[str]) -> None:
        self.pass_name = pass_name
        self.rules = tuple(rules)
        heading = f"pass `{pass_name}` loops on {function}; these rules keep firing:"
        super().__init__("\n  ".join([heading, *self.rules]))


class StepLimit(DslcError):
    """The interpreted function ran for too long."""
