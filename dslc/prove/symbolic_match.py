"""Lays rules over symbolic values that exist already."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

import z3

from dslc.model.expressions import Const, Expr, Var
from dslc.model.rules import ROOT_BLOCK, Operand, Pattern
from dslc.prove import encoding, nodes, values
from dslc.prove.case import Case
from dslc.prove.encoding import Match
from dslc.prove.evaluation import Bindings
from dslc.prove.nodes import Node
from dslc.smt.terms import FALSE, Formula, Term, all_of, any_of, negate
from dslc.verify.compiled import Way


def lay(case: Case, way: Way, root: Node) -> Match | None:
    """Return None unless the values show the pattern's ops. An open value shows none."""
    bindings: Bindings = {}
    if not _bind(way.pattern, root, bindings):
        return None
    tests: list[tuple[Expr, Term]] = []
    for part in way.pattern.walk():
        node = bindings[part.name]
        written = part.type, part.auxint, part.aux
        for expr, actual in zip(
            written, (node.type, node.auxint, node.aux), strict=True
        ):
            if isinstance(expr, Var) and expr.name not in bindings:
                bindings[expr.name] = actual
            elif expr:
                tests.append((expr, actual))
    bindings[ROOT_BLOCK] = nodes.attribute(case, root, "Block")
    # A constant that differs settles it, and no condition need be encoded.
    constants = [test for test in tests if isinstance(test[0], Const)]
    if constants and _differ(case, constants):
        return None
    fires, panics = encoding.conditions(case, way.rule, bindings, tests)
    fires = all_of([fires, negate(any_of(panic.when for panic in panics))])
    return (
        None if fires is FALSE else Match(case, way.rule, root, bindings, fires, panics)
    )


def _differ(case: Case, constants: list[tuple[Expr, Term]]) -> bool:
    return any(
        isinstance(expr, Const)
        and z3.is_bv_value(actual)
        and not actual.eq(values.constant(case, expr.type, expr.value))
        for expr, actual in constants
    )


def _bind(part: Pattern | Operand, node: Node, bindings: Bindings) -> bool:
    if part.name and bindings.setdefault(part.name, node) is not node:
        return False
    if isinstance(part, Operand):
        return True
    extra = len(node.args) - len(part.args)
    if node.op is not part.op or extra < 0 or (extra and not part.rest):
        return False
    return all(
        _bind(*pair, bindings) for pair in zip(part.args, node.args, strict=False)
    )


def matches(case: Case, ways: Iterable[Way], root: Node) -> Iterator[Match]:
    return filter(None, (lay(case, way, root) for way in ways))


def none_fires(case: Case, ways: Iterable[Way], root: Node) -> Formula:
    return negate(any_of(found.fires for found in matches(case, ways, root)))


def users(root: Node) -> Counter[Node]:
    """How many uses each value has among those below the root. The root has one."""
    return Counter([root, *(arg for node in root.walk() for arg in node.args)])
