"""The kinds that a value in a rule may have, as far as its neighbours tell.

This finds what is wrong for every choice of widths. The prover tries each choice.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice, product
from typing import TypeAlias

from dslc import limits
from dslc.model.declarations import Instance, OpDecl
from dslc.model.structural import COPY, MAKE_TUPLE, PHI, SELECTORS
from dslc.ssa import kinds
from dslc.ssa.kinds import ANY, Kind
from dslc.ssa.types import Type

Shape: TypeAlias = tuple[Kind, ...]
ANYTHING: Shape = (ANY,)


def fits(given: Shape, wanted: Shape) -> bool:
    return given == wanted or any(w.accepts(g) for w in wanted for g in given)


def describe(shape: Shape) -> str:
    return " or ".join(kind.name for kind in shape)


def narrowed(shape: Shape, other: Shape) -> Shape:
    """What is known of a value that is both; empty if it cannot be."""
    if shape == ANYTHING or (fits(other, shape) and any(k.bases for k in other)):
        return other
    return tuple(k for k in shape if fits((k,), other) or fits(other, (k,)))


def of_type(of: Type) -> Shape:
    """Flags of any kind share one type, so that says nothing of the kind."""
    if of.parts:
        return (kinds.tuple_of(*(of_type(part)[0] for part in of.parts)),)
    if of.category == "opaque":
        return (kinds.opaque(of.name),)
    return tuple(kind for kind in kinds.BASIC if kind.holds(of)) or ANYTHING


def results(instances: Sequence[Instance]) -> Shape:
    if len(instances) == 1:
        return (instances[0].result.kind,)
    return tuple(dict.fromkeys(instance.result.kind for instance in instances))


def operands(instances: Sequence[Instance], position: int) -> Shape:
    position = min(position, len(instances[0].operands) - 1)
    if len(instances) == 1:
        return (instances[0].operands[position].kind,)
    return tuple(dict.fromkeys(i.operands[position].kind for i in instances))


def taking(
    instances: Sequence[Instance], position: int, given: Shape
) -> list[Instance]:
    return [i for i in instances if fits(given, operands((i,), position))]


def giving(instances: Sequence[Instance], wanted: Shape) -> list[Instance]:
    return [i for i in instances if fits((i.result.kind,), wanted)]


def structural_result(op: OpDecl, args: Sequence[Shape]) -> Shape | None:
    """The result of a structural op follows from its operands. Empty if they are wrong."""
    if op in SELECTORS:
        if ANY in args[0]:
            return ANYTHING
        index = SELECTORS[op]
        return tuple(kind.parts[index] for kind in args[0] if len(kind.parts) > index)
    if op is MAKE_TUPLE and args:
        choices = list(islice(product(*args), limits.INSTANCES + 1))
        if len(choices) <= limits.INSTANCES:
            return tuple(kinds.tuple_of(*parts) for parts in choices)
    if op is COPY or op is PHI:
        return next((arg for arg in args if arg != ANYTHING), None)
    return None
