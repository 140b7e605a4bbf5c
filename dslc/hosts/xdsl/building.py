"""Makes xDSL's operations. The fields are set directly, at a third of `create`'s cost."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import IntAttr, IntegerAttr
from xdsl.ir import OpResult, SSAValues, Use
from xdsl.irdl import IRDLOperation

from dslc.hosts.host import Form
from dslc.hosts.xdsl import attributes
from dslc.hosts.xdsl.descriptions import Description
from dslc.hosts.xdsl.types import operation_class, to_host
from dslc.ssa.types import Type

_MOST_REMEMBERED = 1024
_new, _set = object.__new__, object.__setattr__
# An operation's attributes, and its description if that is sure without reading it.
Template = tuple[dict[str, Any], Description | None]


class Maker:
    """Makes the operations of one declared op."""

    def __init__(self, form: Form, near: type[Any] | None) -> None:
        self.form = form
        self.cls = operation_class(
            form.op.name.removesuffix(attributes.FLOAT_SUFFIX), near
        )
        self.definition = self.cls.get_irdl_definition()
        # The name of a constant's number.
        self.number = ""
        if form.auxint and attributes.is_constant(self.cls):
            (self.number,) = attributes.definitions(self.cls)
        self.is_integer = self.number and not form.op.name.endswith(
            attributes.FLOAT_SUFFIX
        )
        self.is_usual = self.cls.__post_init__ is IRDLOperation.__post_init__
        self.is_usual &= not self.definition.attributes
        # Whether what it makes is surely described as the rule asked for it.
        self.is_faithful = form.is_unrestricted and bool(
            self.is_integer or not self.number
        )
        self._known: dict[Any, Template] = {}

    def template(self, auxint: Any, aux: Any, of: Type) -> Template:
        """What all operations with these payloads and this type share."""
        if (known := self._known.get(key := (auxint, aux, of))) is None:
            if len(self._known) > _MOST_REMEMBERED:
                self._known = {}
            named = self._attributes(auxint, aux, of.parts[0] if of.parts else of)
            is_known = self.is_faithful and not of.parts
            described = Description(self.form.op, of, auxint, aux) if is_known else None
            known = self._known[key] = named, described
        return known

    def _attributes(self, auxint: Any, aux: Any, of: Type) -> dict[str, Any]:
        if self.is_integer and type(auxint) is int:
            # The rule's arithmetic has kept it within its type, so nothing is verified.
            number, attribute = _new(IntAttr), _new(IntegerAttr)
            _set(number, "data", auxint)
            _set(attribute, "value", number)
            _set(attribute, "type", to_host(of))
            return {self.number: attribute}
        if self.number:
            return {self.number: attributes.from_number(int(auxint), to_host(of))}
        return attributes.write(self.form, self.cls, self.form.unpack(auxint, aux))

    def holds(self, number: Any, of: Type) -> bool:
        """Whether a constant keeps every bit of its number. xDSL alters some NaNs."""
        held = self.template(number, None, of)[0][self.number]
        return bool(self.is_integer or attributes.number_of(held, self.form) == number)

    def make(
        self, operands: Sequence[Any], named: dict[str, Any], location: Any
    ) -> Any:
        """Return an operation that has no results yet, and is in no block."""
        if not self.is_usual:
            own = self.definition.properties
            return self.cls.create(
                operands=operands,
                properties={name: named[name] for name in named if name in own},
                attributes={name: named[name] for name in named if name not in own},
                location=location,
            )
        op: Any = _new(self.cls)
        if operands:
            uses: list[Any] = []
            for operand in operands:
                first = operand.first_use
                use = operand.first_use = Use(op, len(uses), None, first)
                if first is not None:
                    first._prev_use = use
                uses.append(use)
            op._operands = SSAValues(operands)
            op._operand_uses = tuple(uses)
        op.properties = named.copy()
        op.attributes = {}
        op.location = location
        return op


def give_results(op: Any, host_types: Sequence[Any]) -> Any:
    """Return the value that the operation is: its one result, or else itself as a tuple."""
    results = [OpResult(of, op, i) for i, of in enumerate(host_types)]
    op.results = SSAValues(results)
    return results[0] if len(results) == 1 else op
