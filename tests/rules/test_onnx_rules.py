"""What the pipeline of `onnx` makes of small and real models. `verify` tests each rule alone."""

import importlib.util
import warnings
from collections import Counter
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import pytest

import dslc
from tests.hosts.onnx_models import assert_alike, inputs_for, ops, parse, rewritten, run
from tests.support import need

ONNX = dslc.load_target("onnx")
CONSTANTS = """float zero = {0}, float one = {1}, float two = {2}, float half = {0.5},
    float root = {1.4142135}, float tiny = {1e-12}, float[1,1,1] deep = {1},
    int64[1] first = {0}, int64[1] second = {1}, int64[1] last = {-1},
    int64[1] start = {-99}, int64[2] flat = {-1, 1}, int64[2] same = {0, 0}, int64 back = {-1},
    int64[8] around = {0, 0, 1, 2, 0, 0, 3, 0}, int64[8] channels = {0, 0, 0, 0, 1, 0, 0, 0}"""
WEIGHTS = {"w": (4, 4), "row": (4,), "kernel": (4, 4, 2, 2), "planes": (4, 1, 1)}


def model(shape, body, opset=20):
    """Its output is a sequence, which needs no shape."""
    head = f"(float[{shape}] x) => (seq(float[]) out) <{CONSTANTS}>"
    proto = parse(f"{head} {{{body} out = SequenceConstruct(r)}}", opset)
    random = np.random.default_rng(0)
    for name, sizes in WEIGHTS.items():
        data = random.uniform(0.5, 1.5, sizes).astype(np.float32)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(data, name))
    return proto


def left(proto, passes=None):
    result = rewritten(lambda model: ONNX.optimize(model, passes), proto)
    return ops(result).removesuffix("SequenceConstruct").strip()


NORM = "r = BatchNormalization(t, row, row, row, row)"
LAYER_NORM = """m = ReduceMean(x, last) d = Sub(x, m) p = Pow(d, two) s = ReduceMean(p, last)
    e = Add(s, tiny) q = Sqrt(e) n = Div(d, q) t = Mul(n, row) r = Add(t, row)"""
GELU = "d = Div(x, root) e = Erf(d) s = Add(e, one) t = Mul(x, s) r = Mul(t, half)"
IMAGE = "n,4,5,5"


@pytest.mark.parametrize(
    "shape, body, expected",
    [
        (
            "n,4",
            "a = Add(zero, x) t = Mul(a, one) d = Dropout(t) r = Cast<to=1>(d)",
            "",
        ),
        ("n,4", "r = Mul(x, deep)", "Mul"),
        ("n,4", "r = Add(x, tiny)", "Add"),
        ("n,4", "r = Reshape(x, same)", ""),
        ("3,4", "r = Slice(x, last, start, first, last)", "Slice"),
        ("n,4", "t = Cast<to=11>(x) r = Cast<to=1>(t)", ""),
        ("n,4", "t = Cast<to=10>(x) r = Cast<to=1>(t)", "Cast Cast"),
        ("2,3,4", "t = Transpose(x) r = Transpose(t)", ""),
        ("2,3,4", "t = Transpose(x) r = Transpose<perm=[1,2,0]>(t)", "Transpose"),
        ("n,4", "t = Unsqueeze(x, first) r = Reshape(t, flat)", "Reshape"),
        ("n,4", "t = Unsqueeze(x, last) r = Unsqueeze(t, second)", "Unsqueeze"),
        ("1,4,1", "t = Squeeze(x, first) r = Squeeze(t, second)", "Squeeze"),
        ("n", "t = Unsqueeze(x, last) r = Squeeze(t, second)", ""),
        ("n,4", "t = Clip(x, , half) u = Relu(t) r = Clip(u, tiny)", "Clip"),
        ("n,4", "t = Clip(x, zero, half) r = Clip(t, one, two)", "Clip"),
        (
            "n,4",
            "t = Abs(x) s = SequenceConstruct(x, t) r = SequenceAt(s, back)",
            "Abs",
        ),
        (
            IMAGE,
            f"p = Pad(x, around) t = Conv<pads=[1,0,0,1]>(p, kernel) {NORM}",
            "Conv",
        ),
        (IMAGE, f"c = Conv(x, kernel, row) t = Add(planes, c) {NORM}", "Conv"),
        (IMAGE, f"t = ConvTranspose(x, kernel) {NORM}", "ConvTranspose"),
        (IMAGE, "p = Pad(x, around, one) r = Conv(p, kernel)", "Pad Conv"),
        (IMAGE, "p = Pad(x, channels) r = Conv(p, kernel)", "Pad Conv"),
        (IMAGE, "c = Conv(x, kernel) r = Add(c, row)", "Conv Add"),
        (IMAGE, "c = Conv(x, kernel) t = Add(c, planes) r = Mul(c, t)", "Conv Add Mul"),
        ("n,4", "t = Transpose(w) p = MatMul(x, t) r = Add(row, p)", "Gemm"),
        ("2,n,4", "p = MatMul(x, w) r = Add(p, row)", "MatMul Add"),
        ("1,4", "p = MatMul(x, w) r = Add(p, w)", "MatMul Add"),
        ("n,4", GELU, "Gelu"),
        ("n,4", LAYER_NORM, "LayerNormalization"),
        ("n,1", LAYER_NORM, "LayerNormalization Mul Add"),
    ],
)
def test_the_pipeline(shape, body, expected):
    assert left(model(shape, body)) == expected


def test_an_older_opset_gets_no_newer_op():
    assert left(model("n,4", GELU, 19)) == "Div Erf Add Mul Mul"


@pytest.mark.parametrize(
    "name, shape, body, expected",
    [
        (
            "einsum",
            "2,3,4",
            "t = Transpose<perm=[0,2,1]>(x) r = MatMul(x, t)",
            "Einsum",
        ),
        ("onnxruntime", "n,4", "t = Gemm(x, w, row) r = Tanh(t)", "FusedGemm"),
        ("onnxruntime", IMAGE, "t = Conv(x, kernel) r = Relu(t)", "FusedConv"),
    ],
)
def test_passes_outside_the_pipeline(name, shape, body, expected):
    assert left(model(shape, body), [name]) == expected
    assert expected not in left(model(shape, body))


def test_the_models_of_onnxs_own_tests():
    paths = sorted(Path(onnx.__file__).parent.glob("backend/test/data/**/*.onnx"))
    changed = 0
    for path in paths:
        loaded, fired = ONNX.read(path), []
        result = ir.to_proto(ONNX.optimize(loaded, on_rule=fired.append))
        onnx.checker.check_model(result)
        if fired and "light" not in path.name:  # those take seconds to run
            before = onnx.load(path)
            feeds = {
                each.name: onnx.numpy_helper.to_array(onnx.load_tensor(data))
                for each, data in zip(
                    before.graph.input,
                    sorted(path.parent.glob("*/input_*.pb")),
                    strict=False,
                )
            }
            assert_alike(run(before, feeds), run(result, feeds))
        changed += bool(fired)
    assert changed > 3


@pytest.mark.parametrize("opset, most", [(11, 624), (20, 550)])
def test_minilm(opset, most):
    need(importlib.util.find_spec("huggingface_hub"), "needs huggingface_hub")
    from benchmarks.hosts.minilm import minilm

    before = minilm(opset)
    after = ir.to_proto(ONNX.optimize(ir.from_proto(before)))
    onnx.checker.check_model(after)
    feeds = inputs_for(before)
    assert_alike(run(before, feeds), run(after, feeds), 1e-4)
    assert len(after.graph.node) <= most
    counts = Counter(ops(after).split())
    assert (counts["Gelu"], counts["LayerNormalization"]) == (
        (6, 13) if opset == 20 else (0, 0)
    )


def test_an_exported_convolutional_network():
    need(importlib.util.find_spec("torch"), "needs torch")
    import torch
    from torch import nn

    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 3, bias=False), (norm := nn.BatchNorm2d(8)), nn.ReLU()
    head = nn.Hardtanh(0, 3), nn.Flatten(), nn.Linear(288, 4, bias=False)
    norm.running_mean.normal_(), norm.running_var.uniform_(0.5, 2)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            nn.Sequential(*layers, *head).eval(), (torch.randn(1, 3, 8, 8),),
            file := BytesIO(), dynamo=False, do_constant_folding=False,
        )  # fmt: skip
    before = onnx.load_from_string(file.getvalue())
    assert "BatchNormalization" in ops(before)
    assert ops(rewritten(ONNX.optimize, before)) == "Conv Clip Flatten Gemm"
