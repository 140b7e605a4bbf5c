"""A rule is verified together with the facts, contracts and attributes under it."""

import pytest

from dslc.check.analyze import analyze_ops
from dslc.diagnostics import Source
from dslc.project.analysis import Selection, analyze_source
from dslc.verify import runner
from dslc.verify.jobs import plan
from tests.support import model_of
from tests.verify.searches import verdicts, verified

OPS = """\
op (K <int64> [c:int64]) int64 = c
op (And x:int64 y:int64) int64  commutative  = x & y
op (Double x:int64) int64 = x << 1
op (No) bool = false
flags Order { eq bool, lt bool }  invariant !(eq && lt)
flags Full extends Order { odd bool }
op (Compare x:int64 y:int64) Order = Order{x == y, x < y}
op (Test x:int64) Full = Full{x == 0, x < 0, x&1 == 1}
op (Both f:Order) bool = f.eq && f.lt
property zeros(x Value) (m uint64)  depth 2  ensures contents(x)&m == 0  = 0
fact zeros (Double x) = lowZeros(x) >> 1
property lowZeros(x Value) (m uint64)  depth 2  ensures m <= 3  = 1
fact zeros (K [c]) = flip(c)
func flip(n int64) (r uint64)  ensures r&uint64(n) == 0  = ^uint64(n)
func unused(n int64) (r int64)  ensures r == n  = n
"""
MASK = "(And x (K [c])) && uint64(c)&^zeros(x) == 0 => (K [0])"
BOTH = "(Both _) => (No)"
SELF = "(And x x) => x"


def test_premises_that_hold_are_not_listed():
    assert verdicts(f"{SELF}\n{MASK}\n{BOTH}", OPS, None) == {
        f"test.rules:{line}": "proved" for line in (1, 2, 3)
    }


@pytest.mark.parametrize(
    ("rule", "right", "wrong", "line"),
    [
        (MASK, "== 0  = 0", "== 0  = 1", 10),
        (MASK, "= flip(c)", "= uint64(c)", 13),
        (MASK, "<= 3  = 1", "<= 3  = 4", 12),
        (MASK, "= ^uint64(n)", "= uint64(-n)", 14),
        (MASK, "= x & y", "= x & y & (x | 1) & ^(x >> 63)", 2),
        (BOTH, "x < y}", "x <= y}", 7),
        (BOTH, "x < 0,", "x <= 0,", 8),
    ],
)
def test_a_rule_fails_with_what_it_rests_on(rule, right, wrong, line):
    assert OPS.count(right) == 1
    rules = f"{rule}\n(Double (K [c])) => (K [2*c])"
    first, second, *premises = verified(rules, OPS.replace(right, wrong), None)
    assert (first.outcome.verdict, second.outcome.verdict) == ("unknown", "proved")
    assert [each.place for each in first.related] == [f"test.ops:{line}"]
    assert f"test.ops:{line}, which is refuted" in first.outcome.reason
    assert [(r.subject, r.outcome.verdict) for r in premises] == [
        (first.related[0], "refuted")
    ]


def test_a_func_that_no_rule_uses_is_proved_with_its_own_file():
    ops = OPS.replace("r == n  = n", "r == n  = -n")
    assert set(verdicts(SELF, ops, None).values()) == {"proved"}
    assert verdicts(SELF, ops, None, whole=True)["test.ops:15"] == "refuted"


@pytest.mark.parametrize(("body", "passes"), [("n != 0 && ", True), ("", False)])
def test_a_func_of_a_rules_file_is_proved(body, passes):
    records = verified(f"""
func oneBit(n int64) (r bool)  ensures !r || popcount(n) == 1  = {body}n&(n-1) == 0
(match (Eq64 a:(And64 _ (Const64 <t> [c])) (Const64 [c]))) (cond oneBit(c))
(result (Neq64 a (Const64 <t> [0]))) (waive "no waiver excuses a false premise")""")
    assert [r.outcome.verdict for r in records] == (
        ["proved"] if passes else ["refuted", "unknown"]
    )
    assert not records[-1].outcome.trusted


def test_the_premises_of_a_base_target_count():
    base = model_of(OPS.replace("= flip(c)", "= uint64(c)"))
    target = analyze_ops("derived", base, [], [])
    rules, _ = analyze_source(Source("my.rules", MASK), target)
    records = runner.run(plan(Selection([], [(target, rules)], []), 1), None, 1)
    assert [r.outcome.verdict for r in records] == ["unknown", "refuted"]


def test_a_shard_proves_the_premises_of_its_own_rules():
    target = model_of(OPS.replace("= flip(c)", "= uint64(c)"), f"{SELF}\n{MASK}")
    whole = plan(Selection([target], [(target, target.passes["rules"])], []), 1)
    count = len(whole.subjects)
    records = runner.run(runner.shard(whole, count, count), None, 1)
    assert [r.outcome.verdict for r in records] == ["unknown", "refuted"]


def test_a_variadic_op_must_commute_if_it_says_so():
    ops = f"{OPS}op (Minus x:int64 y:int64 rest:int64...) int64  commutative  = x - y"
    found = verdicts("(Minus x (K [0])) => x", ops, None)
    assert found == {"test.rules:1": "unknown", "test.ops:16": "refuted"}


POWER = f"""{OPS}\
extern func power(a int64, b int64) int64 = "builtins:pow"
op (Pow x:int64 y:int64) int64  commutative  = if y == 1 then x else power(x, y)
fact zeros (Pow _ _) = 0
"""


def test_an_undecided_premise_needs_a_waiver():
    (record,) = verified(MASK, POWER, None)
    assert record.outcome.verdict == "unsupported"
    assert record.outcome.missing == ("power",)
    assert [each.place for each in record.related] == ["test.ops:18"]
    waived = "(match (And x (K [c]))) (cond uint64(c)&^zeros(x) == 0) (result (K [0]))"
    assert verdicts(f'{waived} (waive "tested")', POWER, None) == {
        "test.rules:1": "waived"
    }


def test_commutativity_that_cannot_be_checked_fails_the_rules_that_use_it():
    ops = f"""{OPS}\
extern func power(a int64, b int64) (r int64)  ensures b != 1 || r == a  = "builtins:pow"
op (Pow x:int64 y:int64) int64  commutative  = power(x, y)"""
    record, *_ = verified("(Pow x (K [1])) => x", ops, None)
    assert record.outcome.verdict == "unknown"
    assert [each.text for each in record.related] == ["op Pow"]


def test_trust_is_passed_up():
    ops = POWER.replace("_ _) = 0", '_ _) = 0  (waive "it is zero")').replace(
        "= ^uint64(n)", "= invert(n)"
    )
    ops += """\
extern func invert(n int64) (r uint64)  ensures r == ^uint64(n)  = "absent:invert"
op (Peek x:int64) Order
"""
    mask, both = verified(f"{MASK}\n{BOTH}", ops, None)
    assert mask.outcome.verdict == both.outcome.verdict == "proved"
    assert mask.outcome.trusted == (
        "test.ops:18, which is waived: it is zero",
        "what `invert` ensures",
    )
    assert both.outcome.trusted == ("the attributes of `Peek`, which has no meaning",)
