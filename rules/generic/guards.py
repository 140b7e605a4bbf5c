"""What the branches that dominate a block say of a value.

These are the externs of properties.ops. Proofs trust them, so they only collect
comparisons: the reasoning about what follows from them is in ranges.rules.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from dslc.ssa.analysis.dominators import Dominators, dominators
from dslc.ssa.ir import Block, Value, resolve
from dslc.ssa.ops import BlockIf, Phi

# Limits that keep the time linear in the size of a function.
NEAREST_GUARDS = 32
PHI_DEPTH = 2
PHI_OPERANDS = 4


class Range(NamedTuple):
    low: int
    high: int


class Bounds(NamedTuple):
    unsigned: Range
    flipped: Range  # with the sign bit flipped, so in signed order


class Outcomes(NamedTuple):
    equal: bool = True
    less: bool = True
    greater: bool = True
    below: bool = True
    above: bool = True

    def mirrored(self) -> Outcomes:
        return Outcomes(self.equal, self.greater, self.less, self.above, self.below)


class Guard(NamedTuple):
    """Holds in the blocks whose numbers in the dominator tree run from start to end."""

    start: int
    end: int
    other: int  # the id of what it is compared with; a condition is compared with true
    limit: Bounds  # what is plain about that other value
    outcomes: Outcomes


ANYTHING = Outcomes()
EQUAL = Outcomes(True, False, False, False, False)
UNEQUAL = Outcomes(equal=False)
TRUE = Bounds(Range(1, 1), Range(0x81, 0x81))
WIDTHS = (8, 16, 32, 64)
CONSTANTS = frozenset(f"Const{width}" for width in WIDTHS)
UNBOUNDED = {width // 8: Bounds(*[Range(0, 2**width - 1)] * 2) for width in WIDTHS}
SUMS = frozenset(f"Add{width}" for width in WIDTHS)
# What each comparison leaves open when it is true, and when it is false.
COMPARISONS = {
    name.format(width): outcomes
    for width in WIDTHS
    for name, outcomes in {
        "Eq{}": (EQUAL, UNEQUAL),
        "Neq{}": (UNEQUAL, EQUAL),
        "Less{}": (Outcomes(equal=False, greater=False), Outcomes(less=False)),
        "Leq{}": (Outcomes(greater=False), Outcomes(equal=False, less=False)),
        "Less{}U": (Outcomes(equal=False, above=False), Outcomes(below=False)),
        "Leq{}U": (Outcomes(above=False), Outcomes(equal=False, below=False)),
    }.items()
}

# A rewrite never changes what a value computes, so an index stays true as long as its
# tree does. It holds ids, since a value would keep the function and the tree alive.
_indexes: WeakKeyDictionary[Dominators, dict[int, list[Guard]]] = WeakKeyDictionary()


def settled(condition: Value, truth: bool, at: Block) -> bool:
    return any(guard.outcomes.equal == truth for guard in _guards(condition.id, at))


def outcomes(x: Value, y: Value, at: Block) -> Outcomes:
    same = {y.id, *[g.other for g in _guards(y.id, at) if g.outcomes == EQUAL]}
    found = [g.outcomes for g in _guards(x.id, at) if g.other in same]
    found += _against_start(x, y), _against_start(y, x).mirrored()
    return Outcomes(*map(all, zip(*found, strict=True)))


def bounds(x: Value, at: Block, depth: int = PHI_DEPTH) -> Bounds:
    known = _plain_bounds(x)
    if x.op is Phi and depth and len(x.args) <= PHI_OPERANDS:
        known = Bounds(known.unsigned, _signed_range_of_phi(x, depth - 1))
    elif x.op.name in CONSTANTS or not _guards(x.id, at):
        return known
    return _guarded(x.id, known, _sign_bit(x), at, chained=True)


def _guarded(x: int, known: Bounds, sign: int, at: Block, chained: bool) -> Bounds:
    """Narrow what is known of a value. If `chained`, its limits are narrowed first."""
    unsigned, flipped = known
    for _, _, other, limit, (equal, less, greater, below, above) in _guards(x, at):
        if chained and limit.unsigned.low != limit.unsigned.high:
            limit = _guarded(other, limit, sign, at, chained=False)
        unsigned = _narrow(unsigned, limit.unsigned, below, equal, above)
        flipped = _narrow(flipped, limit.flipped, less, equal, greater)
    return Bounds(_agree(unsigned, flipped, sign), _agree(flipped, unsigned, sign))


def _sign_bit(x: Value) -> int:
    return 1 << 8 * x.type.size - 1


def _plain_bounds(x: Value) -> Bounds:
    if x.op.name in CONSTANTS:
        return _exactly(x.auxint, _sign_bit(x))
    return UNBOUNDED[x.type.size]


@lru_cache(1024)
def _exactly(number: int, sign: int) -> Bounds:
    bits = number % (2 * sign)
    return Bounds(Range(bits, bits), Range(bits ^ sign, bits ^ sign))


def _narrow(of: Range, by: Range, under: bool, equal: bool, over: bool) -> Range:
    """Narrow a range, given how its value may compare with one in the range `by`."""
    low, high = of
    least, most = by
    if (not under or least == most == low) and least + (not equal) > low:
        low = least + (not equal)
    if (not over or least == most == high) and most - (not equal) < high:
        high = most - (not equal)
    if low > high or (low, high) == of:  # with low > high, the block never runs
        return of
    return Range(low, high)


def _agree(of: Range, other: Range, sign: int) -> Range:
    """Narrow one view of a value by the other, if that lies within one sign."""
    if (other.low ^ other.high) & sign:
        return of
    return _narrow(of, Range(other.low ^ sign, other.high ^ sign), False, True, False)


def _signed_range_of_phi(phi: Value, depth: int) -> Range:
    """A counter that cannot overflow never passes its start in the other direction."""
    whole = UNBOUNDED[phi.type.size].flipped
    ends: list[int] = []
    for operand, pred in zip(phi.operands(), phi.block.preds, strict=True):
        if step := _step(operand, phi):
            before = bounds(phi, pred, 0).flipped
            ends.append(step + (before.high if step > 0 else before.low))
        else:
            ends += bounds(operand, pred, depth).flipped
    low, high = min(ends), max(ends)
    return Range(low, high) if low >= 0 and high <= whole.high else whole


def _against_start(phi: Value, start: Value) -> Outcomes:
    """Nor does it pass a start that is unknown."""
    if phi.op is not Phi or len(phi.args) != 2 or resolve(phi.args[0]) is not start:
        return ANYTHING
    step = _step(resolve(phi.args[1]), phi)
    low, high = bounds(phi, phi.block.preds[1], 0).flipped
    if step and low + step >= 0 and high + step < 2 * _sign_bit(phi):
        return Outcomes(less=step < 0, greater=step > 0)
    return ANYTHING


def _step(value: Value, start: Value) -> int:
    """Return c if `value` is start + c, else 0."""
    if value.op.name in SUMS:
        operands = value.operands()
        for x, y in (operands, operands[::-1]):
            if x is start and y.op.name in CONSTANTS:
                return int(y.auxint)
    return 0


def _guards(x: int, at: Block) -> list[Guard]:
    tree = dominators(at.func)
    if (index := _indexes.get(tree)) is None:
        index = _indexes[tree] = _index(tree)
    if not (guards := index.get(x)):
        return []
    here = tree.number[at]
    last = bisect_right(guards, here, key=itemgetter(0))
    return [g for g in guards[max(0, last - NEAREST_GUARDS) : last] if here < g.end]


def _index(tree: Dominators) -> dict[int, list[Guard]]:
    """Return the guards of each value, by its id, in the tree's preorder."""
    index = defaultdict(list)
    for block in tree.preorder():
        if len(block.preds) != 1 or (branch := block.preds[0]).op is not BlockIf:
            continue
        span = tree.number[block], tree.end[block]
        condition, truth = resolve(branch.args[0]), branch.succs[0] is block
        against_true = EQUAL if truth else UNEQUAL
        index[condition.id].append(Guard(*span, 0, TRUE, against_true))
        if either := COMPARISONS.get(condition.op.name):
            x, y = condition.operands()
            left = either[not truth]
            for value, other, open_ in ((x, y, left), (y, x, left.mirrored())):
                if value.op.name not in CONSTANTS:
                    guard = Guard(*span, other.id, _plain_bounds(other), open_)
                    index[value.id].append(guard)
    return index
