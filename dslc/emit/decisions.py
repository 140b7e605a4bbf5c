"""A decision tree as Python statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

from dslc.emit.layout import LINE_LENGTH
from dslc.emit.names import Module
from dslc.emit.python import INDENT, Binds, Code, Printer, integer, quote
from dslc.match.rows import AtLeast, Equals, Path, Place, Same, Test
from dslc.match.tree import Leaf, Steps, Switch
from dslc.model import types
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Const
from dslc.model.structural import PHI

# More tests than this in a row are grouped behind set look-ups.
_FAN_OUT = 8


class Known(NamedTuple):
    """What the code above a statement has established."""

    root: str
    ops: dict[Path, OpDecl]
    locals: set[Path]  # values that have a variable

    def copy(self) -> Known:
        return Known(self.root, dict(self.ops), set(self.locals))

    def value(self, path: Path) -> str:
        if not path:
            return self.root
        if path in self.locals:
            return "v" + "_".join(map(str, path))
        return f"{self.operands(path[:-1])}[{path[-1]}]"

    def operands(self, path: Path) -> str:
        # A back edge may lead to a value that the driver has not reached yet.
        past_phi = any(self.ops.get(path[:i]) is PHI for i in range(len(path) + 1))
        return f"{self.value(path)}.{'operands()' if past_phi else 'args'}"

    def read(self, place: Place) -> str:
        value = self.value(place.path)
        if place.part == "count":
            return f"len({value}.args)"
        return value if place.part == "value" else f"{value}.{place.part}"


class _Case(NamedTuple):
    test: Test
    steps: Steps
    switch: Switch


# Gives a leaf's statements, from the leaf, its remaining tests, and what is known.
WriteLeaf: TypeAlias = Callable[[Leaf, list[Code], Known], list[str]]


class TreeWriter:
    def __init__(self, module: Module, write_leaf: WriteLeaf) -> None:
        self._module = module
        self._printer = Printer(module)
        self._write_leaf = write_leaf
        self.lines: list[str] = []

    def write(self, steps: Steps, known: Known, indent: str = INDENT) -> None:
        for is_leaf, run in groupby(steps, key=lambda step: type(step) is Leaf):
            found = list(run)
            if is_leaf:
                for leaf in found:
                    assert isinstance(leaf, Leaf)
                    self._leaf(leaf, known, indent)
            else:
                switches = (step for step in found if isinstance(step, Switch))
                cases = [_Case(*case, each) for each in switches for case in each.cases]
                for case in cases:
                    self._load(case.test, known, indent)
                self._cases(cases, known, indent)

    def _leaf(self, leaf: Leaf, known: Known, indent: str) -> None:
        tests = []
        if leaf.tests:
            known = known.copy()
            tests = [self._test(test, known) for test in leaf.tests]
        self.lines += [indent + line for line in self._write_leaf(leaf, tests, known)]

    def _load(self, test: Test, known: Known, indent: str) -> None:
        """Give variables to the values that a test reads, and to their siblings."""
        for path in _paths(test):
            if not path or path in known.locals:
                continue
            parent = path[:-1]
            source, op = known.operands(parent), known.ops[parent]
            if op.variadic:
                paths, source = [path], f"{source}[{path[-1]}]"
            else:
                paths = [(*parent, i) for i in range(len(op.instances[0].operands))]
            known.locals.update(paths)
            names = ", ".join(map(known.value, paths))
            if len(paths) == 1 and not op.variadic:
                source += "[0]"
            self.lines.append(f"{indent}{names} = {source}")

    def _cases(self, cases: Sequence[_Case], known: Known, indent: str) -> None:
        if len(cases) > _FAN_OUT:
            size = _FAN_OUT
            while size * _FAN_OUT < len(cases):
                size *= _FAN_OUT
            for start in range(0, len(cases), size):
                group = cases[start : start + size]
                gate = self._gate(group, known) if len(group) > 2 else None
                if gate:
                    self.lines.append(f"{indent}if {gate}:")
                self._cases(group, known, indent + INDENT * bool(gate))
            return
        for i, case in enumerate(cases):
            keyword = "elif" if i and cases[i - 1].switch is case.switch else "if"
            inner, steps = known.copy(), case.steps
            line = f"{indent}{keyword} {self._test(case.test, inner).text}"
            while (only := _only_case(steps)) and inner.locals.issuperset(
                filter(None, _paths(only[0]))
            ):
                longer = f"{line} and {self._test(only[0], inner).text}"
                if len(longer) >= LINE_LENGTH:
                    break
                line, steps = longer, only[1]
            self.lines.append(f"{line}:")
            self.write(steps, inner, indent + INDENT)

    def _gate(self, cases: Sequence[_Case], known: Known) -> str | None:
        """One test that fails only if all of these do. CPython makes each set a constant."""
        members: dict[str, dict[str, None]] = {}
        for test, _, _ in cases:
            subject = known.read(test.place)
            match test:
                case Equals(value=OpDecl(name=name)):
                    members.setdefault(f"{subject}.name", {})[quote(name)] = None
                case Equals(value=Const(value=int() | str()) as c) if (
                    c.type is not types.OP
                ):
                    members.setdefault(subject, {})[self._printer.text(c)] = None
                case _:
                    return None
        return " or ".join(
            f"{s} in {{{', '.join(values)}}}" for s, values in members.items()
        )

    def _test(self, test: Test, known: Known) -> Code:
        subject = Code(known.read(test.place))
        match test:
            case Equals(value=OpDecl() as op):
                known.ops[test.place.path] = op
                return Code(
                    f"{subject.text} is {self._module.op(op)}", Binds.COMPARISON
                )
            case Equals(value=Const() as constant):
                return self._printer.equality(constant.type, subject, self._printer.exact(constant))
            case Equals(value=int() as count):
                return self._printer.equality(types.INT64, subject, integer(count))
            case AtLeast():
                return Code(f"{subject.text} >= {test.number}", Binds.COMPARISON)
        assert isinstance(test, Same)
        of = test.binds.type if test.binds else types.VALUE
        return self._printer.equality(of, subject, Code(known.read(test.other)))


def _paths(test: Test) -> tuple[Path, ...]:
    return (
        (test.place.path, test.other.path) if type(test) is Same else (test.place.path,)
    )


def _only_case(steps: Steps) -> tuple[Test, Steps] | None:
    if len(steps) == 1 and isinstance(steps[0], Switch) and len(steps[0].cases) == 1:
        return steps[0].cases[0]
    return None
