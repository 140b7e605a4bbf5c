"""Built-in functions, and the attributes of values and types, as terms."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import z3

from dslc.model import types
from dslc.model.expressions import (
    Builtin,
)
from dslc.model.types import ExprType, FloatType, IntType, RecordType
from dslc.prove import nodes, values
from dslc.prove.nodes import Access, Node
from dslc.smt import floats, integers, memory, ssa_types, unbounded
from dslc.smt.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    any_of,
    decide,
    implies,
    number,
    select,
)
from dslc.ssa.arith import LONGEST_RANGE

if TYPE_CHECKING:
    from dslc.prove.evaluation import Evaluator, Path

_FLOAT_FUNCTIONS: dict[str, Callable[..., Term]] = {
    "sqrt": floats.sqrt,
    "abs": floats.absolute,
    "isnan": floats.is_nan,
    "fma": floats.fma,
    "floatbits": lambda x: x.bits,
    **{name: partial(floats.to_integral, name) for name in floats.ROUNDINGS},
}


def builtin(evaluator: Evaluator, expr: Builtin, args: list[Term], path: Path) -> Term:
    case, name = evaluator.case, expr.name
    if not args:
        if name == "poison":
            evaluator.poisons.append(all_of(path))
            return values.arbitrary(case, expr.type)
        if name == "panic":
            where = "".join(f" in `{each.name}`" for each in evaluator.within[-1:])
            evaluator.panic(path, TRUE, f"it reaches `panic`{where}")
            return values.arbitrary(case, expr.type)
        case.undefined.append(values.arbitrary(case, expr.type, "undefined"))
        return case.undefined[-1]
    first, of = args[0], expr.args[0].type
    if name == "tuple":
        return ssa_types.tuple_of(args)
    if name == "identical":
        return values.equal(case, of, first, args[1])
    if isinstance(of, types.ListType):
        return _of_list(evaluator, expr, first, args[1:], path)
    if of is types.VALUE:
        return _of_value(evaluator, expr, first, args[1:], path)
    if of is types.TYPE:
        return _of_type(evaluator, name, first, args[1:], path)
    if name == "fma" and not case.fuses:
        return floats.arithmetic("+", floats.arithmetic("*", *args[:2]), args[2])
    if isinstance(of, FloatType):
        return _FLOAT_FUNCTIONS[name](*args)
    if name in ("floordiv", "floormod"):
        evaluator.panic(path, args[1] == 0, "it divides by zero")
    if unbounded.is_unbounded(*args):
        return evaluator.on_unbounded(name, first, args[-1], expr.type)
    match name:
        case "floordiv" | "floormod":
            return integers.floored(of, name, *args)
        case "range":
            return _indices(evaluator, first, path)
        case "min" | "max":
            return integers.extreme(of, name, *args)
        case "rotl":
            return integers.rotate_left(
                first, args[1], integers.is_signed(expr.args[1].type)
            )
        case "frombits" if isinstance(expr.type, FloatType):
            return floats.from_bits(first, expr.type.format)
        case "load":
            return _load(evaluator, expr.type, first, args[1], path)
        case "store":
            address, data = args[1], _in_byte_order(evaluator, _stored_bits(args[2]))
            evaluator.accesses.append(
                Access(address, data.size() // 8, True, all_of(path))
            )
            return memory.Stored(first, memory.ByteRun(address, data))
        case "address":
            place = values.apply(
                case, name, [of], args, expr.type, lambda: case.bits(64, name)
            )
            return select(first == 0, number(0, 64), place)
        case _ if name in integers.BIT_FUNCTIONS:
            return integers.bit_function(name, first)
    return evaluator.unmodelled(name, expr.type)


def _indices(evaluator: Evaluator, count: Term, path: Path) -> Term:
    case, longest = evaluator.case, LONGEST_RANGE
    evaluator.panic(path, count > longest, "a `range` is too long")
    if z3.is_bv_value(known := z3.simplify(count)):
        length = known.as_signed_long() * (known.as_signed_long() <= longest)
    else:
        length = case.length()
        fits = count == length if length else any_of([count <= 0, count > longest])
        case.assume(implies(all_of(path), fits))
    return tuple(number(i, 64) for i in range(length))


def _of_list(
    evaluator: Evaluator, expr: Builtin, items: Term, rest: list[Term], path: Path
) -> Term:
    if expr.name == "len":
        return number(len(items), 64)
    if expr.name != "element":
        return (all_of if expr.name == "all" else any_of)(items)
    evaluator.panic(path, z3.UGE(rest[0], len(items)), "an index is out of range")
    found = items[-1] if items else values.arbitrary(evaluator.case, expr.type)
    for i, item in enumerate(items[:-1]):
        is_here = decide(rest[0] == i)
        found = values.choose(evaluator.case, expr.type, is_here, item, found)
    return found


def _in_byte_order(evaluator: Evaluator, data: Term) -> Term:
    """Turn a number into its bytes in memory, or back."""
    case = evaluator.case
    setting = case.target.scope.constants.get(case.dialect.big_endian)
    big = evaluator.value(setting, {}, ()) if setting and data.size() > 8 else FALSE
    if big is FALSE:
        return data
    evaluator.swaps_bytes = True
    if case.big_endian is None:
        case.big_endian = case.branch(big)
    return integers.bit_function("bswap", data) if case.big_endian else data


def _load(
    evaluator: Evaluator, of: ExprType, source: memory.Memory, address: Term, path: Path
) -> Term:
    size = of.bits // 8 if isinstance(of, IntType | FloatType) else 1
    evaluator.accesses.append(Access(address, size, False, all_of(path)))
    data = _in_byte_order(evaluator, memory.load(source, address, size))
    if of is not types.BOOL:
        return floats.from_bits(data, of.format) if isinstance(of, FloatType) else data
    evaluator.valid.append(implies(all_of(path), z3.ULE(data, 1)))
    return data == 1


def _of_value(
    evaluator: Evaluator, expr: Builtin, node: Node, rest: list[Term], path: Path
) -> Term:
    case = evaluator.case
    match expr.name:
        case "Type":
            return node.type
        case "ID":
            return nodes.identity(case, node)
        case "contents" if isinstance(expr.type, RecordType):
            is_flags = node.slot.type is expr.type
            return node.stored if is_flags else evaluator.any_value(expr.type)
        case "contents":
            return nodes.contents(case, node)
        case "Block":
            return nodes.attribute(case, node, "Block")
        case "dominates":
            return nodes.attribute(case, node, f"dominates {rest[0].name}", 1) == 1
        case "Rest" if node.op:
            case.is_bounded |= not (node.all_args or node.op.optional)
            return node.args[rest[0].as_long() :]
        case "Uses":
            return nodes.uses(case, node)
        case "Op" if node.op:
            return case.code(node.op.name)
        case "Op":
            # Nothing ties such an op to what the value holds.
            op = nodes.attribute(case, node, "Op")
            case.realizable.append(op == case.code("Arg"))
            return op
        case "AuxInt" if node.op and not node.op.auxint:
            return number(0, 64)
        case "AuxInt" if node.op and node.op.auxint:
            of = node.op.auxint.type
            if isinstance(of, IntType) or of is types.BOOL:
                return evaluator.convert(of, types.INT64, node.auxint)
        case "Args" if node.op and node.all_args and z3.is_bv_value(rest[0]):
            if rest[0].as_long() < len(node.args):
                return node.args[rest[0].as_long()]
            if not node.op.variadic:
                evaluator.panic(path, TRUE, f"`{node.op}` has no such operand")
                return node
    what = f"`.{expr.name}` of a value that the pattern does not spell out"
    return evaluator.unmodelled(what, expr.type)


def _of_type(
    evaluator: Evaluator,
    name: str,
    of: ssa_types.TypeTerm,
    rest: list[Term],
    path: Path,
) -> Term:
    if name == "FieldType" and not ssa_types.STAND_INS.isdisjoint(of.options):
        evaluator.case.missing.add("a field of a type that the pattern leaves open")
    if name == "Size":
        return of.size()
    if name == "Bits":
        return of.measure(lambda each: each.bits)
    if name in ssa_types.PREDICATES:
        return of.satisfies(ssa_types.PREDICATES[name])
    if name == "FieldType" and z3.is_bv_value(rest[0]):
        index = rest[0].as_long()
        absent = of.satisfies(lambda whole: index >= len(whole.parts))
        evaluator.panic(path, absent, "the type has no such field")
        return of.part(index)
    return evaluator.unmodelled(f"`{name}` with an index that varies", types.TYPE)


def _stored_bits(x: Term) -> Term:
    if isinstance(x, floats.Float):
        return x.bits
    return nodes.bool_bits(x, 8) if z3.is_bool(x) else x
