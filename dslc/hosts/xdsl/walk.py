"""The operations and blocks below one of xDSL's operations."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

# In other regions, which may be graphs, a use can come before its definition.
_IN_ORDER = ("func.", "scf.", "affine.", "linalg.", "llvm.")
_BATCH = 64


class Walk:
    """Yields operations in the order of their text. Those yielded so far may be edited.

    It reads only a little ahead, so that the caller finds them in the processor's cache.
    """

    def __init__(self, top: Any) -> None:
        self.blocks: list[Any] = []  # outer ones first
        self.is_ordered = True  # whether each value so far comes before its users
        self._pending: list[Any] = []  # where to go on in each open block
        self._top = top

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[list[Any]]:
        batch: list[Any] = []
        pending = self._pending
        self._enter(self._top)
        while pending:
            op = pending.pop()
            for _ in range(_BATCH):
                if op is None:
                    break
                batch.append(op)
                if op.regions:
                    pending.append(op._next_op)
                    self._enter(op)
                    break
                op = op._next_op
            else:
                pending.append(op)
            # Out of order, an edit may erase what lies ahead.
            if self.is_ordered and len(batch) >= _BATCH:
                yield batch
                batch = []
        yield batch

    def _enter(self, owner: Any) -> None:
        start, is_graph = len(self.blocks), not owner.name.startswith(_IN_ORDER)
        for region in owner.regions:
            block = region._first_block
            if block is not region._last_block and not is_graph:
                self.is_ordered = False
            while block is not None:
                self.blocks.append(block)
                block = block._next_block
        for block in reversed(self.blocks[start:]):
            self._pending.append(op := block._first_op)
            while is_graph and op is not None and self.is_ordered:
                self.is_ordered, op = not op.results, op._next_op
