"""Declares the operations of xDSL's dialects, from their own definitions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from xdsl.dialects import builtin
from xdsl.dialects.utils import EnumAttribute
from xdsl.dialects.utils.bit_enum_attribute import BitEnumAttribute
from xdsl.ir import Dialect
from xdsl.irdl import ConstraintContext, OptionalDef, VariadicDef
from xdsl.traits import Commutative, SameOperandsAndResultType, is_side_effect_free
from xdsl.universe import Universe
from xdsl.utils.exceptions import VerifyException

from dslc.diagnostics import suggest
from dslc.errors import DslcError
from dslc.hosts.target import import_for
from dslc.hosts.xdsl import attributes

_FLOATS = {
    "float16": builtin.f16,
    "bfloat16": builtin.bf16,
    "float32": builtin.f32,
    "float64": builtin.f64,
}
_INTEGERS = {f"int{bits}": builtin.IntegerType(bits) for bits in (1, 7, 8, 16, 32, 64)}
_SCALARS = {**_INTEGERS, "index": builtin.IndexType(), **_FLOATS}
_PLAIN = {
    builtin.StringAttr: "string",
    builtin.DenseArrayBase: "[]int64",
    builtin.IntegerAttr: "int64",
}


def declarations(names: Sequence[str]) -> Iterator[str]:
    """Each name is that of a dialect, or "module:DIALECT"."""
    yield "type Any // a value of any type"
    yield "type Attribute // xDSL's own object"
    yield f"type anyfloat = {' | '.join(_FLOATS)}"
    enums: dict[str, str] = {}
    ops = [
        line
        for name in names
        for cls in _dialect(name).operations
        for line in _declare(cls, enums)
    ]
    yield from enums.values()
    yield ""
    yield from ops


def _dialect(name: str) -> Any:
    if ":" in name:
        if isinstance(found := import_for(name, name), Dialect):
            return found
        raise DslcError(f"`{name}` is not a Dialect")
    known = Universe.get_multiverse().all_dialects
    if name not in known:
        hint = suggest(name, known, 'write one of your own as "module:DIALECT"')
        raise DslcError(f"xDSL has no dialect `{name}`; {hint}")
    return known[name]()


def _declare(cls: Any, enums: dict[str, str]) -> Iterator[str]:
    definition = cls.get_irdl_definition()
    if obstacle := _obstacle(definition):
        yield f"// {cls.name} {obstacle}."
        return
    if attributes.is_constant(cls):
        yield f"op ({cls.name} [value:T]) T  where T: anyint"
        yield f"op ({cls.name}{attributes.FLOAT_SUFFIX} [value:float64]) T  where T: anyfloat"
        return
    variables: dict[Any, tuple[str, str]] = {}
    is_uniform = cls.has_trait(SameOperandsAndResultType)

    def spell(slot: Any) -> str:
        of, shared = _type(slot)
        if " " not in of and not of.startswith("any"):
            return of
        # It may have no value to take a width from.
        if isinstance(slot, VariadicDef):
            return "Any"
        key = of, is_uniform or shared or id(slot)
        return variables.setdefault(key, (f"T{len(variables) or ''}", of))[0]

    head = [cls.name]
    if named := [
        a
        for name, each in attributes.definitions(cls).items()
        for a in _attributes(cls, name, each, enums)
    ]:
        head.append(f"{{{', '.join(named)}}}")
    for name, slot in definition.operands:
        mark = (
            "?"
            if isinstance(slot, OptionalDef)
            else "..." * isinstance(slot, VariadicDef)
        )
        head.append(f"{name}:{spell(slot)}{mark}")
    results = ", ".join(spell(slot) for _, slot in definition.results)
    clauses = [f"where {name}: {of}" for name, of in variables.values()]
    clauses += ["commutative"] * cls.has_trait(Commutative)
    clauses += ["effect"] * (not _is_pure(cls))
    results = f"({results})" if definition.results[1:] else results
    yield "  ".join([f"op ({' '.join(head)}) {results}", *clauses])


def _obstacle(definition: Any) -> str:
    if definition.regions or definition.successors:
        return "has regions or successors"
    results = [slot for _, slot in definition.results]
    if not results or any(isinstance(slot, VariadicDef) for slot in results):
        return "has no fixed results"
    if any(isinstance(slot, VariadicDef) for _, slot in definition.operands[:-1]):
        return "has a list of operands before its last"
    return ""


def _is_pure(cls: Any) -> bool:
    try:
        return bool(is_side_effect_free(cls.create()))
    except Exception:  # its effects depend on its operands or attributes
        return False


def _type(slot: Any) -> tuple[str, str]:
    """The scalars that a slot takes, and the name of any variable that ties it to others."""
    taken, shared = [], ""
    for name, of in _SCALARS.items():
        try:
            slot.constr.verify((of,), context := ConstraintContext())
        except VerifyException:
            continue
        taken.append(name)
        shared = min(context.attr_variables, default="")
    if not taken or ("int7" in taken and not _FLOATS.keys().isdisjoint(taken)):
        return "Any", ""
    if "int7" in taken or "index" in taken:  # `index` has no name of its own
        return "anyint", shared
    return "anyfloat" if taken == [*_FLOATS] else " | ".join(taken), shared


def _attributes(
    cls: Any, name: str, definition: Any, enums: dict[str, str]
) -> Iterator[str]:
    base, default = attributes.base_of(definition), definition.default_value
    members = attributes.NUMBERED.get((cls.name, name))
    if issubclass(base, BitEnumAttribute):
        for flag in base.enum_type:
            yield f"{flag.value}:bool = {'true' if default and flag in default.data else 'false'}"
    elif base is builtin.UnitAttr:
        yield f"{name}:bool = false"
    elif isinstance(definition, OptionalDef):
        return  # so an operation that has it is left alone
    elif members or issubclass(base, EnumAttribute):
        title = (
            f"{cls.__name__.removesuffix('Op')}{name.title()}"
            if members
            else base.enum_type.__name__
        )
        listed = ", ".join(members or (each.value for each in base.enum_type))
        enums[title] = f"enum {title} {{ {listed} }}"
        yield f"{name}:{title}{f' = {default.data.value}' if default and not members else ''}"
    else:
        is_bool = base is builtin.IntegerAttr and not any(
            definition.constr.verifies(builtin.IntegerAttr(0, of))
            for of in attributes.INTEGER_TYPES
        )
        yield f"{name}:{'bool' if is_bool else _PLAIN.get(base, 'Attribute')}"
