"""ONNX: the pipeline of `onnx` beside onnxscript's default rewriter, on MiniLM."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import onnx
import onnx_ir as ir
from onnxscript import rewriter

import dslc
from benchmarks.hosts.comparing import speedup
from benchmarks.hosts.minilm import minilm
from benchmarks.timing import Trial, cpu_time, verdict

ONNX: Any = dslc.load_target("onnx")
MOST_NODES = {11: 624, 20: 550}  # by opset
MOST_MEMORY = 0.1  # of the model's size
PEER = "onnxscript's `rewrite`"


def trial(
    rewrite: Callable[[Any], object], proto: onnx.ModelProto
) -> tuple[Trial, int]:
    """With the number of nodes that are left."""
    rewrite(model := ir.from_proto(proto))  # this warms it up too
    ONNX.check(model)
    return lambda: cpu_time(rewrite, ir.from_proto(proto)), len(model.graph)


def added_memory(proto: onnx.ModelProto) -> int:
    """The peak of what Python and numpy allocate, which any copy of a weight is part of."""
    model = ir.from_proto(proto)
    tracemalloc.start()
    try:
        ONNX.optimize(model)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def rows(rounds: int) -> Iterator[list[str]]:
    for opset, most in MOST_NODES.items():
        proto = minilm(opset)
        what = f"MiniLM at opset {opset}, {len(proto.graph.node)} nodes"
        ours, left = trial(ONNX.optimize, proto)
        theirs, kept = trial(rewriter.rewrite, proto)
        yield speedup(what, PEER, ours, theirs, rounds, 5)
        yield [
            what,
            PEER,
            f"{left} left, against {kept}",
            f"{most}: {verdict(left <= most)}",
        ]
        share = added_memory(proto) / proto.ByteSize()
        goal = f"{MOST_MEMORY}: {verdict(share < MOST_MEMORY)}"
        yield [what, "its size", f"{share:.3f} in added memory", goal]
