import pytest

from dslc.errors import CompileError
from dslc.project.live import LiveTarget
from tests.support import model_of

OPS = "type T\nop (Pair x:T y:T) T\nop (One x:T) T\nop (Count n:int64) T\n"


def test_it_hides_the_block_from_the_rule_but_not_from_its_new_values():
    model = model_of(OPS, "(Pair a b) && a != b => (One (One b))")
    target = LiveTarget(model).target()
    function = target.parse(
        "f func(T, T) (T)\nb1:\nv1 = Arg <T> [0]\nv2 = Arg <T> [1]\n"
        "v3 = Pair <T> v1 v2\nv4 = MakeResult <T> v3\nRet v4"
    )
    target.optimize(function)
    target.check(function)
    assert "One <T> v2" in str(function) and "Pair" not in str(function)


@pytest.mark.parametrize(
    "rule",
    [
        "(Count b) => (Count b)",
        "(One (Phi b b)) => b",
        "(Pair b (Phi x x)) => b",
        "(Pair a b) => @a.Block (One b)",
    ],
)
def test_elsewhere_it_is_still_the_block(rule):
    with pytest.raises(CompileError, match="reserved"):
        model_of(OPS, rule)
