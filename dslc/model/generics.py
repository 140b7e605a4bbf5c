"""Gives the integers of any width, in types, expressions and declarations, their widths."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

from dslc.model import types
from dslc.model.declarations import Helper, Instance, Slot
from dslc.model.expressions import Const, Expr, Var, children, walk, with_children
from dslc.model.types import ExprType, GenericInt, IntType, ListType, TupleType
from dslc.ssa import kinds
from dslc.ssa.kinds import Kind

Widths = Mapping[Expr, int]


def width_name(variable: str) -> str:
    """The name that the width of a declaration's type variable has in its code."""
    return f"%width_of_{variable}"


def width_variable(name: str) -> Var:
    return Var(types.INT64, name)


def width_of(of: IntType) -> Expr:
    return of.width if isinstance(of, GenericInt) else Const(types.INT64, of.bits)


def generics_in(of: ExprType) -> Iterator[GenericInt]:
    if isinstance(of, GenericInt):
        yield of
    elif isinstance(of, ListType):
        yield from generics_in(of.element)
    elif isinstance(of, TupleType):
        for part in of.parts:
            yield from generics_in(part)


def substitute(of: ExprType, change: Callable[[GenericInt], ExprType]) -> ExprType:
    if isinstance(of, GenericInt):
        return change(of)
    if isinstance(of, ListType):
        return types.list_of(substitute(of.element, change))
    if isinstance(of, TupleType):
        return types.tuple_of(*(substitute(part, change) for part in of.parts))
    return of


def type_at(of: ExprType, widths: Widths) -> ExprType:
    return substitute(of, lambda each: types.integer(widths[each.width], each.signed))


def open_widths(*roots: Expr) -> tuple[Expr, ...]:
    """The widths that the types within the expressions depend on."""
    found = (each.width for expr in walk(*roots) for each in generics_in(expr.type))
    return tuple(dict.fromkeys(found))


def expression_at(expr: Expr, widths: Widths) -> Expr:
    of = type_at(expr.type, widths)
    if isinstance(expr, Var) and expr in widths:
        return Const(of, widths[expr])
    if isinstance(expr, Const) and isinstance(of, IntType):
        return Const(of, of.wrap(expr.value))
    return with_children(expr, [expression_at(e, widths) for e in children(expr)], of)


def _kind_at(kind: Kind, widths: Widths) -> Kind:
    if kind.parts:
        return kinds.tuple_of(*(_kind_at(part, widths) for part in kind.parts))
    if kind.variable:
        return kinds.named(f"int{widths[width_variable(kind.variable)]}")
    return kind


def widths_in(instance: Instance) -> dict[Expr, int]:
    names = map(width_variable, instance.variables)
    return dict(zip(names, instance.widths, strict=True))


@lru_cache(maxsize=1 << 14)
def instance_at(instance: Instance, values: tuple[int, ...]) -> Instance:
    widths = widths_in(replace(instance, widths=values))

    def slot(each: Slot) -> Slot:
        return Slot(each.name, _kind_at(each.kind, widths), type_at(each.type, widths))

    return replace(
        instance,
        operands=tuple(map(slot, instance.operands)),
        result=slot(instance.result),
        aux_kind=instance.aux_kind and _kind_at(instance.aux_kind, widths),
        requires=tuple(expression_at(test, widths) for test in instance.requires),
        meaning=instance.meaning and expression_at(instance.meaning, widths),
        widths=values,
    )


@lru_cache(maxsize=1 << 14)
def helper_at(helper: Helper, values: tuple[int, ...]) -> Helper:
    widths: Widths = dict(zip(helper.params[-len(values) :], values, strict=True))

    def variable(each: Var) -> Var:
        return Var(type_at(each.type, widths), each.name)

    return replace(
        helper,
        params=tuple(map(variable, helper.params)),
        result=variable(helper.result),
        requires=tuple(expression_at(test, widths) for test in helper.requires),
        ensures=tuple(expression_at(test, widths) for test in helper.ensures),
        body=helper.body and expression_at(helper.body, widths),
    )
