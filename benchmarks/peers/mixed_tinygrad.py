"""tinygrad: the second workload, with the compiled matcher and bare UOps.

It permutes the operands of commutative ops, as dslc does.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tinygrad.uop.ops import Ops, PatternMatcher, UOp, UPat, graph_rewrite

from benchmarks.peers import with_tinygrad
from benchmarks.peers.mixed import (
    CONSTANTS,
    LEFT_SIDES,
    Pattern,
    is_32_bit,
    is_count,
    is_power_of_two,
    keeps_all_from,
)
from benchmarks.peers.with_tinygrad import ADD, CONST, I64, MUL, const
from benchmarks.peers.workload import COMMUTATIVE, wrap

SUB, AND, OR, NEG, SHL, LESS = Ops.SUB, Ops.AND, Ops.OR, Ops.NEG, Ops.SHL, Ops.CMPLT
# Nothing here reads tinygrad's own meanings, so any op of the right arity will do.
COM, SELECT = Ops.RECIPROCAL, Ops.MULACC
OPS = with_tinygrad.OPS | {
    "neg": NEG,
    "com": COM,
    "shl": SHL,
    "less": LESS,
    "select": SELECT,
}
RESULTS: dict[str, Callable[..., UOp | None]] = {
    "double negation": lambda x: x,
    "double complement": lambda x: x,
    "negated difference": lambda x, y: UOp(SUB, I64, (y, x)),
    "de Morgan": lambda x, y: UOp(OR, I64, (x, y)),
    "two's complement": lambda x: UOp(NEG, I64, (x,)),
    "negative term": lambda x, y: UOp(SUB, I64, (x, y)),
    "common factor": lambda x, c, d: (
        UOp(MUL, I64, (x, const(n))) if is_32_bit(n := wrap(c.arg + d.arg)) else None
    ),
    "minus negative": lambda x, y: UOp(ADD, I64, (x, y)),
    "cancellation": lambda x, y: x,
    "power of two": lambda x, c: (
        UOp(SHL, I64, (x, const(c.arg.bit_length() - 1)))
        if is_power_of_two(c.arg)
        else None
    ),
    "two shifts": lambda x, c, d: (
        UOp(SHL, I64, (x, const(c.arg + d.arg))) if is_count(c.arg + d.arg) else None
    ),
    "needless mask": lambda x, c, d: (
        UOp(SHL, I64, (x, c)) if keeps_all_from(d.arg, c.arg) else None
    ),
    "both halves": lambda x, y: x,
    "masked merge": lambda x, y, z: UOp(
        OR, I64, (UOp(AND, I64, (y, z)), UOp(AND, I64, (x, UOp(COM, I64, (z,)))))
    ),
    "mirrored": lambda x, y: UOp(LESS, I64, (y, x)),
    "same arms": lambda x, p: x,
    "same test": lambda x, y, z, p: UOp(SELECT, I64, (x, z, p)),
    "negated arms": lambda x, y, p: UOp(NEG, I64, (UOp(SELECT, I64, (x, y, p)),)),
    "implied test": lambda x, y, z, w, c, d: (
        UOp(SELECT, I64, (y, w, UOp(LESS, I64, (x, c)))) if c.arg <= d.arg else None
    ),
}


def upat(pattern: Pattern) -> UPat:
    if isinstance(pattern, int):
        return UPat(CONST, arg=pattern)
    if isinstance(pattern, str):
        return UPat.cvar(pattern) if pattern in CONSTANTS else UPat.var(pattern)
    op, *parts = pattern
    sources = list(map(upat, parts))  # a list is permuted, and a tuple is not
    return UPat(OPS[op], src=sources if op in COMMUTATIVE else tuple(sources))


MATCHER = PatternMatcher(
    [(upat(left), RESULTS[rule]) for rule, left in LEFT_SIDES.items()], compiled=True
)

build = partial(with_tinygrad.build, ops=OPS)
export = partial(
    with_tinygrad.export, names=with_tinygrad.NAMES | {op: n for n, op in OPS.items()}
)


def rewrite(sink: UOp) -> UOp:
    return graph_rewrite(sink, MATCHER)
