"""Finds what a rule may do on dslc's own IR, but not on a host's."""

from __future__ import annotations

from collections.abc import Iterator

from dslc.model.rules import Rule
from dslc.model.structural import MAKE_TUPLE
from dslc.syntax.mistake import Mistake
from dslc.syntax.tree import Span


def check_hosted(rule: Rule, span: Span) -> Iterator[Mistake]:
    if lacking := _lacking(rule):
        message = f"this target runs on a host, which has no {lacking}"
        yield Mistake("host", span, message, "do without it")


def _lacking(rule: Rule) -> str:
    for op in (part.op for part in rule.parts()):
        is_tuple_op = op is MAKE_TUPLE or op.name.startswith("Select")
        if op.is_block or not (op.target or is_tuple_op):
            return f"`{op}`"
    if rule.homes():
        return "way to build a value away from the root"
    return "`.ID`" * rule.uses("ID")
