"""Finds rules that do a costly op's work again while its other users keep it alive."""

from __future__ import annotations

from collections.abc import Iterator

from dslc.model.expressions import traits, variables
from dslc.model.rules import Pattern, Rule, expressions_of
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake


def check_recomputation(rule: Rule, pattern: tree.Node) -> Iterator[Mistake]:
    builds = [build for build in rule.builds() if build.op.costly]
    if not builds:
        return
    read = variables(*(e for build in builds for e in expressions_of(build)))
    operands = (arg for build in rule.builds() for arg in build.args)
    kept = {getattr(arg, "name", None) for arg in operands}
    tests = (condition.test for condition in rule.conditions)
    counted = variables(*(test for test in tests if "Uses" in traits(test)))

    def below(node: Pattern, shared: list[Pattern]) -> Iterator[Mistake]:
        """`shared` holds the values from the root's operand down that may have other users."""
        for inner in node.args:
            if not isinstance(inner, Pattern) or inner.name in kept:
                continue
            path = [*shared, inner] if inner.name not in counted else shared
            inputs = {arg.name for each in inner.walk() for arg in each.args}
            if inner.op.costly and path and not read.isdisjoint(inputs):
                yield _warning(inner, path[-1], pattern)
            yield from below(inner, path)

    yield from below(rule.pattern, [])


def _warning(costly: Pattern, shared: Pattern, pattern: tree.Node) -> Mistake:
    message = (
        f"the result does the work of this rule's `{costly.op}` again, "
        f"which stays too if the `{shared.op}` has other users"
    )
    hint = f"add `{shared.name}.Uses == 1` to the condition"
    if shared.name.startswith("%"):
        hint = f"name it, as in `m:({shared.op} …)`, and add `m.Uses == 1` to the condition"
    return Mistake("recomputed", pattern.span, message, hint, "warning")
