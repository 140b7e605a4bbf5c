"""Translates Go's expressions. dslc's own checker gives them their types."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol, TypeAlias

from tree_sitter import Node

from dslc.check.expressions.checker import IN_HELPER, Checker
from dslc.check.expressions.constants import UNTYPED
from dslc.check.scope import Scope
from dslc.go.tree.package import Package
from dslc.go.tree.syntax import GoFile, field, keyed, parts, text
from dslc.model import types
from dslc.model.expressions import Const, Construct, Expr, Field
from dslc.model.types import ExprType, RecordType
from dslc.syntax import tree

NOWHERE = (0, 0)
# What each local name holds: a variable, a constant, or a record of those.
Locals: TypeAlias = Mapping[str, Expr]

UNIVERSE = frozenset({
    "bool", "byte", "rune", "string", "error", "any", "uintptr", "int", "uint",
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float32", "float64", "complex64", "complex128", "true", "false", "nil", "iota",
    "append", "cap", "clear", "close", "complex", "copy", "delete", "imag", "len", "make",
    "max", "min", "new", "panic", "print", "println", "real", "recover",
})  # fmt: skip


class Untranslatable(Exception):
    """Go code that has no counterpart among dslc's expressions. The message says what it does."""


class Names(Protocol):
    """Brings a package's names into a scope, or raises `Untranslatable`."""

    package: Package
    scope: Scope

    def load_function(self, name: str) -> None: ...
    def load_value(self, name: str) -> None: ...
    def load_member(self, name: str, called: bool) -> None: ...
    def named_type(self, name: str) -> ExprType: ...
    def record(self, name: str, struct: Node) -> RecordType: ...


def refuse(node: Node) -> Untranslatable:
    excerpt = text(node).partition("\n")[0].removesuffix("{").strip()
    return Untranslatable(f"it uses `{excerpt[:40]}{'…' * (len(excerpt) > 40)}`")


def zero(of: ExprType) -> Expr:
    if isinstance(of, RecordType):
        return Construct(of, tuple(map(zero, of.fields.values())))
    if types.is_integer(of) or isinstance(of, types.FloatType):
        return Const(of, 0)
    empty: dict[ExprType, object] = {
        types.BOOL: False,
        types.STRING: "",
        types.SYM: None,
    }
    if of not in empty:
        raise Untranslatable(f"it uses an empty {of}")
    return Const(of, empty[of])


def part_of(whole: Expr, index: int, of: ExprType) -> Expr:
    return (
        whole.args[index] if isinstance(whole, Construct) else Field(of, whole, index)
    )


def _name(word: str) -> tree.Name:
    return tree.Name(NOWHERE, word)


class Translator(Checker):
    """Translates expressions where `known` are the locals."""

    def __init__(
        self,
        names: Names,
        file: GoFile,
        known: Locals,
        type_names: Mapping[str, ExprType],
    ) -> None:
        super().__init__(names.scope, {}, IN_HELPER)
        self.names, self.file, self.type_names = names, file, type_names
        self.known = known
        self._ready: dict[str, Expr] = {}

    def expression(self, node: Node, wanted: ExprType | None = None) -> Expr:
        """Without `wanted`, a constant stays untyped."""
        syntax = self.syntax(node)
        return self.expect(syntax, wanted, "a value") if wanted else self.infer(syntax)

    def ready(self, expr: Expr) -> tree.Name:
        """A name by which syntax can hold a typed expression."""
        name = f"%{len(self._ready)}"
        self._ready[name], self.variables[name] = expr, expr.type
        return _name(name)

    def _name(self, name: str, span: tree.Span) -> Expr:
        return self._ready.get(name) or super()._name(name, span)

    def type(self, node: Node) -> ExprType:
        written = text(node)
        if written in self.type_names:
            return self.type_names[written]
        if node.type == "struct_type":
            return self.names.record("Result", node)
        return self.names.named_type(written)

    def syntax(self, node: Node) -> tree.Expr:
        match node.type:
            case "int_literal" | "float_literal":
                return tree.Number(NOWHERE, text(node))
            case "interpreted_string_literal":
                return tree.String(NOWHERE, text(node))
            case "true" | "false" | "nil":
                return _name(node.type)
            case "identifier" | "iota":
                return self._identifier(node)
            case "parenthesized_expression" | "literal_element":
                return self.syntax(parts(node)[0])
            case "unary_expression" if text(field(node, "operator")) in "-+^!":
                operator, operand = field(node, "operator"), field(node, "operand")
                return tree.Unary(NOWHERE, text(operator), self.syntax(operand))
            case "binary_expression":
                left, right = (self.syntax(field(node, s)) for s in ("left", "right"))
                return tree.Binary(NOWHERE, text(field(node, "operator")), left, right)
            case "selector_expression":
                return self._selector(node, called=False)
            case "index_expression":
                whole, index = (
                    self.syntax(field(node, s)) for s in ("operand", "index")
                )
                return tree.Index(NOWHERE, whole, index)
            case "call_expression":
                return self._call(node)
            case "composite_literal":
                return self.ready(self._composite(node))
        raise refuse(node)

    def _identifier(self, node: Node) -> tree.Expr:
        if (name := text(node)) not in self.known:
            self._check_declared(node)
            self.names.load_value(name)
            return _name(name)
        value = self.known[name]
        return _name("config") if value.type.name == "Config" else self.ready(value)

    def _check_declared(self, node: Node) -> None:
        name = text(node)
        is_generated = name.startswith(("Op", "Block", "op", "block", "rewrite"))
        if not (name in UNIVERSE or is_generated or self.names.package.declares(name)):
            hint = "mend it, so that it builds"
            raise self.file.error(node, f"nothing is named `{name}`", hint)

    def _is_package(self, node: Node) -> bool:
        name = text(node)
        is_value = name in self.known or self.names.package.declares(name)
        return node.type == "identifier" and not is_value

    def _selector(self, node: Node, called: bool) -> tree.Expr:
        operand, member = field(node, "operand"), text(field(node, "field"))
        if self._is_package(operand):
            load = self.names.load_function if called else self.names.load_value
            load(path := f"{text(operand)}.{member}")
            return _name(path)
        if member == "Config" and text(operand).endswith(".Func"):
            return _name("config")
        self.names.load_member(member, called)
        return tree.Select(NOWHERE, self.syntax(operand), _name(member))

    def _call(self, node: Node) -> tree.Expr:
        function, written = field(node, "function"), parts(field(node, "arguments"))
        name = text(function)
        if name == "new" and list(map(text, written)) == ["big.Int"]:
            return self.ready(zero(types.BIGINT))
        args = tuple(map(self.syntax, written))
        if function.type == "selector_expression":
            receiver = field(function, "operand")
            if not self._is_package(receiver):
                value = self.expression(receiver)
                if value.type is types.BIGINT:
                    return self._big(node, value)
            return tree.Call(NOWHERE, self._selector(function, called=True), args)
        if function.type != "identifier" or name in self.known:
            raise refuse(function)
        if name in self.type_names:
            return tree.Call(NOWHERE, _name(self.type_names[name].name), args)
        self._check_declared(function)
        self.names.load_function(name)
        return tree.Call(NOWHERE, _name(name), args)

    def big_method(self, call: Node, receiver: Expr) -> Expr:
        """A method of `big.Int`. Its model takes the receiver first, and gives its new value."""
        name = f"big.Int.{text(field(field(call, 'function'), 'field'))}"
        self.names.load_function(name)
        args = self.ready(receiver), *map(self.syntax, parts(field(call, "arguments")))
        return self.infer(tree.Call(NOWHERE, _name(name), args))

    def _big(self, call: Node, receiver: Expr) -> tree.Expr:
        found = self.big_method(call, receiver)
        is_named = field(field(call, "function"), "operand").type != "call_expression"
        if found.type is types.BIGINT and is_named:
            raise refuse(call)  # it changes its receiver, which only a statement may
        return self.ready(found)

    def _composite(self, node: Node) -> Expr:
        of = self.type(field(node, "type"))
        if not isinstance(of, RecordType):
            raise refuse(node)
        listed = zip(of.fields, parts(field(node, "body")), strict=False)
        given = keyed(node) or dict(listed)
        values = (
            self.expression(given[name], each) if name in given else zero(each)
            for name, each in of.fields.items()
        )
        return Construct(of, tuple(values))

    def typed(self, expr: Expr, wanted: ExprType | None) -> Expr:
        """Give an expression the type `wanted`, or else its default one."""
        if wanted:
            return self.coerce(expr, wanted, NOWHERE, "a value")
        return self.concrete(self.ready(expr)) if expr.type in UNTYPED else expr
