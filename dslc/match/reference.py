"""The plain matcher: each rule in turn, by backtracking. It defines what trees must do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from dslc.model import types
from dslc.model.expressions import Expr, Var
from dslc.model.rules import ROOT_BLOCK, Condition, Home, Operand, Pattern, Rule
from dslc.ssa.ir import Block, Value
from dslc.ssa.support import find_home, identical

Bindings: TypeAlias = dict[str, Any]
Evaluate: TypeAlias = Callable[[Expr, Bindings], Any]


class Attempt(NamedTuple):
    """One way of laying a rule over a value. It matched if `failed` is None."""

    rule: Rule
    bindings: Bindings
    passed: int = 0  # how many tests held
    failed: Pattern | Operand | Condition | Home | None = None
    # For a pattern or an operand: which of its tests failed, and on what.
    part: str = ""  # value, op, count, type, auxint or aux
    subject: Value | Block | None = None


def first_match(
    rules: Iterable[Rule], root: Value | Block, evaluate: Evaluate
) -> Attempt | None:
    tried = (attempt for rule in rules for attempt in attempts(rule, root, evaluate))
    return next((attempt for attempt in tried if attempt.failed is None), None)


def attempts(rule: Rule, root: Value | Block, evaluate: Evaluate) -> Iterator[Attempt]:
    """Yield every way in matching order, those that fail included."""
    block = root if isinstance(root, Block) else root.block
    given = {} if rule.hides_block else {ROOT_BLOCK: block}
    for attempt in _lay(Attempt(rule, given), [(rule.pattern, root)]):
        yield attempt if attempt.failed else _finish(attempt, evaluate)


def _lay(
    attempt: Attempt, pending: list[tuple[Pattern | Operand, Any]]
) -> Iterator[Attempt]:
    if not pending:
        yield attempt
        return
    (node, subject), *later = pending
    bindings, passed = dict(attempt.bindings), attempt.passed
    for part, holds in _tests(node, subject, bindings):
        if not holds:
            yield Attempt(attempt.rule, bindings, passed, node, part, subject)
            return
        passed += 1
    attempt = Attempt(attempt.rule, bindings, passed)
    if isinstance(node, Operand):
        yield from _lay(attempt, later)
        return
    args = subject.operands()
    orders = [args]
    if node.commutes:
        orders.append((args[1], args[0], *args[2:]))
    for order in orders:
        yield from _lay(attempt, [*zip(node.args, order, strict=False), *later])


def _tests(
    node: Pattern | Operand, subject: Any, bindings: Bindings
) -> Iterator[tuple[str, bool]]:
    if node.name and node.name in bindings:
        yield "value", bindings[node.name] is subject
    elif node.name:
        bindings[node.name] = subject
    if isinstance(node, Operand):
        return
    is_block = isinstance(subject, Block)
    yield "op", subject.op.name == node.op.name and is_block == node.op.is_block
    if node.op.variadic:
        extra = len(subject.args) - len(node.args)
        yield "count", extra == 0 or (extra > 0 and node.rest)
    for part in ("type", "auxint", "aux"):
        if isinstance(variable := getattr(node, part), Var):
            actual = getattr(subject, part)
            if variable.name in bindings:
                yield part, identical(bindings[variable.name], actual)
            bindings.setdefault(variable.name, actual)


def _finish(attempt: Attempt, evaluate: Evaluate) -> Attempt:
    rule, bindings, passed = attempt[:3]
    for node in rule.pattern.walk():
        subject = bindings[node.name]
        for part in ("type", "auxint", "aux"):
            wanted = getattr(node, part)
            if wanted is None or isinstance(wanted, Var):
                continue
            if not identical(evaluate(wanted, bindings), getattr(subject, part)):
                return Attempt(rule, bindings, passed, node, part, subject)
            passed += 1
    for condition in rule.conditions:
        if not evaluate(condition.test, bindings):
            return Attempt(rule, bindings, passed, condition)
        passed += 1
    for home in rule.homes():
        anchors = [evaluate(Var(types.VALUE, name), bindings) for name in home.anchors]
        operands = [evaluate(operand, bindings) for operand in home.operands]
        block = evaluate(home.block, bindings) if home.block else None
        if find_home(anchors, operands, block) is None:
            return Attempt(rule, bindings, passed, home)
    return Attempt(rule, bindings, passed)
