"""Finds which parts of a rule's condition a graph fails, and what each part reads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from dslc.hosts import Host
from dslc.hosts.evaluation.graphs import Graph, Node, Value
from dslc.model import types
from dslc.model.expressions import (
    Binary,
    Builtin,
    Call,
    Const,
    Expr,
    Field,
    Let,
    Var,
    children,
    variables,
    walk,
    with_children,
)
from dslc.model.rules import Pattern, Rule
from dslc.project.live import LiveTarget
from dslc.ssa import arith
from dslc.verify.testing.drawing import Key

WHOLE = "%whole"  # in a key: the value itself, and so anything under it


class Test(NamedTuple):
    expr: Expr
    text: str  # of the condition that it is a part of
    reads: tuple[Key, ...]
    # The values of these may be what it wants, each with what that reads.
    hints: tuple[tuple[Expr, tuple[Key, ...]], ...]
    is_result: bool = False  # it need only have a value


class Conditions:
    def __init__(self, rule: Rule, live: LiveTarget, host: Host) -> None:
        self._live, self._host = live, host
        self._payloads: dict[str, tuple[Pattern, str]] = {}  # by their variables
        self._names = variables(*rule.expressions())
        written = [*self._of_pattern(rule.pattern)]
        written += ((each.test, each.text) for each in rule.conditions)
        self.tests = [
            self._test(part, text)
            for whole, text in written
            for part in _conjuncts(whole)
        ]
        self.mentioned = self.reads(
            *(e for e, _ in written), *rule.result_expressions()
        )
        self.tests += (
            self._test(expr, rule.result_text)._replace(is_result=True)
            for expr in rule.result_expressions()
            if any(isinstance(each, Call) for each in walk(expr))
        )

    def literals(self) -> list[float]:
        """The numbers that the tests mention."""
        parts = (expr for test in self.tests for expr, _ in test.hints)
        found = (
            _plain(each.value, each.type) for each in parts if isinstance(each, Const)
        )
        return [each for each in found if type(each) in (int, float)]

    def _of_pattern(self, pattern: Pattern) -> Iterator[tuple[Expr, str]]:
        for node in pattern.walk():
            for slot in ("auxint", "aux"):
                if (wanted := getattr(node, slot)) is None:
                    continue
                if isinstance(wanted, Var) and wanted.name not in self._payloads:
                    self._payloads[wanted.name] = node, slot
                    continue
                actual = Var(wanted.type, f"%{slot}_of_{node.name.lstrip('%')}")
                self._payloads[actual.name] = node, slot
                test = Builtin(types.BOOL, "identical", (actual, wanted))
                yield test, f"the {slot} of `{node.op}`"

    def _test(self, expr: Expr, text: str) -> Test:
        parts = [each for each in walk(expr) if each.type is not types.BOOL]
        for call in (calls := [each for each in walk(expr) if isinstance(each, Call)]):
            inside = list(walk(call.helper.body)) if call.helper.body else []
            calls += (e for e in inside if isinstance(e, Call) and e not in calls)
            parts += (each for each in inside if isinstance(each, Const))
        parts += (Const(types.BOOL, truth) for truth in (True, False) if not parts[1:])
        hints = tuple((part, self.reads(part)) for part in dict.fromkeys(parts))
        return Test(expr, text, self.reads(expr), hints)

    def reads(self, *code: Expr) -> tuple[Key, ...]:
        return tuple(dict.fromkeys(key for expr in code for key in self._reads(expr)))

    def _reads(self, expr: Expr) -> Iterator[Key]:
        whole = expr.operand if isinstance(expr, Field) else expr
        if isinstance(whole, Var) and whole.name in self._payloads:
            node, slot = self._payloads[whole.name]
            form = self._host.forms[node.op.name]
            names = [getattr(form, slot)] if getattr(form, slot) else list(form.fields)
            if isinstance(expr, Field) and form.fields:
                names = [names[expr.index]]
            yield from ((node.name, name) for name in names)
        elif isinstance(expr, Var) and expr.type is types.VALUE:
            yield from [(expr.name, WHOLE)] * (expr.name in self._names)
        else:
            for child in children(expr):
                yield from self._reads(child)

    def bind(self, graph: Graph, root: Any) -> dict[str, Any] | None:
        """The rule's variables, or None if the host does not see the graph as it was drawn."""
        host, found = self._host, dict[Value, Any]({graph.root: root})
        for value in reversed(graph.ordered()):
            if isinstance(value, Node):
                op = host.op(found[value]) if value in found else None
                if op is None or op.name != value.op:
                    return None
                found.update(
                    zip(value.operands, host.operands(found[value]), strict=False)
                )
        bindings = {name: found[x] for name, x in graph.values.items() if x in found}
        for variable, (node, slot) in self._payloads.items():
            if node.name in bindings:
                bindings[variable] = getattr(host, slot)(bindings[node.name])
        return bindings

    def failing(self, bindings: Mapping[str, Any], config: Any) -> list[Test]:
        def holds(test: Test) -> bool:
            with suppress(Exception):  # it may rest on an earlier test, which fails
                value = self._live.evaluate(test.expr, bindings, config)
                return test.is_result or bool(value)
            return False

        return [test for test in self.tests if not holds(test)]

    def hint(
        self, expr: Expr, graph: Graph, bindings: Mapping[str, Any], config: Any
    ) -> Any:
        """A number, a string, a list, a tensor, attributes by name; or None."""
        if isinstance(expr, Var) and expr.name in graph.values:
            return graph.values[expr.name].data
        with suppress(Exception):
            return _plain(self._live.evaluate(expr, bindings, config), expr.type)
        return None


def _plain(held: Any, of: types.ExprType) -> Any:
    if isinstance(of, types.ListType):
        items = [_plain(item, of.element) for item in held]
        return None if None in items else items
    if isinstance(of, types.RecordType):
        return held._asdict()  # as they are declared, to be copied whole
    if isinstance(of, types.FloatType) and type(held) is int:
        return arith.decode(held, of.format)
    if isinstance(held, int) and type(held) is not bool:
        return int(held)
    return held if isinstance(held, bool | float | str) else None


def _conjuncts(expr: Expr) -> Sequence[Expr]:
    """Split a test at each `&&`, within funcs too, so that meeting one part is progress."""
    match expr:
        case Binary(operator="&&"):
            return [*_conjuncts(expr.left), *_conjuncts(expr.right)]
        case Let():
            return _conjuncts(_substitute(expr.body, {expr.name: expr.value}))
        case Call(helper=helper) if helper.body and not (helper.depth or helper.widths):
            names = (param.name for param in helper.params)
            arguments = dict(zip(names, expr.args, strict=True))
            return _conjuncts(_substitute(helper.body, arguments))
    return [expr]


def _substitute(expr: Expr, values: Mapping[str, Expr]) -> Expr:
    if isinstance(expr, Var):
        return values.get(expr.name, expr)
    parts = [_substitute(child, values) for child in children(expr)]
    return with_children(expr, parts, expr.type) if parts else expr
