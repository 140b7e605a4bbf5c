import pytest

from dslc.ssa.errors import InvalidFunction
from tests.ssa.toy import MACHINE, TOY, function, returning, source

STORE = "v4 = Store <mem> {int64} v2 v3 v1\n"
DIAMOND = """
v5 = Less <bool> v2 v3
If v5 -> b2 b3
b2: <- b1
%s
Plain -> b3
b3: <- b1 b2
%s
"""
LOOP = """
v5 = Less <bool> v2 v3
Plain -> b2
b2: <- b1 b2
%s
If v5 -> b2 b3
b3: <- b2
"""
RETURN = returning("v2")


def faults(target, func):
    with pytest.raises(InvalidFunction) as raised:
        target.check(func)
    return [(code, str(node), message) for code, node, message in raised.value.faults]


@pytest.mark.parametrize(
    ("body", "code", "node", "words"),
    [
        ("v4 = Add <int64> v2" + RETURN, "arity", "v4", "takes 2 operands, not 1"),
        ("v4 = Add <int32> v2 v3" + RETURN, "type", "v4", "gives int64"),
        ("v4 = Not <bool> v2" + RETURN, "type", "v4", "needs bool, but v2 is int64"),
        ("v4 = Shift <int64> [64] v2" + RETURN, "requires", "v4", "Shift requires"),
        ("v4 = Arg <int64> [2]" + RETURN, "type", "v4", "no parameter number 2"),
        ("v4 = Arg <int8> [1]" + RETURN, "type", "v4", "parameter 1 is int64"),
        ("v4 = Select0 <int64> v2" + RETURN, "type", "v4", "no part 0"),
        ("v4 = Split <int64,int64> v2\nv5 = Select1 <bool> v4" + RETURN, "type", "v5", "is int64, not bool"),
        ("v4 = MakeTuple <mem,int64> v1 v2" + RETURN, "type", "v4", "last part"),
        ("v4 = Store <mem> {int8} v2 v3 v1" + returning("v2", "v4"), "type", "v4", "needs int8"),
        ("v4 = Store <mem> {bool} v2 v3 v1" + returning("v2", "v4"), "type", "v4", "type bool"),
        ("v4 = MakeResult <mem> v1\nRet v4", "type", "v4", "header's results"),
        ("v4 = MakeResult <int64,mem> v1\nRet v4", "type", "v4", "its operands are mem"),
        ("v4 = MakeResult <int64> v2\nv5 = Neg <int64> v4" + RETURN, "type", "v4", "only Ret"),
        ("v4 = MakeTuple <int64> v2" + RETURN, "type", "v4", "gives a tuple"),
        ("v4 = Arg <mem> [0]" + RETURN, "type", "v4", "starts with InitMem"),
        ("Ret v2", "type", "b1", "needs a MakeResult"),
        ("Exit", "arity", "b1", "takes 1 operand"),
        ("Plain", "arity", "b1", "has 1 successor, not 0"),
        ("Plain -> b2\nb2:\nExit v1", "edges", "b2", "edges come from b1"),
        ("v4 = Neg <int64> v4" + RETURN, "dominance", "v4", "before it is defined"),
        ("v4 = Neg <int64> v5\nv5 = Neg <int64> v2" + RETURN, "dominance", "v4", "before"),
        (DIAMOND % ("v6 = Neg <int64> v2", returning("v6")), "dominance", "v99", "does not dominate b3"),
        (DIAMOND % ("v6 = Neg <int64> v2", "v7 = Phi <int64> v6 v2" + RETURN), "dominance", "v7", "dominate b1"),
        (DIAMOND % ("", "v7 = Phi <int64> v2" + RETURN), "phi", "v7", "2, not 1"),
        (DIAMOND % ("", "v7 = Phi <int64> v2 v5" + RETURN), "type", "v7", "cannot take v5"),
        (DIAMOND % ("", "v6 = Neg <int64> v2\nv7 = Phi <int64> v2 v3" + RETURN), "phi", "v7", "first"),
        (STORE + RETURN, "memory", "v99", "v4 has replaced it"),
        (STORE + "v5 = Load <int64> v2 v1" + returning("v5", "v4"), "memory", "v5", "no longer live"),
        (STORE + "Exit v1", "memory", "b1", "no longer live"),
        ("v4 = InitMem <mem>" + returning("v2", "v4"), "memory", "v4", "initial memory"),
        ("v4 = Swap <int64,mem> v2 v3 v1" + RETURN, "memory", "v99", "v4 has replaced it"),
        (DIAMOND % (STORE, RETURN), "memory", "v99", "a phi must join"),
        (DIAMOND % (STORE, "v7 = Phi <mem> v1 v1" + returning("v2", "v7")), "memory", "v7", "v4 has replaced"),
        (LOOP % STORE + returning("v2", "v4"), "memory", "b2", "needs a phi"),
    ],
)  # fmt: skip
def test_a_fault_is_found(body, code, node, words):
    ((found_code, found_node, message),) = faults(TOY, TOY.parse(source(body)))
    assert (found_code, found_node) == (code, node)
    assert words in message


@pytest.mark.parametrize(
    "body",
    [
        "v4 = Add <ptr> v2 v3" + returning("v4"),
        "v4 = Swap <int64,mem> v2 v3 v1\nv5 = Select1 <mem> v4\nv6 = Copy <mem> v5\nExit v6",
        DIAMOND % (STORE, "v7 = Phi <mem> v1 v4" + returning("v2", "v7")),
        LOOP % "v6 = Phi <mem> v1 v4\nv4 = Store <mem> {int64} v2 v3 v6" + "Exit v4",
        "Exit v1\nb2:\nExit v1",
    ],
)
def test_a_sound_function_passes(body):
    assert TOY.check(TOY.parse(source(body))) is None


def test_edits_that_break_the_bookkeeping_are_found():
    func = function("v4 = Neg <int64> v2" + returning("v4"))
    negation = func.blocks[0].values[3]
    negation.uses += 1
    assert faults(TOY, func) == [("uses", "v4", "it counts 2 uses, but has 1")]
    negation.uses -= 1
    negation.auxint = 5
    assert faults(TOY, func) == [("aux", "v4", "Neg takes no auxint, but has 5")]
    func.blocks[0].values.remove(negation)
    assert ("undefined", "v99", "v4 is not in the function") in faults(TOY, func)


def test_an_op_of_another_target_is_found():
    func = function("v4 = ADD <int64> v2 v3" + RETURN, MACHINE)
    assert faults(TOY, func) == [("unknown-op", "v4", "ADD is not of the target toy")]


def test_widths_are_exact_until_lowering_starts():
    body = "v4 = Less <bool> v2 v3\nv5 = Neg <int64> v4"
    assert faults(MACHINE, MACHINE.parse(source(body + RETURN)))[0][:2] == (
        "type",
        "v5",
    )
    function(body + "\nv6 = LI <int8> [0]" + returning("v6"), MACHINE)
    assert faults(MACHINE, MACHINE.parse(source(body + RETURN)))[0][:2] == (
        "type",
        "v5",
    )


def test_the_register_class_is_always_checked():
    func = MACHINE.parse(source("v4 = BITS <int64> v2" + RETURN))
    assert faults(MACHINE, func) == [
        ("type", "v4", "BITS needs float64, but v2 is int64")
    ]


def test_kinds_of_flags_are_followed_through_selectors_and_phis():
    full = "v8 = ADDS <int64,flags> v2 v3\nv9 = Select1 <flags> v8"
    join = "v7 = Phi <flags> v9 v6\nv10 = %s v7" + RETURN
    body = full + DIAMOND % ("v6 = CMP <flags> v2 v3", join)
    function(body % "CSEL <int64> v2 v3", MACHINE)
    func = MACHINE.parse(source(body % "CARRY <int64>"))
    assert faults(MACHINE, func) == [
        ("flags", "v10", "CARRY needs Full, but v6 gives Order")
    ]
