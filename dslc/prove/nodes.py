"""Symbolic SSA values, and how ops read what they hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import NamedTuple

import z3

from dslc.model import types
from dslc.model.declarations import Helper, Instance, OpDecl, PayloadDecl, Slot
from dslc.model.rules import Edges
from dslc.prove.case import CODE_BITS, Case
from dslc.prove.slots import ANY, ANY_TUPLE, parts_of, slots_of
from dslc.smt import floats, integers, ssa_types
from dslc.smt.floats import Float
from dslc.smt.ssa_types import TypeTerm
from dslc.smt.terms import (
    FALSE,
    TRUE,
    Bits,
    Formula,
    Term,
    all_of,
    any_of,
    equals,
    implies,
    negate,
    number,
    resize,
    select,
)
from dslc.ssa.kinds import Kind


class Moment(NamedTuple):
    """When a value holds what its node stores: as the root runs, or on an edge into a phi."""

    edges: Edges = ()
    happened: bool = True  # false on an edge that was not taken


NOW, UNRELATED = Moment(), Moment((("", 0),), happened=False)


class Access(NamedTuple):
    """A load or a store in an op's meaning."""

    address: Bits
    size: int
    writes: bool
    when: Formula


class ExternCall(NamedTuple):
    helper: Helper
    args: Sequence[Term]
    when: Formula


@dataclass(eq=False)
class Node:
    """A value, or a block's end.

    `stored` is of the slot's type, except that an integer or a bool on a target with
    registers is all 64 bits. A value that a property or an extern returns has the slot
    `ANY`, and stores what `contents` gives.
    """

    name: str
    slot: Slot
    stored: Term
    type: TypeTerm
    op: OpDecl | None = None  # None for a pattern's variable
    instance: Instance | None = None
    args: tuple[Node, ...] = ()
    auxint: Term = None
    aux: Term = None
    taken: int = 0  # which operand a Phi has the value of
    panics: Formula = FALSE
    poison: Term = FALSE  # a formula, or for a tuple perhaps one for each part
    permits: dict[str, Formula] = field(default_factory=dict)  # see `Instance.permits`
    left_open: tuple[z3.ExprRef, ...] = ()  # each `undefined` in its meaning
    undefined: tuple[z3.ExprRef, ...] = ()  # those that a result may settle
    accesses: tuple[Access, ...] = ()
    calls: tuple[ExternCall, ...] = ()
    moment: Moment = NOW
    may_be_root: bool = False
    given: tuple[Node, ...] = ()  # the arguments of the helper that returned it
    all_args: bool = True  # false if `args` only stand for its operands
    # Of a tuple of unknown shape: the parts that were selected, each after its index.
    parts: list[tuple[Bits, Node]] = field(default_factory=list)
    attributes: dict[str, Bits] = field(default_factory=dict)  # only those asked for

    @property
    def payloads(self) -> list[tuple[PayloadDecl, Term]]:
        """The auxint and the aux, where its op declares them."""
        declared = (self.op.auxint, self.op.aux) if self.op else ()
        pairs = zip(declared, (self.auxint, self.aux), strict=False)
        return [(payload, term) for payload, term in pairs if payload]

    @property
    def junk(self) -> Bits | None:
        """The arbitrary bits above a narrow value, if it is in a register."""
        of = self.slot.type
        width = of.bits if isinstance(of, types.IntType) else 8
        wider = (
            is_integral(self.slot)
            and z3.is_bv(self.stored)
            and self.stored.size() > width
        )
        return z3.Extract(63, width, self.stored) if wider else None

    def walk(self) -> list[Node]:
        """Return each distinct node once, operands first."""
        nested = (node for arg in self.args for node in arg.walk())
        return [*dict.fromkeys(nested), self]


def new_node(case: Case, name: str, slot: Slot, stored: Term) -> Node:
    """Make a node of any type that its slot holds."""
    case.nodes.append(Node(name, slot, stored, any_type(case, slot.kind)))
    return case.nodes[-1]


def any_type(case: Case, *kinds: Kind) -> TypeTerm:
    extra = slots_of(case.target).extra_types
    held = (of for kind in kinds for of in ssa_types.held_by(kind, extra))
    return ssa_types.one_of([*dict.fromkeys(held)], case.bits)


def maybe_poison(case: Case, slot: Slot, name: str) -> Term:
    """The poison of a value of which nothing is known."""
    if not slots_of(case.target).has_poison or slot.type is types.MEM:
        return FALSE
    parts = tuple(maybe_poison(case, part, name) for part in parts_of(slot))
    return parts or case.boolean(f"{name}.poison")


def any_poison(poison: Term) -> Formula:
    return any_of(map(any_poison, poison)) if isinstance(poison, tuple) else poison


def part_poison(poison: Term, index: int) -> Term:
    return poison[index] if isinstance(poison, tuple) else poison


def is_integral(slot: Slot) -> bool:
    return slot.type is types.BOOL or isinstance(slot.type, types.IntType)


def _is_word(case: Case, slot: Slot) -> bool:
    return is_integral(slot) and slots_of(case.target).has_integer_registers


def bool_bits(value: Formula, width: int) -> Bits:
    return select(value, number(1, width), number(0, width))


def store(case: Case, slot: Slot, value: Term) -> Term:
    """Return what a node holds when its op yields `value`: narrow ones get junk."""
    if parts := parts_of(slot):
        return tuple(store(case, *pair) for pair in zip(parts, value, strict=True))
    if not _is_word(case, slot):
        return value
    if slot.type is types.BOOL:
        value = bool_bits(value, 8)
    spare = 64 - value.size()
    return z3.Concat(case.bits(spare, "junk"), value) if spare else value


def view(case: Case, stored: Term, wanted: Slot) -> tuple[Term, Formula]:
    """Return what an op sees of `stored`, and whether that is a well-formed value."""
    if parts := parts_of(wanted):
        views = [view(case, *pair) for pair in zip(stored, parts, strict=True)]
        return tuple(value for value, _ in views), all_of(sound for _, sound in views)
    if isinstance(wanted.type, types.FloatType):
        value = floats.convert(stored, wanted.type.format)
        if stored.width <= value.width or stored.narrow:
            return value, TRUE
        return value, floats.may_become(stored, floats.convert(value, 64))
    return view_word(stored, wanted) if _is_word(case, wanted) else (stored, TRUE)


def view_word(stored: Bits, wanted: Slot) -> tuple[Term, Formula]:
    if isinstance(wanted.type, types.IntType):
        return resize(stored, wanted.type.bits), TRUE
    low = resize(stored, 8)
    return low == 1, z3.ULE(low, 1)


def reload(case: Case, node: Node) -> None:
    """Spill an integer register and load it again, which extends it as its type says."""
    if _is_word(case, node.slot):
        word, signed = node.stored, node.type.satisfies(lambda of: of.signed)
        for size in (1, 2, 4):
            low = resize(word, 8 * size)
            extended = select(signed, resize(low, 64, signed=True), resize(low, 64))
            node.stored = select(node.type.size() == size, extended, node.stored)


def contents(case: Case, node: Node) -> Bits:
    """The built-in `contents`. Of a value that is no integer, it is arbitrary."""
    if node.slot.type is types.BOOL and z3.is_bool(node.stored):
        return bool_bits(node.stored, 64)
    if node.slot is ANY or node.slot.type is types.BOOL:
        return node.stored
    if isinstance(node.slot.type, types.IntType):
        return resize(node.stored, 64)
    return attribute(case, node, "contents", 64)


def attribute(case: Case, node: Node, name: str, width: int = CODE_BITS) -> Bits:
    if name not in node.attributes:
        node.attributes[name] = case.bits(width, f"{node.name}.{name}")
    return node.attributes[name]


def uses(case: Case, node: Node) -> Bits:
    if "Uses" not in node.attributes:
        case.assume(attribute(case, node, "Uses") >= 0)
    return node.attributes["Uses"]


def in_block(case: Case, block: Bits) -> Node | None:
    """A value whose `.Block` is this very term."""
    known = (node for node in case.nodes if "Block" in node.attributes)
    return next((node for node in known if node.attributes["Block"].eq(block)), None)


def identity(case: Case, node: Node) -> Bits:
    """The node's ID. Nodes with one ID are one value, and so hold the same."""
    if "ID" not in node.attributes:
        others = [other for other in case.nodes if "ID" in other.attributes]
        own = attribute(case, node, "ID")
        case.assume(own > 0)
        for other in others:
            same = equals(own, other.attributes["ID"])
            case.assume(implies(same, _may_be_one(case, node, other, same)))
    return node.attributes["ID"]


def same_value(case: Case, first: Node, second: Node) -> Formula:
    if first is second:
        return TRUE
    return equals(identity(case, first), identity(case, second))


def _may_be_one(case: Case, first: Node, second: Node, same: Formula) -> Formula:
    if ANY_TUPLE in (first.slot, second.slot):
        return TRUE
    sides = permutations([first.type, second.type])
    inexact = any(ssa_types.may_stand_for(*pair) for pair in sides)
    same_type = TRUE if inexact else first.type.equals(second.type)
    if first.moment != second.moment or UNRELATED in (first.moment, second.moment):
        return same_type  # it may have been computed again
    poisons = any_poison(first.poison), any_poison(second.poison)
    same_type = all_of([same_type, equals(*poisons)])
    if ANY in (first.slot, second.slot):
        alike = equals(contents(case, first), contents(case, second))
        return all_of([alike, same_type])
    fits = slots_of(case.target).fits
    if not (fits(first.slot, second.slot) or fits(second.slot, first.slot)):
        return FALSE
    if first.op and second.op and first.op is not second.op:
        return FALSE
    for user, used in (first, second), (second, first):
        below = user.walk()
        if used in below and not any(n.op and n.op.name == "Phi" for n in below):
            return FALSE
    alike = _hold_the_same(case, first.stored, second.stored, same)
    return all_of([alike, same_type])


def _hold_the_same(case: Case, first: Term, second: Term, same: Formula) -> Formula:
    if isinstance(first, tuple):  # flags may extend the other's
        pairs = zip(first, second, strict=False)
        return all_of(_hold_the_same(case, *pair, same) for pair in pairs)
    if isinstance(first, Float):
        width = max(first.format, second.format)
        return floats.identical(*(floats.convert(x, width) for x in (first, second)))
    if z3.is_expr(first):
        is_bigint = first.sort() != second.sort()
        return equals(*integers.align(first, second) if is_bigint else (first, second))
    # That two memories are equal cannot be assumed.
    case.realizable.append(negate(same))
    return TRUE
