"""What the declarations say of each of xDSL's values, found once and then kept in tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.dialects.utils.bit_enum_attribute import BitEnumAttribute
from xdsl.ir import Operation, OpResult

from dslc.hosts import memory
from dslc.hosts.host import Host
from dslc.hosts.xdsl.attributes import is_constant
from dslc.hosts.xdsl.types import from_host, type_of
from dslc.ssa.ops import Op
from dslc.ssa.types import Type

_MOST_REMEMBERED = 1 << 14


class Description:
    """What rules read of a value. All is None if no declared op describes it in full."""

    __slots__ = ("aux", "auxint", "op", "type")

    def __init__(self, op: Op | None, type: Type | None, auxint: Any, aux: Any) -> None:
        self.op = op
        self.type = type
        self.auxint = auxint
        self.aux = aux


UNDESCRIBED = Description(None, None, 0, None)


def describer(host: Host) -> Callable[[Any], Description]:
    """Return a function that gives what the methods of `Host` would, from tables."""
    by_operation: dict[int, Description] = memory.until_edited({})
    hold = memory.until_edited(list[Any]()).append  # so that no other takes the id
    by_parts: dict[tuple[Any, ...], Description] = {}  # its class, types and properties
    constants: dict[tuple[Any, ...], tuple[Op | None, int]] = {}

    def describe(value: Any) -> Description:
        if type(value) is not OpResult:
            return anew(value) if isinstance(value, Operation) else UNDESCRIBED
        op = value.op
        found = by_operation.get(id(op))
        if found is not None:
            return found
        if op.attributes or op.regions or op._successors or len(op.results) > 1:
            return anew(value)
        own, operands = value._type, op._operands
        of = from_host(own)
        key: tuple[Any, ...] = type(op), of, len(operands)
        for operand in operands:
            if operand._type is not own and from_host(operand._type) is not of:
                key += (*[from_host(each._type) for each in operands],)
                break
        for name, attribute in op.properties.items():
            if type(attribute) is IntegerAttr:
                number, held = attribute.value.data, attribute.type
                held = of if held is own else from_host(held)
                if held is of and not operands and len(op.properties) == 1:
                    declared, half = constants.get(key) or constant(key)
                    if -half <= number < half:
                        found = Description(declared, of, number, None)
                        break
                key += name, number, held
            elif type(attribute).__base__ is BitEnumAttribute:
                key += name, attribute.data
            elif op.name in host.forms or type(attribute) is FloatAttr:
                key += name, attribute
            else:
                found = UNDESCRIBED
                break
        else:
            found = by_parts.get(key)
        if found is None:
            if len(by_parts) > _MOST_REMEMBERED:
                by_parts.clear()
            found = by_parts[key] = anew(value)
        by_operation[id(op)] = found
        hold(op)
        return found

    def anew(value: Any) -> Description:
        if op := Host.op(host, value):
            return Description(op, type_of(value), *Host.payloads(host, value))
        return UNDESCRIBED

    def constant(key: tuple[Any, ...]) -> tuple[Op | None, int]:
        """The op of a class and type, and a bound below which any number is its constant."""
        cls, of, _ = key
        form, bound = host.forms.get(cls.name), 0
        if form and form.auxint and form.is_unrestricted and of.category == "int":
            half, payload = 1 << of.bits - 1, form.op.auxint
            fits = payload and payload.holds(-half) and payload.holds(half - 1)
            if fits and is_constant(cls) and host.widths(form.op, of) is not None:
                bound = half
        found = constants[key] = form and form.op, bound
        return found

    return describe
