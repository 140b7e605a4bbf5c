"""Compares one arbitrary bit, where the solver would compare whole shifted words.

Bit i of `x << n` is bit i-n of x, so shifters turn into arithmetic on small indexes.
The new formula holds for some indexes just if the old one holds.
"""

from __future__ import annotations

from collections import defaultdict
from functools import reduce

import z3

from dslc.smt.integers import as_rotation
from dslc.smt.terms import (
    Bits,
    Formula,
    all_of,
    any_of,
    equals,
    implies,
    negate,
    number,
    resize,
    select,
    truth,
    with_children,
)

_INDEX_BITS = 9
_WIDEST = 1 << _INDEX_BITS - 2
_NARROWEST = 16


def by_single_bits(formula: Formula) -> Formula | None:
    """Return the new formula, or None if no words are compared in it."""
    words = _Words()
    changed = words.formula(formula, wanted=True)
    if not words.indexes:
        return None
    # An assumed equality holds at every bit, but the solver is slow to pick the right one.
    for left, right in words.assumed:
        for index in words.indexes:
            same = equals(words.bit(left, index), words.bit(right, index))
            within = z3.ULT(index, left.size())
            words.lemmas.append(implies(all_of([equals(left, right), within]), same))
    return all_of([changed, *words.lemmas])


class _Words:
    def __init__(self) -> None:
        self.indexes: list[Bits] = []
        self.lemmas: list[Formula] = []
        self.assumed: list[tuple[Bits, Bits]] = []
        # Each entry keeps its terms alive, or z3 would reuse their IDs.
        self.formulas: dict[tuple[int, bool], tuple[Formula, Formula]] = {}
        self.bits: dict[tuple[int, int], tuple[Formula, Bits]] = {}
        self.reads: dict[int, dict[int, tuple[Bits, Formula]]] = defaultdict(dict)

    def formula(self, term: Formula, wanted: bool) -> Formula:
        """`wanted` is the value of `term` that helps the whole formula to hold."""
        key = term.get_id(), wanted
        if key not in self.formulas:
            self.formulas[key] = self._rebuild(term, wanted), term
        return self.formulas[key][0]

    def _rebuild(self, term: Formula, wanted: bool) -> Formula:
        kind, args = term.decl().kind(), term.children()
        if kind == z3.Z3_OP_NOT:
            return negate(self.formula(args[0], not wanted))
        if kind in (z3.Z3_OP_AND, z3.Z3_OP_OR):
            return with_children(term, [self.formula(arg, wanted) for arg in args])
        if kind != z3.Z3_OP_EQ:
            return term
        left, right = args
        if z3.is_bool(left):
            both = all_of([left, right]), all_of([negate(left), negate(right)])
            return any_of([self.formula(each, wanted) for each in both])
        if not (z3.is_bv(left) and _NARROWEST <= left.size() <= _WIDEST):
            return term
        if wanted:
            self.assumed.append((left, right))
            return term
        index = resize(
            z3.BitVec(f"bit!{len(self.indexes)}", _INDEX_BITS - 2), _INDEX_BITS
        )
        self.indexes.append(index)
        within = z3.ULT(index, left.size())
        return implies(within, equals(self.bit(left, index), self.bit(right, index)))

    def bit(self, word: Bits, index: Bits) -> Formula:
        """A bit of `word`. It means nothing if the index is past the word's width."""
        key = word.get_id(), index.get_id()
        if key not in self.bits:
            self.bits[key] = self._bit(word, index), index
        return self.bits[key][0]

    def _bit(self, word: Bits, index: Bits) -> Formula:
        kind, args, width = word.decl().kind(), word.children(), word.size()
        if any(z3.is_bv(arg) and arg.size() > _WIDEST for arg in args):
            return self._read(word, index)
        if rotation := as_rotation(word):
            x, turn = rotation
            return self.bit(x, resize(resize(index, turn.size()) - turn, _INDEX_BITS))
        match kind:
            case z3.Z3_OP_BNOT:
                return negate(self.bit(args[0], index))
            case z3.Z3_OP_BAND:
                return all_of([self.bit(arg, index) for arg in args])
            case z3.Z3_OP_BOR:
                return any_of([self.bit(arg, index) for arg in args])
            case z3.Z3_OP_BXOR:
                return reduce(z3.Xor, [self.bit(arg, index) for arg in args])
            case z3.Z3_OP_ITE:
                return select(
                    args[0], self.bit(args[1], index), self.bit(args[2], index)
                )
            case z3.Z3_OP_EXTRACT:
                low = word.params()[1]
                return self.bit(args[0], index + low if low else index)
            case z3.Z3_OP_ZERO_EXT:
                return all_of([z3.ULT(index, args[0].size()), self.bit(args[0], index)])
            case z3.Z3_OP_SIGN_EXT:
                return self.bit(args[0], _at_most(index, args[0].size() - 1))
            case z3.Z3_OP_CONCAT if len(args) == 2:
                high, low = args
                below = z3.ULT(index, low.size())
                return select(
                    below, self.bit(low, index), self.bit(high, index - low.size())
                )
            case z3.Z3_OP_BSHL:
                count = _count(args[1])
                return all_of([z3.ULE(count, index), self.bit(args[0], index - count)])
            case z3.Z3_OP_BLSHR:
                source = index + _count(args[1])
                return all_of([z3.ULT(source, width), self.bit(args[0], source)])
            case z3.Z3_OP_BASHR:
                return self.bit(args[0], _at_most(index + _count(args[1]), width - 1))
        return self._read(word, index)

    def _read(self, word: Bits, index: Bits) -> Formula:
        width = word.size()
        if z3.is_bv_value(word) and word.as_long() in (0, (1 << width) - 1):
            return truth(word.as_long() != 0)
        short = resize(index, max(1, (width - 1).bit_length()))
        reads, key = self.reads[word.get_id()], short.get_id()
        if key not in reads:
            found = z3.Extract(0, 0, z3.LShR(word, resize(short, width))) == 1
            self.lemmas += (
                implies(equals(short, other), equals(found, bit))
                for other, bit in reads.values()
            )
            reads[key] = short, found
        return reads[key][1]


def _at_most(x: Bits, limit: int) -> Bits:
    return select(z3.ULE(x, limit), x, number(limit, x.size()))


def _count(count: Bits) -> Bits:
    width = count.size()
    return select(
        z3.ULT(count, width), resize(count, _INDEX_BITS), number(width, _INDEX_BITS)
    )
