"""After scheduling, one flags register and one carry bit are enough."""

import pytest

from dslc.ssa.errors import InvalidFunction
from tests.ssa.toy import MACHINE, function, lines, returning

CMP = "v4 = CMP <flags> v2 v3\n"
SELECT = "v9 = CSEL <int64> v5 v3 v4" + returning("v9")
FIRST_SELECT = "v6 = CSEL <int64> v2 v3 v4\n"
DIAMOND = """\
LT v4 -> b2 b3
b2: <- b1
v6 = {} <int64> v2
Plain -> b3
b3: <- b1 b2
v5 = Phi <int64> v2 v6
"""
LOOP = """\
Plain -> b2
b2: <- b1 b2
v6 = Phi <int64> v2 v5
v7 = CSEL <int64> v6 v3 v4
v5 = {} <int64> v7
TBZ [0] v5 -> b2 b3
b3: <- b2
"""
CHAIN = """\
v4 = ADDC <int64,int64> v2 v3
v5 = Select1 <int64> v4
v6 = SUBE <int64,int64> v2 v2 v5
v7 = Select0 <int64> v6
v8 = Select1 <int64> v6
v9 = {} <int64> v7
v10 = SUBE <int64,int64> v9 v2 v8
v11 = Select0 <int64> v10
""" + returning("v11")


def scheduled_ops(body):
    func = function(body, MACHINE)
    MACHINE.optimize(func, ["schedule"])
    MACHINE.check(MACHINE.parse(str(func)), scheduled=True)
    MACHINE.check(func)
    names = [line.split()[2] for line in lines(func) if " = " in line]
    return " ".join(name for name in names if name.isupper() or name == "CMPload")


@pytest.mark.parametrize(
    ("body", "fault", "ops"),
    [
        (
            CMP + FIRST_SELECT + "v5 = ANDI <int64> v6\n" + SELECT,
            "v5 = ANDI overwrites the flags of v4",
            "CMP CSEL ANDI CMP CSEL",
        ),
        (
            CMP + DIAMOND.format("ANDI") + SELECT,
            "some path overwrites the flags of v4",
            "CMP ANDI CMP CSEL",
        ),
        (  # the first compare loses its only reader
            CMP + LOOP.format("ANDI") + returning("v5"),
            "some path overwrites the flags of v4",
            "CMP CSEL ANDI",
        ),
        (
            CHAIN.format("SRA"),
            "v9 = SRA overwrites the carry of v6",
            "ADDC SUBE SRA ADDC SUBE SUBE",
        ),
        (  # through a copy and a tuple
            """
            v20 = ADDS <int64,flags> v2 v3
            v21 = Select0 <int64> v20
            v22 = Select1 <flags> v20
            v23 = MakeTuple <flags,int64> v22 v2
            v24 = Select0 <flags> v23
            v4 = Copy <flags> v24
            v5 = ANDI <int64> v21
            """ + SELECT,
            "v5 = ANDI overwrites the flags of v20",
            "ADDS ANDI ADDS CSEL",
        ),
    ],
)
def test_what_is_overwritten_is_computed_again(body, fault, ops):
    func = function(body, MACHINE)  # which is well-formed before scheduling
    with pytest.raises(InvalidFunction, match=fault):
        MACHINE.check(func, scheduled=True)
    assert scheduled_ops(body) == ops


@pytest.mark.parametrize(
    ("body", "ops"),
    [
        (CMP + DIAMOND.format("SRA") + SELECT, "CMP SRA CSEL"),
        (CHAIN.format("ANDI"), "ADDC SUBE ANDI SUBE"),
        (  # nothing can compute these flags again, so a back end saves them
            "v4 = CMPload <flags> v2 v1\n"
            + FIRST_SELECT
            + "v5 = ANDI <int64> v6\n"
            + SELECT,
            "CMPload CSEL ANDI CSEL",
        ),
    ],
)
def test_nothing_else_is_repeated(body, ops):
    assert scheduled_ops(body) == ops


def test_later_readers_share_a_copy():
    between = "v7 = ANDI <int64> v6\nv5 = CSEL <int64> v7 v3 v4\n"
    body = CMP + FIRST_SELECT + between + SELECT
    assert scheduled_ops(body) == "CMP CSEL ANDI CMP CSEL CSEL"


def test_flags_may_live_through_a_loop_that_leaves_them_alone():
    func = function(CMP + LOOP.format("SRA") + returning("v5"), MACHINE)
    MACHINE.check(func, scheduled=True)


def test_the_checker_holds_a_function_to_its_schedule_until_another_pass(monkeypatch):
    func = function(CMP + FIRST_SELECT + "v5 = SRA <int64> v6\n" + SELECT, MACHINE)
    MACHINE.optimize(func, ["schedule"])
    monkeypatch.setattr(MACHINE.ops["SRA"], "overwrites_flags", True)
    with pytest.raises(InvalidFunction, match="overwrites the flags"):
        MACHINE.check(func.copy())
    MACHINE.optimize(func, ["cse"])
    MACHINE.check(func)
