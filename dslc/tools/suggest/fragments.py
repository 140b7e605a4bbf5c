"""Cuts a function into small connected pieces, each of which a pattern could match."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from dslc.model.declarations import Slot
from dslc.ssa.ir import Block, Function, Node, Value
from dslc.tools.suggest.instructions import Instruction, InstructionSet

MOST_OPS, MOST_LEAVES = 4, 4  # constants do not count
_MOST_FROM_A_ROOT = 48


class Part(NamedTuple):
    instruction: Instruction
    # Each is the place of an earlier part, or else `~n` for the nth leaf.
    operands: tuple[int, ...]


Shape: TypeAlias = tuple[Part, ...]  # operands first, and the root last


class Fragment(NamedTuple):
    shape: Shape
    payloads: tuple[tuple[Any, ...], ...]  # of each part
    dies: tuple[bool, ...]  # whether each part is used by nothing that would stay

    @property
    def cost(self) -> int:
        parts = zip(self.shape, self.dies, strict=True)
        return sum(dies and not part.instruction.is_free for part, dies in parts)


def leaves_of(shape: Shape) -> list[Slot]:
    found: dict[int, Slot] = {}
    for part in shape:
        for operand, slot in zip(part.operands, part.instruction.operands, strict=True):
            # Of flags, one user may read more than another.
            if operand < 0 and len(slot.kind.bases) >= len(
                found.get(~operand, slot).kind.bases
            ):
                found[~operand] = slot
    return [found[at] for at in sorted(found)]


def fragments(func: Function, known: InstructionSet) -> Iterator[Fragment]:
    instructions = {n: found for n in func.nodes() if (found := _instruction(n, known))}
    for root in instructions:
        pieces = [frozenset([root])]
        seen = set(pieces)
        for piece in pieces:
            fragment, leaves = _cut(root, piece, instructions)
            if len(leaves) <= MOST_LEAVES and not instructions[root].is_free:
                yield fragment
            has_room = sum(bool(node.args) for node in piece) < MOST_OPS
            for leaf in leaves:
                fits = leaf in instructions and (has_room or not leaf.args)
                if (
                    fits
                    and len(pieces) < _MOST_FROM_A_ROOT
                    and (more := piece | {leaf}) not in seen
                ):
                    seen.add(more)
                    pieces.append(more)


def _instruction(node: Node, known: InstructionSet) -> Instruction | None:
    scope = known.target.scope
    op = (scope.blocks if isinstance(node, Block) else scope.ops).get(node.op.name)
    if not op:
        return None
    values = (*node.args, node) if isinstance(node, Value) and op.is_generic else ()
    choices = known.at(op, frozenset(value.type.bits for value in values))
    for each in choices:
        pairs = zip((*each.operands, each.result), (*node.args, node), strict=True)
        if (len(choices) == 1 and not values) or all(
            slot.kind.holds(value.type) for slot, value in pairs
        ):
            return each
    return None


def _cut(
    root: Node, piece: frozenset[Node], instructions: dict[Node, Instruction]
) -> tuple[Fragment, list[Value]]:
    places: dict[Node, int] = {}
    leaves: list[Value] = []
    parts: list[Part] = []
    nodes: list[Node] = []

    def place(node: Node) -> int:
        if node in places:
            return places[node]
        if node not in piece:
            assert isinstance(node, Value)
            places[node] = ~len(leaves)
            leaves.append(node)
            return places[node]
        args = list(node.args)
        if node.op.commutative:  # so that either order gives one shape, most often
            args[:2] = sorted(
                args[:2],
                key=lambda a: (
                    not a.args and a in piece,
                    a not in piece,
                    a.op.name * (a in piece),
                    a not in places,
                ),
            )
        parts.append(Part(instructions[node], tuple(map(place, args))))
        places[node] = len(nodes)
        nodes.append(node)
        return places[node]

    place(root)
    released: Counter[Node] = Counter()
    dies = []
    for node in reversed(nodes):
        dies.append(node is root or released[node] == node.uses)
        released.update(node.args if dies[-1] else ())
    payloads = tuple(instructions[node].payloads_of(node) for node in nodes)
    return Fragment(tuple(parts), payloads, tuple(reversed(dies))), leaves
