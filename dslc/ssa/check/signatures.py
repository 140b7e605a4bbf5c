"""Matches the types of a value and of its operands against its op's signatures."""

from __future__ import annotations

from dslc.ssa.ir import Block, Node
from dslc.ssa.kinds import Kind
from dslc.ssa.ops import Signature
from dslc.ssa.types import INDEX, Type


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


def variable_types(node: Node, signature: Signature) -> list[tuple[str, Type]]:
    """Return each width variable of the signature, with each type that stands for it."""
    kinds = signature.operand_kinds(len(node.args))
    pairs = [(kind, arg.type) for kind, arg in zip(kinds, node.args, strict=True)]
    pairs.append((signature.result, node.type))
    for kind, of in pairs:
        pairs += zip(kind.parts, of.parts, strict=False)
    return [(kind.variable, of) for kind, of in pairs if kind.variable]


def widths_of(node: Node) -> dict[str, int]:
    """Return the widths in a node, as its op's generated functions take them."""
    found = variable_types(node, node.op.signatures[choose_signature(node)])
    return {variable: of.bits for variable, of in found}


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
    if a.bits == b.bits and {a.category, b.category} <= {"int", "ptr"}:
        return INDEX not in (a, b)
    return any(a in each.types and b in each.types for each in registers)
