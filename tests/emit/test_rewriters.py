"""What compiled rules do to functions."""

import keyword

import pytest

import dslc
from dslc.project.live import LiveTarget
from dslc.ssa import arith
from tests.support import model_of

GENERIC = dslc.load_target("generic")


def function(body, params="int64, int64", results="int64", target=GENERIC):
    names = params.split(", ")
    args = "".join(
        f"v{i + 2} = Arg <{of}> [{i}] {{a{i}}}\n" for i, of in enumerate(names)
    )
    f = target.parse(
        f"f func({params}) ({results})\nb1:\nv1 = InitMem <mem>\n{args}{body}"
    )
    target.check(f)
    return f


def rewritten(rules, f):
    dslc.compile_rules(text=rules)(f)
    GENERIC.check(f)
    return {f"v{value.id}": value for value in f.values()}


ADD = """
    v4 = Const64 <int64> [5]
    v5 = Add64 <int64> v4 v2
    v6 = MakeResult <int64,mem> v5 v1
    Ret v6
"""
NAMES = {
    *keyword.kwlist,
    *keyword.softkwlist,
    *vars(arith),
    "len",
    "min",
    "int",
    "bool",
}
NAMES |= {
    "v0",
    "v1",
    "v0_1",
    "new1",
    "types",
    "kinds",
    "RULES",
    "depth",
    "self",
    "rule",
    "error",
    "const64",
    "Exception",
    "x_var",
}
NAMES |= {"Const64", "Sub64", "log2", "let", "then", "op", "cond", "result", "ﬁ", "数"}


def test_a_variable_may_have_any_name():
    for name in sorted(NAMES - {"_"}):
        condition = f"log2({name}) == 2 && min({name}, 9) == 5"
        for rule in (
            f"(Add64 fi (Const64 <t> [{name}])) && {condition} => (Sub64 fi (Const64 <t> [-{name}]))",
            f"(match (Add64 {name} (Const64 [c]))) (cond {name}.Uses > 0) (result (Sub64 {name} (Const64 <{name}.Type> [-c])))",
        ):
            f = function(ADD)
            assert rewritten(rule, f)["v5"].op.name == "Sub64", rule
            assert GENERIC.run(f, [1, 0]) == [6]


def test_declarations_may_have_any_name():
    ops = """
        record class { lambda int64, _x int64, count int64 }
        enum None { True, def }
        op (import [if:class] {for:None} v:int64) int64 = v + len(if) + int64(for == def)
        op (BlockIf b:int64) int64 = types(b)
        op (types config_:int64) int64 = config_
        func len(is class) int64 = is.lambda + is._x + is.count
        func types(wrap int64) int64 = wrap
    """
    rules = "(BlockIf x) => (import [class{1, 2, 3}] {def} (types <typ.Int64> x))"
    target = LiveTarget(model_of(ops, rules)).target()
    body = "v3 = BlockIf <int64> v2\nv4 = MakeResult <int64,mem> v3 v1\nRet v4"
    f = function(body, "int64", target=target)
    target.optimize(f)
    assert target.run(target.parse(str(f)), [10]) == [17]


def test_strings_stay_text():
    text = r'''"\"); raise SystemExit # ''\\ \n %s {x} é 𝄞"'''
    target = LiveTarget(
        model_of("op (Say {s:string}) int64", f'(Say {{""}}) => (Say {{{text}}})')
    ).target()
    f = function(
        'v3 = Say <int64> {""}\nv4 = MakeResult <int64,mem> v3 v1\nRet v4',
        "int64",
        target=target,
    )
    target.optimize(f)
    assert [v.aux for v in f.values()][
        -2
    ] == "\"); raise SystemExit # ''\\ \n %s {x} é 𝄞"


def test_a_result_sees_the_values_as_they_were():
    rule = """(Add64 x k:(Const64 [_])) =>
        (Xor64 <typ.UInt64> n:(Or64 <v.Type> x x) (Sub64 <v.Type> n (Const64 <k.Type> [int64(x.Uses)])))"""
    root = rewritten(rule, function(ADD))["v5"]
    shared, difference = root.args
    assert (root.type.name, shared.type.name) == ("uint64", "int64")
    assert (difference.args[0], difference.args[1].auxint) == (shared, 1)


def test_an_attribute_may_read_a_later_variable():
    body = """
        v4 = Const64 <int64> [5]
        v5 = Const64 <int64> [4]
        v6 = Sub64 <int64> v4 v5
        v7 = MakeResult <int64,mem> v6 v1
        Ret v7
    """
    rule = "(Sub64 (Const64 [c+1]) (Const64 [c])) => (Const64 [1])"
    assert rewritten(rule, function(body))["v6"].auxint == 1


@pytest.mark.parametrize(
    ("constant", "fires"), [("0", True), ("-0", False), ("NaN", False)]
)
def test_float_payloads_match_bit_for_bit(constant, fires):
    body = f"v3 = Const64F <float64> [{constant}]\nv4 = Sub64F <float64> v2 v3\n"
    f = function(
        f"{body}v5 = MakeResult <float64,mem> v4 v1\nRet v5", "float64", "float64"
    )
    assert ("v4" not in rewritten("(Sub64F x (Const64F [0])) => x", f)) == fires


def test_a_panic_in_a_condition_names_its_rule():
    rule = "(Add64 x (Const64 [c])) && 1/(c-5) > 0 => x"
    with pytest.raises(
        dslc.DslcError, match=r"(?s)ZeroDivisionError.*\(Add64 x \(Const64"
    ):
        rewritten(rule, function(ADD))


LOAD_THEN_STORE = """
    v4 = Load <int64> v2 v1
    v5 = Store <mem> {int64} v2 v3 v1
    v6 = Less64 <bool> v3 v4
    If v6 -> b2 b3
  b2: <- b1
    v7 = Neg64 <int64> v3
    v8 = Or64 <int64> v4 v7
    v9 = MakeResult <int64,mem> v8 v5
    Ret v9
  b3: <- b1
    Exit v5
"""


@pytest.mark.parametrize("place", ["", "@l.Block"])
def test_a_new_load_goes_where_its_memory_is_live(place):
    f = function(LOAD_THEN_STORE, "ptr, int64")
    rule = f"(Or64 l:(Load p m) _) && l.ID == 4 => {place} (Load (OffPtr <p.Type> [0] p) m)"
    assert "v8" not in rewritten(rule, f)
    assert GENERIC.run(f, [8, 1], memory=bytearray(bytes(8) + b"\x07" + bytes(7))) == [
        7
    ]


@pytest.mark.parametrize(
    "rule",
    [
        "(Or64 (Load _ m) y) => (Load y m)",  # y comes later
        "(Or64 (Load p m) _) => @v.Block (Load p m)",  # m is dead there
    ],
)
def test_a_load_with_no_safe_place_is_not_made(rule):
    assert (
        rewritten(rule, function(LOAD_THEN_STORE, "ptr, int64"))["v8"].op.name == "Or64"
    )


@pytest.mark.parametrize(("read", "stores"), [("v1", 1), ("v4", 2)])
def test_a_store_is_skipped_only_if_nothing_else_uses_it(read, stores):
    load = f"v5 = Load <int64> v2 {read}\n"
    store = "v4 = Store <mem> {int64} v2 v3 v1\n"
    rest = (
        "v6 = Store <mem> {int64} v2 v5 v4\nv7 = MakeResult <int64,mem> v5 v6\nRet v7"
    )
    f = function((load + store if read == "v1" else store + load) + rest, "ptr, int64")
    values = rewritten("(Store {t} p x (Store {t} p _ m)) => (Store {t} p x m)", f)
    assert sum(value.op.name == "Store" for value in values.values()) == stores


def test_a_block_rule_swaps_successors():
    body = """
        v4 = Less64 <bool> v2 v3
        If v4 -> b2 b3
      b2: <- b1
        v5 = MakeResult <int64,mem> v2 v1
        Ret v5
      b3: <- b1
        v6 = MakeResult <int64,mem> v3 v1
        Ret v6
    """
    f = function(body)
    rewritten("(If (Less64 x y) yes no) => (If (Leq64 y x) no yes)", f)
    assert "Leq64" in str(f)
    assert GENERIC.run(f, [3, 9]) == GENERIC.run(f, [9, 3]) == [3]


@pytest.mark.parametrize(("depth", "fires"), [(1, False), (2, True)])
def test_a_property_stops_at_its_depth(depth, fires):
    ops = f"""
        property odd(x Value) bool  depth {depth}  = false
        fact odd (Const64 [c]) = c&1 == 1
        fact odd (Add64 _ y) && odd(y) = true
    """
    rules = "(MakeResult x m) && odd(x) => (MakeResult (Neg64 <x.Type> x) m)"
    target = LiveTarget(model_of(ops, rules, extends="generic")).target()
    f = function(ADD, target=target)
    target.optimize(f)
    assert ("Neg64" in str(f)) == fires


@pytest.mark.parametrize(("memory", "fires"), [("v1", True), ("v5", False)])
def test_a_new_load_cannot_wait_for_the_store_that_ends_its_memory(memory, fires):
    store, load = (
        "v5 = Store <mem> {int64} v2 v3 v1\n",
        f"v6 = Load <int64> v3 {memory}\n",
    )
    body = "v4 = Load <int64> v2 v1\n" + (load + store if fires else store + load)
    body += "v7 = Neg64 <int64> v6\nv8 = Sub64 <int64> v4 v7\n"
    f = function(f"{body}v9 = MakeResult <int64,mem> v8 v5\nRet v9", "ptr, int64")
    assert ("v8" not in rewritten("(Sub64 (Load _ m) y) => (Load y m)", f)) == fires
