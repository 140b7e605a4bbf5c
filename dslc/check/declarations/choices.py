"""The choices of an op's type variables, which a value's types must tell apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product
from math import prod

from dslc import limits
from dslc.check.declarations.clauses import Clauses, check_distinct
from dslc.check.declarations.types import is_any_width, members
from dslc.check.scope import ANY_WIDTH, Scope, TypeVariables
from dslc.model.declarations import Instance, Slot
from dslc.model.expressions import Builtin, Expr, Var, children
from dslc.model.generics import width_name, width_variable
from dslc.model.types import IntType, generic
from dslc.ssa import kinds
from dslc.ssa.kinds import Kind
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake
from dslc.syntax.tree import Span


def type_choices(scope: Scope, clauses: Clauses) -> list[TypeVariables]:
    """Each way to fill in the variables of `where`. An integer of any width is one choice."""
    wheres = clauses.by_keyword.get("where", [])
    names = [where.value for where in wheres if isinstance(where.value, tree.Name)]
    check_distinct(names, scope.types)
    choices = [members(scope, where.choices) for where in wheres]
    if prod(map(len, choices)) > limits.INSTANCES:
        message = f"more than the limit of {limits.INSTANCES} choices of types"
        raise Mistake("limit", wheres[0].span, message, "use fewer variables")

    def slot(variable: str, choice: tree.Name) -> Slot:
        if not is_any_width(scope, choice):
            return scope.slot(choice.text, choice, {})
        width = width_variable(width_name(variable))
        of = generic(width, ANY_WIDTH[choice.text], variable)
        return Slot(choice.text, kinds.any_integer(width.name), of)

    slots = (
        _split_by_sign([slot(name.text, choice) for choice in each])
        for name, each in zip(names, choices, strict=True)
    )
    return [
        {name.text: slot for name, slot in zip(names, choice, strict=True)}
        for choice in product(*slots)
    ]


def width_variables(choice: TypeVariables) -> tuple[str, ...]:
    return tuple(slot.kind.variable for slot in choice.values() if slot.kind.variable)


def _split_by_sign(choices: Sequence[Slot]) -> list[Slot]:
    """Where both signs of a width are choices, each holds only types of its own sign."""

    def split(slot: Slot) -> Slot:
        of = slot.type
        has_twin = any(c.kind == slot.kind and c.type is not of for c in choices)
        if has_twin and isinstance(of, IntType) and slot.kind in kinds.BASIC:
            return replace(slot, kind=kinds.integer(of.bits, of.signed))
        return slot

    return list(map(split, choices))


def check_distinguishable(
    instances: Sequence[Instance], choices: Sequence[TypeVariables], span: Span
) -> None:
    """Refuse two instances that one value could have, unless they say the same."""
    heads = [
        (*(slot.kind for slot in (*i.operands, i.result)), *filter(None, [i.aux_kind]))
        for i in instances
    ]
    for a, b in combinations(range(len(instances)), 2):
        first, second = instances[a], instances[b]
        if all(map(_overlap, heads[a], heads[b])) and (
            (first.meaning, first.requires) != (second.meaning, second.requires)
        ):
            name = next(n for n in choices[a] if choices[a][n] != choices[b][n])
            one, other = choices[a][name].name, choices[b][name].name
            message = (
                f"a value's types do not tell whether `{name}` is {one} or {other}"
            )
            raise Mistake("type", span, message, "declare an op for each")


def _overlap(first: Kind, second: Kind) -> bool:
    if first.parts:
        return all(map(_overlap, first.parts, second.parts))
    return not first.types.isdisjoint(second.types)


def reads_operand_width(instances: Sequence[Instance]) -> bool:
    """Whether the width of an operand, and nothing else, chooses between two meanings."""
    for first, second in combinations(instances, 2):
        if (first.result.kind, first.aux_kind) == (second.result.kind, second.aux_kind):
            pairs = zip(first.operands, second.operands, strict=True)
            names = {mine.name for mine, theirs in pairs if mine.kind != theirs.kind}
            if any(_reads_whole(expr, names) for expr in first.code):
                return True
    return False


def _reads_whole(expr: Expr, names: set[str]) -> bool:
    """A rotation's count is not read whole: its low byte is enough."""
    match expr:
        case Var(name=name):
            return name in names
        case Builtin(name="rotl", args=[word, Var()]):
            return _reads_whole(word, names)
    return any(_reads_whole(child, names) for child in children(expr))
