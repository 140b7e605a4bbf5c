"""Lets a commutative root move its constant to the right once, for all of its rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from dslc.match.rows import Equals, Place, merged_rows
from dslc.model.declarations import OpDecl
from dslc.model.rules import Operand, Pattern, Rule


def constant_on_right(rules: Sequence[Rule]) -> tuple[OpDecl | None, Sequence[Rule]]:
    """Return an op of constants, and the rules for a root whose one such operand is second.

    They fire as the given rules do on the root in its own order. The op is None, and the
    rules are the same, if some rule would notice the move or too few would gain.
    """
    if not all(_fits_one_order(rule.pattern) for rule in rules):
        return None, rules
    ops = (op for rule in rules for op in _operand_ops(rule))
    leaves = Counter(op for op in ops if op and not op.instances[0].operands)
    if not leaves:
        return None, rules
    constant = leaves.most_common(1)[0][0]
    moved, folded = [], False
    for rule in rules:
        pair = _operand_ops(rule)
        # Beside a constant, a variable may be one too, unless those were all folded.
        if pair.count(constant) == 1 and (folded or None not in pair):
            rule = _in_one_order(rule, swap=pair[0] is constant)
        folded = folded or (pair == (constant, constant) and _folds_all(rule))
        moved.append(rule)
    gained = sum(new is not old for new, old in zip(moved, rules, strict=True))
    return (constant, moved) if gained > 1 else (None, rules)


def _fits_one_order(root: Pattern) -> bool:
    """Whether it cannot tell the two orders of a constant and another value apart."""
    if not root.commutes or root.op.variadic:
        return False
    first, second = root.args[:2]
    if isinstance(first, Operand) and isinstance(second, Operand):
        return first == second
    return True


def _operand_ops(rule: Rule) -> tuple[OpDecl | None, ...]:
    pair = rule.pattern.args[:2]
    return tuple(arg.op if isinstance(arg, Pattern) else None for arg in pair)


def _in_one_order(rule: Rule, swap: bool) -> Rule:
    first, second, *rest = rule.pattern.args
    args = (second, first, *rest) if swap else rule.pattern.args
    return replace(rule, pattern=replace(rule.pattern, args=args, ordered=True))


def _folds_all(rule: Rule) -> bool:
    """Whether the ops of its root and of the first two operands are all that it tests."""
    places = [Place(path, "op") for path in ((), (0,), (1,))]
    return any(
        row.always_fires
        and all(isinstance(test, Equals) and test.place in places for test in row.tests)
        for row in merged_rows(rule)
    )
