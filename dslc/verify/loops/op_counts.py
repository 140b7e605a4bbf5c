"""How many of each op a rule uses up and makes, which rules out most cycles cheaply.

A tally is one integer with a byte for each op, and a set of ops has the top bits of
their bytes. So adding two tallies, or finding their deficits, takes one step.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from dslc.match.index import RuleIndex
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Var
from dslc.model.rules import Build, Operand, Pattern, Result, Rule
from dslc.verify.inputs.term_graph import builds_of

_LARGEST = 30  # four such counts fit a signed byte


class Reach(NamedTuple):
    """The sets of ops that some rules may add to, and that they may build at all."""

    adds: int = 0
    builds: int = 0


def either(reaches: Iterable[Reach]) -> Reach:
    return Reach(*(reduce(or_, sets) for sets in zip(*reaches, strict=True)))


def add(first: int | None, second: int | None) -> int | None:
    return None if first is None or second is None else first + second


class OpCounts:
    def __init__(self, index: RuleIndex) -> None:
        self._by_root = index.by_root
        rules = (rule for group in index.by_root.values() for rule in group)
        parts = (part.op for rule in rules for part in rule.parts())
        self._unit = {op: 1 << 8 * i for i, op in enumerate(dict.fromkeys(parts))}
        self._every_op = sum(self._unit.values()) << 7
        self.tally, self.of_op = cache(self._tally), cache(self._of_op)

    def only(self, op: OpDecl) -> int:
        return self._unit[op] << 7

    def deficits(self, tally: int | None) -> int:
        """The ops that a tally has too few of."""
        return 0 if tally is None else ~(tally + self._every_op) & self._every_op

    def _tally(self, rule: Rule) -> int | None:
        """None if the rule copies an operand, which may hold any ops."""
        named = {node.name: node for node in rule.pattern.walk()}
        change: Counter[OpDecl | str] = Counter()
        built: set[Build] = set()

        def count(part: Pattern | Operand | Result, sign: int) -> None:
            if isinstance(part, Var | Operand) and part.name:
                if part.name not in named:
                    change[part.name] += sign
                    return
                part = named[part.name]
            if isinstance(part, Build):
                if part in built:
                    change[""] += 1  # a shared new value is a copy too
                    return
                built.add(part)
            if isinstance(part, Pattern | Build):
                change[part.op] += sign
                for arg in part.args:
                    count(arg, sign)

        count(rule.pattern, -1)
        count(rule.result, 1)
        if any(
            n > (0 if isinstance(key, str) else _LARGEST) for key, n in change.items()
        ):
            return None
        ops = ((op, n) for op, n in change.items() if isinstance(op, OpDecl))
        return sum(self._unit[op] * max(n, -_LARGEST) for op, n in ops)

    def after(self, rule: Rule, steps: int) -> Reach:
        """For so many `steps` on what the rule builds."""
        return either(self.of_op(build.op, steps) for build in builds_of(rule))

    def _of_op(self, op: OpDecl, steps: int) -> Reach:
        """For so many `steps`, starting on a value of `op`."""
        found = [Reach(0, self.only(op))]
        for rule in self._by_root.get(op, ()) if steps else ():
            tally = self.tally(rule)
            adds = self._every_op if tally is None else self.deficits(-tally)
            found += Reach(adds), self.after(rule, steps - 1)
        return either(found)
