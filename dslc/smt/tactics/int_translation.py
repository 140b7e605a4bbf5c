"""Bit vectors as unbounded integers, where z3 can regroup sums and reason about products.

Each vector becomes an integer that equals it modulo 2^width, with bounds. Wraparound is
spelled out only where the bounds allow it. What has no arithmetic form becomes a free
variable, so the new formula can hold whenever the old one can.
"""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import z3

from dslc.smt.terms import FALSE, TRUE, Formula, all_of, any_of, negate, select, truth

DIVISIONS = {z3.Z3_OP_BUDIV, z3.Z3_OP_BUREM, z3.Z3_OP_BSDIV, z3.Z3_OP_BSREM}

# By kind: whether it is signed, whether the operands swap, and whether it is negated.
_ORDERS = {
    z3.Z3_OP_ULEQ: (False, False, False), z3.Z3_OP_SLEQ: (True, False, False),
    z3.Z3_OP_UGEQ: (False, True, False), z3.Z3_OP_SGEQ: (True, True, False),
    z3.Z3_OP_UGT: (False, False, True), z3.Z3_OP_SGT: (True, False, True),
    z3.Z3_OP_ULT: (False, True, True), z3.Z3_OP_SLT: (True, True, True),
}  # fmt: skip

Range = tuple[int, int]


class Tree:
    """A term, read out of z3 once for the many cases."""

    __slots__ = ("children", "kind", "params", "term", "width")

    def __init__(self, term: z3.ExprRef, known: dict[int, Tree]) -> None:
        known[term.get_id()] = self
        self.term = term
        self.kind = term.decl().kind()
        self.width = term.size() if z3.is_bv(term) else 0
        self.params = [term.as_long()] if z3.is_bv_value(term) else []
        if self.kind == z3.Z3_OP_EXTRACT:
            self.params = term.params()
        self.children = [
            known.get(c.get_id()) or Tree(c, known) for c in term.children()
        ]


class _Number(NamedTuple):
    value: Any  # an int, or a term
    low: int
    high: int


def _exactly(value: int) -> _Number:
    return _Number(value, value, value)


def _bounded(value: Any, *corners: int) -> _Number:
    low, high = min(corners), max(corners)
    if low == high or isinstance(value, int):
        return _exactly(low if low == high else value)
    return _Number(value, low, high)


def _add(x: _Number, y: _Number) -> _Number:
    if x.low == x.high == 0 or y.low == y.high == 0:
        return x if y.low == y.high == 0 else y
    return _Number(x.value + y.value, x.low + y.low, x.high + y.high)


def _multiply(x: _Number, y: _Number) -> _Number:
    return _bounded(x.value * y.value, *(a * b for a in x[1:] for b in y[1:]))


def _scale(x: _Number, factor: int) -> _Number:
    return x if factor == 1 else _multiply(x, _exactly(factor))


class Translation:
    """With products, z3 decides only the reals. So `sort` may be real, and each
    comparison then says that no gap of 1 is entered: these proofs need little more.

    If `sort` is integer, the formula is linear. On a product of two unknown integers
    z3 can stall in work that it does not count.
    """

    def __init__(self, ranges: dict[Tree, Range], sort: z3.SortRef) -> None:
        self.sort = sort
        self.ranges = ranges
        self.facts: list[Formula] = []
        self.done: dict[Tree, Any] = {}
        # Each entry keeps its operands alive, or z3 would reuse their IDs.
        self.products: dict[frozenset[int], tuple[_Number, _Number, _Number]] = {}
        self.quotients: dict[tuple[Any, ...], tuple[_Number, _Number, _Number]] = {}
        self.imprecise = False  # narrower ranges would say more
        self.count = 0

    def term(self, x: _Number) -> z3.ArithRef:
        return self.sort.cast(x.value)

    def fresh(self, low: int, high: int) -> _Number:
        if low == high:
            return _exactly(low)
        self.count += 1
        variable = z3.Const(f"n{self.count}", self.sort)
        self.facts += [variable >= low, variable <= high]
        return _Number(variable, low, high)

    def at_most(self, x: _Number, y: _Number) -> Formula:
        if x.high <= y.low or x.low > y.high:
            return truth(x.high <= y.low)
        holds = self.term(x) <= y.value
        if self.sort.is_real():
            self.facts.append(any_of([holds, self.term(x) >= y.value + 1]))
        return holds

    def choose(self, test: Formula, x: _Number, y: _Number) -> _Number:
        if test is TRUE or test is FALSE:
            return x if test is TRUE else y
        return _bounded(select(test, self.term(x), self.term(y)), *x[1:], *y[1:])

    def multiply(self, x: _Number, y: _Number) -> _Number:
        if self.sort.is_real() or x.low == x.high or y.low == y.high:
            return _multiply(x, y)
        key = frozenset(n.value.get_id() for n in (x, y))
        if key not in self.products:
            self.products[key] = self.fresh(*_multiply(x, y)[1:]), x, y
        return self.products[key][0]

    def floor(self, x: _Number, y: _Number) -> _Number:
        """Divide by a positive number, rounding down."""
        if y.low == y.high == 1:
            return x
        corners = [a // b for a in x[1:] for b in y[1:]]
        if min(corners) == max(corners):
            return _exactly(corners[0])
        key = tuple(
            n.value if n.low == n.high else str(n.value.get_id()) for n in (x, y)
        )
        if key not in self.quotients:
            q = self.fresh(min(corners), max(corners))
            rest = x.value - self.multiply(q, y).value
            self.facts += [rest >= 0, rest <= y.value - 1]
            self.quotients[key] = q, x, y
        return self.quotients[key][0]

    def wrap(self, x: _Number, width: int, signed: bool = False) -> _Number:
        size = 1 << width
        start = -size // 2 if signed else 0
        first, last = (x.low - start) // size, (x.high - start) // size
        if last <= first + 1:
            x = _add(x, _exactly(-first * size))
        if first == last:
            return x
        if first + 1 == last:
            fits = self.at_most(x, _exactly(start + size - 1))
            value = select(fits, x.value, x.value - size)
        else:
            laps = self.floor(_add(x, _exactly(-start)), _exactly(size))
            value = x.value - laps.value * size
        return _Number(value, start, start + size - 1)

    def loose(self, tree: Tree) -> _Number:
        """An integer that equals the vector modulo 2^width."""
        found: _Number = self.of(tree)
        return found

    def exact(self, tree: Tree, signed: bool = False) -> _Number:
        return self.wrap(self.loose(tree), tree.width, signed)

    def of(self, tree: Tree) -> Any:
        if tree not in self.done:
            self.done[tree] = self.vector(tree) if tree.width else self.formula(tree)
        return self.done[tree]

    def formula(self, tree: Tree) -> Formula:
        kind, args = tree.kind, tree.children
        if kind in (z3.Z3_OP_AND, z3.Z3_OP_OR):
            join, final = (all_of, FALSE) if kind == z3.Z3_OP_AND else (any_of, TRUE)
            settled = any(self.of(arg) is final for arg in args)
            return final if settled else join(map(self.of, args))
        if kind in (z3.Z3_OP_TRUE, z3.Z3_OP_FALSE):
            return truth(kind == z3.Z3_OP_TRUE)
        if kind == z3.Z3_OP_NOT:
            return negate(self.of(args[0]))
        if kind == z3.Z3_OP_ITE:
            return select(*map(self.of, args))
        if kind in _ORDERS:
            signed, swapped, negated = _ORDERS[kind]
            x, y = (self.exact(arg, signed) for arg in args[:: -1 if swapped else 1])
            return negate(self.at_most(x, y)) if negated else self.at_most(x, y)
        if kind in (z3.Z3_OP_EQ, z3.Z3_OP_DISTINCT) and not z3.is_fp(args[0].term):
            same = self.equal(*args)
            return same if kind == z3.Z3_OP_EQ else negate(same)
        return tree.term if not args else z3.FreshBool()

    def equal(self, left: Tree, right: Tree) -> Formula:
        x, y = self.of(left), self.of(right)
        if not left.width:
            return select(x, y, negate(y))
        gap, size = _add(x, _scale(y, -1)), 1 << left.width
        if gap.high - gap.low > 3 * size:
            gap = self.wrap(gap, left.width)
        multiples = map(_exactly, range(-(-gap.low // size) * size, gap.high + 1, size))
        return any_of(self.same(gap, multiple) for multiple in multiples)

    def same(self, x: _Number, y: _Number) -> Formula:
        if self.sort.is_int() and x.low < x.high:
            return self.term(x) == y.value
        return all_of([self.at_most(x, y), self.at_most(y, x)])

    def vector(self, tree: Tree) -> _Number:
        kind, args, width = tree.kind, tree.children, tree.width
        match kind:
            case z3.Z3_OP_BNUM:
                return self.wrap(_exactly(tree.params[0]), width, signed=True)
            case z3.Z3_OP_UNINTERPRETED if tree in self.ranges:
                return self.fresh(*self.ranges[tree])
            case z3.Z3_OP_ITE:
                test = self.of(args[0])
                if test is TRUE or test is FALSE:
                    return self.loose(args[1 if test is TRUE else 2])
                self.imprecise |= args[2].kind == kind  # a count of bits
                return self.choose(test, self.of(args[1]), self.of(args[2]))
            case z3.Z3_OP_BADD:
                return reduce(_add, map(self.loose, args))
            case z3.Z3_OP_BSUB:
                return _add(self.of(args[0]), _scale(self.of(args[1]), -1))
            case z3.Z3_OP_BMUL:
                return reduce(self.multiply, map(self.loose, args))
            case z3.Z3_OP_BNEG:
                return _scale(self.of(args[0]), -1)
            case z3.Z3_OP_BNOT:
                return _add(_scale(self.of(args[0]), -1), _exactly(-1))
            case z3.Z3_OP_ZERO_EXT | z3.Z3_OP_SIGN_EXT:
                return self.exact(args[0], signed=kind == z3.Z3_OP_SIGN_EXT)
            case z3.Z3_OP_EXTRACT:
                return self.floor(self.of(args[0]), _exactly(1 << tree.params[1]))
            case z3.Z3_OP_CONCAT:
                joined = self.loose(args[0])
                for arg in args[1:]:
                    joined = _add(_scale(joined, 1 << arg.width), self.exact(arg))
                return joined
            case z3.Z3_OP_BSHL | z3.Z3_OP_BLSHR | z3.Z3_OP_BASHR:
                return self.shift(tree)
            case z3.Z3_OP_BAND | z3.Z3_OP_BOR | z3.Z3_OP_BXOR if len(args) == 2:
                return self.bitwise(kind, args[0], args[1])
            case _ if kind in DIVISIONS:
                return self.divide(tree)
        return self.fresh(0, (1 << width) - 1)

    def shift(self, tree: Tree) -> _Number:
        operand, count = tree.children[0], self.exact(tree.children[1])
        if count.low != count.high:
            self.imprecise = True
            return self.fresh(0, (1 << tree.width) - 1)
        power = 1 << min(count.low, tree.width)
        if tree.kind == z3.Z3_OP_BSHL:
            return _scale(self.of(operand), power)
        return self.floor(
            self.exact(operand, tree.kind == z3.Z3_OP_BASHR), _exactly(power)
        )

    def bitwise(self, kind: int, left: Tree, right: Tree) -> _Number:
        x, y = self.exact(left), self.exact(right)
        if kind == z3.Z3_OP_BAND:
            for mask, other in (x, right), (y, left):
                if mask.low == mask.high and mask.low & mask.low + 1 == 0:
                    return self.wrap(self.loose(other), mask.low.bit_length())
        # Above these bits, each operand is the same throughout its range.
        varying = (1 << ((x.low ^ x.high) | (y.low ^ y.high)).bit_length()) - 1
        known = {
            z3.Z3_OP_BAND: x.low & y.low,
            z3.Z3_OP_BOR: x.low | y.low,
            z3.Z3_OP_BXOR: x.low ^ y.low,
        }[kind]
        return self.fresh(known & ~varying, known | varying)

    def divide(self, tree: Tree) -> _Number:
        signed = tree.kind in (z3.Z3_OP_BSDIV, z3.Z3_OP_BSREM)
        x, y = (self.exact(arg, signed) for arg in tree.children)
        if y.low <= 0 <= y.high or x.low < 0 < x.high:
            return self.fresh(0, (1 << tree.width) - 1)
        x_sign, y_sign = (-1 if n.low < 0 else 1 for n in (x, y))
        size = self.floor(_scale(x, x_sign), _scale(y, y_sign))
        quotient = _scale(size, x_sign * y_sign)
        if tree.kind in (z3.Z3_OP_BSDIV, z3.Z3_OP_BUDIV):
            return quotient
        most = max(-y.low, y.high) - 1
        return _bounded(x.value - self.multiply(quotient, y).value, 0, x_sign * most)
