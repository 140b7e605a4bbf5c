"""Checks `op` and `block`."""

from __future__ import annotations

from itertools import product
from math import prod

from dslc import limits
from dslc.check.declarations.choices import (
    check_distinguishable,
    reads_operand_width,
    split_by_sign,
)
from dslc.check.declarations.clauses import Clauses, check_distinct
from dslc.check.declarations.one_memory import check_one_memory
from dslc.check.declarations.panics import plainly_panics
from dslc.check.declarations.status import status_attributes
from dslc.check.declarations.types import members
from dslc.check.expressions import constants
from dslc.check.expressions.checker import IN_MEANING, IN_REQUIRES, Checker
from dslc.check.scope import Scope, TypeVariables
from dslc.model import types
from dslc.model.declarations import Instance, OpDecl, PayloadDecl, Slot
from dslc.model.expressions import traits, variables
from dslc.model.rules import ROOT_VALUE
from dslc.model.types import ExprType
from dslc.ssa import kinds
from dslc.ssa import types as ssa_types
from dslc.syntax import tree
from dslc.syntax.items import Item
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import show

ATTRIBUTES = frozenset({"commutative", "effect", "faults", "carry", "survives"})
_CLAUSES = ATTRIBUTES | {"where", "requires", "encodes", "asm", "overwrites", "reads"}
_IN_INVARIANT = IN_REQUIRES - {"contents"}
_NO_PAYLOAD = (types.MEM, types.VOID, types.VALUE, types.BLOCK, types.BIGINT)


class _Head:
    """The parts between an op's name and its closing bracket."""

    def __init__(self, scope: Scope, syntax: tree.OpDeclaration) -> None:
        fields = [item for item in syntax.head if isinstance(item, tree.Field)]
        check_distinct(field.name for field in fields if field.type)
        self.operands = [field for field in fields if field.kind == "operand"]
        single: dict[str, tree.Attribute | tree.Field] = {}
        for item in syntax.head:
            if (
                item.kind != "operand"
                and single.setdefault(item.kind, item) is not item
            ):
                message = f"an op has only one {item.kind}"
                raise Mistake(
                    "aux-doubled", item.span, message, "a record can hold more"
                )
        for field in self.operands[:-1]:
            if field.mark:
                message = "only the last operand may repeat"
                raise Mistake("arity", field.span, message, "move it to the end")
        self.variadic = bool(self.operands and self.operands[-1].mark)
        self.payloads = {
            f.kind: _payload(scope, f) for f in fields if f.kind != "operand"
        }
        self.aux_variable = next((f.name for f in fields if f.type is None), None)
        default = single.get("type")
        self.default = default.value if isinstance(default, tree.Attribute) else None


def declare_op(scope: Scope, syntax: tree.OpDeclaration, item: Item) -> None:
    allowed = _CLAUSES | {"invariant"} if scope.dialect.op_invariants else _CLAUSES
    head, clauses = _Head(scope, syntax), Clauses(syntax.clauses, allowed)
    successors = _successors(syntax)
    choices = _type_choices(scope, clauses)
    instances = tuple(_instance(scope, syntax, head, clauses, c) for c in choices)
    if wheres := clauses.by_keyword.get("where"):
        check_distinguishable(instances, choices, wheres[0].span)
    asm = clauses.value("asm")
    if asm and not isinstance(asm, tree.String):
        raise Mistake("type", asm.span, "`asm` takes a string", "put it in quotes")
    sized = {"sized"} if reads_operand_width(instances) else set()
    status = status_attributes(clauses, instances)

    def written(keyword: str) -> str:
        values = (clause.value for clause in clauses.by_keyword.get(keyword, ()))
        texts = (item.text[slice(*value.span)] for value in values if value)
        return "`, `".join(" ".join(text.split()) for text in texts)

    op = OpDecl(
        syntax.name.text,
        scope.target,
        instances,
        head.payloads.get("auxint"),
        head.payloads.get("aux"),
        _default_type(scope, head, instances),
        successors,
        head.variadic,
        ATTRIBUTES.intersection(clauses.by_keyword) | sized | status,
        successors is None and any(map(plainly_panics, instances)),
        constants.string(asm) if isinstance(asm, tree.String) else None,
        item,
        written("requires"),
        written("invariant"),
    )
    if op.commutative and not all(_can_swap(i, op.variadic) for i in instances):
        message = "a commutative op needs two first operands of one kind"
        span = clauses.by_keyword["commutative"][0].span
        raise Mistake("clause", span, message, "remove `commutative`")
    (scope.blocks if op.is_block else scope.ops)[op.name] = op


def _can_swap(instance: Instance, variadic: bool) -> bool:
    first = [slot.kind for slot in instance.operands] * (1 + variadic)
    return len(first) >= 2 and first[0] == first[1]


def _successors(syntax: tree.OpDeclaration) -> int | None:
    if not isinstance(syntax.result, tree.Number):
        return None
    if syntax.result.text not in ("0", "1", "2"):
        message = "a block has 0, 1 or 2 successors"
        raise Mistake("successors", syntax.result.span, message, "write one of those")
    return int(syntax.result.text)


def _payload(scope: Scope, field: tree.Field) -> PayloadDecl:
    if field.type is None:
        return PayloadDecl(f"%{field.name.text}", types.TYPE)
    of = scope.type(field.type)
    if not _is_payload(of):
        hint = (
            "use a number of up to 64 bits, or a bool, string, record, enum or `type`"
        )
        raise Mistake("aux-type", field.type.span, f"a payload cannot be {of}", hint)
    numeric = of is types.BOOL or isinstance(of, types.IntType | types.FloatType)
    nilable = of is types.SYM or isinstance(of, types.OpaqueType)
    if field.mark and not (numeric if field.kind == "auxint" else nilable):
        message = f"an {field.kind} of type {of} cannot be optional"
        hint = "a missing auxint is zero, and a missing aux is nil"
        raise Mistake("aux-type", field.span, message, hint)
    return PayloadDecl(field.name.text, of, bool(field.mark))


def _is_payload(of: ExprType) -> bool:
    if isinstance(of, types.RecordType):
        return all(map(_is_payload, of.fields.values()))
    if isinstance(of, types.TupleType):
        return all(map(_is_payload, of.parts))
    return of not in _NO_PAYLOAD and getattr(of, "bits", 0) <= 64


def _type_choices(scope: Scope, clauses: Clauses) -> list[TypeVariables]:
    wheres = clauses.by_keyword.get("where", [])
    names = [where.value for where in wheres if isinstance(where.value, tree.Name)]
    check_distinct(names, scope.types)
    choices = [members(scope, where.choices) for where in wheres]
    if prod(map(len, choices)) > limits.INSTANCES:
        message = f"more than the limit of {limits.INSTANCES} choices of types"
        raise Mistake("limit", wheres[0].span, message, "use fewer variables")
    slots = (split_by_sign([scope.slots[of.text] for of in each]) for each in choices)
    return [
        {name.text: slot for name, slot in zip(names, choice, strict=True)}
        for choice in product(*slots)
    ]


def _instance(
    scope: Scope,
    syntax: tree.OpDeclaration,
    head: _Head,
    clauses: Clauses,
    choice: TypeVariables,
) -> Instance:
    operands = [
        scope.slot(f.name.text, f.type, choice) for f in head.operands if f.type
    ]
    if isinstance(syntax.result, tree.Number):
        result = Slot("out", kinds.VOID, types.BOOL)
    else:
        result = scope.slot("out", syntax.result, choice)
    for kind in (tuple(slot.kind for slot in operands), result.kind.parts):
        if kinds.MEM in kind[:-1]:
            message = "memory must be the last operand, and the last part of a tuple"
            raise Mistake("type", syntax.span, message, "move it to the end")
    aux_kind = None
    if head.aux_variable:
        if head.aux_variable.text not in choice:
            message = f"`{head.aux_variable.text}` needs a type, or a `where`"
            raise Mistake(
                "aux-type", head.aux_variable.span, message, "write {name:type}"
            )
        aux_kind = choice[head.aux_variable.text].kind
    payloads = {payload.name: payload.type for payload in head.payloads.values()}
    names = payloads | {slot.name: slot.type for slot in operands}
    if head.variadic:
        names[operands[-1].name] = types.list_of(operands[-1].type)
    requires = clauses.tests("requires", Checker(scope, names, IN_REQUIRES, choice))
    for test in requires:
        if "option" in traits(test) and variables(test) & {s.name for s in operands}:
            message = "one part of `requires` reads both an option and an operand"
            span = clauses.by_keyword["requires"][0].span
            raise Mistake("misplaced", span, message, "test them apart, joined by `&&`")
    encodes = clauses.tests("encodes", Checker(scope, names, IN_REQUIRES, choice))
    meaning = None
    if syntax.body:
        checker = Checker(scope, names, IN_MEANING, choice)
        meaning = checker.expect(syntax.body, result.type, "the meaning")
        check_one_memory(meaning, syntax.body.span)
    with_value = Checker(
        scope, names | {ROOT_VALUE: types.VALUE}, _IN_INVARIANT, choice
    )
    invariants = clauses.tests("invariant", with_value)
    return Instance(
        tuple(operands), result, aux_kind, requires, encodes, meaning, invariants
    )


def _default_type(
    scope: Scope, head: _Head, instances: tuple[Instance, ...]
) -> ssa_types.Type | None:
    results = {instance.result.kind for instance in instances}
    if head.default is None:
        return only_type(*results) if len(results) == 1 else None
    default = _ssa_type(scope, head.default)
    if not any(kind.holds(default) for kind in results):
        message = f"this op's result cannot have the type {default}"
        hint = f"it is {' or '.join(sorted(map(str, results)))}"
        raise Mistake("type", head.default.span, message, hint)
    return default


def only_type(kind: kinds.Kind) -> ssa_types.Type | None:
    """The type of every value of this kind, if they all have one type."""
    if kind.parts:
        parts = list(filter(None, map(only_type, kind.parts)))
        return ssa_types.tuple_of(*parts) if len(parts) == len(kind.parts) else None
    return next(iter(kind.types)) if len(kind.types) == 1 else None


def some_type(kind: kinds.Kind) -> ssa_types.Type:
    """One of the widest types of this kind."""
    if kind.parts:
        return ssa_types.tuple_of(*map(some_type, kind.parts))
    return max(kind.types, key=lambda of: (of.size, of.name))


def _ssa_type(scope: Scope, syntax: tree.Expr) -> ssa_types.Type:
    if isinstance(syntax, tree.Group):
        return ssa_types.tuple_of(*(_ssa_type(scope, part) for part in syntax.parts))
    if basic := ssa_types.BASIC.get(show(syntax)):
        return basic
    slot = scope.slot("", syntax, {})
    return only_type(slot.kind) or ssa_types.BASIC[slot.type.name]
