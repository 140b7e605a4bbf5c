"""A pattern as a flat list of tests."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from dslc.match.orderings import orderings
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Const, Expr, Var
from dslc.model.rules import Operand, Pattern, Rule, swappable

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


class Either(NamedTuple):
    """One of two operands that may swap has this op."""

    place: Place
    other: Place
    value: OpDecl


Test: TypeAlias = Equals | AtLeast | Same | Either


def paths_of(test: Test) -> tuple[Path, ...]:
    if isinstance(test, Same | Either):
        return test.place.path, test.other.path
    return (test.place.path,)


class Row(NamedTuple):
    """A rule in one ordering, or with `swaps` in all of them."""

    rule: Rule
    tests: tuple[Test, ...]  # each can be made once those before it hold
    bindings: dict[str, Place]
    computed: tuple[tuple[Place, Expr], ...]  # attributes that must equal an expression
    nodes: dict[Path, Pattern | Operand]
    swaps: tuple[Path, ...] = ()  # nodes to try in both orders, the outermost first
    ordered: tuple[Test, ...] = ()  # further tests, which depend on those orders

    @property
    def always_fires(self) -> bool:
        """Whether passing `tests` is enough."""
        rule = self.rule
        return not (self.ordered or self.computed or rule.conditions or rule.homes())

    def loops_around(self, *paths: Path) -> int:
        """How many of `swaps` must be chosen before the values at `paths` are known."""
        if not self.swaps:
            return 0
        moved = {p[:i] for p in paths for i, position in enumerate(p) if position < 2}
        return max((i for i, s in enumerate(self.swaps, 1) if s in moved), default=0)

    def due(self, loops: int) -> list[Test]:
        """The tests that can be made once so many of `swaps` are chosen, and no sooner."""
        return [t for t in self.ordered if self.loops_around(*paths_of(t)) == loops]

    def decider(self, swap: int) -> Equals | None:
        """The test of an op that settles the order at `swaps[swap]`, if no loop is needed."""
        path, due = self.swaps[swap], self.due(swap + 1)
        pair = Place((*path, 0), "op"), Place((*path, 1), "op")
        ops = [test for test in due if isinstance(test, Equals) and test.place in pair]
        if len(ops) == 2 and ops[0].value is not ops[1].value:
            return ops[1]  # at most one order fits
        is_last = swap + 1 == len(self.swaps) and self._replace(ordered=()).always_fires
        return ops[0] if is_last and len(ops) == len(due) == 1 else None


def rows_of(rules: Iterable[Rule]) -> list[Row]:
    return [row for rule in rules for row in _reachable_rows(rule)]


def merged_rows(rule: Rule) -> list[Row]:
    """One row for all orderings, unless the rule is so simple that a loop would slow it."""
    row, names = _row(rule, rule.pattern), {node.name for node in swappable(rule)}
    if not names:
        return [row]
    if len(names) == 1 and row.always_fires:
        rows = _reachable_rows(rule)
        if len(rows) == 1 or all(len(path) < 2 for path in row.nodes):
            return rows
    patterns = {p: node for p, node in row.nodes.items() if isinstance(node, Pattern)}
    row = row._replace(swaps=tuple(p for p in patterns if patterns[p].name in names))
    tests = [test for test in row.tests if not row.loops_around(*paths_of(test))]
    for path in row.swaps:
        if not row.loops_around(path):
            first, second = (Place((*path, i), "op") for i in (0, 1))
            ops = [patterns[p.path].op for p in (first, second) if p.path in patterns]
            if len(ops) == 2 and ops[0] is ops[1]:
                tests += Equals(first, ops[0]), Equals(second, ops[0])
            else:
                tests += (Either(first, second, op) for op in ops)
    ordered = tuple(test for test in row.tests if test not in tests)
    return [row._replace(tests=tuple(tests), ordered=ordered)]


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
    nodes: dict[Path, Pattern | Operand] = {}

    def bind(name: str, place: Place, payload: Var | None = None) -> None:
        first = bindings.setdefault(name, place)
        if first is not place:
            repeats.append(Same(first, place, payload))

    def visit(node: Pattern | Operand, path: Path) -> None:
        nodes[path] = node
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
    return Row(rule, (*tests, *repeats), bindings, tuple(computed), nodes)


_PARTS: tuple[Part, ...] = ("type", "auxint", "aux")
