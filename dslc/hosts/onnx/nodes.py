"""Translates between a node in its own opset and the op as it is declared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx_ir as ir

from dslc.hosts.host import Form
from dslc.hosts.onnx import attributes, constants, facts, schemas
from dslc.hosts.onnx.attributes import Kind
from dslc.hosts.onnx.constants import ABSENT
from dslc.hosts.onnx.schemas import Version


class Raised(NamedTuple):
    """A node, in the terms of its declaration."""

    form: Form
    attributes: Mapping[str, Any]
    moved: tuple[ir.Value, ...]  # operands that the node holds as attributes


class Lowered(NamedTuple):
    """An op, in the terms of an opset."""

    schema: Any
    attributes: list[ir.Attr]
    inputs: int  # how many of the operands stay inputs


def node_of(value: Any) -> ir.Node | None:
    return value.producer() if isinstance(value, ir.Value) else value


def is_node(value: Any) -> bool:
    """`isinstance` is slow on onnx_ir's classes wherever it says no."""
    return type(value) is not ir.Value and isinstance(value, ir.Node)


def present(operands: Sequence[Any]) -> Sequence[Any]:
    """Absent operands at the end are as good as none."""
    count = len(operands)
    while count and operands[count - 1] is ABSENT:
        count -= 1
    return operands[:count]


def count_outputs(form: Form) -> int:
    return len(form.op.signatures[0].result.parts) or 1


def raise_node(
    node: ir.Node, forms: Mapping[str, Form], opsets: Mapping[str, int]
) -> Raised | None:
    """None if no declaration says what the node means."""
    form = _form_of(node, forms)
    if form is None or node.overload or node.device_configurations:
        return None
    given, moved = dict(node.attributes.data), tuple[Any, ...]()
    if schemas.declared(node.domain, node.op_type):
        version = schemas.version(form.op.name, opsets.get(node.domain, 0))
        if version is None:
            return None
        moved = tuple(_as_operand(node, given.pop(n, None)) for n in version.moved)
        if None in moved:
            return None
    declared = form.payloads()
    found = {n: attributes.decode(a, declared.get(n)) for n, a in given.items()}
    if form.op.name == "Transpose" and "perm" not in found:
        found["perm"] = _reversed_axes(node)
    elif form.op.name == "BatchNormalization" and found.get("spatial") == 1:
        del found["spatial"]  # later versions know no other way
    if any(each is attributes.UNDESCRIBED for each in found.values()):
        return None
    return Raised(form, found, moved)


def _form_of(node: ir.Node, forms: Mapping[str, Form]) -> Form | None:
    """Optional outputs count up to the last that is used."""
    name = schemas.qualified(node.domain, node.op_type)
    form, outputs = forms.get(name), node.outputs
    if form is None:
        return None
    count = len(outputs)
    if count > 1 and (schema := schemas.declared(node.domain, node.op_type)):
        # In an older opset, a batch norm with more outputs is one in training.
        is_training = name == "BatchNormalization"
        while count > 1 and count <= len(schema.outputs):
            last = outputs[count - 1]
            is_needed = last.name if is_training else is_used(last)
            if is_needed or not schemas.is_optional(schema.outputs[count - 1]):
                break
            count -= 1
    return form if count == count_outputs(form) else forms.get(f"{name}_{count}")


def is_used(value: ir.Value) -> bool:
    # `uses()` would copy them all, and a shared constant may have thousands.
    return bool(value._uses) or value.is_graph_output()


def _reversed_axes(transpose: ir.Node) -> Any:
    """The default permutation, if either end of a chain of transposes has a rank."""
    node: ir.Node | None = transpose
    while node and node.op_type == "Transpose" and not node.domain:
        for value in (*node.inputs, *node.outputs):
            if (shape := facts.known_shape(value)) is not None:
                return tuple(reversed(range(len(shape))))
        node = next(iter(node.predecessors()), None)
    return attributes.UNDESCRIBED


def _as_operand(node: ir.Node, attribute: ir.Attr | None) -> ir.Value | None:
    if attribute is None:
        return ABSENT
    # Runtimes differ on whether an empty list is one that is left out.
    if attribute.is_ref() or attribute.value == ():
        return None
    if attribute.type is not Kind.FLOAT:
        items = np.array(attribute.value, np.int64).reshape(-1)
        return constants.detached(ir.Tensor(items))
    is_ratio = attribute.name == "ratio"
    of = ir.DataType.FLOAT if is_ratio else facts.known_dtype(node.inputs[0])
    if of is None:
        return None
    with np.errstate(over="ignore"):
        return constants.detached(ir.Tensor(np.array(attribute.value, of.numpy())))


def lower(
    form: Form, given: Mapping[str, Any], operands: Sequence[Any], opset: int | None
) -> Lowered | None:
    """None if the opset lacks the op, or anything that is asked of it.

    `opset` is None for an op without a schema.
    """
    version = None if opset is None else schemas.version(form.op.name, opset)
    if opset is not None and version is None:
        return None
    declared, made = form.payloads(), list[ir.Attr | None]()
    for name, value in given.items():
        if name in form.defaults and value == form.defaults[name]:
            continue
        if not declared[name].holds(value) or (version and name not in version.kinds):
            return None
        kind = version.kinds[name] if version else None
        made.append(attributes.encode(name, value, declared[name], kind))
    count = len(present(operands))
    if version and version.moved:
        if count > 1 + len(version.moved):
            return None
        for name, operand in zip(version.moved, operands[1:], strict=False):
            if operand is not ABSENT:
                made.append(_as_attribute(name, version.kinds[name], operand))
        count = 1
    found = [each for each in made if each is not None]
    if len(found) < len(made) or (
        version and not _takes(version, operands[:count], found, count_outputs(form))
    ):
        return None
    return Lowered(version and version.schema, found, count)


def result_dtype(lowered: Lowered, inputs: Sequence[Any]) -> ir.DataType | None:
    """The dtype of a new op's first output, where an input or `to` decides it."""
    if not isinstance(schema := lowered.schema, onnx.defs.OpSchema):
        return None
    if schema.name == "Cast":
        to = next(each.value for each in lowered.attributes if each.name == "to")
        return next((each for each in ir.DataType if each == to), None)
    pairs = zip(schema.inputs, inputs, strict=False)
    alike = (x for formal, x in pairs if formal.type_str == schema.outputs[0].type_str)
    return next(filter(None, map(facts.known_dtype, alike)), None)


def _takes(
    version: Version, inputs: Sequence[Any], given: list[ir.Attr], outputs: int
) -> bool:
    schema, later = version.schema, version.later_inputs
    if not schema.min_input <= len(inputs) <= schema.max_input:
        return False
    for i, value in enumerate(inputs):
        formal = min(i, len(schema.inputs) - 1)
        if value is ABSENT and formal in version.needed:
            return False
        if later and later[formal] and facts.known_dtype(value) in later[formal]:
            return False
    return outputs <= schema.max_output and all(
        version.allows(each.name, each.value) for each in given
    )


def _as_attribute(name: str, kind: Kind, operand: Any) -> ir.Attr | None:
    tensor = constants.tensor_of(operand)
    if tensor is None or not tensor.size:
        return None
    items = tensor.numpy().reshape(-1).tolist()
    if kind is Kind.INTS:
        return ir.Attr(name, kind, items) if tensor.dtype.is_integer() else None
    with np.errstate(over="ignore"):
        is_exact = kind is Kind.INT or float(np.float32(items[0])) == items[0]
    return ir.Attr(name, kind, items[0]) if len(items) == 1 and is_exact else None
