import os

import pytest

from dslc.project.analysis import Analysis
from dslc.project.project import Project
from dslc.ssa.target import Pass, load_target
from dslc.tools.explain.follow import Explainer
from dslc.tools.pipeline import Pipeline
from tests.support import shared
from tests.tools.toy import function, times

SHIFT = "(Mul x k:(Num [c])) && config.fast && isPowerOfTwo(c) && k.Uses == 1 => (Shl [ctz(c)] x)"


def explain(toy, text, words):
    toy.write("f.ssa", text)
    result = toy.run(f"explain f.ssa {words}")
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_nearest_miss_comes_first_with_actual_values(toy):
    assert explain(toy, times(12), "v4") == f"""\
v4 = Mul <int64> v2 v3

In fold: v4 = Mul <int64> v2 v3
  misses  rules/fold.rules:6  {SHIFT}
          `isPowerOfTwo(c)` is false: c = 12
  misses  rules/fold.rules:3  (Mul x (Num [1])) => x
          `v3 = Num <int64> [12]` does not have [1]
  misses  rules/fold.rules:4  (Mul (Add _ _) (Num [0])) => (Num [0])
          `v2 = Arg <int64> [0]` is not Add

In late: v4 = Mul <int64> v2 v3
  misses  rules/late.rules:3  (Mul (Num [c]) (Num [d])) => (Num [c*d])
          `v2 = Arg <int64> [0]` is not Num

It ends as v4 = Mul <int64> v2 v3
"""


def test_an_earlier_rule_wins(toy):
    output = explain(toy, times(1), "v4 --rule fold.rules:7")
    assert "fires   rules/fold.rules:3" in output
    assert f"beaten  rules/fold.rules:6  {SHIFT}" in output
    assert "it matches, but rules/fold.rules:3 comes first" in output
    assert output.endswith("v2 takes its place in `fold`.\n")
    assert "misses" not in output


def test_an_earlier_pass_takes_the_root_away(toy):
    output = explain(toy, times(8), "v4 --rule rules/late.rules:3")
    assert (
        "`v4 = Shl <int64> [3] v2` is not Mul, which it was until rules/fold.rules:6"
        in output
    )


def test_an_operand_was_rewritten_first(toy):
    text = function(
        "Num <int64> [1]", "Add <int64> v3 v3", "Num <int64> [0]", "Mul <int64> v4 v5"
    )
    output = explain(toy, text, "v6 --rule fold.rules:4")
    assert (
        "`v4 = Num <int64> [2]` is not Add, which it was until rules/fold.rules:2"
        in output
    )


@pytest.mark.parametrize(
    "text, words, reason",
    [
        (times(8), "v4 --option fast=false", "`config.fast` is false"),
        (times(-4096), "4", "c = -4096 (0xfffffffffffff000)"),
        (
            function("Num <int64> [8]", "Mul <int64> v2 v3", "Sub <int64> v4 v3"),
            "v4",
            "`k.Uses == 1` is false: k.Uses = 2, k = v3",
        ),
        (
            function("Num <int64> [8]", "Sub <int64> v2 v3"),
            "v4 --pass fold",
            "`x` must be one value, but is both v2 and v3",
        ),
        (
            times(8),
            "v3",
            "It loses its last use in `fold`, when rules/fold.rules:6 fires on v4.",
        ),
        (times(8), "v2", "No rule is ever tried on it."),
        (
            function("Num <int64> [8]", "Sub <int64> v2 v3"),
            "v6",
            "v6 is made by a rule.",
        ),
    ],
)
def test_reasons(toy, text, words, reason):
    assert reason in explain(toy, text, words)


def test_a_block(toy):
    text = times(3).replace(
        "    v5 =",
        "    v6 = Less <bool> v2 v3\n    v7 = Not <bool> v6\n    If v7 -> b2 b3\n  b3: <- b1\n    Exit v1\n  b2: <- b1\n    v5 =",
    )
    output = explain(toy, text, "b1")
    assert "+ b1: If v6 -> b3 b2" in output
    assert "`v6 = Less <bool> v2 v3` is not Not" in output


def test_a_file_that_no_pass_lists_runs_alone(toy):
    toy.write(
        "my.rules",
        "func half(n int64) int64 = n / 2\n(Mul x (Num [c])) && (c < 0 || half(c) == 1) => (Add x x)\n",
    )
    output = explain(toy, times(8), "v4 --rule my.rules:2")
    assert "`(c < 0 || half(c) == 1)` is false: c = 8, half(c) = 4" in output
    assert "fold" not in output
    assert output.endswith("add `--passes toy,my`.\n")
    output = explain(toy, times(8), "v4 --rule my.rules:2 --passes toy,my")
    assert "is not Mul, which it was until rules/fold.rules:6" in output


def test_a_loop_ends_the_story(toy):
    toy.write("my.rules", "(Mul x y) => (Sub x y)\n(Sub x y) => (Mul x y)\n")
    output = explain(toy, times(8), "v4 --rules my.rules")
    assert output.count("fires ") == 2
    assert "Pass `my` fails: pass `my` loops on f" in output


@pytest.mark.parametrize(
    "words, message",
    [
        ("v99", "f has no v99"),
        ("x", "name a value or a block"),
        ("v4 --rule fold.rules:5", "the nearest is on line 4"),
        ("v4 --rule absent.rules:1", "cannot read absent.rules"),
        ("v4 --rule=", "FILE:LINE"),
        ("v4 --rule late.rules:1 --passes fold", "none of the passes that run"),
        ("v4 --pass lower", "these do: fold, late"),
    ],
)
def test_bad_questions(toy, words, message):
    toy.write("f.ssa", times(3))
    result = toy.run(f"explain f.ssa {words}")
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_pass_that_has_already_run_in_this_process(toy):
    toy.write("f.ssa", times(8).replace("Num", "Const64").replace("Mul", "Mul64"))
    assert "Lsh64x64" in toy.run("opt --target generic f.ssa").stdout
    assert "+ v4 = Lsh64x64" in toy.run("explain --target generic f.ssa v4").stdout


@pytest.mark.parametrize(
    "name", [name for name, each in Project.bundled().targets.items() if not each.host]
)
def test_agrees_with_the_generated_code_on_the_corpus(name):
    """A base's passes are judged once, as its own. Outside CI a sample will do."""
    config, target = Project.bundled().targets[name], load_target(name)
    pipeline = Pipeline(config, Analysis(), target)
    explainer, fired = Explainer(pipeline), []

    def meet(step, node, rewrite):
        winners = [
            o.rule.text for o in explainer.outcomes(step, node) if o.verdict == "fires"
        ]
        text = rewrite()
        assert winners == ([text] if text else []), (path, node)
        fired.extend(winners)
        return text

    steps = [
        (
            explainer.intercept(s, meet)
            if isinstance(s, Pass) and s.name in config.passes
            else s
        )
        for s in pipeline.steps
    ]
    stride = 1 if os.environ.get("DSLC_TEST_EVERYTHING") else 25
    for path in sorted(shared("corpus").glob("*/*.ssa"))[::stride]:
        target.optimize(target.parse(path.read_text("utf-8")), steps)
    assert len(set(fired)) > 30
