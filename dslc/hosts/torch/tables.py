"""Declares ATen's ops, from their schemas."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._ops import OpOverload

from dslc.errors import DslcError
from dslc.hosts.target import read_with
from dslc.hosts.torch import schemas
from dslc.hosts.torch.binding import Torch
from dslc.ssa import arith

_PRELUDE = """\
type Tensor

// Python's numbers, where one stands for a tensor.
op (torch.bool [value:bool]) Tensor
op (torch.int [value:int64]) Tensor
op (torch.float [value:float64]) Tensor

// A dynamic size is -1.
extern func shape(x Value) []int64 = "dslc.hosts.torch.facts:shape"
extern func rank(x Value) int64 = "dslc.hosts.torch.facts:rank"
extern func dtype(x Value) string = "dslc.hosts.torch.facts:dtype"
extern func isFloat(x Value) bool = "dslc.hosts.torch.facts:is_float"
extern func sameShape(x Value, y Value) bool = "dslc.hosts.torch.facts:same_shape"
"""
_MARKS = dict(zip(schemas.TENSORS, ("", "?", "..."), strict=True))


def declarations(names: Sequence[str]) -> Iterator[str]:
    """Each name is `aten`, `aten.add`, `aten.add.Tensor`, or a .pt2 file for its ops."""
    yield from _PRELUDE.split("\n")
    yield from map(
        _declare, sorted({op for name in names for op in _ops(name)}, key=str)
    )


def _ops(name: str) -> list[Any]:
    if name.endswith(Torch.suffixes):
        nodes = read_with(Torch(()), "torch", Path(name)).graph.nodes
        return [node.target for node in nodes if isinstance(node.target, OpOverload)]
    every = (
        f"{each.name.replace('::', '.')}.{each.overload_name or 'default'}"
        for each in torch._C._jit_get_all_schemas()
    )
    if found := [each for each in every if f"{each}.".startswith(f"{name}.")]:
        return list(map(schemas.overload, found))
    raise DslcError(
        f"torch has no op `{name}`; write `aten`, `aten.add` or `aten.add.Tensor`"
    )


def _declare(op: Any) -> str:
    results = [str(each.type) for each in op._schema.returns]
    if set(results) != {"Tensor"}:
        return f"// {op} does not give a fixed number of tensors."
    operands, named = [], []
    for name, of, default, _ in schemas.arguments(op):
        if of in _MARKS:
            operands.append((name, _MARKS[of]))
        elif of in schemas.ATTRIBUTE_TYPES:
            declared = schemas.ATTRIBUTE_TYPES[of]
            value = schemas.encode(of, default, True)
            usual = (
                ""
                if value is schemas.UNDESCRIBED
                else f" = {_literal(value, declared)}"
            )
            named.append(f"{name}:{declared}{usual}")
        elif default is schemas.UNDESCRIBED:
            return f"// {op} takes a {of}."
    # An optional tensor before a needed one is declared as needed, so matches only if given.
    last = max((i for i, (_, mark) in enumerate(operands) if mark != "?"), default=-1)
    if any(mark == "..." for _, mark in operands[:-1]):
        return f"// {op} takes a list of tensors before its last."
    head = [str(op), *[f"{{{', '.join(named)}}}"] * bool(named)]
    head += (
        f"{name}:Tensor{mark * (i >= last)}" for i, (name, mark) in enumerate(operands)
    )
    acts = op._schema.is_mutable or torch.Tag.nondeterministic_seeded in op.tags
    gives = f"({', '.join(results)})" if results[1:] else "Tensor"
    return f"op ({' '.join(head)}) {gives}{'  effect' * acts}"


def _literal(value: Any, of: str) -> str:
    if of.startswith("[]"):
        return f"[{', '.join(_literal(item, of[2:]) for item in value)}]"
    return repr(arith.decode(value, 64)) if of == "float64" else json.dumps(value)
