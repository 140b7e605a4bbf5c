"""Checks `op` and `block`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from dslc.check.declarations.choices import (
    check_distinguishable,
    reads_operand_width,
    type_choices,
    width_variables,
)
from dslc.check.declarations.clauses import Clauses, check_distinct
from dslc.check.declarations.laziness import read_lazily
from dslc.check.declarations.one_memory import check_one_memory
from dslc.check.declarations.panics import plainly_panics
from dslc.check.declarations.payloads import payload
from dslc.check.declarations.status import status_attributes
from dslc.check.expressions import constants
from dslc.check.expressions.checker import IN_MEANING, IN_REQUIRES, Checker
from dslc.check.scope import Scope, TypeVariables
from dslc.model import types
from dslc.model.declarations import Instance, OpDecl, Slot, Written, poison_flag
from dslc.model.expressions import Const, Expr, Field, Var, traits, variables
from dslc.model.generics import width_name
from dslc.model.rules import ROOT_VALUE
from dslc.model.types import ExprType
from dslc.ssa import kinds
from dslc.ssa import types as ssa_types
from dslc.syntax import tree
from dslc.syntax.items import Item
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import show

ATTRIBUTES = frozenset(
    {"commutative", "costly", "effect", "faults", "carry", "survives", "lazy"}
)
_CLAUSES = ATTRIBUTES | {
    "where",
    "requires",
    "encodes",
    "permits",
    "asm",
    "overwrites",
    "reads",
}
_IN_INVARIANT = IN_REQUIRES - {"contents"}


class _Head:
    """The parts between an op's name and its closing bracket."""

    def __init__(
        self, scope: Scope, syntax: tree.OpDeclaration, choices: list[TypeVariables]
    ) -> None:
        fields = [item for item in syntax.head if isinstance(item, tree.Field)]
        groups = [item for item in syntax.head if isinstance(item, tree.NamedFields)]
        named = [field for group in groups for field in group.fields]
        check_distinct(field.name for field in (*fields, *named) if field.type)
        self.operands = [field for field in fields if field.kind == "operand"]
        single: dict[str, tree.Attribute | tree.Field | tree.NamedFields] = {}
        for item in syntax.head:
            if (
                item.kind != "operand"
                and single.setdefault(item.kind, item) is not item
            ):
                message = f"an op has only one {item.kind}"
                raise Mistake(
                    "aux-doubled",
                    item.span,
                    message,
                    "write several as `{a:int64, b:bool}`",
                )
        for field, following in pairwise(self.operands):
            if field.mark and not field.mark == following.mark == "?":
                message = (
                    "only the last operand may repeat, or the last ones be optional"
                )
                raise Mistake("arity", field.span, message, "move it to the end")
        self.variadic = bool(self.operands and self.operands[-1].mark)
        self.optional = sum(field.mark == "?" for field in self.operands)
        self.payloads = {
            kind: payload(scope, item, choices)
            for kind, item in single.items()
            if not isinstance(item, tree.Attribute)
        }
        self.aux_variable = next((f.name for f in fields if f.type is None), None)
        default = single.get("type")
        self.default = default.value if isinstance(default, tree.Attribute) else None


def declare_op(scope: Scope, syntax: tree.OpDeclaration, item: Item) -> None:
    allowed = _CLAUSES | {"invariant"} if scope.dialect.op_invariants else _CLAUSES
    clauses = Clauses(syntax.clauses, allowed)
    choices = type_choices(scope, clauses)
    head, successors = _Head(scope, syntax, choices), _successors(syntax)
    every = {_instance(scope, syntax, head, clauses, c): c for c in choices}
    never = Const(types.BOOL, False)
    instances = tuple(i for i in every if never not in i.requires) or tuple(every)
    choices = [every[instance] for instance in instances]
    if wheres := clauses.by_keyword.get("where"):
        check_distinguishable(instances, choices, wheres[0].span)
    asm = clauses.value("asm")
    if asm and not isinstance(asm, tree.String):
        raise Mistake("type", asm.span, "`asm` takes a string", "put it in quotes")
    status = status_attributes(clauses, instances)

    def written(keyword: str) -> str:
        values = (clause.value for clause in clauses.by_keyword.get(keyword, ()))
        texts = (item.text[slice(*value.span)] for value in values if value)
        return "`, `".join(" ".join(text.split()) for text in texts)

    meanings = [instance.meaning for instance in instances if instance.meaning]
    derived = {
        "sized": reads_operand_width(instances),
        "generic": any(instance.variables for instance in instances),
        "poisons": "lazy" in clauses.by_keyword or "poison" in traits(*meanings),
    }
    parts = [*(field.type for field in head.operands if field.type), syntax.result]
    op = OpDecl(
        syntax.name.text,
        scope.target,
        instances,
        head.payloads.get("auxint"),
        head.payloads.get("aux"),
        _default_type(scope, head, instances),
        successors,
        head.variadic,
        ATTRIBUTES.intersection(clauses.by_keyword)
        | status
        | set(filter(derived.get, derived)),
        successors is None and any(map(plainly_panics, instances)),
        constants.string(asm) if isinstance(asm, tree.String) else None,
        item,
        written("requires"),
        written("invariant"),
        head.optional,
        tuple(_written(part, choices[0]) for part in parts) if wheres else (),
    )
    _check_widths(op, head, syntax.span)
    if derived["poisons"] and (
        op.is_block or op.takes_memory or op.gives_memory or not op.is_pure
    ):
        message = "only a pure op without memory can give poison, or be `lazy`"
        raise Mistake("misplaced", syntax.span, message, "split it into two ops")
    scope.has_generics |= op.is_generic
    if op.commutative and not all(_can_swap(i, op) for i in instances):
        message = "a commutative op needs two first operands of one kind"
        span = clauses.by_keyword["commutative"][0].span
        raise Mistake("clause", span, message, "remove `commutative`")
    (scope.blocks if op.is_block else scope.ops)[op.name] = op


def _can_swap(instance: Instance, op: OpDecl) -> bool:
    first = [slot.kind for slot in instance.operands] * (1 + op.variadic)
    if op.optional:
        first = first[: op.required]
    return len(first) >= 2 and first[0] == first[1]


def _written(syntax: tree.Expr, variables: TypeVariables) -> Written:
    if isinstance(syntax, tree.Group):
        return tuple(_written(part, variables) for part in syntax.parts)
    return width_name(show(syntax)) if show(syntax) in variables else None


def _check_widths(op: OpDecl, head: _Head, span: tree.Span) -> None:
    """A value's own types must tell each width."""
    for instance in op.instances:
        shown = [
            slot.kind for slot in (*instance.operands[: op.required], instance.result)
        ]
        for kind in shown:
            shown += kind.parts
        hidden = set(instance.variables) - {kind.variable for kind in shown}
        if hidden or (instance.aux_kind and instance.aux_kind.variable):
            message = (
                "an integer of any width takes its width from an operand or the result"
            )
            raise Mistake("type", span, message, "use its variable for one of those")


def _successors(syntax: tree.OpDeclaration) -> int | None:
    if not isinstance(syntax.result, tree.Number):
        return None
    if syntax.result.text not in ("0", "1", "2"):
        message = "a block has 0, 1 or 2 successors"
        raise Mistake("successors", syntax.result.span, message, "write one of those")
    return int(syntax.result.text)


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
    names = {each.name: each.type for each in head.payloads.values()}
    for field, slot in zip(head.operands, operands, strict=True):
        names[slot.name] = types.list_of(slot.type) if field.mark else slot.type
    aliases: dict[str, Expr] = {}
    if (aux := head.payloads.get("aux")) and isinstance(aux.type, types.RecordType):
        for i, (name, of) in enumerate(aux.type.fields.items() if aux.named else ()):
            aliases[name] = Field(of, Var(aux.type, aux.name), i)
    lazy = [slot.name for slot in operands] if "lazy" in clauses.by_keyword else []

    def checker(forbidden: frozenset[str], **more: ExprType) -> Checker:
        known = names | {name: alias.type for name, alias in aliases.items()} | more
        known |= {poison_flag(name): types.BOOL for name in lazy}
        return Checker(scope, known, forbidden, choice, aliases)

    requires = clauses.tests("requires", checker(IN_REQUIRES))
    for test in requires:
        if "option" in traits(test) and variables(test) & {s.name for s in operands}:
            message = "one part of `requires` reads both an option and an operand"
            span = clauses.by_keyword["requires"][0].span
            raise Mistake("misplaced", span, message, "test them apart, joined by `&&`")
    encodes = clauses.tests("encodes", checker(IN_REQUIRES))
    meaning = None
    if syntax.body:
        meaning = checker(IN_MEANING).expect(syntax.body, result.type, "the meaning")
        check_one_memory(meaning, syntax.body.span)
    if lazy:
        requires = tuple(read_lazily(test, lazy) for test in requires)
        meaning = meaning and read_lazily(meaning, lazy)
    with_value = checker(_IN_INVARIANT, **{ROOT_VALUE: types.VALUE})
    return Instance(
        tuple(operands),
        result,
        aux_kind,
        requires,
        encodes,
        meaning,
        clauses.tests("invariant", with_value),
        width_variables(choice),
        permits=tuple(_permits(clauses, aliases)),
    )


def _permits(clauses: Clauses, flags: dict[str, Expr]) -> Iterator[tuple[str, Expr]]:
    for clause in clauses.by_keyword.get("permits", ()):
        written = tree.walk(clause.value)
        for part in (each for each in written if getattr(each, "operator", "") != "||"):
            flag = flags.get(show(part))
            if not (flag and flag.type is types.BOOL):
                message = "`permits` takes named attributes that are bools"
                raise Mistake("type", part.span, message, "write `permits a || b`")
            yield show(part), flag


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
    return only_type(slot.kind) or (ssa_types.BASIC | ssa_types.EXTRA)[slot.type.name]
