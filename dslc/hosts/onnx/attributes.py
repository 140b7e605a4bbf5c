"""Converts between ONNX's attributes and the values that an op table declares."""

from __future__ import annotations

from typing import Any

import onnx_ir as ir

from dslc.hosts.onnx import constants
from dslc.ssa import arith, payloads
from dslc.ssa.payloads import Payload

Kind = ir.AttributeType
UNDESCRIBED = object()  # no declaration allows it
# The declared type of each kind that has one.
TYPES = {
    Kind.INT: "int64",
    Kind.FLOAT: "float32",
    Kind.STRING: "string",
    Kind.INTS: "[]int64",
    Kind.FLOATS: "[]float32",
    Kind.STRINGS: "[]string",
    Kind.TENSOR: "Array",
    Kind.GRAPH: "Graph",
}
_SCALARS: dict[Payload, tuple[Kind, Kind]] = {
    payloads.INT64: (Kind.INT, Kind.INTS),
    payloads.FLOAT32: (Kind.FLOAT, Kind.FLOATS),
    payloads.STRING: (Kind.STRING, Kind.STRINGS),
}


def decode(attribute: ir.Attr, payload: Payload | None) -> Any:
    """A number that may be absent is declared as a list of at most one."""
    kind, value = attribute.type, attribute.value
    if attribute.is_ref() or kind not in TYPES:
        return UNDESCRIBED
    if kind is Kind.FLOAT:
        value = arith.encode(value, 32)
    elif kind is Kind.FLOATS:
        value = tuple(arith.encode(item, 32) for item in value)
    elif kind is Kind.TENSOR:
        value = constants.canonical(value)
    is_listed = isinstance(payload, payloads.List) and type(value) is not tuple
    return (value,) if is_listed else value


def encode(
    name: str, value: Any, payload: Payload, kind: Kind | None
) -> ir.Attr | None:
    """`kind` is the schema's, if there is one. None if no such attribute can hold the value."""
    if kind is None:
        kinds = _SCALARS.get(getattr(payload, "element", payload))
        kind = kinds[type(value) is tuple] if kinds else Kind.TENSOR
    if kind is Kind.GRAPH or value is None:  # a graph belongs to one node
        return None
    if kind in (Kind.INT, Kind.FLOAT) and type(value) is tuple:
        if len(value) != 1:
            return None
        (value,) = value
    if kind is Kind.FLOAT:
        value = arith.decode(value, 32)
    elif kind is Kind.FLOATS:
        value = [arith.decode(item, 32) for item in value]
    return ir.Attr(name, kind, value)
