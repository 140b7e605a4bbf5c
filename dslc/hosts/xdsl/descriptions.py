"""What the declarations say of each of xDSL's values, found once and then kept in tables."""

from __future__ import annotations

from functools import cache
from typing import Any

from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.dialects.utils.bit_enum_attribute import BitEnumAttribute
from xdsl.ir import BlockArgument, OpResult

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


class Describer:
    """Gives what the methods of `Host` would, from tables."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.by_operation: dict[int, Description] = memory.until_edited({})
        self._held: list[Any] = memory.until_edited([])  # so that no other takes an id
        # By an operation's class, types and properties.
        self._by_parts: dict[tuple[Any, ...], Description] = {}
        self._constant = cache(self._find_constant)

    def describe(self, value: Any) -> Description:
        if type(value) is OpResult:
            return self.by_operation.get(id(value.op)) or self._look_up(value)
        return UNDESCRIBED if type(value) is BlockArgument else self._anew(value)

    def _look_up(self, value: Any) -> Description:
        op = value.op
        if op.attributes or op.regions or op._successors or len(op.results) > 1:
            return self._anew(value)
        own, properties = value._type, op.properties
        of = from_host(own)
        key: tuple[Any, ...] = type(op), of
        for operand in op._operands:
            key += (of if (other := operand._type) is own else from_host(other),)
        for name in properties:
            attribute = properties[name]
            if type(attribute) is IntegerAttr:
                held = of if attribute.type is own else from_host(attribute.type)
                key += name, attribute.value.data, held
            elif type(attribute).__base__ is BitEnumAttribute:
                key += name, attribute.data
            elif op.name in self._host.forms or type(attribute) is FloatAttr:
                key += name, attribute
            else:
                found = UNDESCRIBED
                break
        else:
            found = self._by_parts.get(key) or self._learn(key, value)
        self.by_operation[id(op)] = found
        self._held.append(op)
        return found

    def _learn(self, key: tuple[Any, ...], value: Any) -> Description:
        if len(self._by_parts) > _MOST_REMEMBERED:
            self._by_parts.clear()
        match key:
            # Constants are many and varied, so theirs are found without `Host`.
            case cls, of, str(), int(number), held if held is of:
                declared, half = self._constant(cls, of)
                if -half <= number < half:
                    found = Description(declared, of, number, None)
                    return self._by_parts.setdefault(key, found)
        return self._by_parts.setdefault(key, self._anew(value))

    def _anew(self, value: Any) -> Description:
        if op := Host.op(self._host, value):
            return Description(op, type_of(value), *Host.payloads(self._host, value))
        return UNDESCRIBED

    def _find_constant(self, cls: Any, of: Type) -> tuple[Op | None, int]:
        """The op, and half the count of the numbers that it takes without a test."""
        host = self._host
        form, bound = host.forms.get(cls.name), 0
        if form and form.auxint and form.is_unrestricted and of.category == "int":
            half, payload = 1 << of.bits - 1, form.op.auxint
            fits = payload and payload.holds(-half) and payload.holds(half - 1)
            if fits and is_constant(cls) and host.widths(form.op, of) is not None:
                bound = half
        return form and form.op, bound
