"""Go lets a rule that tests its root's type change the bits above that type."""

from __future__ import annotations

import z3

from dslc.model import types
from dslc.model.expressions import Builtin, Const, Expr, Var, walk
from dslc.model.rules import ROOT_VALUE, Rule
from dslc.prove.nodes import Node
from dslc.smt.terms import Bits, number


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
