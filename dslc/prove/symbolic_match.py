"""Matches a rule's pattern against symbolic values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import z3

from dslc.match.index import Ordering
from dslc.match.unify import Unifier, unify
from dslc.model.expressions import Const, Expr
from dslc.model.rules import ROOT_BLOCK, Pattern
from dslc.model.types import BIGINT
from dslc.prove import matching, nodes, values
from dslc.prove.case import Case
from dslc.prove.matching import Match
from dslc.prove.nodes import Node
from dslc.smt.terms import FALSE, Formula, Term, all_of, any_of, negate


def match_at(case: Case, ordering: Ordering, root: Node) -> Match | None:
    """Return None unless the values show the pattern's ops. An open value shows none."""
    if not (found := next(unify(ordering.pattern, root, _opened, Unifier({})), None)):
        return None
    bindings, tests = found
    if not ordering.rule.hides_block:
        bindings[ROOT_BLOCK] = nodes.attribute(case, root, "Block")
    # A constant that differs settles it, and no condition need be encoded.
    if any(_differs(case, *test) for test in tests):
        return None
    fires, panics = matching.conditions(case, ordering.rule, bindings, tests)
    fires = all_of([fires, negate(any_of(panic.when for panic in panics))])
    if fires is FALSE:
        return None
    return Match(case, ordering.rule, root, bindings, fires, panics)


def _differs(case: Case, expr: Expr, actual: Term) -> bool:
    if not (isinstance(expr, Const) and z3.is_bv_value(actual)):
        return False
    if expr.type is BIGINT:
        return bool(actual.as_signed_long() != expr.value)
    return not actual.eq(values.constant(case, expr.type, expr.value))


def _opened(_: Pattern, node: Node) -> Iterator[tuple[Sequence[Term], Sequence[Node]]]:
    yield (node.type, node.auxint, node.aux), node.args


def matches(case: Case, orderings: Iterable[Ordering], root: Node) -> Iterator[Match]:
    return filter(None, (match_at(case, ordering, root) for ordering in orderings))


def any_fires(case: Case, orderings: Iterable[Ordering], root: Node) -> Formula:
    return any_of(found.fires for found in matches(case, orderings, root))


def users(root: Node) -> Counter[Node]:
    """How many uses each value has among those below the root. The root has one."""
    return Counter([root, *(arg for node in root.walk() for arg in node.args)])
