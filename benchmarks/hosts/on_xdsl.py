"""xDSL: the same patterns in its walker, and `arith`'s pipeline beside `CanonicalizePass`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.transforms.canonicalize import CanonicalizePass

import dslc
from benchmarks.hosts.comparing import growth, speedup
from benchmarks.peers import with_xdsl, workload
from benchmarks.timing import ROOT, Trial, cpu_time

OPS = 5000
# The share of steps that plant a rule's left side: the speed-up.
GOALS = {0.4: 3, 0.05: 6}
FUNCTIONS = ROOT.parent / "shared/arith/functions.mlir"
ARITH: Any = dslc.load_target("arith")
SIMPLIFY: Any = dslc.compile_rules(Path(__file__).with_name("workload.rules"), "arith")


def canonicalize(module: Any) -> None:
    context = Context()
    for dialect in (builtin.Builtin, arith.Arith, func.Func):
        context.load_dialect(dialect)
    CanonicalizePass().apply(context, module)


def trial(rewrite: Callable[[Any], object], make: Callable[[], Any]) -> Trial:
    rewrite(module := make())  # this warms it up too
    module.verify()
    return lambda: cpu_time(rewrite, make())


def rows(rounds: int) -> Iterator[list[str]]:
    for share, goal in GOALS.items():
        graph = workload.generate(OPS, redex=share)
        make, fired = partial(with_xdsl.build, graph), list[object]()
        for result in (SIMPLIFY(make(), fired.append), with_xdsl.rewrite(make())):
            workload.check(graph, with_xdsl.export(result))
        what = f"{OPS:,} ops, {share:.0%} of steps rewritable, {len(fired):,} firings"
        pair = trial(SIMPLIFY, make), trial(with_xdsl.rewrite, make)
        yield speedup(what, "xDSL's walker", *pair, rounds, goal)
    small, large = (
        partial(with_xdsl.build, workload.generate(n, redex=0.4))
        for n in (OPS, 10 * OPS)
    )
    inputs: dict[str, Callable[[], Any]] = {f"{OPS:,} ops": small}
    if FUNCTIONS.exists():
        inputs[FUNCTIONS.name] = ARITH.read(FUNCTIONS).clone
    for name, source in inputs.items():
        pair = trial(ARITH.optimize, source), trial(canonicalize, source)
        yield speedup(f"{name}, all of `arith`", "`CanonicalizePass`", *pair, rounds, 4)
    pair = trial(ARITH.optimize, small), trial(ARITH.optimize, large)
    yield growth(f"{10 * OPS:,} ops, all of `arith`", *pair, rounds)
