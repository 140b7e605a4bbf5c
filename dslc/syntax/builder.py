"""Lark's callbacks: one method for each rule of the grammar, making its tree node."""

from __future__ import annotations

from typing import Any

from lark import Token

from dslc.syntax import tree
from dslc.syntax.tree import PRECEDENCE, Expr, Name, Span

Parts = list[Any]


def _span(token: Any) -> Span:
    return token.start_pos, token.end_pos


def _name(token: Token) -> Name:
    return Name(_span(token), token.value)


def _cover(parts: Parts) -> Span:
    spans = [
        _span(part) if isinstance(part, Token) else part.span
        for part in parts
        if isinstance(part, Token) or hasattr(part, "span")
    ]
    return spans[0][0], spans[-1][1]


def _brackets(parts: Parts) -> Span:
    return parts[0].start_pos, parts[-1].end_pos


def _named(kind: Any) -> Any:
    """Make the callback for a declaration whose parts are its node's, name first."""
    return lambda _, parts: kind(_span(parts[0]), _name(parts[0]), *parts[1:])


class TreeBuilder:
    # Rules

    def clause_rule(self, parts: Parts, spelling: Any = "clauses") -> tree.Rule:
        pattern, condition, (block, result), waiver = parts
        span = pattern.span[0], result.span[1]
        return tree.Rule(span, spelling, pattern, condition, block, result, waiver)

    def arrow_rule(self, parts: Parts) -> tree.Rule:
        return self.clause_rule(parts, "arrow")

    def node(self, parts: Parts) -> tree.Node:
        op, items = _name(parts[1]), tuple(parts[3:-1])
        return tree.Node(_brackets(parts), None, op, items, bool(parts[2]))

    def named_node(self, parts: Parts) -> tree.Node:
        name, node = parts
        return tree.Node(_cover(parts), _name(name), *node[2:])

    def type_attribute(self, parts: Parts) -> tree.Attribute:
        if len(parts) == 3:
            return tree.Attribute(_brackets(parts), "type", parts[1])
        # Expansion splits this at its dots.
        start, end = _span(parts[0])
        name = Name((start + 1, end - 1), parts[0].value[1:-1])
        return tree.Attribute((start, end), "type", name)

    def auxint(self, parts: Parts) -> tree.Attribute:
        return tree.Attribute(_brackets(parts), "auxint", parts[1])

    def aux(self, parts: Parts) -> tree.Attribute:
        return tree.Attribute(_brackets(parts), "aux", parts[1])

    def named_attributes(self, parts: Parts) -> tree.Attribute:
        named = tree.Named(_cover(parts[1:-1]), tuple(parts[1:-1]))
        return tree.Attribute(_brackets(parts), "aux", named)

    def rest(self, parts: Parts) -> tree.Rest:
        return tree.Rest(_cover(parts), parts[0])

    # Expressions

    def name(self, parts: Parts) -> Name:
        return _name(parts[0])

    ellipsis = name

    def number(self, parts: Parts) -> tree.Number:
        return tree.Number(_span(parts[0]), parts[0].value)

    def string(self, parts: Parts) -> tree.String:
        return tree.String(_span(parts[0]), parts[0].value)

    waiver = string

    def group(self, parts: Parts) -> tree.Group:
        return tree.Group(_brackets(parts), tuple(parts[1:-1]))

    def list_(self, parts: Parts) -> tree.List:
        return tree.List(_brackets(parts), parts[1])

    def list_type(self, parts: Parts) -> tree.ListOf:
        return tree.ListOf(_cover(parts), parts[1])

    def comprehension(self, parts: Parts) -> tree.Comprehension:
        _, body, name, source, test, _ = parts
        return tree.Comprehension(_brackets(parts), body, _name(name), source, test)

    def unary(self, parts: Parts) -> tree.Unary:
        return tree.Unary(_cover(parts), parts[0].value, parts[1])

    def binary(self, parts: Parts) -> Expr:
        operands: list[Expr] = [parts[0]]
        operators: list[str] = []

        def reduce(level: int) -> None:
            while operators and PRECEDENCE[operators[-1]] >= level:
                right, left = operands.pop(), operands.pop()
                span = left.span[0], right.span[1]
                operands.append(tree.Binary(span, operators.pop(), left, right))

        for operator, operand in zip(parts[1::2], parts[2::2], strict=True):
            reduce(PRECEDENCE[operator.value])
            operators.append(operator.value)
            operands.append(operand)
        reduce(0)
        return operands[0]

    def select(self, parts: Parts) -> tree.Select:
        return tree.Select(_cover(parts), parts[0], _name(parts[1]))

    def assertion(self, parts: Parts) -> tree.Assertion:
        return tree.Assertion(_cover(parts), parts[0], parts[2])

    def call(self, parts: Parts) -> tree.Call:
        return tree.Call((parts[0].span[0], parts[2].end_pos), parts[0], parts[1])

    def index(self, parts: Parts) -> tree.Index:
        return tree.Index(_cover(parts), parts[0], parts[1])

    def composite(self, parts: Parts) -> tree.Composite:
        return tree.Composite(_cover(parts), parts[0], parts[1])

    def element(self, parts: Parts) -> tree.Element:
        return tree.Element(_cover(parts), parts[0] and _name(parts[0]), parts[1])

    def if_(self, parts: Parts) -> tree.If:
        return tree.If(_cover(parts), *parts[1:])

    def let(self, parts: Parts) -> tree.Let:
        return tree.Let(_cover(parts), _name(parts[1]), parts[2], parts[3])

    def arguments(self, parts: Parts) -> tuple[Any, ...]:
        return tuple(parts)

    result = elements = choices = arguments

    # Declarations

    def op(self, parts: Parts) -> tree.OpDeclaration:
        (name, head), result, clauses, body = parts
        return tree.OpDeclaration(name.span, name, head, result, clauses, body)

    def block(self, parts: Parts) -> tree.OpDeclaration:
        return self.op([parts[0], self.number([parts[1]]), *parts[2:]])

    def head(self, parts: Parts) -> tuple[Name, tuple[Any, ...]]:
        return _name(parts[1]), tuple(parts[2:-1])

    def head_auxint(self, parts: Parts) -> tree.Field:
        _, name, of, mark, _ = parts
        return tree.Field(_brackets(parts), "auxint", _name(name), of, str(mark or ""))

    def head_aux(self, parts: Parts) -> tree.Field | tree.NamedFields:
        fields: tuple[tree.Field, ...] = tuple(parts[1:-1])
        if len(fields) == 1 and not fields[0].default:
            return fields[0]._replace(span=_brackets(parts))
        return tree.NamedFields(_brackets(parts), "aux", fields)

    def attribute_field(self, parts: Parts) -> tree.Field:
        name, of, mark, value = parts
        return tree.Field(_cover(parts), "aux", _name(name), of, str(mark or ""), value)

    def head_operand(self, parts: Parts) -> tree.Field:
        name, of, mark = parts
        return tree.Field(_cover(parts), "operand", _name(name), of, str(mark or ""))

    def field(self, parts: Parts) -> list[tree.Field]:
        *names, of, mark = parts
        return [
            tree.Field(_span(name), "field", _name(name), of, str(mark or ""))
            for name in names
        ]

    def fields(self, parts: Parts) -> tuple[Any, ...]:
        return tuple(part for several in parts for part in several)

    clauses = fields

    def clause(self, parts: Parts) -> list[tree.Clause]:
        return [tree.Clause(_cover(parts), _name(parts[0]), *parts[1:])]

    attribute = clause

    def where(self, parts: Parts) -> list[tree.Clause]:
        return [
            tree.Clause(_span(name), _name(parts[0]), _name(name), choices)
            for name, choices in zip(parts[1::2], parts[2::2], strict=True)
        ]

    def returns(self, parts: Parts) -> tuple[Name | None, Expr]:
        return (None, parts[0]) if len(parts) == 1 else (_name(parts[1]), parts[2])

    def function(self, parts: Parts) -> tree.FunctionDeclaration:
        keyword, name, _, params, _, (result_name, result), clauses, body = parts
        head = _span(name), " ".join(keyword.split()), _name(name)
        return tree.FunctionDeclaration(
            *head, params, result_name, result, clauses, body
        )

    fact = _named(tree.Fact)
    constant = _named(tree.Constant)
    register = _named(tree.Register)

    def option(self, parts: Parts) -> tree.Option:
        name, of, values, body = parts
        return tree.Option(_span(name), _name(name), of, values or (), body)

    def type_declaration(self, parts: Parts) -> tree.TypeDeclaration:
        return tree.TypeDeclaration(_span(parts[0]), _name(parts[0]), parts[1] or ())

    def enum(self, parts: Parts) -> tree.Enum:
        members = tuple(map(_name, parts[2:-1]))
        return tree.Enum(_span(parts[0]), _name(parts[0]), members)

    def record(self, parts: Parts) -> tree.RecordDeclaration:
        keyword, name, base, _, fields, _, clauses = parts
        return tree.RecordDeclaration(
            _span(name), keyword.value, _name(name), base, fields, clauses
        )
