"""What each pass of a pipeline may assume from those before it."""

from __future__ import annotations

from dslc.ssa.analysis.cfg import order_blocks
from dslc.ssa.ir import Function
from dslc.ssa.rewrite.observe import OnRule


class Progress:
    """It starts out knowing nothing, and holds only while passes alone edit the function."""

    __slots__ = ("clean", "exact", "finished", "func", "on_rule")

    def __init__(self, func: Function, on_rule: OnRule | None = None) -> None:
        self.func, self.on_rule = func, on_rule
        self.exact = (
            True  # whether operands have exactly the widths that their ops declare
        )
        self.clean = False  # of unused values, copies and trivial phis
        self.finished: set[object] = set()  # passes that would now change nothing
        func.ordered = func.scheduled = False

    def forget(self) -> None:
        self.func.ordered = self.clean = False
        self.finished.clear()

    def order(self) -> None:
        """Put the blocks in order, if an edge has changed since they last were."""
        func = self.func
        if not func.ordered:
            count = len(func.blocks)
            order_blocks(func)
            if len(func.blocks) != count:
                self.changed(clean=False)

    def changed(self, clean: bool) -> None:
        self.clean, self.func.scheduled = clean, False
        self.finished.clear()
