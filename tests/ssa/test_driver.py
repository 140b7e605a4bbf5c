import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from dslc.ssa import ops, types
from dslc.ssa.errors import InvalidFunction, RewriteLoop
from dslc.ssa.ruleset import RuleSet
from tests.ssa.random_functions import SIMPLIFY, behaviour, random_function
from tests.ssa.toy import (
    TOY,
    Add,
    Const,
    Load,
    Neg,
    Sub,
    constant,
    function,
    lines,
    returning,
    source,
)

simplify = TOY.bind(SIMPLIFY)


def rule_set(op, rewriter, **traits):
    rules = RuleSet("test")
    rules.on(op, **traits)(rewriter)
    return TOY.bind(rules)


def counting(rules):
    """Return the same pass, and a count of its attempts."""
    calls, counted = Counter(), RuleSet("counted")
    for op, rewriter in rules.rewriters.items():

        def attempt(v, config, rewriter=rewriter):
            calls["attempts"] += 1
            return rewriter(v, config)

        counted.on(op, rules.depth, op in rules.reads_uses)(attempt)
    return TOY.bind(counted), calls


def test_new_values_are_settled_and_dead_ones_dropped():
    func = function("""
        v4 = Const <int64> [3]
        v5 = Sub <int64> v2 v4
        v6 = Copy <int64> v5
        v7 = Add <int64> v6 v4
        v8 = Neg <int64> v7
        """ + returning("v7"))
    simplify(func)
    assert lines(func) == ["v99 = MakeResult <int64,mem> v2 v1", "Ret v99"]


def test_a_new_value_that_ends_unused_is_dropped():
    def wasteful(v, config):
        v.block.new(Sub, v.type, (v.args[0], constant(v.block, 1)))
        v.become(Const, (), 7)
        return "wasteful"

    func = function("v4 = Neg <int64> v2" + returning("v4"))
    rule_set(Neg, wasteful)(func)
    assert [value.id for value in func.values()] == [1, 4, 99]
    TOY.check(func)


def test_a_change_on_a_back_edge_reaches_the_phi_and_its_users():
    func = function("""
        v4 = Const <int64> [0]
        Plain -> b2
        b2: <- b1 b2
        v5 = Phi <int64> v4 v7
        v6 = Add <int64> v2 v5
        v7 = Add <int64> v5 v4
        v8 = Less <bool> v6 v3
        If v8 -> b2 b3
        b3: <- b2
        """ + returning("v6"))
    simplify(func)
    assert "v8 = Less <bool> v2 v3" in lines(func)


def test_straight_code_takes_one_sweep():
    rules = RuleSet("once")
    rules.on(Neg)(lambda v, config: v.become(Const, (), 1) or "fold")
    rules.on(Add)(lambda v, config: None)
    once, calls = counting(rules)
    once(function("v4 = Add <int64> v2 v3\nv5 = Neg <int64> v3\nv6 = Add <int64> v4 v5" + returning("v6")))  # fmt: skip
    assert calls["attempts"] == 3


def test_a_cascade_of_phis_is_linear():
    count = 1500
    phis = [f"v{n} = Phi <int64> v2 v{n + 1}" for n in range(100, 100 + count)]
    phis.append(f"v{100 + count} = Phi <int64> v2 v2")
    func = function(
        "Plain -> b2\nb2: <- b1 b2\n"
        + "\n".join(phis)
        + "\nv5 = Less <bool> v100 v3\nIf v5 -> b2 b3\nb3: <- b2"
        + returning("v100")
    )
    rules = RuleSet("watch")
    rules.on(ops.Phi)(lambda v, config: None)
    watched, calls = counting(rules)
    watched(func)
    TOY.check(func)
    assert not any(value.op is ops.Phi for value in func.values())
    assert calls["attempts"] < 10 * count


def test_a_wide_user_of_a_cascade_is_not_tried_at_every_step():
    names = [f"v{n}" for n in range(100, 600)]
    phis = [f"{a} = Phi <int64> v2 {b}" for a, b in pairwise([*names, "v2"])]
    func = function(
        "v4 = Less <bool> v2 v3\nPlain -> b2\nb2: <- b1 b2\n"
        + "\n".join(phis)
        + f"\nv5 = MakeTuple <{','.join(['int64'] * len(names))}> {' '.join(names)}"
        + "\nv6 = Select0 <int64> v5\nIf v4 -> b2 b3\nb3: <- b2"
        + returning("v6")
    )
    watched, calls = counting(rule_set(ops.MakeTuple, lambda v, config: None).rules)
    watched(func)
    assert not any(value.op is ops.Phi for value in func.values())
    assert calls["attempts"] < 10


def test_a_cascade_of_use_counts_is_linear():
    """Each Sub lets go of the one before only once it has a single user itself."""

    def let_go(v, config):
        if v.uses == 1:
            v.become(Neg, v.args[:1])
            return "(Sub x _) && v.Uses == 1 => (Neg x)"

    count = 1500
    body = ["v100 = Sub <int64> v2 v2"]
    body += [f"v{n + 1} = Sub <int64> v{n} v{n}" for n in range(100, 100 + count)]
    func = function("\n".join(body) + returning(f"v{100 + count}"))
    counted, calls = counting(rule_set(Sub, let_go, reads_uses=True).rules)
    counted(func)
    TOY.check(func)
    assert not any(value.op is Sub for value in func.values())
    assert calls["attempts"] < 10 * count


def test_a_rule_may_work_its_way_down_a_long_chain():
    def push(v, config):
        if (sum_ := v.args[0]).op is Add:
            v.become(Add, tuple(v.block.new(Neg, v.type, (a,)) for a in sum_.args))
            return "(Neg (Add x y)) => (Add (Neg x) (Neg y))"

    body = ["v100 = Add <int64> v2 v3"]
    body += [f"v{n + 1} = Add <int64> v{n} v3" for n in range(100, 25_100)]
    func = function("\n".join(body) + "\nv4 = Neg <int64> v25100" + returning("v4"))
    rule_set(Neg, push, depth=2)(func)
    TOY.check(func)
    assert TOY.run(func, [1, -1]) == [25_000]


@pytest.mark.parametrize("in_entry", [False, True])
def test_a_new_load_goes_before_the_store_that_ends_its_memory(in_entry):
    def reload(v, config):
        load = v.args[0]
        if load.op is Load:
            v.forward(load.block.new(Load, v.type, load.args))
            return "reload"

    func = function(
        "v4 = Load <int64> v2 v1\nv5 = Store <mem> {int64} v2 v3 v1\n"
        + "Plain -> b2\nb2: <- b1\n" * in_entry
        + "v6 = Neg <int64> v4"
        + returning("v6", "v5")
    )
    rule_set(Neg, reload)(func)
    assert lines(func)[:2] == [
        "v100 = Load <int64> v2 v1",
        "v5 = Store <mem> {int64} v2 v3 v1",
    ]
    TOY.check(func)


@pytest.mark.parametrize("in_place", [False, True])
def test_what_replaces_a_phi_goes_after_the_other_phis(in_place):
    def unphi(v, config):
        if v.id == 5 and in_place:
            v.become(Const, (), 1)
            return "in place"
        if v.id == 5:
            v.forward(constant(v.block, 1))
            return "forward"

    func = function("""
        v4 = Less <bool> v2 v3
        If v4 -> b2 b2
        b2: <- b1 b1
        v5 = Phi <int64> v2 v3
        v6 = Phi <int64> v3 v2
        v7 = Add <int64> v5 v6
        """ + returning("v7"))
    rule_set(ops.Phi, unphi)(func)
    assert [value.op for value in func.blocks[1].values[:3]] == [ops.Phi, Const, Add]


def test_an_ill_formed_function_is_explained():
    func = TOY.parse(source("v4 = Add <int64> v2" + returning("v4")))
    with pytest.raises(InvalidFunction, match="Add takes 2 operands"):
        simplify(func)


def test_swapping_two_edges_to_one_block_swaps_its_phis():
    func = function("""
        v4 = Less <bool> v2 v3
        v5 = Not <bool> v4
        If v5 -> b2 b2
        b2: <- b1 b1
        v6 = Phi <int64> v2 v3
        """ + returning("v6"))
    simplify(func)
    assert "If v4 -> b2 b2" in lines(func)
    assert [TOY.run(func, pair) for pair in ([1, 2], [4, 3])] == [[2], [4]]


def swap(v, config):
    v.become(Add, v.args[::-1])
    return "swap"


def grow_inward(v, config):
    v.become(Sub, (v.block.new(Add, v.type, v.args), v.args[0]))
    return "grow inward"


def grow_outward(v, config):
    v.become(Add, (v.block.new(Neg, v.type, v.args[:1]), v.args[1]))
    return "grow outward"


def replace(v, config):
    v.forward(v.block.new(Add, v.type, v.args))
    return "replace"


@pytest.mark.parametrize("rewriter", [swap, grow_inward, grow_outward, replace])
def test_a_loop_is_stopped_and_only_its_rule_named(rewriter):
    looping = rule_set(Add, rewriter)
    looping.rules.on(Const)(lambda v, config: v.become(ops.Arg) or "innocent")
    func = function("v4 = Const <int64> [1]\nv5 = Add <int64> v4 v3" + returning("v5"))
    with pytest.raises(RewriteLoop, match="pass `test` loops on f") as raised:
        looping(func)
    assert raised.value.rules == (rewriter.__name__.replace("_", " "),)
    TOY.check(func)


def test_a_loop_through_use_counts_is_stopped():
    def spread(v, config):
        if v.uses == 1:
            v.become(Sub, (v.args[0], v.args[0]))
            return "spread"

    def gather(v, config):
        if v.uses == 2:
            v.become(Neg, v.args[:1])
            return "gather"

    def toggle(v, config):
        x, y = v.args
        if x.op is Sub and y is not x:
            v.become(Add, (x, x))
            return "use twice"
        if x.op is Neg and y is x:
            v.become(Add, (x, constant(v.block, 0)))
            return "use once"

    looping = rule_set(Neg, spread, reads_uses=True)
    looping.rules.on(Sub, reads_uses=True)(gather)
    looping.rules.on(Add, depth=2)(toggle)
    func = function("v4 = Neg <int64> v2\nv5 = Add <int64> v4 v3" + returning("v5"))
    with pytest.raises(RewriteLoop) as raised:
        looping(func)
    assert set(raised.value.rules) == {"spread", "gather", "use twice", "use once"}
    TOY.check(func)


def test_an_error_in_a_rule_leaves_the_function_whole():
    def failing(v, config):
        v.block.new(Const, types.INT64, (), 1)
        raise ValueError("from an extern")

    broken = rule_set(Add, lambda v, c: (grow_inward if v.id == 4 else failing)(v, c))
    func = function("v4 = Add <int64> v2 v3" + returning("v4"))
    with pytest.raises(ValueError, match="from an extern"):
        broken(func)
    TOY.check(func)
    assert TOY.run(func, [5, 3]) == [3]


def test_an_observer_sees_each_firing():
    func = function("v4 = Const <int64> [3]\nv5 = Sub <int64> v2 v4" + returning("v5"))
    firings = []
    simplify(func, on_rule=firings.append)
    (firing,) = firings
    assert firing[:2] == ("simplify", "(Sub x (Const [c])) => (Add x (Const [-c]))")
    assert firing.before == "v5 = Sub <int64> v2 v4"
    assert firing.after == "v5 = Add <int64> v2 v100"
    assert [value.auxint for value in firing.new] == [-3]


@pytest.mark.parametrize("seed", range(0, 400, 100))
def test_random_functions_keep_their_meaning_and_reach_a_fixpoint(seed):
    for func in map(random_function, range(seed, seed + 100)):
        expected = behaviour(func)

        def after(name, func, expected=expected):
            TOY.check(func)
            assert behaviour(func) == expected, name
            if name == "simplify":
                simplify(func, on_rule=lambda firing: pytest.fail(firing.rule))

        passes = [simplify, "cse", "deadcode", simplify, "deadcode", "schedule"]
        TOY.optimize(func, passes, on_pass=after)


def test_two_threads_rewrite_at_once():
    def optimized(seed):
        func = random_function(seed)
        TOY.optimize(func, [simplify, "cse", "deadcode"])
        TOY.check(func)
        return str(func), behaviour(func)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(2) as pool:
            together = list(pool.map(optimized, range(60)))
    finally:
        sys.setswitchinterval(interval)
    assert together == list(map(optimized, range(60)))
