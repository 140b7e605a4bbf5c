"""The choices of an op's type variables, which a value's types must tell apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from dslc.check.scope import TypeVariables
from dslc.model.declarations import Instance, Slot
from dslc.model.expressions import Builtin, Expr, Var, children
from dslc.model.types import IntType
from dslc.ssa import kinds
from dslc.ssa.kinds import Kind
from dslc.syntax.mistake import Mistake
from dslc.syntax.tree import Span


def split_by_sign(choices: Sequence[Slot]) -> list[Slot]:
    """Where both signs of a width are choices, each holds only types of its own sign."""

    def split(slot: Slot) -> Slot:
        of = slot.type
        has_twin = any(c.kind == slot.kind and c.type is not of for c in choices)
        if has_twin and isinstance(of, IntType):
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
            code = filter(None, (first.meaning, *first.requires))
            if any(_reads_whole(expr, names) for expr in code):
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
