"""Matches the types of a value and of its operands against its op's signatures."""

from __future__ import annotations

from dslc.ssa.ir import Block, Node
from dslc.ssa.kinds import Kind
from dslc.ssa.ops import Signature
from dslc.ssa.types import Type


def choose_signature(node: Node) -> int:
    """Return the number of the signature that fits best.

    The aux type counts first, then the result's, and last the operands', since lowering
    may leave an operand of another width.
    """
    signatures = node.op.signatures
    if len(signatures) == 1:
        return 0

    def fit(signature: Signature) -> tuple[bool, bool, int, int]:
        kinds = signature.operand_kinds(len(node.args))
        given = [arg.type for arg in node.args]
        return (
            not signature.aux or signature.aux.holds(node.aux),
            isinstance(node, Block) or signature.result.holds(node.type),
            sum(map(Kind.holds, kinds, given)),
            sum(map(Kind.suits_sign, kinds, given)),
        )

    return signatures.index(max(signatures, key=fit))


def fits(kind: Kind, of: Type, registers: tuple[Kind, ...]) -> bool:
    """Whether `kind` holds `of`, or one of `registers` holds both."""
    if kind.parts:
        return len(kind.parts) == len(of.parts) and all(
            fits(*pair, registers) for pair in zip(kind.parts, of.parts, strict=True)
        )
    if not kind.suits_sign(of):
        return False
    return kind.holds(of) or any(
        of in each.types and not each.types.isdisjoint(kind.types) for each in registers
    )


def alike(a: Type, b: Type, registers: tuple[Kind, ...]) -> bool:
    """Whether the types differ only in sign, or one of `registers` holds both."""
    if a is b:
        return True
    if a.parts or b.parts:
        return len(a.parts) == len(b.parts) and all(
            alike(*pair, registers) for pair in zip(a.parts, b.parts, strict=True)
        )
    if a.size == b.size and {a.category, b.category} <= {"int", "ptr"}:
        return True
    return any(a in each.types and b in each.types for each in registers)
