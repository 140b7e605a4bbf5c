"""The terms of each expression type: making, comparing and merging them.

| Type                                      | Term                        |
| integers                                  | a bit vector                |
| `bigint`                                  | one too, or a z3 integer    |
| `bool`                                    | a formula                   |
| floats                                    | `floats.Float`              |
| records, flags, tuples, lists             | a tuple of terms            |
| `mem`                                     | `memory.Memory`             |
| `Value`                                   | `nodes.Node`                |
| `Type`                                    | `ssa_types.TypeTerm`        |
| enums                                     | the member's index          |
| `string`, `Sym`, `Op`, `Block` and opaque | a number; see `Case.code`   |
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import z3

from dslc.model import types
from dslc.model.types import (
    EnumType,
    ExprType,
    FloatType,
    IntType,
    ListType,
    RecordType,
    TupleType,
)
from dslc.prove import nodes
from dslc.prove.case import CODE_BITS, Case
from dslc.prove.slots import ANY
from dslc.smt import floats, integers, memory, ssa_types
from dslc.smt.terms import (
    FALSE,
    TRUE,
    Formula,
    Term,
    all_of,
    any_of,
    equals,
    implies,
    number,
    select,
    truth,
)
from dslc.ssa import kinds


def field_types(of: ExprType) -> Sequence[ExprType] | None:
    if isinstance(of, RecordType):
        return tuple(of.fields.values())
    return of.parts if isinstance(of, TupleType) else None


def part_types(of: ExprType, term: Any) -> Sequence[ExprType] | None:
    """Like `field_types`, but for a list too."""
    return [of.element] * len(term) if isinstance(of, ListType) else field_types(of)


def constant(case: Case, of: ExprType, value: Any) -> Term:
    """The term for a `Const`'s value."""
    if types.is_integer(of):
        return integers.constant(of, value)
    if isinstance(of, FloatType):
        return floats.from_bits(number(value, of.bits), of.format)
    if isinstance(of, EnumType):
        return number(of.members.index(value), CODE_BITS)
    if of is types.BOOL:
        return truth(value)
    return ssa_types.known(value) if of is types.TYPE else case.code(value)


def zero(case: Case, of: ExprType) -> Term:
    """What an omitted payload holds."""
    if (fields := field_types(of)) is not None:
        return tuple(zero(case, field) for field in fields)
    if types.is_integer(of) or isinstance(of, FloatType) or of is types.BOOL:
        return constant(case, of, 0)
    return arbitrary(case, of) if of is types.TYPE else number(0, CODE_BITS)


def arbitrary(case: Case, of: ExprType, name: str = "") -> Term:
    """A term that may be any value of its type. A record's invariants are left open."""
    if (fields := field_types(of)) is not None:
        return tuple(arbitrary(case, field, name) for field in fields)
    if isinstance(of, IntType):
        return case.bits(of.bits, name)
    if isinstance(of, FloatType):
        case.floats.append(case.bits(of.bits, name))
        case.bfloats += case.floats[-1:] * (of is types.BFLOAT16)
        return floats.from_bits(case.floats[-1], of.format)
    if isinstance(of, ListType):
        return tuple(arbitrary(case, of.element, name) for _ in range(case.length()))
    if of is types.BOOL:
        return case.boolean(name)
    if of is types.MEM:
        return memory.Unknown(lambda width: case.bits(width, name), case.overlaps)
    if of is types.VALUE:
        node = nodes.new_node(case, name, ANY, case.bits(64, name))
        node.poison = nodes.maybe_poison(case, ANY, name)
        return node
    if of is types.TYPE:
        return nodes.any_type(case, kinds.ANY)
    if of is types.BIGINT:
        return case.integer(name)
    code = case.bits(CODE_BITS, name)
    if isinstance(of, EnumType):
        case.assume(z3.ULT(code, len(of.members)))
    return code


def equal(
    case: Case, of: ExprType, left: Term, right: Term, exact: bool = True
) -> Formula:
    """`left == right`. If `exact`, floats compare bit for bit."""
    if _differ_in_length(of, left, right):
        return FALSE
    if (fields := part_types(of, left)) is not None:
        # Flags may have more fields than their type asks for.
        triples = zip(fields, left, right, strict=False)
        return all_of(equal(case, *triple, exact) for triple in triples)
    if isinstance(of, FloatType):
        if exact:
            return floats.identical(left, right)
        return floats.compare("==", left, right)
    if of is types.BIGINT:
        return equals(*integers.align(left, right))
    if of is types.VALUE:
        return nodes.same_value(case, left, right)
    if of is types.TYPE:
        if ssa_types.may_stand_for(left, right) or ssa_types.may_stand_for(right, left):
            return any_of([left.equals(right), _unknown_equality(case)])
        return left.equals(right)
    if of is types.MEM:
        return TRUE if left is right else _unknown_equality(case)
    return equals(left, right)


def _differ_in_length(of: ExprType, first: Term, second: Term) -> bool:
    return isinstance(of, ListType) and len(first) != len(second)


def all_equal(
    case: Case, of: Sequence[ExprType], left: Sequence[Term], right: Sequence[Term]
) -> Formula:
    return all_of(equal(case, *each) for each in zip(of, left, right, strict=True))


def same_payloads(case: Case, first: nodes.Node, second: nodes.Node) -> Formula:
    """Whether two values of one op have the same auxint and aux."""
    pairs = zip(first.payloads, second.payloads, strict=True)
    return all_of(equal(case, p.type, mine, theirs) for (p, mine), (_, theirs) in pairs)


def is_constant(case: Case, of: ExprType, term: Term, value: Any) -> Formula:
    if _differ_in_length(of, term, value):
        return FALSE
    if (fields := part_types(of, term)) is not None:
        triples = zip(fields, term, value, strict=True)
        return all_of(is_constant(case, *triple) for triple in triples)
    return equal(case, of, term, constant(case, of, value))


def _unknown_equality(case: Case) -> Formula:
    case.realizable.append(FALSE)
    return case.boolean()


def may_become(case: Case, of: ExprType, old: Term, new: Term) -> Formula:
    """Whether no user can tell `new` from `old`. It may be proved, but not assumed."""
    if _differ_in_length(of, old, new):
        return FALSE
    if (fields := part_types(of, old)) is not None:
        triples = zip(fields, old, new, strict=False)
        return all_of(may_become(case, *triple) for triple in triples)
    if isinstance(of, FloatType):
        return floats.may_become(old, new)
    if of is types.MEM:
        return memory.agree(old, new)
    return TRUE if of is types.VOID else equal(case, of, old, new)


def choose(case: Case, of: ExprType, test: Formula, then: Term, other: Term) -> Term:
    """`if test then then else other`."""
    if then is other:
        return then
    fields = part_types(of, then)
    if fields is not None and not _differ_in_length(of, then, other):
        triples = zip(fields, then, other, strict=False)
        return tuple(choose(case, field, test, a, b) for field, a, b in triples)
    if isinstance(of, FloatType):
        return floats.choose(test, then, other)
    if of is types.TYPE:
        return ssa_types.choose(test, then, other)
    if of is types.BIGINT:
        return select(test, *integers.align(then, other))
    if z3.is_expr(then):
        return select(test, then, other)
    if of is types.MEM and (merged := memory.choose(test, then, other)):
        return merged
    return then if case.branch(test) else other


def apply(
    case: Case,
    function: Hashable,
    params: Sequence[ExprType],
    args: Sequence[Term],
    of: ExprType,
    make: Callable[[], Term],
) -> Term:
    """Call a function of which nothing is known, but that it is a function."""
    earlier = case.calls.setdefault(function, [])
    alike = []
    for known, result in earlier:
        if (same := all_equal(case, params, args, known)) is TRUE:
            return result
        alike.append((same, result))
    value = make()
    for same, result in alike:
        case.assume(implies(same, equal(case, of, value, result)))
    earlier.append((args, value))
    return value
