"""Decides whether a model's opsets can hold a rule's result."""

from __future__ import annotations

from typing import Any

import onnx_ir as ir

from dslc.hosts.host import Form, Host, New
from dslc.hosts.onnx import constants, facts, nodes, schemas
from dslc.hosts.onnx.constants import ABSENT
from dslc.hosts.onnx.scopes import SCOPES, Scope
from dslc.ssa.ops import SELECTORS, MakeTuple

# The opsets in which `Identity` first takes these, and `Constant` anything but floats.
_IDENTITY_SINCE = {ir.SequenceType: 14, ir.OptionalType: 16}
_ANY_CONSTANT_SINCE = 9


def can_replace(host: Host, root: Any, result: Any) -> bool:
    if root.graph not in SCOPES:
        return False
    scope = SCOPES[root.graph]
    if type(result) is New and result.op is MakeTuple:
        pairs = zip(root.outputs, result.args, strict=False)
        return all(can_replace(host, *pair) for pair in pairs if nodes.is_used(pair[0]))
    if nodes.is_node(result):
        pairs = zip(root.outputs, result.outputs, strict=False)
        return all(can_replace(host, *pair) for pair in pairs if nodes.is_used(pair[0]))
    value = _plan(host, result, scope)
    if value is None or value is ABSENT:
        return False
    is_output = isinstance(root, ir.Value) and root.is_graph_output()
    if constants.is_detached(value) and value.const_value is not None:
        return _can_hold(value, scope, as_node=is_output)
    if type(result) is New or not is_output or can_rename(value, root):
        return True
    # An `Identity` must give the output its name, which gains nothing over these.
    return host.name(root) not in ("Identity", "Constant") and scope.opsets.get(
        "", 0
    ) >= _IDENTITY_SINCE.get(type(root.type), 1)


def can_rename(value: ir.Value, output: ir.Value) -> bool:
    """Whether a value may take the name of a graph's output."""
    graph = output.graph
    return (
        graph is not None
        and value.graph is graph
        and value.producer() is not None
        and not value.is_graph_output()
    )


def lower(
    form: Form, new: New, operands: list[Any], scope: Scope
) -> nodes.Lowered | None:
    domain, op_type, _ = schemas.operator(form.op.name)
    opset = None
    if schemas.declared(domain, op_type):
        # A domain that is not ONNX's own is imported when it is first needed.
        opset = scope.opsets.get(domain, 0 if schemas.is_standard(domain) else 1)
    return nodes.lower(form, form.unpack(new.auxint, new.aux), operands, opset)


def _plan(host: Host, part: Any, scope: Scope) -> Any:
    """The part's value, or one that stands for it. None if it cannot be built."""
    if type(part) is not New:
        return part
    if part.op.name == "Absent":
        return ABSENT
    if part.op.name == "Constant":
        return None if part.aux is None else constants.detached(part.aux)
    operands = [_plan(host, arg, scope) for arg in part.args]
    if None in operands or part.op is MakeTuple:
        return None
    if part.op in SELECTORS:
        return ir.Value()
    lowered = lower(host.forms[part.op.name], part, operands, scope)
    if lowered is None:
        return None
    inputs = operands[: lowered.inputs]
    fixed = (
        x for x in inputs if constants.is_detached(x) and x.const_value is not None
    )
    if not all(_can_hold(each, scope, as_node=False) for each in fixed):
        return None
    dtype = nodes.result_dtype(lowered, inputs)
    return ir.Value(type=ir.TensorType(dtype) if dtype else None)


def _can_hold(constant: ir.Value, scope: Scope, as_node: bool) -> bool:
    if scope.takes_initializers and not as_node:
        return True
    opset = scope.opsets.get("", 0)
    return opset >= (1 if facts.is_float(constant) else _ANY_CONSTANT_SINCE)
