"""A pattern, in one ordering, as a flat list of tests."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from dslc.match.orderings import orderings
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Const, Expr, Var
from dslc.model.rules import Operand, Pattern, Rule

Path: TypeAlias = tuple[int, ...]  # operand positions, from the root down
Part: TypeAlias = Literal["value", "op", "count", "type", "auxint", "aux"]


class Place(NamedTuple):
    path: Path
    part: Part


class Equals(NamedTuple):
    """Two such tests of one place exclude each other if their values differ."""

    place: Place
    value: OpDecl | Const | int


class AtLeast(NamedTuple):
    place: Place
    number: int


class Same(NamedTuple):
    place: Place
    other: Place
    binds: Var | None  # what both hold, unless they are values


Test: TypeAlias = Equals | AtLeast | Same


class Row(NamedTuple):
    rule: Rule
    tests: tuple[Test, ...]  # each can be made once those before it hold
    bindings: dict[str, Place]
    computed: tuple[tuple[Place, Expr], ...]  # attributes that must equal an expression

    @property
    def always_fires(self) -> bool:
        """Whether passing its tests is enough."""
        return not (self.computed or self.rule.conditions or self.rule.homes())


def rows_of(rules: Iterable[Rule]) -> list[Row]:
    return [row for rule in rules for row in _reachable_rows(rule)]


def _reachable_rows(rule: Rule) -> list[Row]:
    """If the tests alone decide, an ordering that repeats another's is never reached."""
    rows = [_row(rule, pattern) for pattern in orderings(rule)]
    if len(rows) == 1 or not rows[0].always_fires:
        return rows
    distinct: dict[frozenset[Test], Row] = {}
    for row in rows:
        distinct.setdefault(frozenset(row.tests), row)
    return list(distinct.values())


def _row(rule: Rule, pattern: Pattern) -> Row:
    tests: list[Test] = []
    repeats: list[Test] = []
    bindings: dict[str, Place] = {}
    computed: list[tuple[Place, Expr]] = []

    def bind(name: str, place: Place, payload: Var | None = None) -> None:
        first = bindings.setdefault(name, place)
        if first is not place:
            repeats.append(Same(first, place, payload))

    def visit(node: Pattern | Operand, path: Path) -> None:
        if node.name:
            bind(node.name, Place(path, "value"))
        if isinstance(node, Operand):
            return
        tests.append(Equals(Place(path, "op"), node.op))
        if node.op.variadic and (node.args or not node.rest):
            test = AtLeast if node.rest else Equals
            tests.append(test(Place(path, "count"), len(node.args)))
        for part, attribute in zip(
            _PARTS, (node.type, node.auxint, node.aux), strict=True
        ):
            if isinstance(attribute, Var):
                bind(attribute.name, Place(path, part), attribute)
            elif isinstance(attribute, Const):
                tests.append(Equals(Place(path, part), attribute))
            elif attribute:
                computed.append((Place(path, part), attribute))
        for i, arg in enumerate(node.args):
            visit(arg, (*path, i))

    visit(pattern, ())
    return Row(rule, (*tests, *repeats), bindings, tuple(computed))


_PARTS: tuple[Part, ...] = ("type", "auxint", "aux")
