import importlib.util
import subprocess
import sys
from collections import Counter

import pytest

from tests.support import ROOT, dslc, need

EXAMPLE = ROOT / "examples/tensor"
need(importlib.util.find_spec("onnxruntime"), "needs examples/tensor/requirements.txt")

import numpy as np  # noqa: E402
import onnx  # noqa: E402
import onnxruntime  # noqa: E402


@pytest.fixture(autouse=True)
def example_on_path(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)


def model(signature, body, **weights):
    header = '<ir_version: 9, opset_import: ["": 17]>'
    parsed = onnx.parser.parse_model(f"{header} test {signature} {{ {body} }}")
    rng = np.random.default_rng(0)
    for name, shape in weights.items():
        data = rng.standard_normal(shape, np.float32)
        parsed.graph.initializer.append(onnx.numpy_helper.from_array(data, name))
    return parsed


def outputs(proto):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    rng = np.random.default_rng(1)
    feeds = {
        i.name: rng.standard_normal(
            [d if isinstance(d, int) else 3 for d in i.shape], np.float32
        )
        for i in session.get_inputs()
    }
    return session.run(None, feeds)


def optimized(before):
    """The op types left, after checking that onnxruntime sees no difference."""
    from tensor import optimize

    after = optimize(before)
    onnx.checker.check_model(after)
    assert list(after.graph.output) == list(before.graph.output)
    for old, new in zip(outputs(before), outputs(after), strict=True):
        np.testing.assert_allclose(new, old, rtol=1e-4, atol=1e-5, strict=True)
    return " ".join(sorted(node.op_type for node in after.graph.node))


def mlp():
    body = """
        a = MatMul(x, w1)  b = Add(a, b1)  c = Relu(b)
        t = Transpose(w2)  d = MatMul(c, t)  e = Add(b2, d)  f = Tanh(e)
        g = MatMul(f, w3)  y = Add(g, b3)
    """
    weights = {
        "w1": (8, 16),
        "b1": 16,
        "w2": (12, 16),
        "b2": (1, 12),
        "w3": (12, 4),
        "b3": 4,
    }
    return model("(float[N,8] x) => (float[N,4] y)", body, **weights)


def test_mlp():
    assert optimized(mlp()) == "FusedGemm FusedGemm Gemm"


def test_convolution_block():
    body = """
        a = Conv<pads=[1,1,1,1]>(x, k1)  b = Add(a, b1)  c = Relu(b)
        d = Transpose<perm=[0,2,3,1]>(c)  e = Transpose<perm=[0,3,1,2]>(d)
        f = Conv<strides=[2,2]>(e, k2, b2)  g = Sigmoid(f)
        y, where = MaxPool<kernel_shape=[2,2]>(g)
    """
    weights = {"k1": (4, 3, 3, 3), "b1": (1, 4, 1, 1), "k2": (5, 4, 2, 2), "b2": 5}
    block = model(
        "(float[1,3,8,8] x) => (float[1,5,3,3] y, int64[1,5,3,3] where)",
        body,
        **weights,
    )
    assert optimized(block) == "FusedConv FusedConv MaxPool"


def test_attention_block():
    body = """
        qkv = SequenceConstruct(q, k, v)
        first = Constant<value=int64 {0}>()  last = Constant<value=int64 {-1}>()
        q0 = SequenceAt(qkv, first)  v0 = SequenceAt(qkv, last)
        qh = Transpose<perm=[0,2,1,3]>(q0)
        kt = Transpose<perm=[0,1,3,2]>(k)
        scores = MatMul(qh, kt)  scaled = Mul(scores, scale)  p = Softmax(scaled)
        mixed = MatMul(p, v0)
        back = Transpose<perm=[0,2,1,3]>(mixed)  y = Transpose<perm=[1,0,2,3]>(back)
    """
    signature = (
        "(float[2,5,3,4] q, float[2,3,6,4] k, float[2,3,6,4] v) => (float[5,2,3,4] y)"
    )
    left = Counter(optimized(model(signature, body, scale=1)).split())
    assert left == Counter(
        Constant=2, Einsum=1, MatMul=1, Mul=1, Softmax=1, Transpose=2
    )


@pytest.mark.parametrize(
    ("results", "bias", "left"),
    [
        ("float[2,4] y", 4, "FusedGemm"),
        ("float[2,4] y, float[2,4] product", 4, "Add MatMul Relu"),
        ("float[2,4] y, float[2,4] sum", 4, "Gemm Relu"),
        ("float[3,2,4] y", (3, 1, 4), "Add MatMul Relu"),
    ],
)
def test_nothing_is_fused_that_is_shared_or_would_broadcast(results, bias, left):
    body = "product = MatMul(x, w)  sum = Add(product, b)  y = Relu(sum)"
    assert (
        optimized(model(f"(float[2,3] x) => ({results})", body, w=(3, 4), b=bias))
        == left
    )


def test_subgraphs_and_outputs_keep_the_names_of_folded_values():
    body = """
        t = Transpose(x)  same = Transpose(t)  also = Transpose(t)
        yes = Constant<value=bool {1}>()
        y = If(yes) <then_branch = a () => (float[2,3] r) { r = Neg(same) },
                     else_branch = b () => (float[2,3] s) { s = Clip(same, , top) }>
    """
    graph = model("(float[2,3] x) => (float[2,3] y, float[2,3] also)", body, top=())
    assert optimized(graph) == "Constant Identity Identity If"


def test_the_command(tmp_path):
    onnx.save(mlp(), tmp_path / "in.onnx")
    command = [
        sys.executable,
        "-m",
        "tensor",
        tmp_path / "in.onnx",
        tmp_path / "out.onnx",
    ]
    subprocess.run(command, cwd=EXAMPLE, check=True)
    assert len(onnx.load(tmp_path / "out.onnx").graph.node) == 3


@pytest.mark.parametrize("command", ["gen", "fmt"])
def test_its_files_are_current(command):
    assert dslc(command, "--check", cwd=EXAMPLE).returncode == 0
