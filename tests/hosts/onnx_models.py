"""Small ONNX models from text, and a judge of what a pass does to one."""

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime

from dslc.hosts.onnx.inference import infer_shapes

onnxruntime.set_default_logger_severity(4)


def parse(text, opset=20, ir_version=10, domains=""):
    imports = f'"": {opset}' + f", {domains}" * bool(domains)
    header = f"<ir_version: {ir_version}, opset_import: [{imports}]>"
    return onnx.parser.parse_model(f"{header} main {text}")


def inputs_for(proto, seed=0):
    """Random inputs. A size that is not known is 3."""
    random, fixed = np.random.default_rng(seed), {
        i.name for i in proto.graph.initializer
    }
    feeds = {}
    for each in proto.graph.input:
        if each.name not in fixed:
            of = each.type.tensor_type
            shape = [
                d.dim_value if d.HasField("dim_value") else 3 for d in of.shape.dim
            ]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(of.elem_type)
            drawn = (
                random.integers(0, 2, shape)
                if dtype.kind in "iub"
                else random.normal(size=shape)
            )
            feeds[each.name] = np.asarray(drawn, dtype)
    return feeds


def run(model, feeds):
    """`model` is a proto or a path."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options).run(None, feeds)


def assert_alike(first, second, tolerance=1e-5):
    for one, other in zip(first, second, strict=True):
        if isinstance(one, list):
            assert_alike(one, other, tolerance)
        elif one.dtype.kind == "f":
            np.testing.assert_allclose(other, one, tolerance, tolerance, strict=True)
        else:
            np.testing.assert_array_equal(other, one, strict=True)


def rewritten(rewrite, proto, infers=True):
    """Return the new model, which must be valid, and keep the interface and the results."""
    onnx.checker.check_model(proto, full_check=True)
    model = ir.from_proto(onnx.ModelProto.FromString(proto.SerializeToString()))
    if infers:
        infer_shapes(model)
    rewrite(model)
    result = ir.to_proto(model)
    onnx.checker.check_model(result, full_check=True)
    assert list(result.graph.input) == list(proto.graph.input)
    for old, new in zip(proto.graph.output, result.graph.output, strict=True):
        assert (old.name, old.type.tensor_type) == (new.name, new.type.tensor_type)
    for seed in range(2):
        feeds = inputs_for(proto, seed)
        assert_alike(run(proto, feeds), run(result, feeds))
    return result


def ops(proto):
    """The op types of a model, a graph or a function, constants aside."""
    nodes = getattr(proto, "graph", proto).node
    return " ".join(node.op_type for node in nodes if node.op_type != "Constant")
