"""Checks `type`, `register`, `enum`, `record` and `flags`."""

from __future__ import annotations

from dslc import limits
from dslc.check.declarations.clauses import Clauses, check_distinct
from dslc.check.expressions.checker import IN_CONSTANT, Checker
from dslc.check.scope import ANY_WIDTH, Scope
from dslc.model import types
from dslc.model.declarations import Slot
from dslc.model.expressions import Const
from dslc.model.types import ExprType, RecordType
from dslc.ssa import kinds
from dslc.ssa import types as ssa_types
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import show

_REGISTERS = {"uint64": kinds.integer_register, "float64": kinds.float_register}


def declare_type(
    scope: Scope,
    declaration: (
        tree.TypeDeclaration | tree.Register | tree.Enum | tree.RecordDeclaration
    ),
) -> None:
    name = declaration.name.text
    match declaration:
        case tree.TypeDeclaration(choices=()):
            _add(scope, name, types.OpaqueType(name), kinds.opaque(name))
            if f"typ.{name}" not in scope.constants:
                scope.constants[f"typ.{name}"] = Const(
                    types.TYPE, ssa_types.opaque(name)
                )
        case tree.TypeDeclaration(choices=[only]) if not _is_set(scope, only):
            aliased, slot = scope.type(only), scope.slots.get(show(only))
            _check_depth(aliased, only.span)
            _add(scope, name, aliased, slot.kind if slot else None)
        case tree.TypeDeclaration():
            scope.type_sets[name] = members(scope, declaration.choices)
        case tree.Register():
            contents = scope.type(declaration.type)
            if contents.name not in _REGISTERS:
                message = f"a register cannot be {contents}"
                hint = "use uint64 or float64"
                raise Mistake("type", declaration.type.span, message, hint)
            _add(scope, name, contents, _REGISTERS[contents.name](name))
            scope.memo.pop("registers", None)
        case tree.Enum():
            enum = types.EnumType(name, tuple(m.text for m in declaration.members))
            _add(scope, name, enum)
            for member in (m for m in enum.members if m not in ("true", "false")):
                # Where two enums share a member, its context tells which is meant.
                shared = member in scope.constants
                scope.constants[member] = Const(
                    types.PENDING if shared else enum, member
                )
        case tree.RecordDeclaration():
            _record(scope, declaration)


def is_any_width(scope: Scope, choice: tree.Expr) -> bool:
    return show(choice) in ANY_WIDTH and ("type", show(choice)) not in scope.origins


def _is_set(scope: Scope, choice: tree.Expr) -> bool:
    return show(choice) in scope.type_sets or is_any_width(scope, choice)


def members(scope: Scope, choices: tuple[tree.Expr, ...]) -> tuple[tree.Name, ...]:
    """The types of `a | b`, with sets among them spelled out."""
    found: dict[str, tree.Name] = {}
    for choice in choices:
        name = show(choice)
        if name in scope.type_sets:
            found |= {member.text: member for member in scope.type_sets[name]}
        elif isinstance(choice, tree.Name):
            if not is_any_width(scope, choice):
                scope.slot(name, choice, {})
            found[name] = choice
        else:
            raise Mistake("type", choice.span, "this is not a type's name", "name one")
    return tuple(found.values())


def _add(scope: Scope, name: str, of: ExprType, kind: kinds.Kind | None = None) -> None:
    scope.types[name] = of
    if kind:
        scope.slots[name] = Slot(name, kind, of)


def _check_depth(of: ExprType, span: tree.Span) -> None:
    """Types are walked by recursion, and nesting can double their size at each level."""
    parts = [of]
    for part in parts:
        if isinstance(part, RecordType):
            parts += [*part.fields.values(), *filter(None, [part.base])]
        parts += [part.element] if isinstance(part, types.ListType) else []
        parts += part.parts if isinstance(part, types.TupleType) else ()
        if len(parts) > limits.TYPE_PARTS:
            message = f"this type has more than the limit of {limits.TYPE_PARTS} parts"
            raise Mistake("limit", span, message, "flatten it")


def _record(scope: Scope, declaration: tree.RecordDeclaration) -> None:
    name, is_flags = declaration.name.text, declaration.keyword == "flags"
    base = scope.type(declaration.base) if declaration.base else None
    if declaration.base and not (
        isinstance(base, RecordType) and base.is_flags and is_flags
    ):
        message, hint = (
            f"{name} cannot extend {base}",
            "only flags extend, and only flags",
        )
        raise Mistake("type", declaration.base.span, message, hint)
    base = base if isinstance(base, RecordType) else None
    fields = dict(base.fields) if base else {}
    check_distinct((field.name for field in declaration.fields), fields)
    fields |= {f.name.text: scope.type(f.type) for f in declaration.fields if f.type}
    clauses = Clauses(declaration.clauses, ["invariant"] if is_flags else [])
    invariants = clauses.tests("invariant", Checker(scope, dict(fields), IN_CONSTANT))
    inherited = base.invariants if base else ()
    record = RecordType(
        name, scope.target, fields, base, is_flags, inherited + invariants
    )
    _check_depth(record, declaration.span)
    bases = (base.name, *scope.slots[base.name].kind.bases) if base else ()
    _add(scope, name, record, kinds.flags(name, *bases) if is_flags else None)
