"""Copies a host's IR into functions of dslc's own, which are quick to copy and rewrite again."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from dslc.hosts.host import Host
from dslc.ssa.builder import Builder
from dslc.ssa.ir import Function, Value
from dslc.ssa.target import Target


def mirrored(host: Host, ir: Any, target: Target) -> Iterator[Function]:
    """Yield a function for each block, since a host's `cse` looks no further."""
    editor, blocks = host.edit(ir), defaultdict(list)
    try:
        for value in editor.values():
            if _is_scalar_op(host, value):
                blocks[id(host.block(value))].append(value)
    finally:
        editor.close(False)
    return (_function(host, values, target) for values in blocks.values())


def _is_scalar_op(host: Host, value: Any) -> bool:
    found = map(host.type, (value, *host.operands(value)))
    return host.is_pure(value) and all(
        of and not of.parts and of.category != "opaque" for of in found
    )


def _function(host: Host, values: Sequence[Any], target: Target) -> Function:
    """What comes from outside is a parameter or a constant, and what is used there a result."""
    inside: dict[int, Any] = {}
    outside: dict[int, Any] = {}
    uses: Counter[int] = Counter()
    for value in values:
        for operand in host.operands(value):
            is_constant = _is_scalar_op(host, operand) and not host.operands(operand)
            if id(operand) not in inside:
                (inside if is_constant else outside)[id(operand)] = operand
            uses[id(operand)] += 1
        inside[id(value)] = value
    results = [value for value in values if host.uses(value) > uses[id(value)]]
    types: Any = [map(host.type, each) for each in (outside.values(), results)]
    builder = Builder(target, "block", *types)
    params = {key: builder.arg(at) for at, key in enumerate(outside)}
    made: dict[int, Value] = {}
    for key, value in inside.items():
        op, of, (auxint, aux) = host.op(value), host.type(value), host.payloads(value)
        assert op and of
        args = (made.get(id(each)) or params[id(each)] for each in host.operands(value))
        made[key] = builder.value(op.name, of, *args, auxint=auxint, aux=aux)
    builder.ret(*(made[id(value)] for value in results))
    return builder.finish()
