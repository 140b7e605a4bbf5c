"""Checks an op's auxint, its aux and its named attributes."""

from __future__ import annotations

from dslc.check.expressions.checker import IN_CONSTANT, Checker
from dslc.check.scope import Scope, TypeVariables
from dslc.model import types
from dslc.model.declarations import PayloadDecl
from dslc.model.expressions import Const, Construct, Expr, walk
from dslc.model.types import ExprType, GenericInt, RecordType
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake

_NO_PAYLOAD = (types.MEM, types.VOID, types.VALUE, types.BLOCK)


def payload(
    scope: Scope, field: tree.Field | tree.NamedFields, choices: list[TypeVariables]
) -> PayloadDecl:
    if isinstance(field, tree.NamedFields):
        return _attributes(scope, field, choices)
    if field.type is None:
        return PayloadDecl(f"%{field.name.text}", types.TYPE)
    of, *others = dict.fromkeys(scope.type(field.type, choice) for choice in choices)
    if others:
        message = "a payload has one type, or is an integer of any width"
        raise Mistake("aux-type", field.type.span, message, "declare an op for each")
    if not (isinstance(of, GenericInt) or _is_payload(of)):
        hint = "use a number of up to 64 bits, or a bigint, bool, string, list, record, enum or `type`"
        raise Mistake("aux-type", field.type.span, f"a payload cannot be {of}", hint)
    numeric = of is types.BOOL or isinstance(of, types.IntType | types.FloatType)
    nilable = of is types.SYM or isinstance(of, types.OpaqueType)
    if field.mark and not (numeric if field.kind == "auxint" else nilable):
        message = f"an {field.kind} of type {of} cannot be optional"
        hint = "a missing auxint is zero, and a missing aux is nil"
        raise Mistake("aux-type", field.span, message, hint)
    return PayloadDecl(field.name.text, of, bool(field.mark))


def _is_payload(of: ExprType) -> bool:
    def is_barred(part: ExprType) -> bool:
        wide = getattr(part, "bits", 0) > 64
        return wide or part in _NO_PAYLOAD or isinstance(part, GenericInt)

    return not types.contains(of, is_barred)


def _attributes(
    scope: Scope, written: tree.NamedFields, choices: list[TypeVariables]
) -> PayloadDecl:
    fields: dict[str, ExprType] = {}
    defaults: list[tuple[str, Expr]] = []
    for field in written.fields:
        name = field.name.text
        if field.type is None or field.mark:
            hint = f"write `{name}:type`, or `{name}:type = default`"
            message = "a named attribute has a type, and perhaps a default"
            raise Mistake("aux-type", field.span, message, hint)
        fields[name] = payload(scope, field, choices).type
        if isinstance(fields[name], GenericInt):
            message = "a named attribute cannot be of any width"
            raise Mistake(
                "aux-type", field.span, message, f"make it the auxint: `[{name}:…]`"
            )
        if field.default:
            checker = Checker(scope, {}, IN_CONSTANT)
            value = checker.expect(field.default, fields[name], "the default")
            if not all(isinstance(part, Const | Construct) for part in walk(value)):
                span = field.default.span
                raise Mistake("type", span, "this is not a constant", "write one out")
            defaults.append((name, value))
    record = _record_of(scope, fields)
    return PayloadDecl("%attributes", record, defaults=tuple(defaults))


def _record_of(scope: Scope, fields: dict[str, ExprType]) -> ExprType:
    """Ops with the same attributes share a type, so a rule can pass them on whole."""
    key = f"{{{', '.join(f'{name}:{of}' for name, of in fields.items())}}}"
    if key not in scope.types:
        name = f"_{'_'.join(fields)}"[:60]
        taken = {of.name for of in scope.types.values()}
        while name in taken or ("type", name) in scope.origins:
            name += "_"
        scope.types[key] = RecordType(name, scope.target, fields, None, False, (), True)
    return scope.types[key]
