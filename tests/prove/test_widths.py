"""Rules for any width: what is proved, and where the generated code fires."""

import csv

import pytest

import dslc
from dslc.errors import CompileError
from dslc.project.live import LiveTarget
from dslc.ssa.errors import InvalidFunction
from tests.prove.proving import fired, outcome
from tests.support import model_of, shared

HELPERS = """
func isSmall(c T) bool  where T: anyint  = c >= 0 && c < 100
func twice(c T) T  where T: anyint  = c + c
"""


def spelled(rule):
    """`(addi …)` for `(arith.addi …)`."""
    return rule.replace("(K ", "(.constant ").replace("(.", "(arith.")


@pytest.mark.parametrize(
    "rule",
    [
        "(.addi (K [c]) (K [d])) => (K [c + d])",
        "(.muli x (K [c])) && popcount(c) == 1 && width(x) <= 8 => (.shli x (K [ctz(c)]))",
        "(.cmpi {predicate: slt} x x) => (K [0])",
        "(.cmpi {predicate: p} _ (K [0])) && p == uge => (K [1])",
        "(.xori x y) => (.cmpi {predicate: ne} x y)",
        "(.trunci (.extsi x)) => x",
        "(.extui (K [c])) => (K [resize(unsigned(c))])",
        "(.addi {nsw: s} x (.subi {nsw: t} (K [0]) y)) && width(x) < 6 => (.subi {nsw: s && t} x y)",
        "(.addi! {flags} (K [c]) x) && x.Op != arith.constant => (.addi {flags} x (K [c]))",
        "(.addi (K [c]) (K [c])) && isSmall(c) => (K [twice(c)])",
        "(.andi <typ.Int8> x (K [255])) => x",
        "(Select0 (.addui_extended x y)) => (.addi x y)",
        "(.select _ x x) => x",
        "(.mulf x (.constant.float [1.0])) => x",
        "(.divf x (.constant.float [c])) && c == -1 => (.negf x)",
        "(.mulf x (.constant.float [2])) => (.addf x x)",
        "(.negf (.negf {nsz: false} x)) => x",
        "(.subf {nsz: z} x (.negf {nsz: false} y)) && width(x) == 16 => (.addf {nsz: z} x y)",
        "(.bitcast (.bitcast x)) && x.Type == v.Type && width(x) == 16 => x",
    ],
)
def test_a_right_rule_is_proved_and_fires(rule):
    assert fired(spelled(rule), HELPERS, "arith").verdict == "proved"


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ("(.divsi x (K [2])) => (.shrsi x (K [1]))", "width = 2"),
        ("(.shli x (K [c])) && c == 12 && width(x) > 4 => x", "width = 13"),
        ("(.addi x y) => (.addi {nuw: true} y x)", "only the result is poison"),
        ("(.select c x (K [0])) => (.andi c x)", "x = poison"),
        ("(.muli x (K [0])) => (.remui x x)", "breaks its invariant"),
        ("(.extsi (.trunci x)) => x", "width(v) = 2"),
        ("(.addf x y) => (.addf {reassoc: true} y x)", "has `reassoc`"),
        ("(.mulf {nsz: true} _ z:(.constant.float [0])) => z", "the two sides differ"),
        ("(.addf x (.constant.float [0])) => x", "x = -0.0"),
        ("(.minimumf x y) => (.minnumf x y)", "the two sides differ"),
    ],
)
def test_a_wrong_rule_is_refuted_at_its_smallest_width(rule, says):
    found = fired(spelled(rule), "", "arith")
    assert found.verdict == "refuted"
    assert says in f"{found.reason} {found.example}"


def test_a_value_that_only_the_result_takes_for_an_integer_is_guarded():
    ops = """
op (Const [c:T]) T  where T: anyint  = c
op (Add x:T y:T) T  where T: anyint  = x + y
"""
    rule = "(Copy x) && width(x) < 64 => (Add x (Const [0]))"
    assert outcome(rule, ops).verdict == "proved"


def test_what_is_undecided_above_8_bits_is_only_tested():
    rule = "(.remui (.remui x (K [c])) (K [d])) && d != 0 && unsigned(c)%unsigned(d) == 0 => (.remui x (K [d]))"
    found = fired(spelled(rule), "", "arith")
    assert found.verdict == "tested"
    assert int(found.reason.split()[4]) > 8


def rewrites(rule, *lines, params="int8"):
    """Whether the rule fires on values whose last one is `v9`."""
    target = LiveTarget(model_of(HELPERS, spelled(rule), "arith")).target()
    of = lines[-1].split("<")[1].split(">")[0]
    body = [
        f"v1 = Arg <{params}> [0]",
        *lines,
        f"v10 = MakeResult <{of}> v9",
        "Ret v10",
    ]
    function = target.parse("\n".join([f"f func({params}) ({of})", "b1:", *body]))
    before = str(function)
    target.optimize(function)
    target.check(function)
    return str(function) != before


def constant_on(op, value, of):
    return f"v2 = arith.constant <{of}> [{value}]", f"v9 = arith.{op} <{of}> v1 v2"


@pytest.mark.parametrize(
    ("rule", "op", "value", "of", "fires"),
    [
        ("(.muli x (K [1])) => x", "muli", -1, "int1", True),
        ("(.muli x (K [1])) => x", "muli", -1, "int2", False),
        ("(.ori _ (K [255])) => (K [255])", "ori", -1, "int8", True),
        ("(.ori _ (K [255])) => (K [255])", "ori", -1, "int7", False),
        ("(.ori x (K [c])) && isSmall(c) => x", "ori", 0, "int8", True),
        ("(.ori x (K [c])) && isSmall(c) => x", "ori", 0, "int6", False),
        ("(.andi <typ.Int64> x (K [-1])) => x", "andi", -1, "index", False),
        ("(.addi x (K [0])) => x", "addi", 0, "index", True),
        ("(.subi x (K [c])) => (.addi x (K [-c]))", "subi", 5, "index", True),
        ("(.divui _ (K [c])) && c > 9 => (K [0])", "divui", 10, "index", False),
        ("(.divui _ (K [c])) && c > 9 => (K [0])", "divui", 10, "int64", True),
    ],
)
def test_where_a_rule_fires(rule, op, value, of, fires):
    assert rewrites(rule, *constant_on(op, value, of), params=of) is fires


@pytest.mark.parametrize(
    ("wide", "narrow", "fires"),
    [("int32", "int8", True), ("int32", "int4", False), ("int33", "int8", False)],
)
def test_it_fires_only_where_types_agree_and_widths_were_proved(wide, narrow, fires):
    lines = f"v2 = arith.extsi <{wide}> v1", f"v9 = arith.trunci <{narrow}> v2"
    assert rewrites("(.trunci (.extsi x)) => x", *lines) is fires


@pytest.mark.parametrize(
    "lines",
    [
        ("v2 = arith.constant <int7> [1]", "v9 = arith.addi <int8> v1 v2"),
        ("v9 = arith.constant <int7> [64]",),
        ("v9 = arith.extsi <int7> v1",),
    ],
)
def test_the_checker_knows_widths(lines):
    with pytest.raises((CompileError, InvalidFunction)):
        rewrites("(.addi x (K [0])) => x", *lines)


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ("(.addi x _) => (.trunci (.extsi x))", "has no type"),
        ("(.addi {nws: true} x _) => x", "has no attribute `nws`"),
        ("(.addi x y) => (.cmpi x y)", "needs its aux"),
        ("(.cmpi {predicate: eq} _ _) => (K [2])", "needs 2 bits"),
        ("(.extsi (K [c])) => (.extsi (K [resize(c)]))", "nothing decides this width"),
        ("(.subi! x _) => x", "not commutative"),
    ],
)
def test_a_mistake_is_explained(rule, says):
    with pytest.raises(CompileError, match=says):
        model_of("", spelled(rule), "arith")


def test_attributes_are_written_without_their_defaults():
    text = """f func(int7) (int7)
  b1:
    v1 = Arg <int7> [0]
    v2 = arith.addi <int7> v1 v1
    v3 = arith.addi <int7> {nsw=true} v2 v1
    v4 = MakeResult <int7> v3
    Ret v4
"""
    arith = dslc.load_target("arith")
    function = arith.parse(text)
    assert str(function) == text
    assert [str(arith.run(function, [x])) for x in (21, 22, 40)] == [
        "[63]",
        "[poison]",
        "[120]",
    ]


@pytest.mark.parametrize(("truth", "step"), [("wrong", 3), ("right", 12)])
def test_rules_from_alive(truth, step):
    with shared("arith/rules.tsv").open(encoding="utf-8", newline="") as lines:
        rows = [
            row
            for row in csv.DictReader(lines, delimiter="\t")
            if row["truth"] == truth
        ]
    verdicts = {outcome(row["rule"], "", "arith").verdict for row in rows[::step]}
    assert verdicts - {"tested"} == {"proved" if truth == "right" else "refuted"}
    assert truth == "right" or "tested" not in verdicts


def test_cse_keeps_widths_apart():
    ops = "op (K [value:T]) T  where T: anyint  = value"
    target = LiveTarget(model_of(ops)).target()
    function = target.parse("""f func() (int2, int5, int64, index)
  b1:
    v1 = K <int2> [0]
    v2 = K <int5> [0]
    v3 = K <int64> [0]
    v4 = K <index> [0]
    v5 = MakeResult <int2,int5,int64,index> v1 v2 v3 v4
    Ret v5
""")
    before = str(function)
    target.optimize(function, ["cse"])
    assert str(function) == before


def test_a_shift_by_the_width_cannot_panic():
    ops = "op (High x:T y:T) T  where T: anyint  = T(bigint(x) * bigint(y) >> width(T))"
    assert model_of(ops).scope.ops["High"].is_pure


def test_a_named_attribute_has_one_width():
    with pytest.raises(CompileError, match="make it the auxint"):
        model_of("op (G {k:T, z:bool = false} x:T) T  where T: anyint  = x")


@pytest.mark.parametrize(
    ("divisor", "factor", "verdict"),
    [
        ("2.0", "0.5", "proved"),
        ("-0.25", "-4.0", "proved"),
        ("2.0", "0.25", "refuted"),
        ("-2.0", "0.5", "refuted"),
        ("0x1p-24", "frombits(uint64(0x7ff0000000000000))", "refuted"),  # in 16 bits
    ],
)
def test_a_quotient_by_a_power_of_two_is_a_product(divisor, factor, verdict):
    rule = f"(.divf x (.constant.float [{divisor}])) => (.mulf x (.constant.float [{factor}]))"
    assert outcome(spelled(rule), "", "arith").verdict == verdict


def test_a_rule_is_tested_at_the_numbers_that_it_names():
    rule = """(.divui (.divui x (K [c])) (K [d])) && c > 0 && d > 0 && (c*d)/d == c
        => (.divui x (K [if uint64(c) == 86400 then c else c*d]))"""
    assert outcome(spelled(rule), "", "arith").verdict == "refuted"
