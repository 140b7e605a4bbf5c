"""The syntax tree of one item. A span holds offsets into that item's text.

These are named tuples, which are several times cheaper to make than frozen dataclasses.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

Span: TypeAlias = tuple[int, int]

KEYWORDS = (
    "op", "block", "func", "extern", "property", "fact", "const", "option", "type",
    "register", "enum", "record", "flags",
)  # fmt: skip
DECLARATION = re.compile(rf"(?:{'|'.join(KEYWORDS)})(?=[\s(]|$)")
STRING_OR_COMMENT = r'"(?:\\.|[^"\\\n])*"|//[^\n]*'

PRECEDENCE = {
    operator: level
    for level, operators in enumerate(
        ("||", "&&", "== != < <= > >=", "+ - | ^", "* / % << >> & &^"), start=1
    )
    for operator in operators.split()
}


class Name(NamedTuple):
    span: Span
    text: str


class Number(NamedTuple):
    span: Span
    text: str


class String(NamedTuple):
    span: Span
    text: str  # with its quotes


class Group(NamedTuple):
    """Parentheses: around one expression, or making a tuple of several."""

    span: Span
    parts: tuple[Expr, ...]


class Unary(NamedTuple):
    span: Span
    operator: str
    operand: Expr


class Binary(NamedTuple):
    span: Span
    operator: str
    left: Expr
    right: Expr


class Select(NamedTuple):
    span: Span
    operand: Expr
    field: Name


class Assertion(NamedTuple):
    """Go's `x.(T)`, which is read but has no meaning here."""

    span: Span
    operand: Expr
    type: Expr


class Call(NamedTuple):
    span: Span
    function: Expr
    args: tuple[Expr, ...]


class Index(NamedTuple):
    span: Span
    operand: Expr
    position: Expr


class Element(NamedTuple):
    span: Span
    key: Name | None
    value: Expr


class Composite(NamedTuple):
    span: Span
    type: Expr
    elements: tuple[Element, ...]


class If(NamedTuple):
    span: Span
    test: Expr
    then: Expr
    otherwise: Expr


class Let(NamedTuple):
    span: Span
    name: Name
    value: Expr
    body: Expr


class List(NamedTuple):
    span: Span
    parts: tuple[Expr, ...]


class ListOf(NamedTuple):
    """The type `[]T`."""

    span: Span
    element: Expr


class Comprehension(NamedTuple):
    span: Span
    body: Expr
    name: Name
    source: Expr
    test: Expr | None


class Named(NamedTuple):
    """What stands within `{name: value, …}`."""

    span: Span
    elements: tuple[Element, ...]


class Rest(NamedTuple):
    """`xs...` among operands."""

    span: Span
    operand: Expr


Expr: TypeAlias = (
    Name | Number | String | Group | Unary | Binary | Select | Assertion | Call | Index
    | Composite | If | Let | List | ListOf | Comprehension | Named | Rest
)  # fmt: skip
AttributeKind: TypeAlias = Literal["type", "auxint", "aux"]


class Attribute(NamedTuple):
    """`<type>`, `[auxint]` or `{aux}`."""

    span: Span
    kind: AttributeKind
    value: Expr


class Node(NamedTuple):
    """`name:(Op ...)`. The item `...` is a `Name`, as are `_` and `___`."""

    span: Span
    name: Name | None
    op: Name
    items: tuple[Node | Attribute | Expr, ...]
    ordered: bool = False  # `(Op! ...)`


class Rule(NamedTuple):
    span: Span
    spelling: Literal["clauses", "arrow"]
    pattern: Node | Expr
    condition: Expr | None
    block: Expr | None  # after `@`
    result: Node | Attribute | Expr  # an attribute is `{expr}`
    waiver: String | None


class Field(NamedTuple):
    """A name and its type: an operand, a payload, a parameter or a record's field."""

    span: Span
    kind: Literal["operand", "auxint", "aux", "field"]
    name: Name
    type: Expr | None  # None in `{T}`
    mark: str = ""  # "?" or "..."
    default: Expr | None = None


class NamedFields(NamedTuple):
    """`{name:type = default, …}` in an op's head."""

    span: Span
    kind: Literal["aux"]
    fields: tuple[Field, ...]


class Clause(NamedTuple):
    """`keyword value`, a bare attribute, or `where name: choices`."""

    span: Span
    keyword: Name
    value: Expr | None = None
    choices: tuple[Expr, ...] = ()


class OpDeclaration(NamedTuple):
    span: Span
    name: Name
    head: tuple[Attribute | Field | NamedFields, ...]
    result: Expr  # for a block kind, the `Number` of its successors
    clauses: tuple[Clause, ...]
    body: Expr | None


class FunctionDeclaration(NamedTuple):
    span: Span
    keyword: str  # "func", "extern func" or "property"
    name: Name
    params: tuple[Field, ...]
    result_name: Name | None
    result: Expr
    clauses: tuple[Clause, ...]
    body: Expr


class Fact(NamedTuple):
    span: Span
    name: Name
    pattern: Node
    condition: Expr | None
    body: Expr
    waiver: String | None


class Constant(NamedTuple):
    span: Span
    name: Name
    type: Expr | None
    body: Expr


class Option(NamedTuple):
    span: Span
    name: Name
    type: Expr
    values: tuple[Expr, ...]
    body: Expr


class TypeDeclaration(NamedTuple):
    span: Span
    name: Name
    choices: tuple[Expr, ...]  # none for an opaque type


class Register(NamedTuple):
    span: Span
    name: Name
    type: Expr


class Enum(NamedTuple):
    span: Span
    name: Name
    members: tuple[Name, ...]


class RecordDeclaration(NamedTuple):
    span: Span
    keyword: str  # "record" or "flags"
    name: Name
    base: Expr | None
    fields: tuple[Field, ...]
    clauses: tuple[Clause, ...]


Declaration: TypeAlias = (
    OpDeclaration | FunctionDeclaration | Fact | Constant | Option | TypeDeclaration
    | Register | Enum | RecordDeclaration
)  # fmt: skip
TopLevel: TypeAlias = Rule | Declaration


def children(node: Any) -> Iterator[Any]:
    """Yield the nodes directly under any node of the tree."""
    for field in node[1:]:
        if type(field) is tuple:
            yield from field
        elif isinstance(field, tuple):
            yield field


def walk(root: Any) -> list[Any]:
    nodes = [root]
    for node in nodes:
        nodes += children(node)
    return nodes


def dotted(expr: Expr) -> str | None:
    """Return the text of `a.b.c`, or None if the expression is anything else."""
    if isinstance(expr, Select):
        head = dotted(expr.operand)
        return head and f"{head}.{expr.field.text}"
    return expr.text if isinstance(expr, Name) else None
