"""The shape of an input, filled in as rules ask for more of it. No solver is used."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from dslc.model.declarations import OpDecl
from dslc.model.expressions import Const, Expr, Var
from dslc.model.rules import ROOT_VALUE, Build, Operand, Pattern, Rule
from dslc.model.types import BIGINT, GenericInt

ROOT = 0

builds_of = lru_cache(maxsize=1 << 15)(Rule.builds)


class Shape(NamedTuple):
    op: OpDecl
    args: tuple[int, ...]
    auxint: Const | None = None  # None if it is not known


def name_of(cell: int) -> str:
    """What `TermGraph.as_rule` calls a cell."""
    return ROOT_VALUE if cell == ROOT else f"%{cell}"


@dataclass(slots=True)
class TermGraph:
    """Values, numbered. A cell has a shape, stands for another cell, or is still open.

    Of the input's cells, only the root is ever rewritten: the driver has settled the rest.
    """

    cells: list[Shape | int | None]
    made: frozenset[int] = frozenset()  # those that a rule has built or rewritten
    start: Shape | None = None  # the root before its first rewrite

    @classmethod
    def of(cls, pattern: Pattern) -> TermGraph:
        graph = cls([None])
        graph._narrow(pattern, ROOT, {})
        return graph

    def narrowed(
        self, pattern: Pattern, cell: int
    ) -> tuple[TermGraph, dict[str, int]] | None:
        """Return a copy in which the pattern matches at `cell`, and the cell of each name.

        A payload's name gets the cell that holds it.
        """
        if not self.may_match(pattern, cell):
            return None
        fuller = TermGraph(self.cells.copy(), self.made, self.start)
        names: dict[str, int] = {}
        return (fuller, names) if fuller._narrow(pattern, cell, names) else None

    def find(self, cell: int) -> int:
        while type(held := self.cells[cell]) is int:
            cell = held
        return cell

    def shape(self, cell: int) -> Shape | None:
        held = self.cells[cell]
        return self.shape(held) if isinstance(held, int) else held

    def fixed(self) -> int:
        """How many of the input's cells are no longer open."""
        return len(self.cells) - self.cells.count(None) - len(self.made)

    def may_match(self, pattern: Pattern, cell: int) -> bool:
        """A quick test of ops and constants, which changes nothing."""
        shape = self.shape(cell)
        if shape is None:
            return True
        if shape.op is not pattern.op:
            return False
        wanted = pattern.auxint
        if (
            shape.auxint
            and type(wanted) is Const
            and shape.auxint.value != wanted.value
        ):
            return False
        for arg, below in zip(pattern.args, shape.args, strict=False):
            if type(arg) is Pattern and not self.may_match(arg, below):
                return False
        return True

    def _narrow(
        self, node: Pattern | Operand, cell: int, names: dict[str, int]
    ) -> bool:
        cell = self.find(cell)
        if node.name and not self._merge(names.setdefault(node.name, cell), cell):
            return False
        if isinstance(node, Operand):
            return True
        cell = self.find(cell)
        constant = node.auxint if isinstance(node.auxint, Const) else None
        shape = self.shape(cell)
        if shape is None:
            if cell in self.made:
                return False
            first, count = len(self.cells), len(node.args) or node.rest
            self.cells += [None] * count
            shape = Shape(node.op, tuple(range(first, first + count)), constant)
        else:
            extra = len(shape.args) - len(node.args)
            if shape.op is not node.op or extra < 0 or (extra and not node.rest):
                return False
            if constant and shape.auxint not in (None, constant):
                return False
            shape = Shape(shape.op, shape.args, constant or shape.auxint)
        self.cells[cell] = shape
        if isinstance(node.auxint, Var):
            names.setdefault(node.auxint.name, cell)
        pairs = zip(node.args, shape.args, strict=False)
        return all(self._narrow(arg, below, names) for arg, below in pairs)

    def _merge(self, one: int, other: int) -> bool:
        """Make two cells one value. A new value is never the same as another."""
        one, other = self.find(one), self.find(other)
        if one == other:
            return True
        if one in self.made or other in self.made:
            return False
        if self._reaches(one, other) or self._reaches(other, one):
            return False
        first, second = self.shape(one), self.shape(other)
        if first is None or second is None:
            gone, kept = (other, one) if second is None else (one, other)
            self.cells[gone] = kept
            return True
        if first.op is not second.op or len(first.args) != len(second.args):
            return False
        if first.auxint and second.auxint and first.auxint != second.auxint:
            return False
        self.cells[other] = one
        return all(map(self._merge, first.args, second.args))

    def _reaches(self, user: int, used: int) -> bool:
        shape = self.shape(user)
        below = map(self.find, shape.args if shape else ())
        return any(arg == used or self._reaches(arg, used) for arg in below)

    def rewrite(self, rule: Rule, cell: int, names: dict[str, int]) -> list[int]:
        """Fire a rule that `narrowed` has matched. Return a cell for each of its builds."""
        self.start = self.start or self.shape(ROOT)
        first = len(self.cells)
        built: dict[Build, int] = {}

        def operand(part: Build | Expr) -> int:
            if isinstance(part, Build):
                return built[part]
            if isinstance(part, Var):
                return names[part.name]
            self.cells.append(None)  # a value that an expression finds has no known op
            return len(self.cells) - 1

        for build in builds_of(rule):
            args = tuple(map(operand, build.args))
            shape = Shape(build.op, args, self._constant(build.auxint, names))
            if build is rule.result:
                built[build], self.cells[cell] = cell, shape
            else:
                built[build] = len(self.cells)
                self.cells.append(shape)
        if not built:
            self.cells[cell] = operand(rule.result)
        self.made = self.made.union((cell,), range(first, len(self.cells)))
        return list(built.values())

    def _constant(self, auxint: Expr | None, names: dict[str, int]) -> Const | None:
        if isinstance(auxint, Var) and auxint.name in names:
            source = self.shape(names[auxint.name])
            return source.auxint if source else None
        if isinstance(auxint, Const) and isinstance(auxint.type, GenericInt):
            return Const(BIGINT, auxint.value) if auxint.value == 0 else None
        return auxint if isinstance(auxint, Const) else None

    def as_rule(self, like: Rule) -> Rule:
        """A rule with no condition, whose pattern is the input."""
        written: set[int] = set()

        def pattern(cell: int, shape: Shape) -> Pattern:
            written.add(cell)
            args = tuple(operand(self.find(arg)) for arg in shape.args)
            return Pattern(shape.op, name_of(cell), None, shape.auxint, None, args)

        def operand(cell: int) -> Pattern | Operand:
            shape = None if cell in written else self.shape(cell)
            return pattern(cell, shape) if shape else Operand(name_of(cell))

        root = self.start or self.shape(ROOT)
        assert root
        return replace(like, pattern=pattern(ROOT, root), conditions=(), widths=())
