"""dslc: mixed.rules through its public interface, on the generic target."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import dslc
from benchmarks.peers import with_dslc
from dslc.ssa.ir import Function

SIMPLIFY = dslc.compile_rules(Path(__file__).with_name("mixed.rules"), "generic")
OPS = with_dslc.OPS | {
    "neg": "Neg64",
    "com": "Com64",
    "shl": "Lsh64x64",
    "less": "Less64",
    "select": "CondSelect",
}

build = partial(with_dslc.build, ops=OPS)
export = partial(with_dslc.export, names={op: name for name, op in OPS.items()})


def rewrite(func: Function) -> Function:
    SIMPLIFY(func)
    return func
