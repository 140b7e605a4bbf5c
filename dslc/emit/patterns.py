"""How generated code reads the IR, and matches what a tree leaves of one pattern."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from dslc.emit.actions import Action
from dslc.emit.binding import DESCRIBED, Binding, binding_of
from dslc.emit.python import Code, Printer, indented, infix, integer, under
from dslc.match.rows import AtLeast, Either, Equals, Path, Place, Test, paths_of
from dslc.match.tree import Leaf
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Const, variables
from dslc.model.rules import Pattern
from dslc.model.structural import PHI

_INFO = re.compile(r"\binfo_of_\w+")


class Known(NamedTuple):
    """What the code above a statement has established, and how to read the rest."""

    printer: Printer
    ops: dict[Path, OpDecl]
    names: dict[Path, str]  # the values that are in variables, the root among them
    op_names: dict[str, str]  # for some of those variables, one with the op's name

    @property
    def binding(self) -> Binding:
        return binding_of(self.printer.module)

    def copy(self) -> Known:
        return Known(
            self.printer, dict(self.ops), dict(self.names), dict(self.op_names)
        )

    def value(self, path: Path) -> str:
        return self.names.get(path) or f"{self.operands(path[:-1], True)}[{path[-1]}]"

    def has_op(self, path: Path, op: OpDecl, holds: bool = True) -> Code:
        value = self.value(path)
        return self.binding.has_op(value, op, holds, self.op_names.get(value, ""))

    def operands(self, path: Path, is_indexed: bool = False) -> str:
        past_phi = PHI in [self.ops.get(path[:i]) for i in range(len(path) + 1)]
        spell = self.binding.indexable if is_indexed else self.binding.operands
        return spell(self.value(path), self.ops.get(path), past_phi)

    def read(self, place: Place) -> str:
        value = self.value(place.path)
        if place.part == "count":
            return f"len({self.binding.operands(value, self.ops.get(place.path))})"
        return value if place.part == "value" else self.binding.read(value, place.part)

    def arity(self, path: Path) -> int | None:
        op = self.ops[path]
        return None if op.variadic else len(op.instances[0].operands)

    def assign(
        self, wanted: dict[str, Place], infos: Mapping[Path, str] = {}
    ) -> list[str]:
        """Statements that put places in variables. Siblings are unpacked together.

        `infos` has the variables that `Binding.confirm` has set.
        """
        lines = []
        values = {p.path: name for name, p in wanted.items() if p.part == "value"}
        for name, place in wanted.items():
            path, parent = place.path, place.path[:-1]
            if (source := self.read(place)) == name:
                continue
            if path in infos and place.part in DESCRIBED:
                source = f"{infos[path]}.{place.part}"
            if place.part == "value" and path not in self.names:
                paths = [(*parent, i) for i in range(self.arity(parent) or 0)]
                row = {p: values[p] for p in values.keys() - self.names if p in paths}
                self.names.update(row | {path: name})
                if len(row) > 1:
                    name = ", ".join(row.get(p, "_") for p in paths)
                    source = self.operands(parent)
            lines.append(f"{name} = {source}")
        return lines

    def order(
        self, path: Path, first: str, second: str, decider: Equals | None
    ) -> list[str]:
        """Name two operands that may swap: as `decider` asks, or in a loop over both ways."""
        pair, args = [(*path, 0), (*path, 1)], self.operands(path)
        listed = self.operands(path, is_indexed=True)
        if all(each in self.names for each in pair):
            written = ", ".join(map(self.value, pair))
            both = f"({written}), ({', '.join(map(self.value, pair[::-1]))})"
        elif self.arity(path) == 2:
            written, both = args, f"{args}, {listed}[::-1]"
        else:
            written, both = f"{listed}[:2]", f"{listed}[:2], {listed}[1::-1]"
        for moved in [each for each in self.names if each[: len(path) + 1] in pair]:
            del self.names[moved]
        self.names.update(zip(pair, (first, second), strict=True))
        for name in first, second:
            self.op_names.pop(name, None)
        if not decider:
            return [f"for {first}, {second} in {both}:"]
        place, op = decider
        assert isinstance(op, OpDecl)
        misfits = self.has_op(place.path, op, holds=False)
        swap = under([misfits], [f"{first}, {second} = {second}, {first}"])
        return [f"{first}, {second} = {written}", *swap]

    def move_right(self, constant: OpDecl) -> list[str]:
        """Swap the variables of the root's two operands if only the first is a `constant`."""
        first, second = self.names[(0,)], self.names[(1,)]
        tests = [self.has_op((0,), constant), self.has_op((1,), constant, holds=False)]
        return under(tests, [f"{first}, {second} = {second}, {first}"])

    def test(self, test: Test) -> Code:
        subject, printer = Code(self.read(test.place)), self.printer
        match test:
            case Equals(value=OpDecl() as op):
                self.ops[test.place.path] = op
                return self.has_op(test.place.path, op)
            case Equals(value=Const() as constant):
                return printer.equality(constant.type, subject, printer.exact(constant))
            case Equals(value=int() as count):
                return infix(subject, "==", integer(count))
            case AtLeast():
                return infix(subject, ">=", integer(test.number))
            case Either(place, other, op):
                if not op.instances[0].operands:  # a constant is mostly on the right
                    place, other = other, place
                first, second = (self.has_op(p.path, op) for p in (place, other))
                return infix(first, "or", second)
        assert not isinstance(test, Equals)
        if not test.binds:
            return self.binding.same(subject.text, self.read(test.other))
        return printer.equality(test.binds.type, subject, Code(self.read(test.other)))


def match_leaf(leaf: Leaf, action: Action, known: Known) -> list[str]:
    """The leaf's tests, a loop for each pair of operands that may swap, and the action."""
    row, known = leaf.row, known.copy()
    known.ops.update((p, n.op) for p, n in row.nodes.items() if isinstance(n, Pattern))
    tested = action.tested | variables(*(expr for _, expr in row.computed))
    reads = [path for test in (*leaf.tests, *row.ordered) for path in paths_of(test)]
    used = tested | action.needed
    reads += (place.path for name, place in row.bindings.items() if name in used)
    reads += (*row.swaps, *(place.path for place, _ in row.computed))
    # A host's tests of ops may be guesses, which are confirmed once the rest has matched.
    guessed = {
        p: op
        for p, op in known.ops.items()
        if isinstance(row.nodes.get(p), Pattern) and known.binding.guesses(op)
    }
    reads += guessed
    infos = {p: action.infos[row.nodes[p].name or ""] for p in guessed}
    uses = Counter([path[: i + 1] for path in reads for i in range(len(path))])

    def variable(path: Path, *taken: str) -> str:
        name = row.nodes[path].name
        if not name or not uses[path]:
            return "_"
        if row.bindings[name].path == path:
            return action.spelled[name]
        in_use = {*taken, *action.locals, *known.names.values()}
        return known.printer.module.fresh(name, in_use)

    def check(test: Test, loops: int) -> Code:
        path = test.place.path
        holds = isinstance(test, Equals) and path not in known.names and uses[path] > 1
        if not holds or row.loops_around(path) > loops:
            return known.test(test)
        name = variable(path)
        known.names[path] = f"({name} := {known.value(path)})"
        code = known.test(test)
        known.names[path] = name
        return code

    def bind(names: Collection[str]) -> list[str]:
        wanted = {action.spelled[n]: p for n, p in row.bindings.items() if n in names}
        return known.assign(wanted, infos) if wanted else []

    def from_loop(loops: int, due: Sequence[Test]) -> list[str]:
        tests = [check(test, loops) for test in due]
        if loops < len(row.swaps):
            path, decider = row.swaps[loops], row.decider(loops)
            first = variable((*path, 0))
            lines = known.order(path, first, variable((*path, 1), first), decider)
            due = row.due(loops + 1)
            if decider and not row.loops_around(path):  # `Either` has tested the ops
                pair = Place((*path, 0), "op"), Place((*path, 1), "op")
                due = [test for test in due if test.place not in pair]
            inner = from_loop(loops + 1, due)
            lines += inner if decider else indented(inner)
        else:
            values = {p: known.value(p) for p in sorted(guessed)}
            lines = bind(tested)
            guards = [action.equals(known.read(p), expr) for p, expr in row.computed]
            needed = bind(action.needed - tested)
            read = (
                _INFO.findall(" ".join(lines + action.lines(guards, needed)))
                if infos
                else []
            )
            tests += (
                known.binding.confirm(value, guessed[p], infos[p] * (infos[p] in read))
                for p, value in values.items()
            )
            if loops and not lines:
                guards, tests = tests + guards, []
            lines += action.lines(guards, needed)
        return under(tests, lines if loops else action.titled(lines))

    return from_loop(0, leaf.tests)
