"""What the runtime raises, besides the exceptions of `dslc.errors`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from dslc.errors import DslcError, InvariantError, Panic
from dslc.ssa.ir import Node


class Fault(NamedTuple):
    code: str
    node: Node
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


def explained(error: Exception, place: str) -> DslcError:
    """Return the exception to raise instead of `error`, which arose at `place`.

    Generated code leaves the checks of `/`, `%`, `<<` and `>>` to Python, which is faster.
    """
    at = f"(at {place})"
    if notes := getattr(error, "__notes__", None):  # generated code has named an extern
        return DslcError(f"{type(error).__name__}: {error}, {notes[-1]} {at}")
    match error:
        case Panic() | InvariantError():
            return type(error)(f"{error} {at}")
        case DslcError():
            return DslcError(f"{error} {at}")
        case ZeroDivisionError():
            return Panic(f"division by zero {at}")
        case ValueError(args=("negative shift count",)):
            return Panic(f"negative shift count {at}")
        case IndexError():
            return Panic(f"index out of range {at}")
    return DslcError(f"{type(error).__name__}: {error} {at}")
