"""A small graph with its inputs, on which a rule is tested."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from dslc.hosts.evaluation.tensors import Data

INPUT = "an input"


@dataclass(frozen=True, slots=True, eq=False)
class Leaf:
    data: Data
    form: str = INPUT  # how the graph holds it: one of its evaluator's forms
    unknown: frozenset[int] = frozenset()  # the axes whose sizes the graph does not say
    is_free: bool = True  # whether other contents would do as well


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    op: str
    attributes: Mapping[str, Any]  # as they are declared, so floats are bit patterns
    operands: tuple[Value, ...]
    data: Data
    part: int | None = None  # if it only selects one of its operand's results


Value: TypeAlias = Leaf | Node


@dataclass(frozen=True, slots=True, eq=False)
class Graph:
    values: Mapping[str, Value]  # by the rule's names; one may have several
    root: Value
    setting: Any  # one of its evaluator's
    shared: tuple[Value, ...] = ()  # those with users outside the match

    def ordered(self) -> list[Value]:
        """Each value once, operands first."""
        return list(dict.fromkeys(self.values.values()))


def under(value: Value) -> Iterator[Value]:
    """The value and all that it is computed from."""
    yield value
    for operand in value.operands if isinstance(value, Node) else ():
        yield from under(operand)
