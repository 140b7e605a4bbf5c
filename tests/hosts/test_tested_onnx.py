"""`verify` tests ONNX rules, which it cannot prove."""

import csv
import json
import os
import signal

import pytest

from dslc.verify.testing import isolation
from tests import support
from tests.hosts.onnx_mutants import findings


def outcome(text):
    return findings(text)[0].outcome


def test_each_shared_rule_gets_its_verdict():
    with support.shared("onnx/rules.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    verdicts = {"wrong": "refuted", "right": "tested"}
    assert [outcome(row["rule"]).verdict for row in rows] == [
        verdicts[row["truth"]] for row in rows
    ]


@pytest.mark.parametrize(
    "rule, sign",
    [
        ("(Add x c) && isAll(c, 0) => x", "differ in shape"),
        ("(Not (Less x y)) => (GreaterOrEqual x y)", "nan"),
        ("(Log (Exp x)) => x", "inf"),
        ("(Pow x c) && rank(c) == 0 && isAll(c, 3) && isFloat(x) => (Mul x x)", "c = "),
        ("(Shape {end: e} (Relu x)) => (Shape {end: e} x)", "start: "),
        ("(Cast {to: 10} (Cast {to: 16} x)) => (Cast {to: 10} x)", "float16"),
        ("(Slice x _ _ ___) && sameShape(v, x) => x", "sides differ"),
        ("(Concat {axis: a} x y) && a < 0 => (Concat {axis: a} y x)", "a = -"),
        ("(Mul x c) && rank(c) == 0 && 1 <= scalar(c) && scalar(c) < 1.01 => x", "c = float32[] 1.0"),
        ('(Gelu x) => (Gelu {approximate: "tanh"} x)', "sides differ"),
        ("(Less x c) && rank(c) == 0 && ints(c) == [512] => (LessOrEqual x c)", "512"),
        ("(Slice x s e) && ints(s) == [0] && ints(e)[0] >= 64 && rank(x) == 1 => x", "shape"),
        ("(Dropout x ___) => x", "true"),
        ("(Max x y) && x.Op == Relu && sameShape(x, y) => x", "x:(Relu"),
        ("(Transpose {perm: p} x) && p[2] == 7 => x", "crashes"),
        (
            "(Conv {strides: s, pads: p} (Neg x) w) => (Neg (Conv {strides: s, pads: p} x w))",
            "graph",
        ),
        (
            "(Relu (Clip x lo hi)) && scalar(hi) < 0 && scalar(lo) <= scalar(hi) && dtype(x) == FLOAT"
            " => (Clip (Clip x hi lo) (Constant {full([], 0, FLOAT)}) (Constant {full([], 0, FLOAT)}))",
            "min_ <= max_",  # which only opsets before 11 demand
        ),
    ],
)  # fmt: skip
def test_a_wrong_rule_is_refuted_for_its_fault(rule, sign):
    found = outcome(rule)
    assert found.verdict == "refuted"
    assert sign in f"{found.reason} {found.example}"


@pytest.mark.parametrize(
    "rule",
    [
        "(Add (Add x y) z) => (Add x (Add y z))",
        "(Gather {axis: a} (Sigmoid x) i) => (Sigmoid (Gather {axis: a} x i))",
        "(Relu (MaxPool {all} x)) => (MaxPool {all} (Relu x))",
        "(Mul x c) && rank(c) == 0 && isNear(c, 1) => x",
    ],
)
def test_a_right_rule_is_tested(rule):
    assert outcome(rule).verdict == "tested"


def test_an_example_is_small_and_in_the_names_of_the_author():
    found = outcome(
        "(Softmax {axis: which} (Neg scores)) => (Softmax {axis: which} scores)"
    )
    given = [text for label, text in found.example if label in ("with", "")]
    assert given[0].startswith("scores = float32[2] ")
    assert given[1] in ("which = 0", "which = -1")


@pytest.mark.parametrize(
    "rule, reason",
    [
        ("(Relu x) && rank(x) == 0 && isAll(x, 3) && dtype(x) == INT8 => x", "a test needs 100"),
        ("(Relu x) && rank(x) < 0 => x", "stuck at `rank(x) < 0`"),
        ("(ImageDecoder x) => x", "no valid graph"),
    ],
)  # fmt: skip
def test_few_firings_leave_a_rule_unknown(rule, reason, monkeypatch):
    monkeypatch.setattr("dslc.verify.testing.search._MOST_STEPS", 500)
    found = outcome(rule)
    assert found.verdict == "unknown"
    assert reason in found.reason


def test_an_omitted_attribute_that_never_varied_leaves_a_rule_unknown(monkeypatch):
    from dslc.hosts.onnx.evaluation.recipes import RECIPES

    monkeypatch.setitem(RECIPES, "approximate", lambda call: None)
    found = outcome("(Gelu x) => (Gelu x)")
    assert found.verdict == "unknown"
    assert "`approximate` of `Gelu`" in found.reason


def test_a_result_that_the_runtime_has_no_kernel_for_gets_a_warning():
    rule = "(MatMul x y) && rank(x) == 2 && rank(y) == 2 => (Gemm x y)"
    verdict, warning = (each.outcome for each in findings(rule))
    assert verdict.verdict == "tested"
    assert "no kernel for Gemm of int" in warning.reason


def test_a_search_goes_on_past_the_steps_that_kill_it():
    def search(watch):
        steps = [step for step in range(5) if watch.allows(step) and survives(step)]
        return steps, watch.fatal

    def survives(step):
        return step not in (1, 3) or os.kill(os.getpid(), signal.SIGKILL)

    assert isolation.isolated(search) == ([0, 2, 4], {1, 3})
    assert isolation.isolated(lambda watch: survives(1)) is None


def test_the_verdict_is_repeatable_and_a_missing_runtime_is_named(tmp_path):
    (tmp_path / "my.rules").write_text("(Relu (Neg x)) => (Neg (Relu x))\n", "utf-8")

    def record(seed, **env):
        args = "verify", "--target", "onnx", "--json", "--no-cache", "my.rules"
        env["PYTHONHASHSEED"] = seed
        return json.loads(support.dslc(*args, cwd=tmp_path, env=env).stdout)

    first = record("1")
    assert first["verdict"] == "refuted"
    assert first == record("2")
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('it is not there')")
    absent = record("1", PYTHONPATH=str(tmp_path))
    assert absent["verdict"] == "unsupported"
    assert "pip install" in absent["reason"]


def test_a_proof_says_that_its_missing_host_was_not_tried(tmp_path):
    (tmp_path / "my.rules").write_text(
        "(arith.subi (arith.addi x y) y) => x\n", "utf-8"
    )
    (tmp_path / "xdsl.py").write_text("raise ImportError('it is not there')")
    args = "verify", "--target", "arith", "--no-cache", "my.rules"
    done = support.dslc(*args, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)})
    assert "1 proved" in done.stdout
    assert "no rule was fired: cannot load the host `xdsl`" in done.stdout
