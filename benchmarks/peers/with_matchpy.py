"""matchpy: a ManyToOneReplacer's matcher under a memoised bottom-up driver.

Its own replace methods walk trees and so redo every shared node; the memo is ours.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from matchpy import (
    Arity,
    CustomConstraint,
    Expression,
    ManyToOneReplacer,
    Operation,
    Pattern,
    ReplacementRule,
    Symbol,
    Wildcard,
)

from benchmarks.peers.workload import (
    COMMUTATIVE,
    FOLD,
    UNIT,
    ZERO,
    Graph,
    Parts,
    flatten,
    wrap,
)

OPS = {name: Operation.new(name, Arity.binary, name.title()) for name in FOLD}
Add, Sub, Mul = OPS["add"], OPS["sub"], OPS["mul"]


class Const(Symbol):
    def __init__(self, value: int, variable_name: str | None = None) -> None:
        super().__init__(str(value), variable_name)
        self.value = int(value)


def rules() -> Iterator[tuple[Pattern, Callable[..., Expression]]]:
    x, c, d = (
        Wildcard.dot("x"),
        Wildcard.symbol("c", Const),
        Wildcard.symbol("d", Const),
    )
    x_varies = CustomConstraint(lambda x: not isinstance(x, Const))
    for name, op in OPS.items():
        f = FOLD[name]
        yield Pattern(op(c, d)), lambda c, d, f=f: Const(f(c.value, d.value))
        if name in COMMUTATIVE:
            yield Pattern(op(c, x), x_varies), lambda c, x, op=op: op(x, c)
            yield Pattern(op(x, Const(UNIT[name]))), lambda x: x
            yield (
                Pattern(op(op(x, c), d)),
                lambda x, c, d, op=op, f=f: op(x, Const(f(c.value, d.value))),
            )
        if name in ZERO:
            zero = Const(ZERO[name])
            yield Pattern(op(x, zero)), lambda x, zero=zero: zero
        if name in ("and", "or"):
            yield Pattern(op(x, x)), lambda x: x
        if name in ("xor", "sub"):
            yield Pattern(op(x, x)), lambda x: Const(0)
    yield Pattern(Sub(x, c)), lambda x, c: Add(x, Const(wrap(-c.value)))
    yield (
        Pattern(Mul(Add(x, c), d)),
        lambda x, c, d: Add(Mul(x, d), Const(wrap(c.value * d.value))),
    )


REPLACER = ManyToOneReplacer(*(ReplacementRule(*rule) for rule in rules()))


def build(graph: Graph) -> list[Expression]:
    nodes: list[Expression] = []
    for op, args, value in graph[:-1]:
        if op in OPS:
            nodes.append(OPS[op](*(nodes[a] for a in args)))
        else:
            nodes.append(Const(value) if op == "const" else Symbol(f"a{value}"))
    return [nodes[a] for a in graph[-1].args]


def rewrite(outputs: list[Expression]) -> list[Expression]:
    memo, match = {}, REPLACER.matcher.match

    def normal(term: Expression) -> Expression:
        if isinstance(term, Symbol):
            return term
        if id(term) not in memo:
            x, y = term.operands
            nx, ny = normal(x), normal(y)
            new = term if nx is x and ny is y else type(term)(nx, ny)
            for replacement, subst in match(new):
                new = normal(replacement(**subst))
                break
            memo[id(term)], memo[id(new)] = (new, term), (new, new)
        return memo[id(term)][0]

    return [normal(term) for term in outputs]


def export(outputs: list[Expression]) -> Graph:
    def describe(term: Expression) -> Parts:
        if isinstance(term, Const):
            return "const", (), term.value
        if isinstance(term, Symbol):
            return "arg", (), int(term.name[1:])
        return term.name, term.operands, 0

    return flatten(outputs, describe)
