"""An ATen schema's arguments as dslc's operands and attributes, and back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch.fx import Node

from dslc.errors import DslcError
from dslc.ssa import arith

UNDESCRIBED = object()  # no payload holds it
TENSORS = ("Tensor", "Optional[Tensor]", "List[Tensor]")
# The type of dslc for each of a schema's. `None` is an empty list or string.
ATTRIBUTE_TYPES = {
    "int": "int64", "bool": "bool", "float": "float64", "number": "float64", "str": "string",
    "List[int]": "[]int64", "List[bool]": "[]bool", "List[float]": "[]float64",
    "Optional[int]": "[]int64", "Optional[bool]": "[]bool", "Optional[float]": "[]float64",
    "Optional[number]": "[]float64", "Optional[str]": "string",
    "Optional[List[int]]": "[]int64", "Optional[List[float]]": "[]float64",
    **{name: "string" for each in ("ScalarType", "Layout", "MemoryFormat", "Device") for name in (each, f"Optional[{each}]")},
}  # fmt: skip
# A schema gives such a default as its number.
_NUMBERED = {
    ("MemoryFormat", 0): torch.contiguous_format,
    ("ScalarType", 4): torch.int64,
    ("Layout", 0): torch.strided,
}
_EXACT = 1 << 53


class Number(NamedTuple):
    """A Python number that stands where a tensor may, as in `x * 2`."""

    value: bool | int | float


class Argument(NamedTuple):
    name: str
    type: str  # as `ATTRIBUTE_TYPES` and `TENSORS` spell it
    default: Any  # UNDESCRIBED if there is none
    is_keyword: bool


@cache
def overload(name: str) -> Any:
    try:
        space, packet, variant = name.split(".")
        return getattr(getattr(getattr(torch.ops, space), packet), variant)
    except (ValueError, AttributeError):
        raise DslcError(f"torch has no op `{name}`") from None


@cache
def arguments(op: Any) -> tuple[Argument, ...]:
    return tuple(
        Argument(
            each.name,
            str(each.real_type).replace("SymInt", "int").replace("SymBool", "bool"),
            _default(each),
            each.kwarg_only,
        )
        for each in op._schema.arguments
    )


def _default(argument: Any) -> Any:
    if not argument.has_default_value():
        return UNDESCRIBED
    of, value = (
        str(argument.real_type).removeprefix("Optional[").rstrip("]"),
        argument.default_value,
    )
    return _NUMBERED.get((of, value), value) if type(value) is int else value


def given(node: Any) -> list[tuple[Argument, Any]]:
    """Each argument with its value, whether that is positional, a keyword or the default."""
    args, kwargs = node.args, node.kwargs
    return [
        (each, args[i] if i < len(args) else kwargs.get(each.name, each.default))
        for i, each in enumerate(arguments(node.target))
    ]


def operands(node: Any) -> list[Any] | None:
    """The tensors, or None if their places could not be told from such a list."""
    found: list[Any] = []
    has_ended = False
    for argument, value in given(node):
        if argument.type in TENSORS:
            if value is not None and has_ended:
                return None
            is_list = isinstance(value, list | tuple)
            found += value if is_list else [value] * (value is not None)
            has_ended = is_list or value is None
    if not all(isinstance(each, Node | int | float) for each in found):
        return None
    return [each if isinstance(each, Node) else Number(each) for each in found]


def encode(of: str, value: Any, has_floats: bool) -> Any:
    """A `number` becomes a float, so it must be of the kind that `decode` gives back."""
    wrapper, _, inner = of.removesuffix("]").partition("[")
    if value is UNDESCRIBED or of not in ATTRIBUTE_TYPES:
        return UNDESCRIBED
    if wrapper == "Optional":
        empty = "" if ATTRIBUTE_TYPES[of] == "string" else ()
        found = empty if value is None else encode(inner, value, has_floats)
        if found is UNDESCRIBED or (value is not None and found == empty):
            return UNDESCRIBED
        return found if isinstance(found, type(empty)) else (found,)
    if wrapper == "List":
        items = value if isinstance(value, list | tuple) else [value]
        found = tuple(encode(inner, item, has_floats) for item in items)
        return UNDESCRIBED if any(each is UNDESCRIBED for each in found) else found
    if of in ("float", "number"):
        is_whole = type(value) is int and abs(value) <= _EXACT
        is_real = type(value) is float and (has_floats or of == "float")
        return arith.encode(value, 64) if is_whole or is_real else UNDESCRIBED
    if of in ("int", "bool", "str"):
        return value
    is_named = isinstance(
        value, torch.dtype | torch.layout | torch.memory_format | torch.device
    )
    return str(value).removeprefix("torch.") if is_named else UNDESCRIBED


def decode(of: str, value: Any, has_floats: bool) -> Any:
    wrapper, _, inner = of.removesuffix("]").partition("[")
    if wrapper == "Optional":
        if ATTRIBUTE_TYPES[of] != ATTRIBUTE_TYPES[inner] and value:
            (value,) = value
            return decode(inner, value, has_floats)
        return decode(inner, value, has_floats) if value else None
    if wrapper == "List":
        return [decode(inner, item, has_floats) for item in value]
    if of in ("float", "number"):
        number = arith.decode(value, 64)
        is_whole = of == "number" and not has_floats and number.is_integer()
        return int(number) if is_whole else number
    if of in ("int", "bool", "str"):
        return value
    return torch.device(value) if of == "Device" else getattr(torch, value)


def call(
    op: Any, tensors: Sequence[Any], attributes: Mapping[str, Any], has_floats: bool
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments of a call. Those that have their defaults are left out where they can be."""
    left = [each.value if type(each) is Number else each for each in tensors]
    args, kwargs, needed = [], {}, 0
    for name, of, default, is_keyword in arguments(op):
        value = default
        if of == "List[Tensor]":
            value, left = left, []
        elif of in TENSORS:
            value = left.pop(0) if left else None
        elif name in attributes and attributes[name] != encode(of, default, has_floats):
            value = decode(of, attributes[name], has_floats)
        if value is UNDESCRIBED:
            raise DslcError(f"{op} needs `{name}`, which its declaration lacks")
        if not is_keyword:
            args.append(value)
            needed = needed if value is default else len(args)
        elif value is not default:
            kwargs[name] = value
    return tuple(args[:needed]), kwargs
