"""Typed expressions as Python, with their fixed-width meaning."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

from dslc.emit.layout import in_quotes
from dslc.emit.names import Module, field_name
from dslc.model import types
from dslc.model.declarations import Helper
from dslc.model.expressions import (
    COMPARISONS,
    Binary,
    Builtin,
    Call,
    Comprehension,
    Const,
    Construct,
    Convert,
    Expr,
    Field,
    If,
    Let,
    Option,
    Unary,
    Var,
)
from dslc.model.generics import width_of
from dslc.model.rules import Build, Result
from dslc.model.types import ExprType, FloatType, GenericInt, IntType
from dslc.ssa import arith
from dslc.ssa import types as ssa_types
from dslc.ssa.types import BFLOAT, Type

INDENT = "    "


class Binds(IntEnum):
    """How tightly a piece of code binds. Bit operators share a level, so get brackets."""

    CHOICE, OR, AND, NOT, COMPARISON, BITS, SUM, PRODUCT, UNARY, ATOM = range(10)


class Code(NamedTuple):
    text: str
    binds: int = Binds.ATOM
    operator: str = ""

    def within(self, level: int) -> str:
        return self.text if self.binds >= level else f"({self.text})"


_LEVELS: dict[str, int] = {
    "or": Binds.OR, "and": Binds.AND, "+": Binds.SUM, "-": Binds.SUM,
    **dict.fromkeys((*COMPARISONS, "is", "is not"), Binds.COMPARISON),
    **dict.fromkeys(("&", "|", "^", "<<", ">>"), Binds.BITS),
    **dict.fromkeys(("*", "//", "%"), Binds.PRODUCT),
}  # fmt: skip
_FLOAT_OPERATORS = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
# Proofs take it that these conversions keep a NaN's sign and payload.
_KEEPING_NANS = {(32, 64): "widen_float32", (64, 32): "narrow_float32"}
_FLOAT_FUNCTIONS = ("sqrt", "floor", "ceil", "trunc", "round", "roundeven", "abs")
_ATTRIBUTES = {
    "Op": "op", "Type": "type", "Uses": "uses", "ID": "id", "Block": "block",
    "Size": "size", "Bits": "bits", "IsSigned": "signed",
}  # fmt: skip
_CATEGORIES = {
    "IsInteger": "int", "IsFloat": "float", "IsBoolean": "bool", "IsPtr": "ptr",
    "IsMemory": "mem", "IsFlags": "flags", "IsTuple": "tuple",
}  # fmt: skip
_BY_IDENTITY = (types.VALUE, types.BLOCK, types.TYPE, types.OP)


def infix(left: Code, operator: str, right: Code) -> Code:
    level = _LEVELS[operator]
    needed = Binds.UNARY if level == Binds.BITS else level + 1
    chains = level != Binds.COMPARISON and (
        left.operator == operator if level == Binds.BITS else left.binds == level
    )
    first = left.text if chains else left.within(needed)
    return Code(f"{first} {operator} {right.within(needed)}", level, operator)


def conjunction(parts: Iterable[Code]) -> str:
    first, *rest = parts
    for part in rest:
        first = infix(first, "and", part)
    return first.text


def indented(lines: Iterable[str]) -> list[str]:
    return [INDENT + line for line in lines]


def under(tests: list[Code], body: list[str]) -> list[str]:
    return [f"if {conjunction(tests)}:", *indented(body)] if tests else body


def tuple_of(parts: Iterable[str]) -> str:
    listed = list(parts)
    return f"({', '.join(listed)}{',' * (len(listed) == 1)})"


def operand_tuple(build: Build, text: Callable[[Result], str]) -> str:
    """A new value's operands, with lists spliced in."""
    return tuple_of(
        "*" * isinstance(arg.type, types.ListType) + text(arg) for arg in build.args
    )


def quote(text: str) -> str:
    """A string literal in ASCII, with the quotes that black would choose."""
    return in_quotes(text.encode("unicode_escape").decode())


def integer(value: int) -> Code:
    size = abs(value)
    digits = str(size) if size < 255 else f"0x{size:X}"
    return Code(f"-{digits}", Binds.UNARY) if value < 0 else Code(digits)


def ssa_type(of: Type, module: Module) -> str:
    module.use("dslc.ssa", "types")
    if of.parts:
        return f"types.tuple_of({', '.join(ssa_type(p, module) for p in of.parts)})"
    if of.category == "opaque":
        return f"types.opaque({quote(of.name)})"
    if not hasattr(ssa_types, of.name.upper()):
        return f"types.integer({of.bits})"
    return f"types.{of.name.upper()}"


class Printer:
    def __init__(
        self,
        module: Module,
        spelled: Mapping[str, str] | None = None,
        depths: Mapping[Helper, str] | None = None,
    ) -> None:
        """`spelled` overrides variables' names; `depths` has the depth for a property."""
        self.module = module
        self.spelled = spelled or {}
        self.depths = depths or {}
        self.held: dict[Expr, str] = {}  # calls whose values are in variables

    def text(self, expr: Expr) -> str:
        return self.exact(expr).text

    def assignments(self, expr: Expr) -> tuple[list[str], Expr]:
        """Return statements for the expression's leading `let`s, and what is left of it."""
        lines = []
        while isinstance(expr, Let):
            before, value = self.assignments(expr.value)
            lines += [*before, f"{self.module.local(expr.name)} = {self.text(value)}"]
            expr = expr.body
        return lines, expr

    def returning(self, expr: Expr) -> Iterator[str]:
        """Yield statements that return the expression's value."""
        while True:
            lines, expr = self.assignments(expr)
            yield from lines
            if not isinstance(expr, If):
                break
            yield from under([self.exact(expr.test)], [*self.returning(expr.then)])
            expr = expr.otherwise
        yield f"return {self.text(expr)}"

    def exact(self, expr: Expr) -> Code:
        match expr:
            case Var():
                return Code(self.spelled.get(expr.name) or self.module.local(expr.name))
            case Const():
                return self._constant(expr)
            case Binary():
                return self._binary(expr)
            case Builtin():
                return self._builtin(expr)
            case Call() if self.held and expr in self.held:
                return Code(self.held[expr])
            case Call():
                args = list(map(self.text, expr.args))
                args += ["config"] * ("option" in expr.helper.traits)
                args += filter(None, [self.depths.get(expr.helper)])
                return Code(f"{self.module.helper(expr.helper)}({', '.join(args)})")
            case Convert():
                return self._convert(expr)
            case Unary():
                return self._unary(expr)
            case Field(operand=operand, index=index):
                whole = self.exact(operand).within(Binds.ATOM)
                if isinstance(operand.type, types.RecordType):
                    return Code(
                        f"{whole}.{field_name(list(operand.type.fields)[index])}"
                    )
                return Code(f"{whole}[{index}]")
            case If():
                test, then = (
                    self.exact(e).within(Binds.OR) for e in (expr.test, expr.then)
                )
                return Code(
                    f"{then} if {test} else {self.text(expr.otherwise)}", Binds.CHOICE
                )
            case Let():
                name, value = self.module.local(expr.name), self.text(expr.value)
                return Code(f"({name} := {value}, {self.text(expr.body)})[1]")
            case Construct():
                parts = map(self.text, expr.args)
                if isinstance(expr.type, types.RecordType):
                    record = Code(self.module.record(expr.type))
                    return self.support("new_record", record, Code(tuple_of(parts)))
                return Code(tuple_of(parts))
            case Comprehension():
                name, source = self.module.local(expr.name), self.exact(expr.source)
                loop = f"{self.text(expr.body)} for {name} in {source.within(Binds.OR)}"
                if expr.test != Const(types.BOOL, True):
                    loop += f" if {self.exact(expr.test).within(Binds.OR)}"
                return Code(f"tuple([{loop}])")
            case Option():
                return Code(f"config.{expr.name}")

    def call(self, function: str, *args: Code | int) -> Code:
        texts = [arg.text if isinstance(arg, Code) else str(arg) for arg in args]
        return Code(f"{self.module.runtime(function)}({', '.join(texts)})")

    def equality(
        self, of: ExprType, left: Code, right: Code, equal: bool = True
    ) -> Code:
        """Floats are compared bit for bit here, those in opaque objects too."""
        if of in _BY_IDENTITY or "None" in (left.text, right.text):
            return infix(left, "is" if equal else "is not", right)
        if types.contains(of, types.is_opaque):
            same = self.support("identical", left, right)
            return same if equal else Code(f"not {same.text}", Binds.NOT)
        return infix(left, "==" if equal else "!=", right)

    def support(self, function: str, *args: Code) -> Code:
        name = self.module.use("dslc.ssa.support", function)
        return Code(f"{name}({', '.join(arg.text for arg in args)})")

    def wrap(self, code: Code, of: ExprType) -> Code:
        if not isinstance(of, IntType):
            return code
        if of.name in types.NAMED:
            return self.call(of.name, code)
        return self.call("wrap" if of.signed else "uwrap", code, self.bits(of))

    def bits(self, of: ExprType) -> Code:
        """What a function of `arith` takes last: a width, or a float's format."""
        if isinstance(of, GenericInt):
            return self.exact(of.width)
        if isinstance(of, FloatType) and of.format == BFLOAT:
            return Code(self.module.runtime("BFLOAT"))
        return Code(str(_bits(of)))

    def _loose(self, expr: Expr) -> Code:
        """An integer that is right but for multiples of 2**bits, so needs one wrap."""
        of = expr.type
        match expr:
            case Binary(operator="+" | "-" | "*" | "&" | "|" | "^"):
                return infix(
                    self._loose(expr.left), expr.operator, self._loose(expr.right)
                )
            case Binary(operator="<<"):
                value, count = self._loose(expr.left), self.exact(expr.right)
                if isinstance(of, IntType) and not _is_small(expr.right):
                    return self.call("shift_left", value, count, self.bits(of))
                return infix(value, "<<", count)
            case Unary():
                sign = "-" if expr.operator == "-" else "~"
                return Code(
                    sign + self._loose(expr.operand).within(Binds.UNARY), Binds.UNARY
                )
            case Convert(operand=operand) if types.is_integer(operand.type):
                narrows = _is_no_wider(of, operand.type)
                return self._loose(operand) if narrows else self.exact(operand)
            case Const(type=GenericInt()):
                return integer(expr.value)
        return self.exact(expr)

    def _constant(self, constant: Const) -> Code:
        value = constant.value
        if constant.type is types.OP:
            return Code(self.module.op(self.module.scope.ops[value]))
        if constant.type is types.TYPE:
            return Code(ssa_type(value, self.module))
        if isinstance(of := constant.type, GenericInt) and value not in (
            0,
            -1 if of.signed else 1,
        ):
            return self.wrap(integer(value), of)
        if isinstance(value, str):
            return Code(quote(value))
        return integer(value) if type(value) is int else Code(repr(value))

    def _unary(self, expr: Unary) -> Code:
        of = expr.type
        if expr.operator == "!":
            return Code(f"not {self.exact(expr.operand).within(Binds.ATOM)}", Binds.NOT)
        if isinstance(of, FloatType):
            return self.call("fneg", self.exact(expr.operand), self.bits(of))
        if expr.operator == "^" and isinstance(of, IntType) and of.signed:
            return Code(f"~{self.exact(expr.operand).within(Binds.UNARY)}", Binds.UNARY)
        return self.wrap(self._loose(expr), of)

    def _binary(self, expr: Binary) -> Code:
        operator, of = expr.operator, expr.left.type
        if isinstance(of, FloatType) and operator in COMPARISONS:
            return infix(self.as_float(expr.left), operator, self.as_float(expr.right))
        if operator in ("+", "-", "*", "<<") and types.is_integer(of):
            return self.wrap(self._loose(expr), of)
        left, right = self.exact(expr.left), self.exact(expr.right)
        if isinstance(of, FloatType):
            return self.call(_FLOAT_OPERATORS[operator], left, right, self.bits(of))
        unsigned = isinstance(of, IntType) and not of.signed
        match operator:
            case "==" | "!=":
                if isinstance(of, types.RecordType) and of.is_flags:
                    # Either may be of a kind that has more fields.
                    own = f"[:{len(of.fields)}]"
                    left, right = (
                        Code(c.within(Binds.ATOM) + own) for c in (left, right)
                    )
                return self.equality(of, left, right, operator == "==")
            case "&&" | "||":
                return infix(left, "and" if operator == "&&" else "or", right)
            case "&^":
                return infix(
                    left, "&", Code(f"~{right.within(Binds.UNARY)}", Binds.UNARY)
                )
            case "/" if unsigned:
                return infix(left, "//", right)
            case "/":
                return self.wrap(self.call("quotient", left, right), of)
            case "%" if not unsigned:
                return self.call("remainder", left, right)
        return infix(left, operator, right)

    def as_float(self, expr: Expr) -> Code:
        assert isinstance(expr.type, FloatType)
        if isinstance(expr, Const):
            value = arith.decode(expr.value, expr.type.format)
            if math.isfinite(value):
                return Code(repr(value).replace("e+", "e"), Binds.UNARY)
        return self.call("decode", self.exact(expr), self.bits(expr.type))

    def _convert(self, expr: Convert) -> Code:
        operand, to = expr.operand, expr.type
        of = operand.type
        if of is types.BOOL:
            code = Code(f"int({self.text(operand)})")
            return self.wrap(code, to) if _bits(to) < 2 else code
        if isinstance(to, FloatType):
            if isinstance(of, FloatType):
                if name := _KEEPING_NANS.get((of.bits, to.bits)):
                    return self.call(name, self.exact(operand))
                return self.call("encode", self.as_float(operand), self.bits(to))
            return self.call("encode_ratio", self.exact(operand), 1, self.bits(to))
        if not isinstance(to, IntType):
            return self.exact(operand)
        if isinstance(of, FloatType):
            args = self.exact(operand), self.bits(of), self.bits(to)
            return self.call("float_to_int" if to.signed else "float_to_uint", *args)
        known = type(of) is type(to) is IntType
        if known and isinstance(of, IntType) and to.min <= of.min and of.max <= to.max:
            return self.exact(operand)
        if isinstance(of, GenericInt) and to.bits >= 64 and to.signed == of.signed:
            return self.exact(operand)
        return self.wrap(self._loose(expr), to)

    def _builtin(self, expr: Builtin) -> Code:
        name, of = expr.name, expr.type
        args = list(map(self.exact, expr.args))
        owner = args[0].within(Binds.ATOM) if args else ""
        if name in _ATTRIBUTES:
            return Code(f"{owner}.{_ATTRIBUTES[name]}")
        if name in _CATEGORIES:
            return Code(f'{owner}.category == "{_CATEGORIES[name]}"', Binds.COMPARISON)
        if name in _FLOAT_FUNCTIONS:
            return self.call(f"f{name}", *args, self.bits(of))
        match name:
            case "clz" | "ctz" | "popcount" | "isnan" | "fma":
                return self.call(name, *args, self.bits(expr.args[0].type))
            case "bswap" | "bitrev" | "rotl":
                return self.wrap(self.call(name, *args, self.bits(of)), of)
            case "min" | "max" if (
                len(args) == 2
                and types.is_integer(of)
                and all(map(_is_at_hand, expr.args))
            ):
                # Python's own takes five times as long.
                test = infix(args[0], "<" if name == "min" else ">", args[1])
                return Code(
                    f"{args[0].text} if {test.text} else {args[1].text}", Binds.CHOICE
                )
            case "min" | "max" | "len" | "all" | "any":
                return Code(f"{name}({', '.join(arg.text for arg in args)})")
            case "floordiv":
                return self.wrap(infix(args[0], "//", args[1]), of)
            case "floormod":
                return infix(args[0], "%", args[1])
            case "range":
                return self.call("indices", *args)
            case "identical":
                return self.equality(expr.args[0].type, args[0], args[1])
            case "poison":
                return Code(f"{self.module.use('dslc.ssa.poison', name)}()")
            case "Rest":
                return Code(f"{owner}.operands()[{args[1].text}:]")
            case "floatbits" | "frombits":
                return args[0]
            case "load" if of is types.BOOL:
                return self.call("load_bool", *args)
            case "load" | "undefined":
                size = self.bits(of) if isinstance(of, IntType) else _bits(of)
                return self.from_bits(self.call(name, *args, size), of, in_range=True)
            case "store":
                return self.call(name, *args, _bits(expr.args[2].type))
            case "IsUnsigned":
                return Code(
                    f'{owner}.category == "int" and not {owner}.signed', Binds.AND
                )
            case "AuxInt":
                return self.call("int64", Code(f"{owner}.auxint"))
            case "Args":
                return Code(f"{owner}.operands()[{args[1].text}]")
            case "dominates":
                return self.support(name, *args)
            case "predecessor":
                return Code(f"{owner}.preds[{args[1].text}]")
            case "FieldType":
                return Code(f"{owner}.parts[{args[1].text}]")
            case "tuple":
                parts = ", ".join(arg.text for arg in args)
                return Code(f"{self.module.use('dslc.ssa', 'types')}.tuple_of({parts})")
        return self.call(name, *args)

    def from_bits(self, code: Code, of: ExprType, in_range: bool = False) -> Code:
        """Read a value of type `of` from the low end of an unsigned 64-bit pattern."""
        if of is types.BOOL:
            return Code(f"bool({code.text if in_range else f'{code.text} & 0xFF'})")
        if isinstance(of, IntType) and (of.signed or not (in_range or of.bits == 64)):
            return self.wrap(code, of)
        return code


def _bits(of: ExprType) -> int:
    if isinstance(of, IntType | FloatType):
        return of.bits
    return 8 if of is types.BOOL else 1 << 30


def _is_at_hand(expr: Expr) -> bool:
    """Whether it costs nothing to spell an expression twice."""
    while isinstance(expr, Field):
        expr = expr.operand
    return isinstance(expr, Var | Const)


def _is_no_wider(of: ExprType, other: ExprType) -> bool:
    if not isinstance(of, IntType):
        return False
    if isinstance(of, GenericInt) or isinstance(other, GenericInt):
        return not isinstance(other, IntType) or width_of(of) == width_of(other)
    return of.bits <= _bits(other)


def _is_small(count: Expr) -> bool:
    """Whether a shift by `count` surely makes no huge number."""
    match count:
        case Const() if not isinstance(count.type, GenericInt):
            return bool(0 <= count.value < 256)
        case Binary(operator="&"):
            return _is_small(count.right) and isinstance(count.right, Const)
    return _bits(count.type) == 8
