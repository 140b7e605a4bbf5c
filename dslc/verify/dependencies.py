"""Finds the declarations that a rule depends on, directly or through others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TypeAlias

from dslc.graphs import reachable
from dslc.model import types
from dslc.model.declarations import Helper, OpDecl
from dslc.model.expressions import MAY_PANIC, Builtin, Call, Const, Expr, walk
from dslc.model.rules import Build, Pattern, Rule, swappable
from dslc.model.targets import TargetModel
from dslc.model.types import ExprType, ListType, RecordType


@dataclass(frozen=True, slots=True)
class Attributes:
    """An op's promises: that it commutes, is pure, and keeps its flags' invariant."""

    op: OpDecl


@dataclass(frozen=True, slots=True)
class PropertyFact:
    helper: Helper
    rule: Rule


@dataclass(frozen=True, slots=True)
class Default:
    """What a property says where no fact matches."""

    helper: Helper


@dataclass(frozen=True, slots=True)
class NamedOp:
    """An op that an expression compares with, as in `x.Op == Const64`."""

    op: OpDecl


# An op stands for its meaning, and a record type for its invariant.
Dependency: TypeAlias = (
    OpDecl | Attributes | Helper | PropertyFact | Default | NamedOp | RecordType
)


class Dependencies:
    def __init__(self, target: TargetModel) -> None:
        self._target = target
        self._direct = cache(lambda user: list(dict.fromkeys(self._uses(user))))
        self._reached = cache(lambda start: reachable([start], self._direct))
        self.of = cache(self._of)

    def _of(self, user: Rule | Dependency) -> list[Dependency]:
        """Return all that `user` depends on, in an order that is the same in every run."""
        reached = map(self._reached, self._direct(user))
        return list(dict.fromkeys(each for found in reached for each in found))

    def _uses(self, user: Rule | Dependency) -> Iterator[Dependency]:
        match user:
            case Rule():
                parts = user.parts()
                yield from (part.op for part in parts)
                yield from (Attributes(part.op) for part in swappable(user))
                yield from (Attributes(p.op) for p in parts if may_panic(p.op))
                yield from _invariants(t for part in parts for t in _open_types(part))
                yield from self._in_code(*user.expressions())
            case PropertyFact(helper, rule):
                yield from self._in_code(*helper.ensures)
                yield from self._uses(rule)
            case OpDecl():
                for instance in user.instances:
                    yield from self._in_code(*instance.code, *instance.invariants)
            case Attributes(op):
                yield op
                yield from _invariants(s.type for i in op.instances for s in i.operands)
            case Helper(depth=int()):
                yield Default(user)
                for target in self._target.lineage():
                    yield from (
                        PropertyFact(user, f) for f in target.facts.get(user.name, ())
                    )
            case Default(helper) | (Helper() as helper):
                yield from self._in_code(*helper.code, *helper.ensures)
            case RecordType():
                yield from self._in_code(*user.invariants)
                for op in self._target.scope.ops.values():
                    if any(types.assignable(made, user) for made in flags_made_by(op)):
                        yield Attributes(op)

    def _in_code(self, *code: Expr) -> Iterator[Dependency]:
        ops = self._target.scope.ops
        for expr in walk(*code):
            if isinstance(expr, Call):
                yield expr.helper
            elif isinstance(expr, Builtin) and expr.name == "contents":
                yield from _invariants([expr.type])
            elif isinstance(expr, Const) and expr.type is types.OP:
                yield from [NamedOp(ops[expr.value])] if expr.value in ops else ()


@lru_cache(maxsize=4096)
def may_panic(op: OpDecl) -> bool:
    """Whether the op passes for pure, but only a proof can show that it never panics."""
    return op.is_pure and not op.is_block and op.uses(*MAY_PANIC)


def flags_made_by(op: OpDecl) -> list[RecordType]:
    """The records with an invariant that the op gives."""
    return list(_invariants(instance.result.type for instance in op.instances))


def _open_types(part: Pattern | Build) -> Iterator[ExprType]:
    """The types of the operands that no declared op of the rule computes."""
    for instance in part.op.instances:
        for i, slot in enumerate(instance.operands):
            arg = part.args[i] if i < len(part.args) else None
            computed = isinstance(arg, Pattern | Build) and arg.op.target
            if not computed or isinstance(slot.type, ListType):
                yield slot.type


def _invariants(given: Iterable[ExprType]) -> Iterator[RecordType]:
    parts = (part for of in given for part in types.within(of))
    return (of for of in parts if isinstance(of, RecordType) and of.invariants)
