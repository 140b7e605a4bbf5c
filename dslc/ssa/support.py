"""What generated rewriters call, besides arithmetic and the IR's own edits."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

from dslc.errors import DslcError
from dslc.ssa.analysis.dominators import dominators
from dslc.ssa.ir import Block, Value
from dslc.ssa.ops import Phi
from dslc.ssa.types import MEM

# Past this many values, an operand counts as unavailable, so a test stays O(1).
_SEARCH_LIMIT = 64

# Takes a record's class and its fields, in half the time that calling the class does.
new_record = tuple.__new__


class RuleError(DslcError):
    """A rule's condition or result raised an exception."""


def blame(rule: str, error: Exception) -> RuleError:
    """Return `error` with the rule's text, unless a fact's text is there already."""
    if isinstance(error, RuleError):
        return error
    blamed = RuleError(f"{type(error).__name__}: {error}\n  in the rule {rule}")
    blamed.__cause__ = error
    return blamed


@cache
def extern(path: str) -> Any:
    """Import "module:function" at its first call, so the module may import the target."""
    module, _, function = path.partition(":")
    try:
        return getattr(import_module(module), function)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise DslcError(f"cannot load the extern `{path}`: {cause}") from error


def identical(first: Any, second: Any) -> bool:
    """Compare payloads that may hold any object. Python's `==` takes 0.0 for -0.0, and 1 for True."""
    if first is second:
        return True
    if type(first) is not type(second) or first != second:
        return False
    if isinstance(first, tuple | list):
        return all(map(identical, first, second))
    if isinstance(first, dict):
        return identical(list(first.items()), list(second.items()))
    shows_fields = any("__repr__" in vars(cls) for cls in type(first).__mro__[:-1])
    return not shows_fields or repr(first) == repr(second)


def dominates(value: Value, phi: Value) -> bool:
    """Whether `value` is computed once and for all before the phi's block is entered."""
    above, below = value.block, phi.block
    return above is not below and dominators(below.func).dominates(above, below)


def find_home(
    anchors: Sequence[Value],
    operands: Sequence[Value] = (),
    block: Block | None = None,
) -> Block | None:
    """Choose the block for a new load of the memory that the matched `anchors` take.

    All of these dominate the rule's root, so their blocks lie on one path, where reverse
    postorder is dominance.
    """
    memory = None
    if anchors:
        memory = anchors[0].operands()[-1]
        latest = max((anchor.block for anchor in anchors), key=lambda b: b.index)
        if block not in (None, latest):
            return None
        block = latest
    assert block is not None
    for operand in operands:
        if operand.block.index > block.index:
            return None
        if memory and _needs_later_memory(operand, memory, block):
            return None
    return block


def _needs_later_memory(operand: Value, memory: Value, block: Block) -> bool:
    """Whether `operand` may have to wait, in `block`, for a store that ends `memory`."""
    earlier = {memory}
    while memory.block is block and memory.args and len(earlier) < _SEARCH_LIMIT:
        memory = memory.operands()[-1]
        if memory in earlier:
            break
        earlier.add(memory)
    pending = [operand]
    for value in pending:
        if value.block is not block or value.op is Phi or value in earlier:
            continue
        if MEM in (value.type, *value.type.parts) or len(pending) > _SEARCH_LIMIT:
            return True
        if (value.op.effect or value.op.faults) and not value.op.pinned:
            return True  # it stays behind the effects before it
        pending += value.operands()
    return False
