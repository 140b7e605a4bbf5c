"""What Go's back end, its collector and the processor need of a new value, whatever its bits."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from dslc.go.demands import NEVER, attribute
from dslc.go.model import Model
from dslc.model import types
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Binary, Builtin, Const, Expr, Option, Unary, Var
from dslc.model.rules import ROOT_VALUE, Build, Condition, Pattern, Rule
from dslc.model.types import BOOL

_ROOT_TYPE = attribute(ROOT_VALUE, "Type", types.TYPE)


def needs(rule: Rule, model: Model) -> Iterator[Condition]:
    """Tests that must hold wherever the rule fires, each with what goes wrong otherwise."""
    conventions = model.conventions
    yield from _features(rule, conventions["features"].get(model.target.name, ()))
    yield from _ordering(rule, conventions)
    yield from _pointers(rule)
    if model.target.name == "generic":
        yield from _pointer_width(rule, model)
    else:
        yield from _spill_slots(rule)
    if model.is_lowered:
        yield from _lowered(rule, model)


def _features(rule: Rule, features: list[dict[str, Any]]) -> Iterator[Condition]:
    for feature in features:
        if any(re.fullmatch(feature["ops"], p.op.name) for p in rule.pattern.walk()):
            continue
        test: Expr = NEVER
        if "option" in feature:
            option = Option(types.INT64, feature["option"])
            test = Binary(BOOL, ">=", option, Const(types.INT64, feature["least"]))
        for build in rule.builds():
            if re.fullmatch(feature["ops"], build.op.name):
                yield Condition(test, f"the new `{build.op}` needs {feature['needs']}")


def _ordering(rule: Rule, conventions: Mapping[str, Any]) -> Iterator[Condition]:
    def is_weak(part: Pattern | Build) -> Expr:
        op = part.op
        if not (op.auxint and re.fullmatch(conventions["weak_at_zero"], op.name)):
            return Const(BOOL, bool(re.fullmatch(conventions["weak_atomics"], op.name)))
        if not part.auxint:
            return Const(BOOL, isinstance(part, Build))
        return Binary(BOOL, "==", part.auxint, Const(op.auxint.type, 0))

    for build in rule.builds():
        if (weak := is_weak(build)) != NEVER:
            test: Expr = Unary(BOOL, "!", weak)
            for node in rule.pattern.walk():
                test = Binary(BOOL, "||", test, is_weak(node))
            fault = f"the new `{build.op}` orders memory less than the match does"
            yield Condition(test, fault)


def _stays_a_pointer(old: Expr | None, new: Expr) -> Expr:
    """`old` is None for a type that may be any."""
    stays: Expr = Builtin(BOOL, "IsPtr", (new,))
    if not old:
        return stays
    return Binary(BOOL, "||", Unary(BOOL, "!", Builtin(BOOL, "IsPtr", (old,))), stays)


def _pointers(rule: Rule) -> Iterator[Condition]:
    """The collector finds pointers by their types, and a store's type gives it its barrier."""
    root = rule.result
    if (
        isinstance(root, Build)
        and isinstance(root.type, Const)
        and root.op is rule.pattern.op
        and root.op.takes_memory
    ):
        fault = "it may hide a pointer from the collector, under another type"
        yield Condition(_stays_a_pointer(_ROOT_TYPE, root.type), fault)
    for build in rule.builds():
        if not (build.aux and build.aux.type is types.TYPE and build.args[1:]):
            continue
        for node in rule.pattern.walk():
            stored = node.op is build.op and Var(types.VALUE, node.args[1].name or "")
            if stored == build.args[1] and node.aux != build.aux:
                fault = f"the new `{build.op}` may write a pointer with no barrier"
                yield Condition(_stays_a_pointer(node.aux, build.aux), fault)


def _has_64_bits(op: OpDecl, place: int | None) -> bool:
    """Whether an operand, or with None the result, is a 64-bit integer on every machine."""
    slots = (i.result if place is None else i.operands[place] for i in op.instances)
    return bool(op.target) and all(
        "64" in op.name
        and isinstance(slot.type, types.IntType)
        and slot.type.bits == 64
        for slot in slots
    )


def _pointer_width(rule: Rule, model: Model) -> Iterator[Condition]:
    """A pointer has 64 bits in the model, but 32 on some machines."""

    def is_pointer(op: OpDecl, place: int | None) -> bool:
        slots = (i.result if place is None else i.operands[place] for i in op.instances)
        return op.name in model.conventions["pointer_sized"] and all(
            getattr(slot.type, "bits", 0) == 64 for slot in slots
        )

    def is_mixed(parts: list[Pattern | Build]) -> bool:
        """Whether some value is both a pointer and a 64-bit integer."""
        roles: dict[object, list[tuple[OpDecl, int | None]]] = {}
        for part in parts:
            own = ROOT_VALUE if part is rule.result else getattr(part, "name", part)
            roles.setdefault(own, []).append((part.op, None))
            for place, arg in enumerate(part.args if not part.op.variadic else ()):
                if name := getattr(arg, "name", arg):
                    roles.setdefault(name, []).append((part.op, place))
        return any(
            any(is_pointer(*role) for role in each)
            and any(_has_64_bits(*role) for role in each)
            for each in roles.values()
        )

    if is_mixed(rule.parts()) and not is_mixed(list(rule.pattern.walk())):
        size = model.target.scope.constants["config.PtrSize"]
        test = Binary(BOOL, "==", size, Const(size.type, 8))
        yield Condition(test, "it takes a pointer to have 64 bits")


def _spill_slots(rule: Rule) -> Iterator[Condition]:
    """A spill saves only as many bytes as a value's type has."""
    for build in rule.builds():
        if not isinstance(build.type, Const) or build.type.value.size >= 8:
            continue
        fault = f"a spill would cut the new `{build.op}` down to its type"
        made = {instance.result.type for instance in build.op.instances}
        if made == {types.FLOAT64}:
            yield Condition(NEVER, fault)
        elif build is rule.result and isinstance(made.pop(), types.IntType):
            old = Builtin(types.INT64, "Size", (_ROOT_TYPE,))
            new = Const(types.INT64, build.type.value.size)
            yield Condition(Binary(BOOL, "<=", old, new), fault)


def _lowered(rule: Rule, model: Model) -> Iterator[Condition]:
    generic, stays = model.ops.tables[0].ops, model.conventions["never_lowered"]
    for build in rule.builds():
        if build.op.target and build.op.name in generic.keys() - stays:
            yield Condition(NEVER, f"no later pass lowers the new `{build.op}`")
