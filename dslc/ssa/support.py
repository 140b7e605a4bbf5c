"""What generated rewriters call, besides arithmetic and the IR's own edits."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

from dslc.errors import DslcError
from dslc.ssa.ir import Block, Value
from dslc.ssa.ops import Phi
from dslc.ssa.types import MEM

# Past this many values, an operand counts as unavailable, so a test stays O(1).
_SEARCH_LIMIT = 64


class RuleError(DslcError):
    """A rule's condition or result raised an exception."""


class blame:  # named as it reads: `with blame(rule):`
    """Names the rule in any exception. `contextmanager` would be slower."""

    __slots__ = ("_rule",)

    def __init__(self, rule: str) -> None:
        self._rule = rule

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, RuleError):
            cause = f"{type(error).__name__}: {error}"
            raise RuleError(f"{cause}\n  in the rule {self._rule}") from error


@cache
def extern(path: str) -> Any:
    """Import "module:function" at its first call, so the module may import the target."""
    module, _, function = path.partition(":")
    try:
        found = getattr(import_module(module), function)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise DslcError(f"cannot load the extern `{path}`: {cause}") from error

    def call(*args: Any) -> Any:
        try:
            return found(*args)
        except Exception as error:
            error.add_note(f"in the extern `{path}`")
            raise

    return call


def find_home(
    anchors: Sequence[Value],
    operands: Sequence[Value] = (),
    block: Block | None = None,
) -> Block | None:
    """Choose the block for a new load of the memory that the matched `anchors` take.

    Everything that a pattern matched dominates its root, so those blocks lie on one
    path, where reverse postorder is dominance.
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
        pending += value.operands()
    return False
