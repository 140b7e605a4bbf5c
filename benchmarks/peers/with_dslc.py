"""dslc: workload.rules through its public interface, on the generic target."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import dslc
from benchmarks.peers.workload import (
    COMMUTATIVE,
    FOLD,
    PARAMETERS,
    Graph,
    Parts,
    flatten,
)
from dslc.ssa.ir import Function, Value

GENERIC = dslc.load_target("generic")
SIMPLIFY = dslc.compile_rules(Path(__file__).with_name("workload.rules"), "generic")
OPS = {name: f"{name.title()}64" for name in FOLD} | {"const": "Const64", "arg": "Arg"}
NAMES = {op: name for name, op in OPS.items()}


def build(graph: Graph, ops: Mapping[str, str] = OPS) -> Function:
    outputs = graph[-1].args
    builder = GENERIC.builder("f", ["int64"] * PARAMETERS, ["int64"] * len(outputs))
    values: list[Value] = []
    for op, args, payload in graph[:-1]:
        operands = [values[arg] for arg in args]
        of = "bool" if op == "less" else "int64"
        auxint = False if op == "shl" else payload  # whether the count is known to fit
        values.append(builder.value(ops[op], of, *operands, auxint=auxint))
    builder.ret(*[values[output] for output in outputs])
    return builder.finish(check=False)


def rewrite(func: Function) -> Function:
    SIMPLIFY(func)
    return func


def export(func: Function, names: Mapping[str, str] = NAMES) -> Graph:
    def describe(value: Value) -> Parts:
        name, args = names[value.op.name], list(value.args)
        if name in COMMUTATIVE:  # the normal form has constants on the right
            args.sort(key=lambda arg: arg.op.name == "Const64")
        return name, args, value.auxint

    GENERIC.check(func)
    return flatten(func.blocks[0].args[0].args, describe)
