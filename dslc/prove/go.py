"""Where Go's compiler asks less of a rule than dslc does."""

from __future__ import annotations

from collections.abc import Iterable

import z3

from dslc.model import types
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Builtin, Const, Expr, Var, traits, walk
from dslc.model.rules import ROOT_VALUE, Rule
from dslc.prove.nodes import Node
from dslc.prove.terms import Bits, number


def fuses(rule: Rule) -> bool:
    """Whether the result has a fused multiply-add, and the match has none."""

    def has_fma(ops: Iterable[OpDecl]) -> bool:
        meanings = (instance.meaning for op in ops for instance in op.instances)
        return "fma" in traits(*filter(None, meanings))

    matched = (node.op for node in rule.pattern.walk())
    return has_fma(build.op for build in rule.builds()) and not has_fma(matched)


def is_narrowed(rule: Rule, root: Node) -> bool:
    """Whether the rule tests the type of a root that is an integer register."""
    if not (root.slot.kind.register and isinstance(root.slot.type, types.IntType)):
        return False
    written = rule.pattern.type
    own: list[Expr | None] = [
        written,
        Builtin(types.TYPE, "Type", (Var(types.VALUE, ROOT_VALUE),)),
    ]
    tested = walk(*(condition.test for condition in rule.conditions))
    return isinstance(written, Const) or any(expr in own for expr in tested)


def within_type(root: Node, register: Bits) -> Bits:
    """The bits of a register that the root's type covers."""
    return register & z3.LShR(number(-1, 64), 64 - 8 * root.type.size())
