"""Poison, lists, optional and rest operands, and bigints."""

import pytest

from dslc.errors import CompileError
from tests.prove.proving import fired
from tests.support import model_of

OPS = """
op (Const [c:int8]) int8 = c
op (Add {nsw:bool = false} x:int8 y:int8) int8  commutative
    = if nsw && int16(x)+int16(y) != int16(x+y) then poison else x + y
op (Sub x:int8 y:int8) int8 = x - y
op (Less x:int8 y:int8) bool = x < y
op (Yes) bool = true
op (Freeze x:int8) int8  lazy  = if ispoison(x) then undefined else x
op (Store p:int64 x:int8 m:mem) mem = store(m, uint64(p), x)
op (Pick {at:[]int64 = [0]} x:int8) int8 = if any([i == 0 for i in at]) then x else 0
op (Nth {order:[]int64} [i:int64]) int64  requires 0 <= i && i < len(order)  = order[i]
op (Long [c:int64]) int64 = c
op (Clip x:int8 low:int8? high:int8?) int8
    = let y = if len(low) > 0 then max(x, low[0]) else x in if len(high) > 0 then min(y, high[0]) else y
op (AnyZero xs:int8...) bool = any([x == 0 for x in xs])
op (Short {p:[]int64} x:int8) int8 = if len(p) > 20 then 0 else x
op (Big [c:bigint]) bigint = c
op (Plus x:bigint y:bigint) bigint  commutative  = x + y
op (Floor x:bigint y:bigint) bigint  requires y != 0  = floordiv(x, y)
op (Quotient x:bigint y:bigint) bigint  requires y != 0  = x / y
property small(x Value) (r bool)  ensures !r || contents(x) < 8  depth 2 = false
"""


@pytest.mark.parametrize(
    ("rule", "verdict", "says"),
    [
        ("(Less x (Add {nsw: true} x (Const [1]))) => (Yes)", "proved", ""),
        ("(Less x (Add x (Const [1]))) => (Yes)", "refuted", "x = 127"),
        ("(Sub x x) => (Const [0])", "proved", ""),
        ("(Add x (Const [1])) => x", "refuted", "'x = 0')"),  # and no `nsw`
        ("(Freeze x) => x", "refuted", "x = poison"),
        ("(Freeze x:(Freeze _)) => x", "proved", ""),
        ("(Freeze x:(Const)) => x", "proved", ""),
        ("(Sub x:(Freeze y) x) => (Sub y y)", "refuted", "only the result is poison"),
        (
            "(Sub (Freeze x) (Freeze x)) => (Const [0])",
            "refuted",
            "`undefined` in (Freeze",
        ),
        ("(Store p (Freeze x) m) => (Store p x m)", "refuted", "undefined behaviour"),
        ("(Freeze x) && small(x) => x", "refuted", "x = poison"),
        ("(Sub _ _) => (Const [0])", "refuted", "_ (operand 2 of Sub) = "),
        ("(Pick {at: [0, 2]} x) => x", "tested", "lengths: 0, 1, 2, 3, 4"),
        ("(Pick {at: p} x) && len(p) > 0 => x", "refuted", "`at` of v = [1]"),
        ("(Pick {at: p} x) && len(p) == 6 && p[0] != 0 => (Sub x x)", "refuted", ""),
        (
            "(Pick {at: p} x) && len(p) > 1 => (Pick {at: [i for i in p if i == 0]} x)",
            "tested",
            "",
        ),
        ("(Pick {at: p} x) && p[0] == 0 => x", "refuted", "an index is out of range"),
        ("(Nth {p} [i]) && p == range(len(p)) => (Long [i])", "tested", ""),
        ("(Short x) => x", "refuted", ""),
        ("(Clip x) => x", "proved", ""),
        ("(Clip x ___) => x", "refuted", ""),
        ("(Clip x x rest...) && len(rest) == 0 => x", "proved", ""),
        ("(AnyZero (Const [1]) xs...) => (AnyZero xs...)", "tested", ""),
        ("(AnyZero _ xs...) => (AnyZero xs...)", "refuted", ""),
        ("(Plus (Plus x (Big [c])) (Big [d])) => (Plus x (Big [c + d]))", "proved", ""),
        ("(Plus x (Big [c])) && c > 1<<70 => x", "refuted", ""),
        ("(Floor x y:(Big [2])) => (Quotient x y)", "refuted", "x = -1"),
    ],
)
def test_verdicts(rule, verdict, says):
    found = fired(rule, OPS)
    assert found.verdict == verdict, found
    assert says in f"{found.reason} {found.example}"


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ("; a comment", "as in Lisp"),
        ("(Sub x _) => x # why", "as in Python"),
        ("(match (Const [c])) (cond (and c > 1 c < 5)) (result (Const [1]))", "a && b"),
        (
            "(match (Const [c])) (cond (or (c > 1) (c < 5))) (result (Const [1]))",
            "a .. b",
        ),
        ("(Add x y) => (Add {nsw: True} x y)", "write `true`"),
        ("(Clip a b1 c d) => a", "1 to 3 operands"),
        ("(Sub xs...) => (AnyZero xs...)", "repeats"),
    ],
)
def test_a_mistake_is_explained(rule, says):
    with pytest.raises(CompileError, match=says):
        model_of(OPS, rule)
