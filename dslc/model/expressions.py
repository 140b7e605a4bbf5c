"""Typed expressions: the one tree that the emitter and the prover both walk."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from dslc.model.types import ExprType, GenericInt, IntType, ListType, is_integer

if TYPE_CHECKING:
    from dslc.model.declarations import Helper

COMPARISONS = frozenset({"==", "!=", "<", "<=", ">", ">="})
# The traits of an expression that can panic.
MAY_PANIC = frozenset(
    {"panic", "partial", "requires", "element", "range", "floordiv", "floormod"}
)


@dataclass(frozen=True, slots=True)
class Const:
    """A constant.

    `value` is an int in the type's range, a bool, a float's bit pattern, a string, an
    op's or an enum member's name, an `ssa.types.Type`, or None for nil.
    """

    type: ExprType
    value: Any


@dataclass(frozen=True, slots=True)
class Var:
    type: ExprType
    name: str


@dataclass(frozen=True, slots=True)
class Option:
    """`config.NAME`."""

    type: ExprType
    name: str


@dataclass(frozen=True, slots=True)
class Unary:
    """`-`, `^` or `!`."""

    type: ExprType
    operator: str
    operand: Expr


@dataclass(frozen=True, slots=True)
class Binary:
    """One of Go's operators. Both sides have one type, except in a shift."""

    type: ExprType
    operator: str
    left: Expr
    right: Expr


@dataclass(frozen=True, slots=True)
class Convert:
    """A conversion between numeric types, or from bool to an integer."""

    type: ExprType
    operand: Expr


@dataclass(frozen=True, slots=True)
class If:
    type: ExprType
    test: Expr
    then: Expr
    otherwise: Expr


@dataclass(frozen=True, slots=True)
class Let:
    type: ExprType
    name: str
    value: Expr
    body: Expr


@dataclass(frozen=True, slots=True)
class Call:
    type: ExprType
    helper: Helper
    args: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Builtin:
    """A built-in function, or an attribute of a value or a type.

    The name is as the language reference spells it: `clz`, `load`, `Uses`, `Size`.
    `x.Args[i]` is `Args(x, i)`, `load(T, m, p)` is `load(m, p)` of type T, and
    `undefined`, `poison` and `panic` have no arguments. `xs[i]` is `element(xs, i)`, and
    the width of a `Type` is `Bits`. Only dslc's own code uses `dominates(x, phi)`,
    `predecessor(b, i)`, `identical(a, b)` and `Rest(x, i)`, the operands from i on.
    """

    type: ExprType
    name: str
    args: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Construct:
    """A list, a tuple, or a record with its fields in their declared order."""

    type: ExprType
    args: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Field:
    """The field of a record, or the part of a tuple, at `index`."""

    type: ExprType
    operand: Expr
    index: int


@dataclass(frozen=True, slots=True)
class Comprehension:
    """`[body for name in source if test]`."""

    type: ExprType
    name: str
    source: Expr
    test: Expr
    body: Expr


Expr: TypeAlias = (
    Const | Var | Option | Unary | Binary | Convert | If | Let | Call | Builtin
    | Construct | Field | Comprehension
)  # fmt: skip


def children(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case Const() | Var() | Option():
            return ()
        case Binary():
            return expr.left, expr.right
        case Call() | Builtin() | Construct():
            return expr.args
        case If():
            return expr.test, expr.then, expr.otherwise
        case Let():
            return expr.value, expr.body
        case Comprehension():
            return expr.source, expr.test, expr.body
        case _:
            return (expr.operand,)


def with_children(expr: Expr, parts: Sequence[Expr], of: ExprType) -> Expr:
    """Return an expression like `expr`, with other children and the type `of`."""
    match expr:
        case Call() | Builtin() | Construct():
            return replace(expr, type=of, args=tuple(parts))
    names = _CHILDREN.get(type(expr), ["operand"])
    changes: dict[str, Any] = dict(zip(names, parts, strict=False))
    return replace(expr, type=of, **changes)


_CHILDREN: dict[type, Sequence[str]] = {
    Binary: ("left", "right"),
    If: ("test", "then", "otherwise"),
    Let: ("value", "body"),
    Comprehension: ("source", "test", "body"),
}


def walk(*roots: Expr) -> Iterator[Expr]:
    """Yield every subexpression. Calls are not followed into their helpers."""
    pending = list(roots)
    for expr in pending:
        yield expr
        pending += children(expr)


def variables(*roots: Expr) -> set[str]:
    """The names that the expressions read. `let` never shadows, so none is hidden."""
    names = set()
    for expr in walk(*roots):
        if type(expr) is Var:
            names.add(expr.name)
        if type(expr.type) is GenericInt:
            names |= variables(expr.type.width)
    return names


def traits(*roots: Expr) -> frozenset[str]:
    """What evaluating may involve, helpers included.

    The words are the names of built-ins, `option`, `extern`, `property`, `for`, `join` for a list that is put together, and
    `partial` for a division or a shift that can panic.
    """
    found: set[str] = set()
    for expr in walk(*roots):
        if isinstance(expr, Builtin):
            found.add(expr.name)
        elif isinstance(expr, Call):
            found |= expr.helper.traits
        elif isinstance(expr, Option):
            found.add("option")
        elif isinstance(expr, Comprehension):
            found.add("for")
        elif isinstance(expr, Binary | Construct) and isinstance(expr.type, ListType):
            found.add("join")
        elif isinstance(expr, Binary) and is_partial(expr):
            found.add("partial")
    return frozenset(found)


def is_partial(expr: Binary) -> bool:
    right = expr.right
    exact = isinstance(right, Const) and not isinstance(right.type, GenericInt)
    if exact or not is_integer(right.type):
        return False
    unsigned = isinstance(right.type, IntType) and not right.type.signed
    return expr.operator in ("/", "%") or (
        expr.operator in ("<<", ">>") and not unsigned
    )
