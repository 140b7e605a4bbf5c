"""Poison, as the interpreter holds it and passes it on."""

from __future__ import annotations

from typing import Any, NoReturn

from dslc.errors import InvariantError
from dslc.ssa.kinds import MEM
from dslc.ssa.meanings import Evaluator
from dslc.ssa.ops import SELECTORS, Copy, MakeResult, MakeTuple, Op


class _Poison:
    def __repr__(self) -> str:
        return "poison"


POISON: Any = _Poison()


class Poisoned(Exception):
    """A meaning has reached `poison`."""


def poison() -> NoReturn:
    raise Poisoned


def is_poison(held: Any) -> bool:
    """Whether a value, or any part of a tuple, is poison."""
    return held is POISON or (type(held) is tuple and any(map(is_poison, held)))


def with_poison(op: Op, evaluate: Evaluator) -> Evaluator:
    """Return an evaluator that takes and gives poison."""
    if op in (Copy, MakeTuple, MakeResult):
        return evaluate
    if op in SELECTORS:
        return lambda auxint, aux, x: x if x is POISON else evaluate(auxint, aux, x)
    result = op.signatures[0].result
    acts = op.effect or op.pinned or op.successors is not None
    tolerates = not (acts or op.faults or MEM in (result, *result.parts))

    def run(auxint: Any, aux: Any, *operands: Any) -> Any:
        if not op.lazy and any(map(is_poison, operands)):
            if tolerates:
                return POISON
            raise InvariantError(f"undefined behaviour: `{op}` was given poison")
        try:
            return evaluate(auxint, aux, *operands)
        except Poisoned:
            return POISON

    return run
