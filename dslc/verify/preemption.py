"""Finds patterns that wait for an operand which their own pass always rewrites first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dslc.check.rules.overlap import covers
from dslc.model.expressions import variables
from dslc.model.rules import ROOT_BLOCK, Pattern, Rule
from dslc.model.structural import PHI
from dslc.verify.verdicts import Outcome


def check(rule: Rule, others: Sequence[Rule], effort: int) -> Outcome:
    """`others` are the pass's rules for the ops of the operands."""
    sure = [other for other in others if fires_wherever_it_matches(other)]
    for operand in _settled(rule.pattern):
        alone = replace(rule, pattern=operand)
        for other in sure:
            # Its `b` is the operand's block, of which this rule's condition says nothing.
            if covers(other, alone) and ROOT_BLOCK not in variables(
                *other.expressions()
            ):
                return Outcome(
                    "proved",
                    f"it never fires: this pass has rewritten its `{operand.op}` by then, "
                    f"with {other.text}\n  "
                    "match what that rule leaves, or move this one to an earlier pass",
                )
    return Outcome("proved")


def fires_wherever_it_matches(rule: Rule) -> bool:
    """False if it may find no block for a new load."""
    return not any(h.operands or (h.block and h.anchors) for h in rule.homes())


def _settled(pattern: Pattern) -> Iterator[Pattern]:
    """The operands that are rewritten before the root. A phi's may come later."""
    for arg in pattern.args if pattern.op is not PHI else ():
        if isinstance(arg, Pattern):
            yield arg
            yield from _settled(arg)
