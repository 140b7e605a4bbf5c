"""What generated code does once a pattern has matched: the condition and the result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from dslc.emit.decisions import Known
from dslc.emit.names import Module
from dslc.emit.python import (
    INDENT,
    Code,
    Printer,
    conjunction,
    quote,
    tuple_of,
)
from dslc.match.tree import Leaf
from dslc.model import types
from dslc.model.declarations import Helper
from dslc.model.expressions import Const, Expr, Var, traits, variables
from dslc.model.rules import ROOT_BLOCK, ROOT_VALUE, Build, Home, Result, Rule

_MAY_RAISE = frozenset({"extern", "requires", "partial", "Args", "AuxInt", "FieldType"})


class Action:
    """One rule's statements. Its orderings differ only in where the variables come from."""

    def __init__(
        self, rule: Rule, module: Module, depths: Mapping[Helper, str] | None = None
    ) -> None:
        """`depths` is given for a fact: see `Printer`."""
        self._rule, self._module = rule, module
        is_block = rule.pattern.op.is_block
        spelled = {ROOT_VALUE: "v", ROOT_BLOCK: "b" if is_block else "v.block"}
        self._printer = Printer(module, spelled, depths)
        self.traits = traits(*rule.expressions())
        self._homes = {home: f"home{i}" for i, home in enumerate(rule.homes(), start=1)}
        tests = [condition.test for condition in rule.conditions]
        self._conditions = list(map(self._printer.exact, tests))
        self._tested = variables(*tests)
        self._needed = {name for home in self._homes for name in home.anchors}
        if self._homes or not rule.changes_op_only:
            self._needed |= variables(*rule.result_expressions())
        clauses = {
            "match": rule.match_text,
            "cond": rule.cond_text,
            "result": rule.result_text,
        }
        self._comments = [
            _comment(name, text) for name, text in clauses.items() if text
        ]
        if depths is not None and not isinstance(rule.result, Build):
            self._body = list(self._printer.returning(rule.result))
        else:
            self._body = self._at_homes(
                [*self._rewrite(), f"return {quote(rule.text)}"]
            )

    def lines(self, leaf: Leaf, tests: list[Code], known: Known) -> list[str]:
        bindings, computed = leaf.row.bindings, leaf.row.computed
        tested = self._tested | variables(*(expr for _, expr in computed))

        def bind(names: set[str]) -> list[str]:
            return [
                f"{self._module.local(name)} = {known.read(place)}"
                for name, place in bindings.items()
                if name in names and (place.path or place.part != "value")
            ]

        guards = [
            self._printer.equality(
                expr.type, Code(known.read(place)), self._printer.exact(expr)
            )
            for place, expr in computed
        ]
        lines = _under(
            guards + self._conditions, bind(self._needed - tested) + self._body
        )
        if self.traits & _MAY_RAISE:
            blame = self._module.use("dslc.ssa.support", "blame")
            lines = [f"with {blame}({quote(self._rule.text)}):", *_indented(lines)]
        return self._comments + _under(tests, bind(tested) + lines)

    def _at_homes(self, body: list[str]) -> list[str]:
        lines = [f"{name} = {self._find(home)}" for home, name in self._homes.items()]
        return lines + _under(list(map(Code, self._homes.values())), body)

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
        lines = [
            f"{names[e]} = {self._printer.text(e)}" for e in self._early(result, names)
        ]

        def text(part: Result) -> str:
            return (
                names[part]
                if part in names or isinstance(part, Build)
                else self._printer.text(part)
            )

        for i, build in enumerate(result.walk(), start=1):
            fields = [
                tuple_of(map(text, build.args)),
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
            block = (
                self._homes[build.home]
                if build.home
                else self._printer.spelled[ROOT_BLOCK]
            )
            of = text(build.type) if build.type else "v.type"
            lines.append(f"new{i} = {block}.new({op}, {of}{rest})")
        lines += [f"v.forward({names[result]})"] if result.home else []
        return lines + ["b.swap_successors()"] * rule.swaps_successors

    def _early(self, result: Build, names: dict[Result, str]) -> Iterable[Expr]:
        """Name the expressions that must be computed before anything changes."""
        sensitive = self.traits & {"Uses", "extern"}
        for expr in self._rule.result_expressions():
            early = expr is result.type or (sensitive and traits(expr) & sensitive)
            if early and not isinstance(expr, Var | Const) and expr not in names:
                names[expr] = f"part{len(names) + 1}"
                yield expr


def _comment(name: str, text: str) -> str:
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return f"# {name}: {text}"


def _indented(lines: list[str]) -> list[str]:
    return [INDENT + line for line in lines]


def _under(tests: list[Code], body: list[str]) -> list[str]:
    return [f"if {conjunction(tests)}:", *_indented(body)] if tests else body
