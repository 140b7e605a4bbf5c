import pytest

from tests.ssa.toy import MACHINE, TOY, function, lines, returning


def after(passes, body, target=TOY):
    func = function(body, target)
    target.optimize(func, passes)
    target.check(func)
    return lines(func)


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("Add <int64> v2 v3", "Add <uint64> v3 v2", True),
        ("Sub <int64> v2 v3", "Sub <int64> v3 v2", False),
        ("Load <int64> v2 v1", "Load <ptr> v2 v1", True),
        ("Print <void> v2", "Print <void> v2", False),
        ("LI <int8> [1]", "LI <int64> [1]", True),
        ("HasF64 <int64> {0}", "HasF64 <int64> {-0}", False),
        ("HasObject <int64> {(1, 'a')}", "HasObject <int64> {(1, 'a')}", True),
        ("HasObject <int64> {(0.0,)}", "HasObject <int64> {(-0.0,)}", False),
        ("HasObject <int64> {1}", "HasObject <int64> {True}", False),
        ("HasObject <int64> {[1]}", "HasObject <int64> {[2]}", False),
    ],
)
def test_cse_shares_only_equal_values(first, second, shared):
    body = f"v4 = {first}\nv5 = {second}" + returning("v2")
    assert (f"v5 = {second}" not in after(["cse"], body, MACHINE)) == shared


def test_a_shared_machine_value_takes_the_wider_type():
    body = "v4 = LI <int8> [1]\nv5 = LI <int64> [1]" + returning("v5")
    assert after(["cse"], body, MACHINE)[0] == "v4 = LI <int64> [1]"


def test_siblings_share_constants_and_selectors_but_nothing_else():
    arm = "v{0}0 = Const <int64> [1]\nv{0}1 = Select0 <int64> v4\nv{0}2 = Add <int64> v{0}0 v{0}1"
    body = "v4 = Split <int64,int64> v2\nv5 = Less <bool> v2 v3\nIf v5 -> b2 b3\n"
    for n in (2, 3):
        body += f"b{n}: <- b1\n{arm.format(n)}{returning(f'v{n}2', number=n * 10 + 3)}"
    printed = after(["cse"], body)
    assert printed[2:4] == ["v20 = Const <int64> [1]", "v21 = Select0 <int64> v4"]
    assert {"v22 = Add <int64> v20 v21", "v32 = Add <int64> v20 v21"} <= set(printed)


@pytest.mark.parametrize(("succs", "kept"), [("b2 b3", "v4"), ("b3 b2", "v3")])
def test_deadcode_follows_first_and_merges_what_is_left(succs, kept):
    body = f"""
        First -> {succs}
        b2: <- b1
        v4 = Neg <int64> v2
        v5 = Print <void> v4
        Plain -> b3
        b3: <- b1 b2
        v6 = Phi <int64> v3 v4
        """
    taken = ["v4 = Neg <int64> v2", "v5 = Print <void> v4"] if kept == "v4" else []
    ending = [f"v99 = MakeResult <int64,mem> {kept} v1", "Ret v99"]
    assert after(["deadcode"], body + returning("v6")) == taken + ending


def test_first_keeps_the_first_of_two_edges_to_one_block():
    body = "First -> b2 b2\nb2: <- b1 b1\nv4 = Phi <int64> v2 v3" + returning("v4")
    assert after(["deadcode"], body)[0] == "v99 = MakeResult <int64,mem> v2 v1"


def test_deadcode_removes_a_cycle_that_only_feeds_itself():
    body = """
        v4 = Less <bool> v2 v3
        Plain -> b2
        b2: <- b1 b2
        v5 = Phi <int64> v2 v6
        v6 = Add <int64> v5 v3
        If v4 -> b2 b3
        b3: <- b2
        """
    assert after(["deadcode"], body + returning("v2"))[2:4] == [
        "b2: <- b1 b2",
        "If v4 -> b2 b3",
    ]


def scheduled(body):
    return " ".join(line.split()[0] for line in after(["schedule"], body, MACHINE))


def test_flags_are_used_before_the_next_are_made():
    body = """
        v4 = CMP <flags> v2 v2
        v5 = CMP <flags> v2 v3
        v6 = CMP <flags> v3 v2
        v7 = ADD <int64> v2 v3
        v8 = CSEL <int64> v2 v7 v6
        v9 = CSEL <int64> v2 v8 v5
        v10 = ADD <int64> v9 v9
        v11 = CSEL <int64> v7 v3 v5
        LT v4 -> b2 b2
        b2: <- b1 b1
        Exit v1
        """
    assert scheduled(body) == "v7 v6 v8 v5 v9 v11 v10 v4 LT b2: Exit"


def test_carry_chains_are_not_interleaved():
    body = """
        v10 = ADDE <int64,int64> v2 v3 v2
        v20 = ADDE <int64,int64> v3 v3 v2
        v11 = Select1 <int64> v10
        v21 = Select1 <int64> v20
        v4 = ADD <int64> v2 v3
        v12 = ADDE <int64,int64> v4 v3 v11
        v22 = ADDE <int64,int64> v4 v2 v21
        v13 = Select0 <int64> v12
        Exit v1
        """
    assert scheduled(body) == "v4 v10 v11 v12 v13 v20 v21 v22 Exit"


def test_scheduling_keeps_memory_and_effects_in_order():
    body = """
        v4 = CMP <flags> v2 v3
        v5 = CSEL <int64> v2 v3 v4
        v6 = Load <int64> v5 v1
        v7 = Print <void> v5
        v8 = Store <mem> {int64} v2 v3 v1
        v9 = Print <void> v2
        v10 = CSEL <int64> v3 v2 v4
        Exit v8
        """
    assert scheduled(body) == "v4 v5 v10 v6 v7 v8 v9 Exit"
