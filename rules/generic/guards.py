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

from dslc.ssa.analysis.dominators import Dominators, dominators
from dslc.ssa.ir import Block, Value, resolve
from dslc.ssa.ops import BlockIf, Phi
from dslc.ssa.support import new_record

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
        equal, less, greater, below, above = self
        return new_record(Outcomes, (equal, greater, less, above, below))


# The id of what a value is compared with (a condition is compared with true), what is
# plain about that other value, and the outcomes. Plain tuples are much faster to make.
Guard = tuple[int, Bounds, Outcomes]
Ends = tuple[int, int]  # of a range
# A guard holds in the blocks whose numbers in the dominator tree are in a range.
Spanned = tuple[int, int, Guard]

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


MIRRORED = {each: each.mirrored() for pair in COMPARISONS.values() for each in pair}


class Index:
    """The guards of a function.

    A rewrite never changes what a value computes, so they stay true throughout a pass.
    """

    def __init__(self, tree: Dominators) -> None:
        self.number = tree.number
        self.by_id = _collect(tree)
        self.holding: dict[tuple[int, Block], list[Guard]] = {}
        self.narrowed: dict[tuple[int, Block, Range], Bounds] = {}

    def guards(self, x: int, at: Block) -> list[Guard]:
        """Return those that hold at a block of the value whose id is `x`."""
        if x not in self.by_id:
            return []
        if (holding := self.holding.get((x, at))) is not None:
            return holding
        found, here = self.by_id[x], self.number[at]
        if len(found) > NEAREST_GUARDS:
            last = bisect_right(found, here, key=itemgetter(0))
            found = found[max(0, last - NEAREST_GUARDS) : last]
        holding = self.holding[x, at] = []
        for start, end, guard in found:
            if start <= here < end:
                holding.append(guard)
        return holding


def _index(at: Block) -> Index:
    memo = at.func.memo
    index: Index | None = memo.get(Index)
    if index is None:
        index = memo[Index] = Index(dominators(at.func))
    return index


def settled(condition: Value, truth: bool, at: Block) -> bool:
    # A condition that has one use has been tested by no other branch than this one.
    if at.preds and not (condition.uses == 1 and condition in at.args):
        for _, _, open_ in _index(at).guards(condition.id, at):
            if open_.equal == truth:
                return True
    return False


def outcomes(x: Value, y: Value, at: Block) -> Outcomes:
    if not (at.preds or at.succs):  # the function has no branch
        return ANYTHING
    index, found = _index(at), []
    if guards := index.guards(x.id, at):
        same = [y.id]
        for other, _, open_ in index.guards(y.id, at):
            if open_ == EQUAL:
                same.append(other)
        found = [open_ for other, _, open_ in guards if other in same]
    if x.op is Phi and (open_ := _against_start(x, y)) is not ANYTHING:
        found.append(open_)
    if y.op is Phi and (open_ := _against_start(y, x)) is not ANYTHING:
        found.append(open_.mirrored())
    if len(found) > 1:
        return Outcomes(*map(all, zip(*found, strict=True)))
    return found[0] if found else ANYTHING


def bounds(x: Value, at: Block, depth: int = PHI_DEPTH) -> Bounds:
    if x.op.name in CONSTANTS:
        return _exactly(x.auxint, x.type.size)
    known = UNBOUNDED[x.type.size]
    if not (at.preds or at.succs):
        return known
    index = _index(at)
    if x.op is Phi and depth and len(x.args) <= PHI_OPERANDS:
        known = new_record(Bounds, (known.unsigned, _signed_range_of_phi(x, depth - 1)))
    elif x.id not in index.by_id:
        return known
    key = x.id, at, known.flipped
    if (found := index.narrowed.get(key)) is None:
        found = _guarded(index, x.id, known, _sign_bit(x), at, chained=True)
        index.narrowed[key] = found
    return found


def _guarded(
    index: Index, x: int, known: Bounds, sign: int, at: Block, chained: bool
) -> Bounds:
    """Narrow what is known of a value. If `chained`, its limits are narrowed first."""
    guards = index.guards(x, at)
    if not guards and known.flipped is known.unsigned:
        return known
    unsigned: Ends = known.unsigned
    flipped: Ends = known.flipped
    for other, limit, (equal, less, greater, below, above) in guards:
        if chained and limit.unsigned.low != limit.unsigned.high:
            limit = _guarded(index, other, limit, sign, at, chained=False)
        unsigned = _narrow(unsigned, limit.unsigned, below, equal, above)
        flipped = _narrow(flipped, limit.flipped, less, equal, greater)
    agreed = _agree(unsigned, flipped, sign), _agree(flipped, unsigned, sign)
    return new_record(Bounds, agreed)


def _sign_bit(x: Value) -> int:
    return 1 << 8 * x.type.size - 1


def _plain_bounds(x: Value) -> Bounds:
    if x.op.name in CONSTANTS:
        return _exactly(x.auxint, x.type.size)
    return UNBOUNDED[x.type.size]


@lru_cache(1024)
def _exactly(number: int, size: int) -> Bounds:
    sign = 1 << 8 * size - 1
    bits = number % (2 * sign)
    return Bounds(Range(bits, bits), Range(bits ^ sign, bits ^ sign))


def _narrow(of: Ends, by: Ends, under: bool, equal: bool, over: bool) -> Ends:
    """Narrow a range, given how its value may compare with one in the range `by`."""
    low, high = of
    least, most = by
    if (not under or least == most == low) and least + (not equal) > low:
        low = least + (not equal)
    if (not over or least == most == high) and most - (not equal) < high:
        high = most - (not equal)
    if low > high or (low, high) == of:  # with low > high, the block never runs
        return of
    return low, high


def _agree(of: Ends, other: Ends, sign: int) -> Range:
    """Narrow one view of a value by the other, if that lies within one sign."""
    low, high = other
    if not (low ^ high) & sign and (low ^ sign > of[0] or high ^ sign < of[1]):
        of = _narrow(of, (low ^ sign, high ^ sign), False, True, False)
    return of if type(of) is Range else new_record(Range, of)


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
    if not (step := _step(resolve(phi.args[1]), phi)):
        return ANYTHING
    low, high = bounds(phi, phi.block.preds[1], 0).flipped
    if low + step >= 0 and high + step < 2 * _sign_bit(phi):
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


def _collect(tree: Dominators) -> dict[int, list[Spanned]]:
    """Return the guards of each value, by its id, in the tree's preorder."""
    index: dict[int, list[Spanned]] = defaultdict(list)
    for block in tree.preorder:
        if len(block.preds) != 1 or (branch := block.preds[0]).op is not BlockIf:
            continue
        start, end = tree.number[block], tree.end[block]
        condition, truth = resolve(branch.args[0]), branch.succs[0] is block
        index[condition.id].append((start, end, (0, TRUE, EQUAL if truth else UNEQUAL)))
        if either := COMPARISONS.get(condition.op.name):
            x, y = condition.operands()
            left = either[not truth]
            if x.op.name not in CONSTANTS:
                index[x.id].append((start, end, (y.id, _plain_bounds(y), left)))
            if y.op.name not in CONSTANTS:
                guard = x.id, _plain_bounds(x), MIRRORED[left]
                index[y.id].append((start, end, guard))
    return index
