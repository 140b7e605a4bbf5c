"""`verify` tests rules over ATen's ops."""

import importlib.util
import json

from tests import support

support.need(importlib.util.find_spec("torch"), "needs the extra `torch`")

from dslc.tools.optables import op_table  # noqa: E402

OPS = "add.Tensor sub.Tensor neg.default mm.default addmm.default dropout.default relu.default relu_.default log.default exp.default"
WRONG = {
    "(aten.add.Tensor x (aten.neg.default y)) && isFloat(y) => (aten.sub.Tensor x y)": "alpha: ",
    "(aten.sub.Tensor {alpha: 1} x (aten.neg.default y)) => (aten.add.Tensor x y)": "int8",
    "(aten.add.Tensor {alpha: 1} (aten.mm.default x y) c) => (aten.addmm.default c x y)": "invalid",
    "(aten.relu.default x) => (aten.relu_.default x)": "writes to",
    "(aten.dropout.default x) => x": "train: true",
    "(aten.log.default (aten.exp.default x)) && dtype(x) == \"float32\" => x": "inf",
}  # fmt: skip


def records(folder):
    done = support.dslc("verify", "--json", "--no-cache", cwd=folder)
    return list(map(json.loads, done.stdout.splitlines()))


def test_the_rules_of_the_example_are_tested():
    found = records(support.ROOT / "examples/aten")
    assert [record["verdict"] for record in found] == ["tested"] * 10


def test_wrong_rules_are_refuted_for_their_faults(project):
    targets = '[t]\nhost = "torch"\nops = ["t.ops"]\npasses.p = ["p.rules"]\n'
    table = op_table("torch", [f"aten.{name}" for name in OPS.split()])
    files = {"targets.toml": targets, "t.ops": table, "p.rules": "\n".join(WRONG)}
    for record, sign in zip(records(project(files)), WRONG.values(), strict=True):
        assert record["verdict"] == "refuted"
        assert sign in f"{record['reason']} {record['example']}"
