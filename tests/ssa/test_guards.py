"""The guards and orders that keep an accepted rule from doing harm at run time."""

from dataclasses import dataclass

import pytest

from dslc.project.live import LiveTarget
from dslc.ssa.passes.schedule import order_values
from dslc.ssa.support import identical
from tests.support import model_of

LOOP = """
f func(int64) (int64)
  b1:
    v1 = Arg <int64> [0]
    v2 = Const64 <int64> [1]
    v3 = Neg64 <int64> v1
    Plain -> b2
  b2: <- b1 b2
    v4 = Phi <int64> v3 v6
    v5 = Add64 <int64> v4 v2
    v6 = Neg64 <int64> v5
    v7 = Less64 <bool> v4 v6
    If v7 -> b2 b3
  b3: <- b2
    v8 = MakeResult <int64> v4
    Ret v8
"""


def rewritten(rule, text, extends="generic"):
    target = LiveTarget(model_of("", rule, extends)).target()
    function, original, fired = target.parse(text), target.parse(text), []
    target.optimize(function, on_rule=fired.append)
    target.check(function)
    for argument in (-4, 0, 3):
        assert target.run(function, [argument]) == target.run(original, [argument])
    return function, len(fired)


def test_an_op_sinks_through_a_loop_phi():
    rule = "(Phi (Neg64 x) (Neg64 y)) => (Neg64 (Phi <v.Type> x y))"
    assert rewritten(rule, LOOP)[1] == 1


def test_one_new_value_for_two_edges_is_made_in_each_predecessor():
    minus = "Sub64 <v.Type> (Const64 <v.Type> [0])"
    rule = f"(Phi (Neg64 x) (Neg64 y)) => (Phi ({minus} x) ({minus} y))"
    constants = [v for v in rewritten(rule, LOOP)[0].values() if v.op.name == "Const64"]
    assert [v.block.id for v in constants if v.auxint == 0] == [1, 2]


def test_a_pattern_can_name_a_phi_within_itself():
    rule = "(Less64 i:(Phi _ (Neg64 (Add64 i _))) y) => (Not (Leq64 y i))"
    assert rewritten(rule, LOOP)[1] == 1


@pytest.mark.parametrize(("used", "firings"), [("x", 1), ("y", 0)])
def test_a_value_leaves_a_phi_only_if_it_dominates_it(used, firings):
    pattern = "(Less64 i:(Phi (Neg64 x) (Neg64 y)) z)"
    result = f"(AndB (Not (Leq64 z i)) (Eq64 {used} {used}))"
    assert rewritten(f"{pattern} && x != y => {result}", LOOP)[1] == firings


def test_a_dropped_truncation_leaves_a_well_formed_function():
    text = """
f func(int64) (bool)
  b1:
    v1 = Arg <int64> [0]
    v2 = Trunc64to8 <int8> v1
    v3 = Const8 <int8> [0]
    v4 = Less8 <bool> v2 v3
    v5 = MakeResult <bool> v4
    Ret v5
"""
    function, _ = rewritten("(Trunc64to8 x) => x", text, extends="ARM64")
    assert "Copy <uint8> v1" in str(function)


def test_effects_and_what_they_guard_keep_their_order():
    ops = "op (Print x:int64) int64  effect  = x"
    target = LiveTarget(model_of(ops, "", "generic")).target()
    function = target.parse("""
f func(int64) (int64)
  b1:
    v1 = InitMem <mem>
    v2 = Arg <int64> [0]
    v3 = Neg64 <int64> v2
    v4 = NilCheck <ptr> v3 v1
    v5 = Print <int64> v2
    v6 = Div64 <int64> v2 v2
    v7 = MakeResult <int64,mem> v6 v1
    Ret v7
""")
    (block,) = function.blocks
    block.values.append(block.values.pop(2))  # as a new value is
    order_values(block)
    assert [value.id for value in block.values] == [1, 2, 3, 4, 5, 6, 7]


@dataclass
class Scale:
    factor: float


class Size:
    def __eq__(self, other):
        return True


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (0.0, -0.0, False),
        (1, True, False),
        ((1, [0.0]), (1, [-0.0]), False),
        ({"a": 1}, {"a": 1.0}, False),
        (Scale(0.0), Scale(-0.0), False),
        ((1, [2.5]), (1, [2.5]), True),
        (Scale(2.0), Scale(2.0), True),
        (Size(), Size(), True),
    ],
)
def test_opaque_payloads_are_identical_if_nothing_tells_them_apart(first, second, same):
    assert identical(first, second) == same
