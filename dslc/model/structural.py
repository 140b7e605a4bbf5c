"""The runtime's structural ops, as declarations."""

from __future__ import annotations

from dslc.model import types
from dslc.model.declarations import Instance, OpDecl, PayloadDecl, Slot
from dslc.ssa import kinds, ops, payloads

_CONTENTS = {kinds.BOOL: types.BOOL, kinds.MEM: types.MEM}
_PAYLOADS: dict[payloads.Payload, types.ExprType] = {
    payloads.INT32: types.INT32,
    payloads.INT64: types.INT64,
    payloads.SYM: types.SYM,
}


def _slot(name: str, kind: kinds.Kind) -> Slot:
    return Slot(name, kind, _CONTENTS.get(kind, types.ANY))


def _declare(op: ops.Op) -> OpDecl:
    (signature,) = op.signatures
    operands = tuple(_slot("x", kind) for kind in signature.operands)
    return OpDecl(
        op.name,
        None,
        (Instance(operands, _slot("out", signature.result)),),
        auxint=PayloadDecl("index", _PAYLOADS[op.auxint]) if op.auxint else None,
        aux=PayloadDecl("name", _PAYLOADS[op.aux], optional=True) if op.aux else None,
        successors=op.successors,
        variadic=op.variadic,
        attributes=frozenset({"survives"} if op.survives else ()),
    )


STRUCTURAL = {op.name: _declare(op) for op in ops.STRUCTURAL}
COPY, PHI, MAKE_TUPLE = STRUCTURAL["Copy"], STRUCTURAL["Phi"], STRUCTURAL["MakeTuple"]
MAKE_RESULT = STRUCTURAL["MakeResult"]
# These only give another name to a memory that they are given.
ALIASES = (COPY, MAKE_TUPLE, *(STRUCTURAL[f"Select{part}"] for part in "01N"))
SELECTORS = {STRUCTURAL["Select0"]: 0, STRUCTURAL["Select1"]: 1}
