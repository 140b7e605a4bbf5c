"""tinygrad: UPat rules, the compiled matcher and graph_rewrite.

Sources are tuples (no permutations are tried) and results are built with the
bare UOp constructor, skipping dtype inference and operator overloading.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from tinygrad.dtype import dtypes
from tinygrad.uop.ops import Ops, PatternMatcher, UOp, UPat, graph_rewrite

from benchmarks.peers.workload import (
    COMMUTATIVE,
    FOLD,
    UNIT,
    ZERO,
    Graph,
    flatten,
    wrap,
)

I64, CONST, ADD, MUL = dtypes.int64, Ops.CONST, Ops.ADD, Ops.MUL
OPS = {name: Ops[name.upper()] for name in FOLD}
NAMES = {op: name for name, op in OPS.items()} | {CONST: "const", Ops.NOOP: "arg"}


def const(value: int) -> UOp:
    return UOp(CONST, I64, (), value)


def rules() -> Iterator[tuple[UPat, Callable[..., UOp]]]:
    # tinygrad refuses closures, so per-op values come in as default arguments.
    x, c, d = UPat.var("x"), UPat.cvar("c"), UPat.cvar("d")
    for name, op in OPS.items():
        f = FOLD[name]
        yield UPat(op, src=(c, d)), lambda c, d, f=f: const(f(c.arg, d.arg))
        if name in COMMUTATIVE:
            yield UPat(op, src=(c, x)), lambda c, x, op=op: UOp(op, I64, (x, c))
            yield UPat(op, src=(x, UPat(CONST, arg=UNIT[name]))), lambda x: x
            if name in ZERO:
                yield UPat(
                    op, src=(UPat(), UPat.cvar("c", arg=ZERO[name]))
                ), lambda c: c
            yield (
                UPat(op, src=(UPat(op, src=(x, c)), d)),
                lambda x, c, d, op=op, f=f: UOp(op, I64, (x, const(f(c.arg, d.arg)))),
            )
    yield UPat((Ops.AND, Ops.OR), src=(x, x)), lambda x: x
    yield UPat((Ops.XOR, Ops.SUB), src=(x, x)), lambda x: const(0)
    yield UPat(Ops.SUB, src=(x, c)), lambda x, c: UOp(
        ADD, I64, (x, const(wrap(-c.arg)))
    )
    yield (
        UPat(MUL, src=(UPat(ADD, src=(x, c)), d)),
        lambda x, c, d: UOp(
            ADD, I64, (UOp(MUL, I64, (x, d)), const(wrap(c.arg * d.arg)))
        ),
    )


MATCHER = PatternMatcher(list(rules()), compiled=True)


def build(graph: Graph, ops: Mapping[str, Ops] = OPS) -> UOp:
    nodes: list[UOp] = []
    for op, args, value in graph[:-1]:
        src = tuple(nodes[a] for a in args)
        code = CONST if op == "const" else Ops.NOOP if op == "arg" else ops[op]
        nodes.append(UOp(code, I64, src, None if src else value))
    return UOp(Ops.SINK, dtypes.void, tuple(nodes[a] for a in graph[-1].args))


def rewrite(sink: UOp) -> UOp:
    return graph_rewrite(sink, MATCHER)


def export(sink: UOp, names: Mapping[Ops, str] = NAMES) -> Graph:
    return flatten(sink.src, lambda u: (names[u.op], u.src, u.arg or 0))
