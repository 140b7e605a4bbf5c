"""torch.fx: the same patterns in `subgraph_rewriter`. Both leave a module that is ready to run."""

from __future__ import annotations

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import chdir
from typing import Any

import torch
from torch.fx import GraphModule, subgraph_rewriter, symbolic_trace

import dslc
from benchmarks.hosts.comparing import growth, speedup
from benchmarks.timing import ROOT, Trial, cpu_time

LAYERS = 100
RULES = """
(aten.mul.Tensor x (torch.int [1])) => x
(aten.clone.default x) => x
(aten.neg.default (aten.neg.default x)) => x
(aten.t.default (aten.t.default x)) => x
(aten.relu.default inner:(aten.relu.default _)) => inner
(aten.add.Tensor {alpha: 1} (aten.mm.default x y) z) => (aten.addmm.default z x y)
"""
aten = torch.ops.aten
PAIRS: list[tuple[Callable[..., Any], Callable[..., Any]]] = [
    (lambda x: aten.mul.Tensor(x, 1), lambda x: x),
    (lambda x: aten.clone.default(x), lambda x: x),
    (lambda x: aten.neg.default(aten.neg.default(x)), lambda x: x),
    (lambda x: aten.t.default(aten.t.default(x)), lambda x: x),
    (lambda x: aten.relu.default(aten.relu.default(x)), lambda x: aten.relu.default(x)),
    (
        lambda x, y, z: aten.add.Tensor(aten.mm.default(x, y), z),
        lambda x, y, z: aten.addmm.default(z, x, y),
    ),
]
PATTERNS = [tuple(map(symbolic_trace, pair)) for pair in PAIRS]
with chdir(ROOT / "examples/aten"):
    SIMPLIFY: Any = dslc.compile_rules(text=RULES, target="aten")


class Layers(torch.nn.Module):
    """Each layer has a product with a bias, one other pattern, and ops that stay."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def forward(self, x: Any, weight: Any, bias: Any) -> Any:
        rng = random.Random(0)
        for _ in range(self.count):
            y = rng.choice(PAIRS[:-1])[0](PAIRS[-1][0](x, weight, bias).tanh())
            x = y.sigmoid() * x
        return x


def rewrite_by_torch(module: Any) -> Any:
    for pattern, replacement in PATTERNS:
        subgraph_rewriter.replace_pattern(module, pattern, replacement)
    return module


def fresh(module: Any) -> Any:
    return GraphModule(module, copy.deepcopy(module.graph))


def shape_of(module: Any) -> list[Any]:
    """The graph without its names."""
    places = {node: i for i, node in enumerate(module.graph.nodes)}
    calls = (node for node in places if node.op == "call_function")
    return [(n.target, torch.fx.node.map_arg(n.args, places.get)) for n in calls]


def trial(rewrite: Callable[[Any], object], module: Any) -> Trial:
    return lambda: cpu_time(rewrite, fresh(module))


def rows(rounds: int) -> Iterator[list[str]]:
    inputs = torch.randn(8, 8), torch.randn(8, 8), torch.randn(8)
    small, large = (
        torch.export.export(Layers(n), inputs).graph_module
        for n in (LAYERS, 10 * LAYERS)
    )
    ours, theirs = SIMPLIFY(fresh(small)), rewrite_by_torch(fresh(small))
    if shape_of(ours) != shape_of(theirs) or shape_of(ours) == shape_of(small):
        raise AssertionError("the two rewriters disagree, or do nothing")
    torch.testing.assert_close(ours(*inputs), small(*inputs))
    pair = trial(SIMPLIFY, small), trial(rewrite_by_torch, small)
    yield speedup(
        f"{len(small.graph.nodes):,} ATen nodes",
        "`subgraph_rewriter`",
        *pair,
        rounds,
        5,
    )
    yield growth(
        f"{len(large.graph.nodes):,} ATen nodes",
        pair[0],
        trial(SIMPLIFY, large),
        rounds,
    )
