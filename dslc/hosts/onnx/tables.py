"""Declares ONNX's operators, from their schemas."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from dslc.errors import DslcError
from dslc.hosts.onnx import attributes, schemas, scopes
from dslc.hosts.onnx.attributes import Kind
from dslc.hosts.onnx.binding import Onnx
from dslc.hosts.target import read_with

_PRELUDE = """\
type Tensor // any value, a sequence too
type Array // the contents of a constant
type Graph

// A `Constant` node, or an initializer that no input overrides.
op (Constant {value:Array}) Tensor
// An optional input that is left out, before one that is given.
op (Absent) Tensor

// What the model does not say makes a test false.
extern func dtype(x Value) int64 = "@facts:dtype"
extern func isFloat(x Value) bool = "@facts:is_float"
extern func rank(x Value) int64 = "@facts:rank"
extern func shape(x Value) []int64 = "@facts:shape"
extern func sameShape(x Value, y Value) bool = "@facts:same_shape"
func size(x Value, axis int64) int64 = sizes(x, [axis])[0]
extern func sizes(x Value, axes []int64) []int64 = "@facts:sizes"

extern func isConstant(x Value) bool = "@facts:is_constant"
extern func isSmall(x Value) bool = "@facts:is_small"
extern func constant(x Value) Array = "@facts:constant"
extern func ints(x Value) []int64 = "@facts:ints"
extern func floats(x Value) []float64 = "@facts:floats"
extern func scalar(x Value) float64 = "@facts:scalar"
extern func isAll(x Value, k float64) bool = "@facts:is_all"
extern func isNear(x Value, k float64) bool = "@facts:is_near"

// These are numpy's.
extern func array(items []int64) Array = "@arrays:array"
extern func full(shape []int64, k float64, dtype int64) Array = "@arrays:full"
extern func lowest(dtype int64) Array = "@arrays:lowest"
extern func highest(dtype int64) Array = "@arrays:highest"
extern func astype(a Array, dtype int64) Array = "@arrays:astype"
extern func reshape(a Array, shape []int64) Array = "@arrays:reshape"
extern func transpose(a Array, perm []int64) Array = "@arrays:transpose"
extern func concatenate(parts []Array, axis int64) Array = "@arrays:concatenate"
extern func broadcast(a Array, shape []int64) Array = "@arrays:broadcast"
extern func slice(a Array, axis int64, start int64, end int64, step int64) Array = "@arrays:sliced"
extern func add(a Array, b Array) Array = "@arrays:add"
extern func subtract(a Array, b Array) Array = "@arrays:subtract"
extern func multiply(a Array, b Array) Array = "@arrays:multiply"
extern func divide(a Array, b Array) Array = "@arrays:divide"
extern func maximum(a Array, b Array) Array = "@arrays:maximum"
extern func minimum(a Array, b Array) Array = "@arrays:minimum"
extern func negative(a Array) Array = "@arrays:negative"
extern func squareRoot(a Array) Array = "@arrays:square_root"
extern func isFinite(a Array) bool = "@arrays:is_finite"
""".replace("@", "dslc.hosts.onnx.")
_MOST_OUTPUTS = 6  # of an op that may have any number
_COMMUTATIVE = frozenset(
    {"Add", "And", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Equal", "Mul", "Or", "Xor"}
)
_COSTLY = ("Attention", "Conv", "Einsum", "Gemm", "GRU", "LSTM", "MatMul", "RNN")
_RANDOM = ("Bernoulli", "Dropout", "Multinomial", "Random")
_NOTHING = {Kind.STRING: '""', Kind.TENSOR: "nil", Kind.GRAPH: "nil"}


def declarations(names: Sequence[str]) -> Iterator[str]:
    """Each name is a domain, an op, or an .onnx file for its ops."""
    found = {each for name in names for each in _operators(name)}
    yield from _PRELUDE.split("\n")
    yield from (f"const {each.name} = {each.value}" for each in ir.DataType if each)
    yield ""
    for domain, op_type in sorted(found - {("", "Constant")}):
        yield from _declare(schemas.declared(domain, op_type))


def _operators(name: str) -> list[tuple[str, str]]:
    if name.endswith(Onnx.suffixes) and name != schemas.DEFAULT_DOMAIN:
        graphs = scopes.survey(read_with(Onnx(()), "onnx", Path(name)))
        wanted = [(node.domain, node.op_type) for graph in graphs for node in graph]
    else:
        domain = "" if name == schemas.DEFAULT_DOMAIN else name
        wanted = [(domain, op_type) for op_type in schemas.histories(domain)]
        wanted = wanted or [schemas.operator(name)[:2]]
    if found := [each for each in wanted if schemas.declared(*each)]:
        return found
    raise DslcError(
        f"ONNX has no domain or op `{name}`; "
        "write `ai.onnx`, `ai.onnx.ml`, `Conv` or `com.microsoft.FusedConv`"
    )


def _declare(schema: Any) -> Iterator[str]:
    name = schemas.qualified(schema.domain, schema.name)
    named = list(filter(None, (_attribute(*each) for each in _sorted(schema))))
    if any(
        a.required and Kind(int(a.type)) not in attributes.TYPES
        for _, a in _sorted(schema)
    ):
        yield f"// {name} needs an attribute of a kind that cannot be declared."
        return
    head = " ".join([*[f"{{{', '.join(named)}}}"] * bool(named), *_operands(schema)])
    kinds = {Kind(int(each.type)) for each in schema.attributes.values()}
    clauses = ["commutative"] * (name in _COMMUTATIVE)
    clauses += ["costly"] * any(word in schema.name for word in _COSTLY)
    clauses += ["effect"] * (
        Kind.GRAPH in kinds or any(w in schema.name for w in _RANDOM)
    )
    is_open = schemas.is_variadic(schema.outputs[-1])
    least = max(1, sum(not schemas.is_optional(each) for each in schema.outputs))
    usual = 2 if name == "Split" else least
    for count in range(least, (_MOST_OUTPUTS if is_open else len(schema.outputs)) + 1):
        gives = f"({', '.join(['Tensor'] * count)})" if count > 1 else "Tensor"
        counted = name if count == usual else f"{name}_{count}"
        yield "  ".join([f"op ({f'{counted} {head}'.strip()}) {gives}", *clauses])


def _sorted(schema: Any) -> list[tuple[str, Any]]:
    return sorted(schema.attributes.items())


def _operands(schema: Any) -> Iterator[str]:
    """An optional input before a needed one is declared as needed, and may be `(Absent)`."""
    formals = schema.inputs
    last = max(
        (i for i, x in enumerate(formals) if not schemas.is_optional(x)), default=-1
    )
    for i, formal in enumerate(formals):
        name = formal.name + "_input" * (formal.name in schema.attributes)
        if not schemas.is_variadic(formal):
            yield f"{name}:Tensor{'?' * (i > last)}"
        else:
            yield f"{name}:Tensor..."


def _attribute(name: str, attribute: Any) -> str | None:
    """One of a kind that cannot be declared keeps rules from the nodes that have it."""
    kind = Kind(int(attribute.type))
    if (of := attributes.TYPES.get(kind)) is None:
        return None
    if attribute.required:
        return f"{name}:{of}"
    if default := schemas.default_of(attribute):
        return f"{name}:{of} = {_literal(default.value)}"
    if kind in (Kind.INT, Kind.FLOAT):
        of = f"[]{of}"
    return f"{name}:{of} = {_NOTHING.get(kind, '[]')}"


def _literal(value: Any) -> str:
    if type(value) is tuple:
        return f"[{', '.join(map(_literal, value))}]"
    return str(np.float32(value)) if type(value) is float else json.dumps(value)
