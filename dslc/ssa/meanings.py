"""The evaluators of a target's ops, as a generated module registers them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from dslc.ssa.ops import Op

# Takes the auxint, the aux, and then the operands.
Evaluator = Callable[..., Any]
_E = TypeVar("_E", bound=Evaluator)


class Meanings:
    def __init__(self) -> None:
        self.evaluators: dict[tuple[Op, int], Evaluator] = {}

    def of(self, op: Op, signature: int = 0) -> Callable[[_E], _E]:
        """Register the evaluator for `op.signatures[signature]`."""

        def register(evaluator: _E) -> _E:
            self.evaluators[op, signature] = evaluator
            return evaluator

        return register
