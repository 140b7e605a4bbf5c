"""Guards for patterns that look through a phi, and places for a new phi's operands.

A phi's operand is a value at the end of one predecessor, perhaps from the iteration
before. It may be used anywhere else only if it dominates the phi's block.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from dslc.model import types
from dslc.model.expressions import Binary, Builtin, Call, Const, Expr, Var, walk
from dslc.model.rules import (
    ROOT_BLOCK,
    ROOT_VALUE,
    Build,
    Condition,
    Edges,
    Home,
    Operand,
    Pattern,
    Result,
    dominates,
)
from dslc.model.structural import PHI


def has_phi(pattern: Pattern) -> bool:
    return any(node.op is PHI for node in pattern.walk())


def edges_by_name(pattern: Pattern) -> dict[str, list[Edges]]:
    """Return where each name stands."""
    found: dict[str, list[Edges]] = defaultdict(list)

    def visit(node: Pattern | Operand, edges: Edges) -> None:
        if node.name and edges not in found[node.name]:
            found[node.name].append(edges)
        if isinstance(node, Pattern):
            for i, arg in enumerate(node.args):
                visit(arg, (*edges, (node.name, i)) if node.op is PHI else edges)

    visit(pattern, ())
    return dict(found)


def dominance_guards(
    pattern: Pattern, code: Iterable[Expr], result: Result, block: Expr | None
) -> list[Condition]:
    """Guard each value that is used away from its edge. `code` has the rule's tests."""
    places = edges_by_name(pattern)
    escaping = {name for name, found in places.items() if len(found) > 1}
    for names in _used_together(code):
        if len({places.get(name, [()])[0] for name in names}) > 1:
            escaping |= names
    for expr, edges in [*_operands(result, ()), (block, ())]:
        for name in _values(expr) if expr else ():
            if places.get(name, [edges]) != [edges]:
                escaping.add(name)
    pairs = {
        (name, phi): None
        for name, found in places.items()
        if name in escaping
        for edges in found
        for phi, _ in edges
    }
    return [
        Condition(dominates(*pair), "the value dominates the Phi above it", True)
        for pair in pairs
    ]


def _values(*roots: Expr) -> set[str]:
    located = (types.VALUE, types.BLOCK)
    return {e.name for e in walk(*roots) if isinstance(e, Var) and e.type in located}


def _used_together(code: Iterable[Expr]) -> Iterator[set[str]]:
    """Yield the values whose contents one contract, or one equality, relates."""
    for test in code:
        if isinstance(test, Binary) and test.operator == "==":
            sides = test.left, test.right
            yield _values(*(side for side in sides if side.type is types.VALUE))
        for expr in walk(test):
            if isinstance(expr, Call) and (
                expr.helper.ensures or expr.helper.traits & {"property", "extern"}
            ):
                located = (types.VALUE, types.BLOCK)
                yield _values(*(arg for arg in expr.args if arg.type in located))


def _operands(result: Result, edges: Edges) -> Iterator[tuple[Expr, Edges]]:
    """Yield the existing values in a result, each with the edge that it is needed on."""
    if not isinstance(result, Build):
        if result.type is types.VALUE:
            yield result, edges
        return
    for i, arg in enumerate(result.args):
        yield from _operands(arg, ((ROOT_VALUE, i),) if result.op is PHI else edges)


def in_predecessors(pattern: Pattern, result: Result) -> Result:
    """Make each new operand of a new phi in the predecessor that it comes from."""
    rebuilt: dict[tuple[Build, Home | None], Build] = {}
    homes = [Home((), (), predecessor(i)) for i in range(len(pattern.args))]

    def place(part: Result, home: Home | None) -> Result:
        if not isinstance(part, Build):
            return part
        if (part, home) not in rebuilt:
            on_edges = part.op is PHI and len(part.args) == len(homes)
            below = homes if on_edges else [home] * len(part.args)
            args = tuple(map(place, part.args, below))
            rebuilt[part, home] = replace(part, args=args, home=home or part.home)
        return rebuilt[part, home]

    return place(result, None) if pattern.op is PHI else result


def predecessor(index: int) -> Expr:
    args = Var(types.BLOCK, ROOT_BLOCK), Const(types.INT64, index)
    return Builtin(types.BLOCK, "predecessor", args)
