import json

from tests.tools.toy import function, times


def fill(toy):
    twice = [
        "Num <int64> [2]",
        "Mul <int64> v2 v3",
        "Num <int64> [4]",
        "Mul <int64> v4 v5",
    ]
    toy.write("in/a.ssa", function(*twice))
    toy.write("in/deep/b.ssa", times(8))
    toy.write("in/c.ssa", function("Shr <int64> [0] v2"))


def test_json_has_a_record_for_each_expanded_rule(toy):
    fill(toy)
    records = list(map(json.loads, toy.run("coverage in --json").stdout.splitlines()))
    assert len(records) == 11
    fired = [tuple(r[k] for k in r if k != "rule") for r in records if r["firings"]]
    assert fired == [
        ("rules/fold.rules", 6, "fold", 3, 2),
        ("rules/late.rules", 2, "late", 1, 1),
    ]


def test_the_table_lists_what_fired_and_what_never_did(toy):
    fill(toy)
    fired, idle, totals = toy.run("coverage in in/c.ssa").stdout.split("\n\n")
    assert (
        fired.splitlines()[2]
        == "      1          1  rules/late.rules:2  (Shr [0] x) => x"
    )
    assert "rules/late.rules:2   (Shl [0] x) => x" in idle
    assert "(Shr" not in idle
    assert (
        totals
        == "  fold  1 of 7 rules (14%)\n  late  1 of 4 rules (25%)\ntoy: 2 of 11 rules (18%) fired on 3 functions\n"
    )


def test_fail_under(toy):
    fill(toy)
    codes = [toy.run(f"coverage in --fail-under {n}").exit_code for n in (18, 19)]
    assert codes == [0, 1]


def test_a_bad_function_is_reported_and_the_rest_count(toy):
    fill(toy)
    toy.write("in/bad.ssa", function("Nope <int64>"))
    toy.write("my.rules", "(Shr [n] x) => (Shl [n] x)\n(Shl [n] x) => (Shr [n] x)\n")
    result = toy.run("coverage in --rules my.rules")
    assert result.exit_code == 1
    assert "in/bad.ssa:5" in result.stderr
    assert "in/c.ssa: pass `my` loops" in result.stderr
    assert "0 of 2 rules (0%) fired on 2 functions; 2 more failed" in result.stdout


def test_a_folder_without_functions(toy):
    result = toy.run("coverage rules")
    assert (result.exit_code, result.stderr) == (2, "error: rules has no .ssa files\n")
