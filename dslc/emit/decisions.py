"""A decision tree as Python statements, in several functions if it is large."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from dslc.emit.actions import Action
from dslc.emit.names import op_name, unused
from dslc.emit.patterns import Known, match_leaf
from dslc.emit.python import INDENT, conjunction, indented, quote
from dslc.match.rows import Either, Equals, Path, Place, Row, Test, paths_of
from dslc.match.tree import Leaf, Steps, Switch, rows_in
from dslc.model import types
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Const
from dslc.model.rules import Pattern, Rule

# More tests than this in a row are grouped behind set look-ups.
_FAN_OUT = 8
_MAX_INLINE_SET = 64
# Code that is longer, by estimate, or more deeply nested moves to a function of its own.
_MAX_LINES = 250
_TOO_DEEP = INDENT * 10
_BREAKS = re.compile(", | and | or ")


class Function(NamedTuple):
    decorator: str
    name: str
    params: Sequence[str]
    body: Sequence[str] = ()  # indented already
    constants: Sequence[str] = ()  # statements that stand before it


class _Case(NamedTuple):
    test: Test
    steps: Steps
    switch: Switch


class _Branch(NamedTuple):
    head: str  # an `if` or `elif` line, or empty if the body stands alone
    body: list[str]
    label: str = "more"  # names the function that the body may become

    def lines(self) -> list[str]:
        return [self.head, *indented(self.body)] if self.head else self.body


class TreeWriter:
    def __init__(self, function: Function, actions: Mapping[Rule, Action]) -> None:
        """`function` is the one that the tree is for, without its body."""
        self._function, self._name, self._actions = function, function.name, actions
        self._params = [param.partition("=")[0] for param in function.params[1:]]
        self._parts: dict[str, Function] = {}  # what was moved out of the function
        self._labels: Counter[str] = Counter()  # keeps numbering the parts linear
        self._constants: list[str] = []

    def functions(self, body: list[str]) -> list[Function]:
        """The function with this body, and its parts."""
        main = self._function._replace(body=indented(body), constants=self._constants)
        return [main, *self._parts.values()]

    def write(
        self, steps: Steps, known: Known, constant: OpDecl | None = None
    ) -> list[str]:
        """If one of the root's first two operands is a `constant`, it becomes the second."""
        tests = [step.cases[0][0] for step in steps if isinstance(step, Switch)]
        if constant:
            tests.append(Equals(Place((1,), "op"), constant))
        loads, branches = self._load(tests, steps, known), []
        loads += known.move_right(constant) if constant else ()
        shared = _share_names(tests, known)
        for _, run in groupby(steps, key=type):
            cases: list[_Case] = []
            for step in run:
                if isinstance(step, Leaf):
                    branches.append(_Branch("", self._leaf(step, known)))
                else:
                    cases += (_Case(*case, step) for case in step.cases)
            branches += self._cases(cases, known)
        lines = self._fit(branches, known)
        words = _words(lines) if shared else ()
        return (
            loads
            + [f"{n} = {read}" for n, read in shared.items() if n in words]
            + lines
        )

    def _leaf(self, leaf: Leaf, known: Known) -> list[str]:
        return match_leaf(leaf, self._actions[leaf.row.rule], known)

    def _load(self, tests: list[Test], steps: Steps, known: Known) -> list[str]:
        """Give variables to the values that the tests read, and to their siblings."""
        paths = {p for test in tests for p in paths_of(test) if p not in known.names}
        for parent in {path[:-1] for path in paths}:
            paths.update((*parent, i) for i in range(known.arity(parent) or 0))
        rows = list(rows_in(steps)) if paths else []
        wanted: dict[str, Place] = {}
        for path in sorted(paths - known.names.keys()):
            name = self._variable(path, rows, known, {*wanted, *known.names.values()})
            wanted[name] = Place(path, "value")
        return known.assign(wanted)

    def _variable(
        self, path: Path, rows: list[Row], known: Known, taken: set[str]
    ) -> str:
        """The authors' name for a value, if no rule in `rows` uses it for another."""
        ours: dict[str, None] = {}
        # One pattern's name, such as `zero`, would mislead in the tests for another.
        is_shared = sum(isinstance(row.nodes.get(path), Pattern) for row in rows) > 1
        for row in rows:
            action, node = self._actions[row.rule], row.nodes.get(path)
            name = node.name if node and not row.loops_around(path) else None
            if is_shared and isinstance(getattr(node, "auxint", None), Const):
                name = None
            if name and name[0] != "%" and row.bindings[name].path == path:
                ours[action.spelled[name]] = None
                taken |= action.locals - {action.spelled[name]}
            else:
                taken |= action.locals
        if free := [name for name in ours if name not in taken]:
            return free[0]
        if len(path) <= 2:
            return "v" + "_".join(map(str, path))
        hint = f"{known.ops[path[:-1]].name}_arg{path[-1]}"
        return known.printer.module.fresh(hint, taken)

    def _cases(self, cases: Sequence[_Case], known: Known) -> list[_Branch]:
        if len(cases) <= _FAN_OUT:
            return [
                self._case(case, known, i > 0 and _follows(cases[i - 1], case, known))
                for i, case in enumerate(cases)
            ]
        size, branches = _FAN_OUT, []
        while size * _FAN_OUT < len(cases):
            size *= _FAN_OUT
        for start in range(0, len(cases), size):
            group = cases[start : start + size]
            inner = self._cases(group, known)
            if len(group) > 2 and (gate := self._gate(group, known)):
                label = f"{_label(group[0].test)}_etc"
                inner = [_Branch(f"if {gate}:", self._fit(inner, known), label)]
            branches += inner
        return branches

    def _case(self, case: _Case, known: Known, follows: bool) -> _Branch:
        tests, steps, known = [case.test], case.steps, known.copy()
        while (only := _only_case(steps)) and {*paths_of(only[0])} <= {*known.names}:
            tests, steps = [*tests, only[0]], only[1]
        prefix, label = "el" * follows, _label(tests[0])
        if len(steps) == 1 and isinstance(leaf := steps[0], Leaf):
            head, *body = self._leaf(Leaf(leaf.row, (*tests, *leaf.tests)), known)
            return _Branch("", [prefix + head, *body], label)
        head = f"{prefix}if {conjunction(map(known.test, tests))}:"
        return _Branch(head, self.write(steps, known), label)

    def _gate(self, cases: Sequence[_Case], known: Known) -> str | None:
        """One test that fails only if all of these do. CPython makes each set a constant."""
        members: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for test, _, _ in cases:
            match test:
                case Equals(value=OpDecl() as op) | Either(value=op):
                    for value in map(known.value, paths_of(test)):
                        if not (
                            subject := known.binding.op_name(
                                value, op, known.op_names.get(value, "")
                            )
                        ):
                            return None
                        members[subject][quote(op.name)] = None
                case Equals(place, Const(of, int() | str()) as c) if of is not types.OP:
                    members[known.read(place)][known.printer.text(c)] = None
                case _:
                    return None
        sets = {subject: f"{{{', '.join(each)}}}" for subject, each in members.items()}
        for subject in (s for s in sets if len(members[s]) > _MAX_INLINE_SET):
            name = f"{self._name}_with_keys{len(self._constants) + 1}"
            self._constants.append(f"{name} = {sets[subject]}")
            sets[subject] = name
        return " or ".join(f"{subject} in {each}" for subject, each in sets.items())

    def _fit(self, branches: list[_Branch], known: Known) -> list[str]:
        """Join the branches. While that is too long, move the longest body out."""
        sizes = [_length(branch.lines()) for branch in branches]
        total = sum(sizes)
        for i in sorted(range(len(branches)), key=lambda i: -sizes[i]):
            head, body, label = branches[i]
            is_deep = any(line.startswith(_TOO_DEEP) for line in body)
            if head and (is_deep or (total > _MAX_LINES and sizes[i] > 20)):
                branches[i] = _Branch(head, self._move(body, label, known), label)
                total -= sizes[i] - _length(branches[i].lines())
        if total <= _MAX_LINES or len(branches) == 1:
            return [line for branch in branches for line in branch.lines()]
        runs: list[list[str]] = []
        for lines in map(_Branch.lines, branches):
            total += (size := _length(lines))
            if not runs or total > _MAX_LINES:
                runs.append([re.sub("^elif ", "if ", lines[0]), *lines[1:]])
                total = size
            else:
                runs[-1] += lines
        calls = [_Branch("", self._move(run, "more", known)) for run in runs]
        return self._fit(calls, known)

    def _move(self, body: list[str], label: str, known: Known) -> list[str]:
        """Make a function of the statements, and return those that call it."""
        words = _words(body)
        shared = [*known.names.values(), *known.op_names.values(), *self._params]
        params = [name for name in shared if name in words]
        self._labels[label] += 1
        name = unused(f"{self._name}_with_{label}", self._parts, self._labels[label])
        call = f"{name}({', '.join(params)})"
        head, result = f"if rule := {call}:", "rule"
        if "depth" in self._params:  # a fact may give any value
            head, result = f"if (fact := {call}) is not NotImplemented:", "fact"
            body = [*body, "return NotImplemented"]
        self._parts[name] = Function("", name, params, indented(body))
        return [head, f"{INDENT}return {result}"]


def _share_names(tests: list[Test], known: Known) -> dict[str, str]:
    """Choose variables for the names of the ops that the tests read, with what each holds."""
    shared = {}
    for test in tests:
        if isinstance(
            op := getattr(test, "value", None), OpDecl
        ) and known.binding.guesses(op):
            for value in map(known.value, paths_of(test)):
                if value not in known.op_names and (
                    read := known.binding.shared_name(value)
                ):
                    shared[known.op_names.setdefault(value, f"name_of_{value}")] = read
    return shared


def _words(lines: list[str]) -> set[str]:
    code = (s for s in lines if not s.lstrip().startswith(("rule = ", "#")))
    return set(re.findall(r"\w+", " ".join(code)))


def _follows(earlier: _Case, case: _Case, known: Known) -> bool:
    """Whether a case may be the `elif` of the one before it."""
    values = (getattr(test, "value", None) for test, _ in case.switch.cases)
    ops = (value for value in values if isinstance(value, OpDecl))
    return earlier.switch is case.switch and known.binding.are_exclusive(ops)


def _length(lines: Iterable[str]) -> int:
    """About how many lines the statements take once they are indented and broken."""
    return sum(
        1 if len(line) < 76 else 2 + len(line) // 100 + len(_BREAKS.findall(line))
        for line in lines
    )


def _label(test: Test) -> str:
    if isinstance(test, Equals | Either) and isinstance(test.value, OpDecl):
        return op_name(test.value.name).strip("_")
    return test.place.part


def _only_case(steps: Steps) -> tuple[Test, Steps] | None:
    if len(steps) == 1 and isinstance(steps[0], Switch) and len(steps[0].cases) == 1:
        return steps[0].cases[0]
    return None
