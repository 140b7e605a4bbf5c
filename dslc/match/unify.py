"""Lays a pattern over any kind of tree: another pattern, or symbolic values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from dslc.model.expressions import Expr, Var
from dslc.model.rules import Operand, Pattern

# Symmetric patterns match in exponentially many ways.
_MOST_UNIFIERS = 16

# Given a pattern and a tree with its op: the tree's type, auxint and aux, and its operands.
Open: TypeAlias = Callable[
    [Pattern, Any], Iterable[tuple[Sequence[Any], Sequence[Any]]]
]


class Unifier(NamedTuple):
    bindings: dict[str, Any]
    tests: tuple[tuple[Expr, Any], ...] = ()  # attributes, and what each must equal


def unify(
    pattern: Pattern | Operand, tree: Any, opened: Open, known: Unifier
) -> Iterator[Unifier]:
    """Yield each way to match. `opened` yields a tree's parts in each order to try."""
    if pattern.name:
        if known.bindings.get(pattern.name, tree) is not tree:
            return
        known = Unifier({**known.bindings, pattern.name: tree}, known.tests)
    if isinstance(pattern, Operand):
        yield known
        return
    same_op = getattr(tree, "op", None) is pattern.op
    written = pattern.type, pattern.auxint, pattern.aux
    for attributes, args in opened(pattern, tree) if same_op else ():
        extra = len(args) - len(pattern.args)
        if extra < 0 or (extra and not pattern.rest):
            return
        bindings, tests = dict(known.bindings), known.tests
        for expr, actual in zip(written, attributes, strict=True):
            if isinstance(expr, Var) and expr.name not in bindings:
                bindings[expr.name] = actual
            elif expr:
                tests += ((expr, actual),)
        found = [Unifier(bindings, tests)]
        for pair in zip(pattern.args, args, strict=False):
            further = (new for each in found for new in unify(*pair, opened, each))
            found = list(islice(further, _MOST_UNIFIERS))
        yield from found
