"""Finds rules that an earlier rule plainly takes every input from. No solver is used."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import fields
from typing import Any, TypeAlias

from dslc.diagnostics import Diagnostic
from dslc.match.unify import Unifier, unify
from dslc.model.expressions import Const, Expr, Var, walk
from dslc.model.rules import Operand, Pattern, Rule
from dslc.model.types import VALUE, GenericInt
from dslc.syntax.mistake import Mistake

# What each variable of the earlier rule stands for in the later one.
Renaming: TypeAlias = dict[str, Any]


def check_overlaps(rules: Sequence[Rule]) -> Iterator[Diagnostic]:
    # A rule covers only rules that have all its features, so its rarest one is its key.
    index: dict[Hashable, list[tuple[int, frozenset[Hashable], Rule]]] = {}
    for position, rule in enumerate(rules):
        own = _features(rule)
        candidates = [e for key in own for e in index.get(key, ()) if e[1] <= own]
        for _, _, earlier in sorted(candidates, key=lambda entry: entry[0]):
            if covers(earlier, rule):
                yield _report(earlier, rule)
                break
        else:
            if not rule.homes():
                rarest = min(own, key=lambda key: len(index.get(key, ())))
                index.setdefault(rarest, []).append((position, own, rule))


def _features(rule: Rule) -> frozenset[Hashable]:
    root = rule.pattern.op
    found: list[Hashable] = []
    for node in rule.pattern.walk():
        found.append((root, node.op))
        found += [(root, a.value) for a in (node.auxint, node.aux) if type(a) is Const]
    tested = walk(*rule.tests())
    found += [(root, expr.value) for expr in tested if type(expr) is Const]
    return frozenset(found)


def _report(earlier: Rule, later: Rule) -> Diagnostic:
    span = later.origin.parse().pattern.span  # type: ignore[union-attr]
    where = f"line {earlier.origin.line}"
    if earlier.origin.source.name != later.origin.source.name:
        where = earlier.place
    if covers(later, earlier):
        message = f"`{later.match_text}` repeats the match at {where}"
        return later.origin.diagnose(Mistake("duplicate", span, message, "remove one"))
    message = (
        f"this can never fire: the rule at {where} takes all its inputs: {earlier.text}"
    )
    hint = "move this rule above that one"
    return later.origin.diagnose(Mistake("shadowed", span, message, hint))


def covers(general: Rule, special: Rule) -> bool:
    """Whether `general` plainly matches all that `special` does."""
    values: dict[str, Pattern | Operand] = {n.name: n for n in special.pattern.walk()}

    def opened(
        pattern: Pattern, node: Pattern
    ) -> Iterator[tuple[list[Any], list[Any]]]:
        if (node.rest and not pattern.rest) or (pattern.ordered and node.commutes):
            return
        attributes = [each or object() for each in (node.type, node.auxint, node.aux)]
        # One object stands for each value, and a new one for each `_`.
        args = [
            values.setdefault(a.name, a) if a.name else Operand(None) for a in node.args
        ]
        yield attributes, args
        if pattern.commutes:
            yield attributes, [args[1], args[0], *args[2:]]

    facts = special.tests()
    for bound, tests in unify(general.pattern, special.pattern, opened, Unifier({})):
        renaming = {
            name: Var(VALUE, to.name or "") if isinstance(to, Pattern | Operand) else to
            for name, to in bound.items()
        }
        if all(_same(mine, theirs, renaming) for mine, theirs in tests) and all(
            any(_same(condition.test, fact, renaming) for fact in facts)
            for condition in general.conditions
        ):
            return True
    return False


def _same(mine: Any, theirs: Any, renaming: Renaming) -> bool:
    if isinstance(mine, Var):
        return bool(renaming.get(mine.name, mine) == theirs)
    if type(mine) is not type(theirs):
        return False
    if isinstance(mine, tuple):
        return len(mine) == len(theirs) and all(
            _same(a, b, renaming) for a, b in zip(mine, theirs, strict=True)
        )
    if isinstance(mine, GenericInt):
        return mine.signed == theirs.signed and _same(
            mine.width, theirs.width, renaming
        )
    if not isinstance(mine, Expr):
        return bool(mine == theirs)
    return all(
        _same(getattr(mine, field.name), getattr(theirs, field.name), renaming)
        for field in fields(mine)
    )
