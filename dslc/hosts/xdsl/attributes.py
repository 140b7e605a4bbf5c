"""An operation's properties and attributes as the payloads that dslc declares, and back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from xdsl.dialects import arith as dialect
from xdsl.dialects import builtin
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.dialects.utils.bit_enum_attribute import BitEnumAttribute
from xdsl.traits import ConstantLike
from xdsl.utils.exceptions import VerifyException

from dslc.errors import DslcError
from dslc.hosts.host import Form
from dslc.hosts.xdsl.types import from_host
from dslc.ssa import arith, payloads
from dslc.ssa.payloads import Payload

FLOAT_SUFFIX = ".float"  # names a constant op where it holds a float
UNDESCRIBED = object()  # no payload holds it
# Enums that xDSL keeps as plain integers.
NUMBERED = {
    ("arith.cmpi", "predicate"): tuple(dialect.CMPI_COMPARISON_OPERATIONS),
    ("arith.cmpf", "predicate"): tuple(dialect.CMPF_COMPARISON_OPERATIONS),
}
INTEGER_TYPES = (builtin.i64, builtin.i32, builtin.IndexType(), builtin.i16, builtin.i8)


def definitions(cls: Any) -> dict[str, Any]:
    """The properties and attributes that an operation's class declares."""
    definition = cls.get_irdl_definition()
    return {**definition.attributes, **definition.properties}


def base_of(definition: Any) -> Any:
    """The one class that a property can have, or `object`."""
    bases = definition.constr.get_bases() or ()
    return next(iter(bases)) if len(bases) == 1 else object


def is_constant(cls: Any) -> bool:
    return bool(cls.has_trait(ConstantLike)) and len(definitions(cls)) == 1


def number_of(attribute: Any, form: Form) -> Any:
    """An integer, or the bits of a float, which is held as a float64."""
    if type(attribute) is IntegerAttr:
        return attribute.value.data
    if type(attribute) is FloatAttr and form.op.auxint is payloads.FLOAT64:
        return arith.pattern_of(attribute.value.data, 64)
    return UNDESCRIBED


def from_number(number: int, host_type: Any) -> Any:
    if from_host(host_type).category == "float":
        return FloatAttr(arith.decode(number, 64), host_type)
    return IntegerAttr(number, host_type)


def read(form: Form, op: Any) -> dict[str, Any]:
    """A set of flags gives a bool for each. Only what `write` gives back is described."""
    found: dict[str, Any] = {}
    declared, known = form.payloads(), definitions(type(op))
    for name, attribute in (*op.properties.items(), *op.attributes.items()):
        if name not in known:
            found[f"{name} (discardable)"] = attribute
        elif name in declared:
            value = found[name] = _value(op.name, name, attribute, declared[name])
            if _attribute(type(op), name, value, declared[name]) != attribute:
                found[name] = UNDESCRIBED
                found[f"{name} (of another kind)"] = attribute
        elif isinstance(attribute, BitEnumAttribute):
            for flag in attribute.enum_type:
                if flag in attribute.data or flag.value in declared:
                    found[flag.value] = flag in attribute.data
        elif attribute != known[name].default_value:
            found[name] = attribute
    for name in declared.keys() & known.keys() - found.keys():
        found[name] = False if base_of(known[name]) is builtin.UnitAttr else None
    return found


def write(form: Form, cls: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes by name, whether they are properties or not."""
    found, declared, left = {}, form.payloads(), dict(values)
    for name, definition in definitions(cls).items():
        base = base_of(definition)
        if name in left:
            value = left.pop(name)
            if value is None or (value is False and base is builtin.UnitAttr):
                continue
            found[name] = _attribute(cls, name, value, declared[name])
            if found[name] is None:
                raise DslcError(f"the `{name}` of {cls.name} cannot be {value!r}")
        elif issubclass(base, BitEnumAttribute):
            flags = [flag for flag in base.enum_type if left.pop(flag.value, False)]
            found[name] = base(flags)
        elif definition.default_value is not None:
            found[name] = definition.default_value
    if left:
        raise DslcError(f"{cls.name} has no attribute `{min(left)}` in xDSL")
    return found


def _value(op: str, name: str, attribute: Any, payload: Payload) -> Any:
    if payload.opaque:
        return attribute
    if isinstance(attribute, IntegerAttr):
        number = attribute.value.data
        if isinstance(payload, payloads.Enum):
            return dict(enumerate(NUMBERED.get((op, name), ()))).get(
                number, UNDESCRIBED
            )
        return bool(number) if attribute.type == builtin.i1 else number
    if isinstance(attribute, EnumAttribute):
        return attribute.data.value
    if isinstance(attribute, builtin.DenseArrayBase):
        return tuple(attribute.get_values())
    if isinstance(attribute, builtin.StringAttr):
        return attribute.data
    return isinstance(attribute, builtin.UnitAttr) or UNDESCRIBED


def _attribute(cls: Any, name: str, value: Any, payload: Payload) -> Any:
    """The first attribute for `value` that the operation allows, or None."""
    if payload.opaque:
        return value
    definition = definitions(cls)[name]
    if value in (members := NUMBERED.get((cls.name, name), ())):
        value = members.index(value)
    for make, *args in _spellings(value, base_of(definition)):
        with suppress(VerifyException, ValueError, TypeError):
            if definition.constr.verifies(attribute := make(*args)):
                return attribute
    return None


def _spellings(value: Any, base: Any) -> Iterator[tuple[Any, ...]]:
    if base is builtin.UnitAttr:
        yield (base,)
    elif issubclass(base, EnumAttribute):
        yield (lambda: base(base.enum_type(value)),)
    elif isinstance(value, str):
        yield builtin.StringAttr, value
    elif isinstance(value, bool):
        yield IntegerAttr, int(value), builtin.i1
    elif isinstance(value, int):
        yield from ((IntegerAttr, value, of) for of in INTEGER_TYPES)
    elif isinstance(value, tuple):
        yield from (
            (builtin.DenseArrayBase.from_list, of, value) for of in INTEGER_TYPES[:2]
        )
