"""The parts that several kinds of declaration share: clauses and named fields."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from dslc.check.expressions.checker import Checker
from dslc.diagnostics import suggest
from dslc.model.expressions import Expr
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake

_REPEATABLE = frozenset(
    {"requires", "ensures", "encodes", "invariant", "where", "overwrites", "permits"}
)
_WITH_VALUE = _REPEATABLE | {"asm", "depth", "reads"}


class Clauses:
    def __init__(
        self, clauses: Iterable[tree.Clause], allowed: Collection[str]
    ) -> None:
        self.by_keyword: dict[str, list[tree.Clause]] = {}
        for clause in clauses:
            span, keyword = clause.keyword
            if keyword not in allowed:
                others = f"this may have: {', '.join(sorted(allowed)) or 'no clause'}"
                hint = suggest(keyword, allowed, others)
                raise Mistake("clause", span, f"`{keyword}` is no clause here", hint)
            if keyword in self.by_keyword and keyword not in _REPEATABLE:
                raise Mistake("clause", span, f"`{keyword}` stands twice", "remove one")
            if keyword in _WITH_VALUE and clause.value is None:
                raise Mistake("clause", span, f"`{keyword}` says nothing", "finish it")
            self.by_keyword.setdefault(keyword, []).append(clause)

    def value(self, keyword: str) -> tree.Expr | None:
        return self.by_keyword[keyword][0].value if keyword in self.by_keyword else None

    def tests(self, keyword: str, checker: Checker) -> tuple[Expr, ...]:
        return tuple(
            test
            for clause in self.by_keyword.get(keyword, ())
            if clause.value
            for _, test in checker.conjuncts(clause.value, f"`{keyword}`")
        )


def check_distinct(names: Iterable[tree.Name], taken: Iterable[str] = ()) -> None:
    seen = {*taken, "true", "false", "nil", "config", "typ"}
    for span, name in names:
        if name in seen or not name.isidentifier():
            raise Mistake("rebound", span, f"`{name}` is taken", "choose another name")
        seen.add(name)
