import subprocess
import sys
from copy import deepcopy

import pytest

import dslc
from dslc.errors import DslcError
from dslc.ssa.errors import NotLowered
from dslc.ssa.ops import Op
from dslc.ssa.ruleset import RuleSet
from dslc.ssa.target import INTERFACE, define
from tests.ssa.random_functions import random_function
from tests.ssa.toy import MACHINE, TOY, function, lines, returning

SUM = "v4 = Add <int64> v2 v3" + returning("v4")


def passes_run(func, passes=None):
    names = []
    MACHINE.optimize(func, passes, on_pass=lambda name, _: names.append(name))
    return names


def test_optimize_runs_the_pipeline_or_the_passes_named():
    func = function(SUM, MACHINE)
    assert passes_run(func, []) == []
    assert passes_run(func, ["toy", "schedule"]) == ["cse", "deadcode", "schedule"]
    assert lines(func)[0] == "v4 = Add <int64> v2 v3"
    assert passes_run(func) == list(MACHINE.pipeline)
    assert lines(func)[0] == "v4 = ADD <int64> v2 v3"


def test_a_wrong_pass_name_changes_nothing():
    func = function(SUM, MACHINE)
    with pytest.raises(DslcError, match="no pass named `lowr`; did you mean `lower`"):
        MACHINE.optimize(func, ["lower", "lowr"])
    assert lines(func)[0] == "v4 = Add <int64> v2 v3"


def test_what_is_not_lowered_is_named():
    body = "v4 = Less <bool> v2 v3\nIf v4 -> b2 b2\nb2: <- b1 b1\nExit v1"
    with pytest.raises(
        NotLowered, match="v4: no rule lowers Less\n  b1: no rule lowers If"
    ):
        MACHINE.optimize(function(body, MACHINE))


def test_options():
    load = MACHINE.definition.load
    assert vars(load(level="1", fast="true").config) == {"level": 1, "fast": True}
    with pytest.raises(DslcError, match="`level` of machine is one of 1, 2, not `3`"):
        load(level=3)
    with pytest.raises(DslcError, match="no option `levl`; did you mean `level`"):
        load(levl=1)


def test_code_for_another_interface_says_to_regenerate():
    with pytest.raises(DslcError, match="regenerate it with `dslc gen`"):
        define(INTERFACE + 1, "old", lambda module: {})


@pytest.mark.parametrize("name", ["arm64", "ARM64.ops", "__pycache__", ""])
def test_an_unknown_target_suggests_a_bundled_one(name):
    with pytest.raises(DslcError, match=r"no bundled target .*ARM64"):
        dslc.load_target(name)


def test_running_a_target_loads_none_of_the_compiler():
    script = """if True:
        import sys, dslc
        target = dslc.load_target("ARM64")
        func = target.parse(sys.stdin.read())
        target.optimize(func)
        print(*target.run(func, [3, 4]), *sys.modules)
        """
    text = str(function(SUM)).replace("Add", "Add64")
    output = subprocess.check_output(
        [sys.executable, "-c", script], input=text, text=True
    )
    result, *loaded = output.split()
    assert result == "7"
    assert not {"lark", "jinja2", "black", "z3", "dslc.model", "dslc.syntax"} & {
        *loaded
    }


def test_the_builder_makes_a_loop():
    build = TOY.builder("triangle", ["int64"], ["int64"])
    entry, loop, done = build.block, build.new_block(), build.new_block()
    n, zero = build.arg(0, "n"), build.value("Const", "int64", auxint=0)
    build.jump(loop)
    build.block = loop
    one = build.value("Const", "int64", auxint=1)
    left, total = build.phi("int64"), build.phi("int64")
    more = build.value("Add", "int64", total, left)
    less = build.value("Sub", "int64", left, one)
    build.branch(build.value("Less", "bool", zero, less), loop, done)
    build.block = done
    build.ret(more)
    build.incoming(left, {entry: n, loop: less})
    build.incoming(total, {entry: zero})
    with pytest.raises(DslcError, match="has no operand for b2"):
        build.finish()
    build.incoming(total, {loop: more})
    func = build.finish()
    assert TOY.run(TOY.parse(str(func)), [10]) == [55]
    with pytest.raises(DslcError, match="b3 has ended already"):
        build.jump(loop)
    with pytest.raises(DslcError, match="did you mean `Add`"):
        build.value("add", "int64")


def test_a_copy_is_rewritten_alone():
    func = random_function(3)
    text, twin = str(func), deepcopy(func)
    assert str(twin) == text
    TOY.optimize(twin)
    TOY.check(twin)
    TOY.check(func)
    assert str(func) == text != str(twin)


def test_a_function_of_another_load_is_refused():
    table = {"Add": Op("Add", *TOY.ops["Add"].signatures)}
    other = define(INTERFACE, "toy", lambda module: table).load()
    for use in (other.optimize, other.run, other.bind(RuleSet("none"))):
        with pytest.raises(DslcError, match="the Add of f is not that of this toy"):
            use(function(SUM))
