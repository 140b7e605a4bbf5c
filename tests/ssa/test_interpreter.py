from collections import namedtuple

import pytest

from dslc.errors import DslcError, Panic
from dslc.ssa.errors import InvalidFunction, StepLimit
from tests.ssa.toy import MACHINE, TOY, function, returning, source


def unary(target, op, param, result):
    build = target.builder("f", [param], [result])
    build.ret(build.value(op, result, build.arg(0)))
    return build.finish(check=False)


def test_phis_are_read_at_once():
    func = function("""
        v4 = Const <int64> [1]
        Plain -> b2
        b2: <- b1 b2
        v5 = Phi <int64> v2 v6
        v6 = Phi <int64> v3 v5
        v7 = Less <bool> v5 v6
        If v7 -> b2 b3
        b3: <- b2
        v8 = Sub <int64> v5 v6
        """ + returning("v8"))
    assert TOY.run(func, [3, 10]) == [7]


def test_the_aux_type_picks_the_meaning_even_of_a_wider_operand():
    body = "v4 = ADD <int64> v3 v3\nv5 = Store <mem> {int8} v2 v4 v1"
    memory = bytearray(3)
    MACHINE.run(function(body + returning("v2", "v5"), MACHINE), [1, 0x181], memory)
    assert memory == b"\0\2\0"


def test_panics_say_where():
    with pytest.raises(Panic, match=r"outside memory \(at v4 = Load <int64> v2 v1\)"):
        TOY.run(function("v4 = Load <int64> v2 v1" + returning("v4")), [0, 0])
    with pytest.raises(Panic, match="at b1: Exit v1"):
        TOY.run(function("Exit v1"), [0, 0])


def test_the_step_limit_is_no_panic():
    with pytest.raises(StepLimit, match="after 1,000 steps") as raised:
        TOY.run(function("Plain -> b2\nb2: <- b1 b2\nPlain -> b2"), [0, 0], steps=1000)
    assert not isinstance(raised.value, Panic)


@pytest.mark.parametrize("narrow", ["bool", "uint8", "int8"])
def test_a_machine_has_junk_above_a_narrow_argument(narrow):
    for argument in (0, 1):
        (high,) = MACHINE.run(unary(MACHINE, "HIGH", narrow, "int64"), [argument])
        assert high not in (0, (1 << 56) - 1)
        assert MACHINE.run(unary(MACHINE, "Copy", narrow, narrow), [argument]) == [
            argument
        ]
        assert TOY.run(unary(TOY, "Copy", narrow, "int64"), [argument]) == [argument]


def test_a_float_register_holds_a_float32_widened():
    bits = unary(MACHINE, "BITS", "float32", "int64")
    assert MACHINE.run(bits, [1.5]) == [0x3FF8 << 48]
    negate = unary(MACHINE, "Neg32F", "float32", "float32")
    assert MACHINE.run(negate, [0x7F80_0001]) == [0xFF80_0001]  # a NaN stays signalling


def test_tuples_go_in_and_out_part_by_part():
    func = unary(MACHINE, "Copy", "int8,float32", "int8,float32")
    assert MACHINE.run(func, [(-1, 1.5)]) == [(0xFF, 0x3FC0_0000)]
    with pytest.raises(DslcError, match="argument 0 is no int8,float32"):
        MACHINE.run(func, [1])


def test_opaque_values_pass_through():
    build = TOY.builder("f", ["Tensor"] * 2, ["Tensor"])
    x, y = build.arg(0), build.arg(1)
    build.ret(build.value("Join", "Tensor", x, y, x, aux="-"))
    assert TOY.run(build.finish(), ["a", "b"]) == ["a-b-a"]


def test_what_cannot_run_is_explained():
    func = function("v4 = Shift <int64> [1] v2" + returning("v4"))
    with pytest.raises(DslcError, match="takes 2 arguments, not 1"):
        TOY.run(func, [1])
    with pytest.raises(DslcError, match=r"argument 1 is no int64: 1\.5"):
        TOY.run(func, [1, 1.5])
    with pytest.raises(DslcError, match="Shift has no meaning in toy"):
        TOY.run(func, [1, 2])
    with pytest.raises(InvalidFunction, match="Add takes 2 operands"):
        TOY.run(TOY.parse(source("v4 = Add <int64> v2" + returning("v4"))), [1, 2])


def test_flags_go_in_as_a_record():
    func = unary(MACHINE, "Copy", "flags", "flags")
    order = namedtuple("Order", "eq lt")(True, False)
    assert MACHINE.run(func, [order]) == [order]
    with pytest.raises(DslcError, match="argument 0 is no flags"):
        MACHINE.run(func, [1])
