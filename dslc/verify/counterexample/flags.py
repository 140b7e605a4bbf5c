"""Finds a compare of two plain numbers that gives some flags."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

from dslc.model import types
from dslc.model.targets import TargetModel
from dslc.model.types import ExprType, FloatType, IntType, RecordType
from dslc.ssa import arith
from dslc.verify.counterexample.concrete import live_target


def as_compare(target: TargetModel, of: RecordType, flags: Any) -> str | None:
    """Write flags as `(CMP 1 2)`, if an op of the target gives them so."""
    return _compares(target, of).get(_visible(target, of, flags))


def _visible(target: TargetModel, of: RecordType, flags: Any) -> tuple[Any, ...]:
    ghosts = target.scope.dialect.ghost_fields
    pairs = zip(of.fields, flags, strict=False)
    return tuple(value for name, value in pairs if name not in ghosts)


def _samples(of: ExprType) -> Iterator[tuple[str, int]]:
    if isinstance(of, FloatType):
        for text in ("0.0", "1.0", "NaN"):
            yield text, arith.encode(float(text), of.bits)
    elif isinstance(of, IntType):
        top = 1 << of.bits - 1
        for n in (0, 1, -1, 2, top - 1, -top):
            yield str(n) if abs(n) < 3 else f"{abs(n):#x}", (
                n if of.signed else n % (2 * top)
            )


@lru_cache(maxsize=16)
def _compares(target: TargetModel, of: RecordType) -> dict[tuple[Any, ...], str]:
    found: dict[tuple[Any, ...], str] = {}
    for op in target.scope.ops.values():
        made, *others = op.instances
        if others or op.auxint or op.aux or len(made.operands) != 2 or made.requires:
            continue
        if (
            made.meaning
            and types.assignable(made.result.type, of)
            and not op.uses("undefined")
        ):
            x, y = made.operands
            for (left, a), (right, b) in product(_samples(x.type), _samples(y.type)):
                flags = live_target(target).evaluate(
                    made.meaning, {x.name: a, y.name: b}
                )
                found.setdefault(_visible(target, of, flags), f"({op} {left} {right})")
    return found
