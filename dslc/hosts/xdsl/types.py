"""xDSL's types as dslc's, and back. Also finds the class of an operation."""

from __future__ import annotations

from functools import cache
from typing import Any

from xdsl.dialects import builtin
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation
from xdsl.universe import Universe

from dslc.errors import DslcError
from dslc.ssa import types
from dslc.ssa.types import Type

_SIGNLESS = builtin.Signedness.SIGNLESS
_INTEGERS = {bits: types.integer(bits) for bits in types.WIDTHS}
_OTHERS = {
    builtin.IndexType: types.INDEX,
    builtin.Float16Type: types.FLOAT16,
    builtin.BFloat16Type: types.BFLOAT16,
    builtin.Float32Type: types.FLOAT32,
    builtin.Float64Type: types.FLOAT64,
}
_HOST_TYPES: dict[Type, Any] = {of: cls() for cls, of in _OTHERS.items()}
_HOST_TYPES |= {
    of: IntegerType(of.bits) for of in (*_INTEGERS.values(), *types.INTEGERS)
}
_HOST_TYPES[types.BOOL] = builtin.i1


def from_host(attribute: Any) -> Type:
    """A vector, a tensor or a wider integer is opaque, so no op on scalars holds it."""
    if type(attribute) is IntegerType and attribute.signedness.data is _SIGNLESS:
        try:
            return _INTEGERS[attribute.width.data]
        except KeyError:
            pass
    return _OTHERS.get(type(attribute)) or _foreign(attribute)


def type_of(value: Any) -> Type:
    try:
        return from_host(value._type)
    except AttributeError:
        return types.tuple_of(*map(from_host, value.result_types))


@cache
def _foreign(attribute: Any) -> Type:
    of = Type(str(attribute), "opaque")
    _HOST_TYPES[of] = attribute
    return of


def to_host(of: Type) -> Any:
    try:
        return _HOST_TYPES[of]
    except KeyError:
        raise DslcError(
            f"a rule builds a value of type `{of}`, which is no type of xDSL; "
            "give it that of a matched value, as in <x.Type>"
        ) from None


def operation_class(name: str, near: type[Any] | None = None) -> Any:
    """Of several classes with the name, prefer one from the module of `near`."""
    dialect = Universe.get_multiverse().all_dialects.get(name.partition(".")[0])
    if dialect:
        dialect()  # which defines its classes
    classes = [Operation]
    for cls in classes:
        classes += cls.__subclasses__()
    named = [cls for cls in reversed(classes) if vars(cls).get("name") == name]
    if not named:
        raise DslcError(f"xDSL has no operation `{name}`; import its dialect first")
    module = near and near.__module__
    return next((cls for cls in named if cls.__module__ == module), named[0])
