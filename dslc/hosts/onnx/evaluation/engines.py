"""Runs one node on given inputs, in onnxruntime or in ONNX's reference implementation."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

from dslc.hosts.evaluation.dice import MOST_ELEMENTS
from dslc.hosts.evaluation.evaluator import Invalid, Undecided
from dslc.hosts.evaluation.tensors import (
    SIGNED,
    UNSIGNED,
    Data,
    Tensor,
    largest,
    tensor,
    tensors_in,
)

# onnxruntime's Python interface takes and gives these.
_NATIVE = frozenset(
    {"float32", "float64", "float16", "bool", "object", *SIGNED, *UNSIGNED}
)
_RECENT: dict[Any, tuple[list[Data], bool]] = {}
_MOST_RECENT = 1000
_RANDOM = ("Bernoulli", "Dropout", "Multinomial", "Random")
_NEVER_EMPTY = ("Einsum", "FusedConv", "GRU", "LSTM", "RNN")
_IR_VERSION = 10
_FLOAT32_MAX, _FLOAT32_WHOLE = 1e38, 1 << 20
_QUIET = 4  # onnxruntime's level of logging for fatal errors alone
_ENGINE_NOISE = re.compile(
    r"\[\w+\] ?:?|\d+ : [A-Z_]+ : |\S+\.(cc|h):\d+ .*?\) (const )?"
)


class Step(NamedTuple):
    """A node, but for its inputs."""

    schema: Any
    attributes: Sequence[onnx.AttributeProto]
    outputs: int


class _NoKernel(Exception):
    pass


@cache
def dtype_name(code: int) -> str:
    if code not in helper.get_all_tensor_dtypes():
        raise Invalid(f"{code} is no dtype")
    return str(np.dtype(helper.tensor_dtype_to_np_dtype(code)).name)


@cache
def dtype_code(name: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(name)))


def to_numpy(held: Any) -> Any:
    if isinstance(held, list):
        return list(map(to_numpy, held))
    return held.array.astype(held.dtype, order="C", copy=False)


def from_numpy(array: Any) -> Data:
    if isinstance(array, list):
        return list(map(from_numpy, array))
    array = np.asarray(array)
    if array.dtype.kind in "OUS":
        return Tensor("object", array.astype(object))
    name = array.dtype.name
    is_held = name in _NATIVE or array.dtype.kind == "c"
    return Tensor(name, array if is_held else array.astype(np.float32))


def run(step: Step, inputs: Sequence[Data]) -> tuple[list[Data], bool]:
    """The outputs, and whether onnxruntime has a kernel for these dtypes."""
    node = _node(step, inputs)
    # A match is run as it is drawn, and again once it is built.
    key = node.SerializeToString(), step.schema.since_version, *map(_contents, inputs)
    if key not in _RECENT:
        if len(_RECENT) > _MOST_RECENT:
            _RECENT.clear()
        _RECENT[key] = _run(step, node, inputs)
    return _RECENT[key]


def _contents(held: Data) -> Any:
    if isinstance(held, Tensor):
        items = held.array.tobytes() if held.dtype != "object" else (*held.array.flat,)
        return held.dtype, held.shape, items
    return (held and tuple(map(_contents, held))) or None


def _run(
    step: Step, node: onnx.NodeProto, inputs: Sequence[Data]
) -> tuple[list[Data], bool]:
    """The reference accepts much that ONNX does not. So where there is no kernel, that for
    float32 judges the inputs, and computes the floats too."""
    inferred = _infer(step, node, inputs)
    _check_defined(step, inputs)
    with suppress(_NoKernel):
        return _agreeing(_in_runtime(step, node, inputs, inferred), inferred), True
    given = list(tensors_in(*inputs))
    if not isinstance(step.schema, onnx.defs.OpSchema):  # so nothing else runs it
        dtypes = ", ".join(dict.fromkeys(each.dtype for each in given))
        raise Invalid(f"{step.schema.name}: onnxruntime has no kernel for {dtypes}")
    lacking = {given[0].dtype} if given else set()
    lacking |= {each.dtype for each in given if each.dtype not in _NATIVE}
    has_floats = all("float" in each for each in lacking)
    limit = _FLOAT32_MAX if has_floats else _FLOAT32_WHOLE
    if any(largest(each) > limit for each in given if each.dtype in lacking):
        raise Undecided
    singles = [_as_float32(each, lacking) for each in inputs]
    try:
        types = _infer(step, node, singles)
    except Invalid:  # it takes no float32
        return in_reference(step, inputs), False
    with suppress(_NoKernel):
        found = _in_runtime(step, node, singles, types)
        if has_floats and step.schema.name != "BitCast":
            return _agreeing(list(map(_rounded, found, inferred)), inferred), False
    return in_reference(step, inputs), False


def in_reference(step: Step, inputs: Sequence[Data]) -> list[Data]:
    node, schema = _node(step, inputs), step.schema
    inferred = _infer(step, node, inputs)
    try:
        opsets = {schema.domain: schema.since_version}
        found = ReferenceEvaluator(node, opsets=opsets).run(None, _feeds(inputs))
    except Exception as error:  # it has gaps, and no one kind of error
        raise Undecided from error
    # numpy widens some results.
    typed = (
        _rounded(held, of) if of.elem_type else held
        for held, of in zip(map(from_numpy, found), inferred, strict=False)
    )
    return _agreeing(list(typed), inferred)


def _node(step: Step, inputs: Sequence[Data]) -> onnx.NodeProto:
    return onnx.NodeProto(
        op_type=step.schema.name,
        domain=step.schema.domain,
        input=["" if held is None else f"i{i}" for i, held in enumerate(inputs)],
        output=[f"o{i}" for i in range(step.outputs)],
        attribute=step.attributes,
    )


def _feeds(inputs: Sequence[Data]) -> dict[str, Any]:
    return {f"i{i}": to_numpy(x) for i, x in enumerate(inputs) if x is not None}


def type_of(held: Data, has_shape: bool) -> onnx.TypeProto:
    if isinstance(held, Tensor):
        return _tensor_type(held.dtype, held.shape if has_shape else None)
    if not held:
        raise Undecided  # an empty sequence no longer says its dtype
    return helper.make_sequence_type_proto(type_of(held[0], False))


@lru_cache(maxsize=4096)
def _tensor_type(dtype: str, shape: tuple[int, ...] | None) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(dtype_code(dtype), shape)


def _infer(step: Step, node: onnx.NodeProto, inputs: Sequence[Data]) -> list[Any]:
    """The type of each output, which is empty if ONNX does not say."""
    found: dict[str, onnx.TypeProto] = {}
    if isinstance(step.schema, onnx.defs.OpSchema):
        named = {f"i{i}": x for i, x in enumerate(inputs) if x is not None}
        data = {
            name: numpy_helper.from_array(to_numpy(held))
            for name, held in named.items()
            if isinstance(held, Tensor) and _may_say_a_shape(step, held)
        }
        types = {name: type_of(held, True) for name, held in named.items()}
        opsets = [helper.make_opsetid(step.schema.domain, step.schema.since_version)]
        try:
            found = onnx.shape_inference.infer_node_outputs(
                step.schema, node, types, data, opset_imports=opsets
            )
        except Exception as error:  # C++ throws several kinds
            raise Invalid(_explained(step, error)) from error
    inferred = [found.get(name, onnx.TypeProto()).tensor_type for name in node.output]
    for each in inferred:
        if math.prod(d.dim_value or 1 for d in each.shape.dim) > 100 * MOST_ELEMENTS:
            raise Undecided
    return inferred


def _may_say_a_shape(step: Step, held: Tensor) -> bool:
    is_whole = held.dtype in SIGNED[:2] or step.schema.name in (
        "Range",
        "Resize",
        "OneHot",
    )
    return is_whole and held.array.ndim < 2


def _check_defined(step: Step, inputs: Sequence[Any]) -> None:
    """Some of what ONNX leaves undefined would end the process, and so would some empty inputs."""
    name, shapes = step.schema.name, [each.shape for each in tensors_in(*inputs)]
    if name not in _NEVER_EMPTY:  # a window may slide over an empty batch, and no more
        shapes = [shapes[0][1:], *shapes[1:]] if re.search("Conv|Pool", name) else []
    if any(0 in shape for shape in shapes):
        raise Undecided
    if step.schema.name in ("Div", "Mod") and inputs[0].array.dtype.kind in "iu":
        dividend, divisor = (each.array for each in inputs)
        if not divisor.all():
            raise Invalid(f"{step.schema.name}: an integer is divided by zero")
        if (divisor == -1).any() and (dividend == np.iinfo(dividend.dtype).min).any():
            raise Undecided


def _as_float32(held: Data, dtypes: set[str]) -> Data:
    if isinstance(held, list):
        return [_as_float32(each, dtypes) for each in held]
    if isinstance(held, Tensor) and held.dtype in dtypes:
        return tensor(held.array, "float32")
    return held


def _rounded(held: Data, inferred: Any) -> Data:
    if not (isinstance(held, Tensor) and inferred.elem_type):
        raise Undecided
    return from_numpy(held.array.astype(dtype_name(inferred.elem_type)))


def _agreeing(found: list[Data], inferred: Sequence[Any]) -> list[Data]:
    """An engine may make something of inputs that ONNX reads otherwise."""
    for held, of in zip(found, inferred, strict=False):
        if isinstance(held, Tensor) and of.elem_type:
            sizes = [
                d.dim_value if d.HasField("dim_value") else None for d in of.shape.dim
            ]
            fits = len(sizes) == len(held.shape) and all(
                size in (None, actual)
                for size, actual in zip(sizes, held.shape, strict=True)
            )
            if held.dtype != dtype_name(of.elem_type) or (
                of.HasField("shape") and not fits
            ):
                raise Undecided
    return found


def _in_runtime(
    step: Step, node: onnx.NodeProto, inputs: Sequence[Data], inferred: Sequence[Any]
) -> list[Data]:
    dtypes = {dtype_name(each.elem_type) for each in inferred if each.elem_type}
    if not _NATIVE.issuperset(dtypes | {each.dtype for each in tensors_in(*inputs)}):
        raise _NoKernel
    graph = onnx.GraphProto(name="node", node=[node])
    for name, held in zip(node.input, inputs, strict=True):
        if name:
            graph.input.add(name=name, type=type_of(held, False))
    for name in node.output:
        graph.output.add(name=name)
    domain, since = step.schema.domain, step.schema.since_version
    opset = since if domain else min(max(since, 7), _newest_opset())
    model = onnx.ModelProto(ir_version=_IR_VERSION, graph=graph)
    model.opset_import.add(domain=domain, version=opset)
    session = _session(model.SerializeToString(), node.op_type.startswith(_RANDOM))
    if isinstance(session, runtime.NotImplemented) or (
        since > opset and isinstance(session, Exception)
    ):
        raise _NoKernel
    try:
        if isinstance(session, Exception):
            raise session.with_traceback(None)
        return list(map(from_numpy, session.run(None, _feeds(inputs))))
    except runtime.NotImplemented as error:
        raise _NoKernel from error
    except Exception as error:
        raise Invalid(_explained(step, error)) from error


def _session(model: bytes, is_random: bool) -> Any:
    """A random op starts from the same seed each time."""
    if is_random:
        onnxruntime.set_seed(0)
    return (_load.__wrapped__ if is_random else _load)(model)


@lru_cache(maxsize=256)
def _load(model: bytes) -> Any:
    """A session, or why there is none."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = _QUIET
    onnxruntime.set_default_logger_severity(_QUIET)
    try:
        return onnxruntime.InferenceSession(
            model, options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:
        return error


@cache
def _newest_opset() -> int:
    kernels = (each for each in runtime.get_all_opkernel_def() if not each.domain)
    return int(max(each.version_range[0] for each in kernels))


def _explained(step: Step, error: Exception) -> str:
    said = str(error).rpartition("Status Message: ")[2]
    return f"{step.schema.name}: {_ENGINE_NOISE.sub('', said).strip()}"
