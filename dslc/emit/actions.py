"""What generated code does once a pattern has matched: the condition and the result."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from dslc.emit.binding import HostBinding, binding_of
from dslc.emit.hosted import printer_for, proposal
from dslc.emit.names import Module
from dslc.emit.python import (
    Code,
    indented,
    infix,
    operand_tuple,
    quote,
    tuple_of,
    under,
)
from dslc.model import types
from dslc.model.declarations import Helper
from dslc.model.expressions import (
    Binary,
    Const,
    Expr,
    Let,
    Var,
    traits,
    variables,
    walk,
)
from dslc.model.rules import ROOT_BLOCK, ROOT_VALUE, Build, Home, Pattern, Result, Rule

_MAY_RAISE = frozenset(
    {
        "extern",
        "requires",
        "partial",
        "Args",
        "AuxInt",
        "FieldType",
        "element",
        "range",
        "floordiv",
        "floormod",
    }
)


class Action:
    """One rule's variables, and its statements once they are bound."""

    def __init__(
        self, rule: Rule, module: Module, depths: Mapping[Helper, str] | None = None
    ) -> None:
        """`depths` is given for a fact: see `Printer`."""
        self._rule, self._module = rule, module
        code = list(rule.expressions())
        self.traits = traits(*code)
        self._may_raise = bool(self.traits & _MAY_RAISE)
        parts, nodes = list(walk(*code)), list(rule.pattern.walk())
        lets = [expr for expr in parts if isinstance(expr, Let)]
        names = {arg.name for node in nodes for arg in node.args if arg.name}
        names |= {expr.name for expr in parts if isinstance(expr, (Var, Let))}
        binding = binding_of(module)
        root_block = "b" if rule.pattern.op.is_block else binding.read("v", "block")
        self.spelled = {name: module.local(name) for name in names}
        self.spelled |= {ROOT_VALUE: "v"}
        if not rule.hides_block:
            self.spelled[ROOT_BLOCK] = root_block
        self._root_block = root_block
        for node in nodes:
            if node.name.startswith("%"):
                taken = set(self.spelled.values())
                self.spelled[node.name] = module.fresh(node.op.name, taken)
        self.locals = set(self.spelled.values())
        # The variables that hold what a host says of each node, once its op is confirmed.
        self.infos = {
            node.name: f"info_of_{self.spelled[node.name]}"
            for node in nodes
            if binding.guesses(node.op)
        }
        typed = {
            name: self.infos[node.name]
            for node in nodes
            if node.name in self.infos
            for name in _typed_like(node)
        }
        root = "v" if depths is None else ""
        self._printer = printer_for(
            module, self.spelled, depths, typed | self.infos, root
        )
        self._homes = {home: f"home{i}" for i, home in enumerate(rule.homes(), start=1)}
        self._results = list(rule.result_expressions())
        self.tested = variables(*rule.tests())
        self.needed = {name for home in self._homes for name in home.anchors}
        if self._homes or module.host or not rule.changes_op_only:
            self.needed |= variables(*self._results)
        self._host = binding if isinstance(binding, HostBinding) else None
        self._conditions = self._stages(len({let.name for let in lets}) == len(lets))
        self._heading = f"rule = {quote(rule.text)}"
        if depths is None and isinstance(binding, HostBinding):
            self._body = proposal(rule, binding, self._printer.text)
        elif depths is None or isinstance(rule.result, Build):
            self._body = self._at_homes([*self._rewrite(), "return rule"])
        else:
            self._body = list(self._printer.returning(rule.result))
            if not self._may_raise:
                self._heading = _comment(rule.text)
        # A value whose type is read from its description needs no variable.
        if typed or self.infos:
            words = set(re.findall(r"\w+", " ".join(self.lines([], []))))
            unread = {n for n in typed | self.infos if self.spelled[n] not in words}
            self.tested -= unread
            self.needed -= unread

    def _stages(self, reuses: bool) -> list[tuple[list[str], list[Code]]]:
        """The conditions, as runs of tests that each follow the assignments of a `let`.

        With `reuses`, a call that a `let` has made is not made again.
        """
        stages: list[tuple[list[str], list[Code]]] = [([], [])]
        for condition in self._rule.conditions:
            lines, test = self._printer.assignments(let := condition.test)
            stages += [(lines, [])] if lines else []
            while reuses and isinstance(let, Let):
                self._printer.held[let.value] = self.spelled[let.name]
                let = let.body
            stages[-1][1].append(self._test(test))
        return stages

    def _test(self, test: Expr) -> Code:
        """What a host does not know makes one side of `||` false, and not the other."""
        if not (self._host and "extern" in traits(test) and isinstance(test, Binary)):
            return self._printer.exact(test)
        if test.operator == "&&":
            return infix(self._test(test.left), "and", self._test(test.right))
        if test.operator != "||":
            return self._printer.exact(test)
        left = self._test(test.left)
        if "extern" in traits(test.left):
            left = Code(self._host.call("surely", f"lambda: {left.text}"))
        return infix(left, "or", self._test(test.right))

    def equals(self, subject: str, expr: Expr) -> Code:
        """The test of an attribute, which comes before any `let` of the conditions."""
        printer = printer_for(self._module, self.spelled, self._printer.depths)
        return printer.equality(expr.type, Code(subject), printer.exact(expr))

    def lines(self, guards: list[Code], bindings: list[str]) -> list[str]:
        """`guards` come before the conditions, and `bindings` after them."""
        lines = bindings + self._body
        for assignments, tests in reversed(self._conditions[1:]):
            lines = assignments + under(tests, lines)
        lines = under(guards + self._conditions[0][1], lines)
        if not (self._host and "extern" in self.traits):
            return lines
        handler = [f"except {self._host.member('Unknown')}:", "    pass"]
        return ["try:", *indented(lines), *handler]

    def titled(self, lines: list[str]) -> list[str]:
        """Put the rule's text before its statements, and in any exception of theirs."""
        if not self._may_raise:
            return [self._heading, *lines]
        blame = self._module.use("dslc.ssa.support", "blame")
        handler = ["except Exception as error:", f"    raise {blame}(rule, error)"]
        return [self._heading, "try:", *indented(lines), *handler]

    def _at_homes(self, body: list[str]) -> list[str]:
        lines = [f"{name} = {self._find(home)}" for home, name in self._homes.items()]
        return lines + under(list(map(Code, self._homes.values())), body)

    def _find(self, home: Home) -> str:
        text = self._printer.text
        args = [tuple_of(text(Var(types.VALUE, name)) for name in home.anchors)]
        if home.operands or home.block:
            args.append(tuple_of(map(text, home.operands)))
        args += [text(home.block)] if home.block else []
        return f"{self._module.use('dslc.ssa.support', 'find_home')}({', '.join(args)})"

    def _rewrite(self) -> list[str]:
        rule, result = self._rule, self._rule.result
        if not isinstance(result, Build):
            return [f"v.forward({self._printer.text(result)})"]
        root = self._printer.spelled[rule.pattern.name]
        if rule.changes_op_only and not result.home:
            return [f"{root}.op = {self._module.op(result.op)}"]
        names: dict[Result, str] = {}
        lines = []
        for expr in self._early(result, names):
            assignments, value = self._printer.assignments(expr)
            lines += [*assignments, f"{names[expr]} = {self._printer.text(value)}"]

        def text(part: Result) -> str:
            return (
                names[part]
                if part in names or isinstance(part, Build)
                else self._printer.text(part)
            )

        for i, build in enumerate(result.walk(), start=1):
            fields = [
                operand_tuple(build, text),
                text(build.auxint) if build.auxint else "0",
                text(build.aux) if build.aux else "None",
            ]
            given = 3 if build.aux else 2 if build.auxint else 1 if build.args else 0
            op, rest = self._module.op(build.op), "".join(
                f", {f}" for f in fields[:given]
            )
            if build is result and not build.home:
                lines.append(f"{root}.become({op}{rest})")
                lines += [f"v.type = {text(build.type)}"] if build.type else []
                continue
            names[build] = f"new{i}"
            block = self._homes[build.home] if build.home else self._root_block
            of = text(build.type) if build.type else "v.type"
            lines.append(f"new{i} = {block}.new({op}, {of}{rest})")
        lines += [f"v.forward({names[result]})"] if result.home else []
        return lines + ["b.swap_successors()"] * rule.swaps_successors

    def _early(self, result: Build, names: dict[Result, str]) -> Iterable[Expr]:
        """Name the expressions that must be computed before anything changes."""
        sensitive = len(result.walk()) > 1 and self.traits & {"Uses", "extern"}
        for expr in self._results:
            early = expr is result.type or isinstance(expr, Let)
            early |= bool(sensitive and traits(expr) & sensitive)
            if early and not isinstance(expr, Var | Const) and expr not in names:
                names[expr] = f"part{len(names) + 1}"
                yield expr


def _typed_like(node: Pattern) -> Iterable[str]:
    """The names of the operands that must have the node's own type."""
    first, *others = node.op.instances
    if not (others or node.op.variadic) and (variable := first.result.kind.variable):
        for slot, arg in zip(first.operands, node.args, strict=False):
            if arg.name and slot.kind.variable == variable:
                yield arg.name


def _comment(text: str) -> str:
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return f"# {text}"
