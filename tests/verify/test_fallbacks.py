"""A rule that is wrong only on inputs which earlier rules are sure to take."""

import pytest

from dslc.cache import Cache
from dslc.model.dialect import Dialect
from dslc.project.analysis import select
from dslc.verify import runner
from dslc.verify.jobs import plan
from tests.verify.searches import verdicts, verified

OPS = """\
option fast bool = true
op (K <int64> [c:int64]) int64 = c
op (Sign x:int64) int64 = if x < 0 then -1 else if x > 0 then 1 else 0
op (Min x:int64 y:int64) int64  commutative  = min(x, y)
op (Head x:int64 rest:int64...) int64 = x
func isZero(n int64) (r bool)  ensures r == (n == 0)  = n == 0
func maybeZero(n int64) (r bool)  ensures !r || n == 0  = n == 0
extern func looksZero(n int64) (r bool)  ensures !r || n == 0  = "operator:not_"
extern func opaque(n int64) bool = "operator:not_"
property zeros(x Value) (m uint64)  depth 2  ensures contents(x)&m == 0  = 0
fact zeros (K [c]) = ^uint64(c)
"""
ZERO = "(Sign (K [0])) => (K [0])"
NEGATIVE = "(Sign (K [c])) && c < 0 => (K [-1])"
POSITIVE = "(Sign (K [c])) => (K [1])"


def last(*rules, **options):
    record = verified("\n".join(rules), OPS, None, **options)[len(rules) - 1]
    return record.outcome.verdict, [each.origin.line for each in record.related]


def test_the_report_names_the_earlier_rules_and_none_that_is_spare():
    spare = "(Sign (K [7])) => (K [1])"
    assert last(ZERO, spare, NEGATIVE, POSITIVE) == ("proved", [1, 3])


def test_the_counterexample_gets_past_the_earlier_rules():
    *_, record = verified(f"{ZERO}\n{POSITIVE}", OPS, None)
    assert record.outcome.verdict == "refuted"
    assert ("with", "c = -1") in record.outcome.example


def test_a_later_rule_does_not_count():
    rules = f"{NEGATIVE}\n(Sign (K [c])) && c != 5 => (K [1])\n(Sign (K [c])) && c == 0 => (K [0])"
    assert verdicts(rules, OPS, None)["test.rules:2"] == "refuted"


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("c == 0", "proved"),
        ("isZero(c)", "proved"),
        ("c == 0 && (config.fast || c < 1)", "proved"),
        ("c == 0 && config.fast", "refuted"),
        ("c == 0 && k.Uses == 1", "refuted"),
        ("c == 0 && k.ID < v.ID", "refuted"),
        ("c == 0 && k.Block == b", "refuted"),
        ("c == 0 && k.Type.IsSigned()", "refuted"),
        ("c == 0 && v.Args[0] == k", "refuted"),
        ("maybeZero(c)", "proved"),
        ("looksZero(c)", "refuted"),
        ("c == 0 && opaque(c)", "refuted"),
        ("zeros(k) == ^uint64(0)", "refuted"),
    ],
)
def test_an_earlier_rule_counts_only_if_it_is_sure_to_fire(condition, verdict):
    zero = f"(Sign k:(K [c])) && {condition} => (K [0])"
    assert last(zero, NEGATIVE, POSITIVE)[0] == verdict


def test_a_test_that_both_rules_make_is_the_same_in_both():
    shared = "(Sign k:(K [c])) && config.fast && k.Uses == 1"
    assert last(f"{shared} && c <= 0 => (K [c>>63])", f"{shared} => (K [1])") == (
        "proved",
        [1],
    )


def test_a_rule_with_a_home_does_not_count():
    zero = "(Sign k:(K [0])) => @k.Block (K [0])"
    assert last(zero, NEGATIVE, POSITIVE)[0] == "refuted"


def test_an_operand_is_not_a_constant_for_having_its_value():
    assert last(ZERO, NEGATIVE, "(Sign _) => (K [1])")[0] == "refuted"


def test_every_ordering_of_an_earlier_rule_counts():
    sign = "(Min (K [c]) (Sign x)) && c < 1 => (Min (Sign <typ.Int64> x) (K [c]))"
    assert last(sign, "(Min s:(Sign _) (K)) => s") == ("proved", [1])


def test_further_operands_escape_an_earlier_rule():
    exact = "(Head (K [c]) _) && c != 0 => (K [c])"
    assert last(exact, "(Head (K) _) => (K [0])") == ("proved", [1])
    assert last(exact, "(Head (K) ___) => (K [0])")[0] == "refuted"


def test_a_rule_fails_with_an_earlier_one_that_it_needs():
    assert last("(Sign (K [0])) => (K [5])", NEGATIVE, POSITIVE) == ("unknown", [1])


def test_fallbacks_chain():
    rules = ZERO, "(Sign (K [c])) && c <= 0 => (K [-1])", POSITIVE
    assert last(*rules) == ("proved", [2])
    assert last(ZERO.replace("=> (K [0])", "=> (K [5])"), *rules[1:]) == (
        "unknown",
        [1],
    )


def test_another_compilers_rules_have_fallbacks_too():
    foreign = Dialect(runs_here=False)
    assert last(ZERO, NEGATIVE, POSITIVE, dialect=foreign)[0] == "proved"


def test_the_cache_key_covers_the_earlier_rules(tmp_path):
    cache = Cache(tmp_path / "cache")
    assert last(ZERO, NEGATIVE, POSITIVE, cache=cache)[0] == "proved"
    narrower = NEGATIVE.replace("c < 0", "c < -1")
    assert last(ZERO, narrower, POSITIVE, cache=cache)[0] == "refuted"


@pytest.mark.parametrize(
    ("result", "expected"), [("-1", ["proved"]), ("3", ["unknown", "refuted"])]
)
def test_earlier_rules_in_another_file_are_verified_too(tmp_path, result, expected):
    files = {
        "pyproject.toml": '[tool.dslc]\nrules = "."',
        "targets.toml": '[t]\nops = ["t.ops"]\npasses.p = ["a.rules", "b.rules"]',
        "t.ops": OPS,
        "a.rules": f"{ZERO}\n{NEGATIVE.replace('-1', result)}",
        "b.rules": POSITIVE,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    records = runner.run(plan(select([tmp_path / "b.rules"], None), 1), None, 1)
    assert [record.outcome.verdict for record in records] == expected


def test_the_contracts_of_a_rule_that_does_not_count_are_not_assumed():
    false = "func lies(n int64) (r bool)  ensures n >= 0  = true"
    rules = f"{ZERO}\n(Sign (K [c])) && lies(c) && opaque(c) => (K [0])\n{POSITIVE}"
    assert verdicts(rules, OPS + false, None)["test.rules:3"] == "refuted"
