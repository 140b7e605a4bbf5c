"""Rewrites a function to a fixpoint.

A sweep takes definitions before uses and settles each value before the next, so one
sweep is usually enough. Only a back edge or a rule that reads `Uses` lets a change
reach an earlier match. Then the driver sweeps until all is quiet, and between sweeps
follows long cascades with a worklist.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

from dslc.ssa.cfg import order_blocks, sweep_out
from dslc.ssa.errors import RewriteLoop
from dslc.ssa.ir import Block, Function, Value, resolve
from dslc.ssa.observe import OnRule, observed
from dslc.ssa.ops import Copy, Forwarded, Phi
from dslc.ssa.ruleset import Rewriter, RuleSet
from dslc.ssa.schedule import order_values
from dslc.ssa.types import MEM
from dslc.ssa.worklist import Worklist

# One value may set off this many firings, and so may all sweeps after the first.
BASE_FIRINGS, FIRINGS_PER_VALUE = 20_000, 10
MAX_SWEEPS = 200
_PLAIN_SWEEPS = 3  # before the worklist is worth building
_WITNESSED = 1000  # firings past the limit, which show the rules to blame


def rewrite(
    func: Function, rules: RuleSet, config: Any, on_rule: OnRule | None = None
) -> None:
    """If this raises, `func` is left rewritten in part."""
    order_blocks(func)
    driver = _Driver(func, rules, config, on_rule)
    try:
        driver.run()
    except BaseException:
        driver.recover()
        raise


def _forward_copy(value: Value, config: Any) -> str | None:
    value.forward(value.args[0])
    return "(Copy x) => x"


def _forward_phi(otherwise: Rewriter | None, phi: Value, config: Any) -> str | None:
    """A phi whose operands are itself and one other value is that value."""
    only = None
    for arg in phi.args:
        if arg is not only and arg is not phi:
            if only is not None:
                return otherwise(phi, config) if otherwise else None
            only = arg
    if only is None:
        return None
    phi.forward(only)
    return "(Phi x x) => x"


class _Driver:
    def __init__(
        self, func: Function, rules: RuleSet, config: Any, on_rule: OnRule | None
    ) -> None:
        self.func, self.rules, self.config = func, rules, config
        table = observed(rules, on_rule) if on_rule else rules.rewriters.copy()
        table[Copy] = _forward_copy
        table[Phi] = partial(_forward_phi, table.get(Phi))
        self.table = table
        size = sum([len(block.values) for block in func.blocks])
        self.limit = self.budget = BASE_FIRINGS + FIRINGS_PER_VALUE * size
        self.renewing = True  # whether each root gets the whole budget
        self.blamed: dict[str, None] = {}
        self.waiting: list[Any] = []  # values whose new operands are being settled
        self.placed: list[Any] = []
        self.disordered: set[Block] = set()

    def run(self) -> None:
        sweeps = 1
        while self.sweep():
            self.renewing = False
            if sweeps >= _PLAIN_SWEEPS:
                self.chase()
            sweeps += 1
            if sweeps == MAX_SWEEPS:
                self.budget = min(self.budget, 0)
            elif sweeps > MAX_SWEEPS + _PLAIN_SWEEPS:
                raise RewriteLoop(self.rules.name, self.func.name, self.blamed)

    def sweep(self) -> bool:
        """Return whether a change may have reached a value that was already settled."""
        changed = again = False
        exposed = self.rules.reads_uses
        for block in self.func.blocks:
            values = block.values
            if not exposed and len(block.preds) > 1:
                exposed = _has_loop_phi(block)
            placed = self.placed = []
            if self.settle([*values, block], block):
                changed = True
                again = exposed
                placed.pop()  # the block's end
                block.values = placed
        if changed:
            self.tidy()
        return again

    def chase(self) -> None:
        worklist = Worklist(self.func, self.rules)
        for node in worklist:
            block = node if isinstance(node, Block) else node.block
            placed = self.placed = []
            if self.settle((node,), None):
                for value in placed:
                    if value is not node:
                        value.block.values.append(value)
                        self.disordered.add(value.block)
                self.disordered.add(block)
                worklist.changed(node, placed)
        self.placed = []
        self.repoint()
        self.tidy()

    def settle(self, roots: Iterable[Any], block: Block | None) -> bool:
        """Rewrite values, or a block's end, until no rule fires. Return whether any did.

        What is left goes to `placed`, operands first. This is the hot loop of every
        pass, so its common cases make no call, and no iterator for two operands.
        """
        table, config, fresh = self.table, self.config, self.func.fresh
        waiting, placed, renewing = self.waiting, self.placed, self.renewing
        changed = False
        for root in roots:
            op = root.op
            if root.uses == 0 and not op.effect:
                if op is not Forwarded:
                    root.drop()
                changed = True
                continue
            if args := root.args:
                if len(args) == 2:
                    x, y = args
                    if x.op is Forwarded:
                        x = resolve(x)
                        root.args = x, y
                    if y.op is Forwarded:
                        root.args = x, resolve(y)
                else:
                    for arg in args:
                        if arg.op is Forwarded:
                            root.args = root.operands()
                            break
            if op not in table or (rule := table[op](root, config)) is None:
                placed.append(root)
                continue

            changed = True
            if root.op is Forwarded and not fresh and renewing:
                continue
            budget = self.budget
            node = root
            while True:
                if rule is None:  # a new value is settled
                    self.place(node, block)
                    node = waiting.pop()
                    for arg in node.args:
                        if arg.op is Forwarded:
                            node.args = node.operands()
                            break
                elif (budget := budget - 1) < 0:
                    self.blame(rule, node, budget)
                while fresh:  # the first that was made ends as `node`
                    new = fresh.pop()
                    constant = not (new.args or new.op in table or new.op.effect)
                    if constant and new.uses > 0 and new.block is block:
                        placed.append(new)  # it is settled as it is
                    else:
                        waiting.append(node)
                        node = new
                now = node.op
                if node.uses == 0 and not now.effect:
                    rule = None
                    if now is not Forwarded:
                        node.drop()
                else:
                    rule = table[now](node, config) if now in table else None
                if rule is None and node is root:
                    break
            placed.append(root)
            if not renewing:
                self.budget = budget
            if op.pinned or now.pinned:
                self.watch_order(root, op is Phi, args)
        return changed

    def place(self, value: Value, block: Block | None) -> None:
        """Put a new value in its block. `block` is the one that `placed` is for."""
        if value.uses == 0 and not value.op.effect:
            return
        here = value.block is block or block is None
        (self.placed if here else value.block.values).append(value)
        if value.op.pinned or not here:
            self.disordered.add(value.block)

    def watch_order(self, root: Any, was_phi: bool, old: tuple[Value, ...]) -> None:
        """Note the block of a rewritten value, if that may now be in the wrong place."""
        if isinstance(root, Block):
            return
        if was_phi or root.op is Phi:
            self.disordered.add(root.block)
        elif root.op.pinned:
            memories = [resolve(arg) for arg in old if arg.type is MEM]
            if memories != [arg for arg in root.args if arg.type is MEM]:
                self.disordered.add(root.block)

    def blame(self, rule: str, node: Any, budget: int) -> None:
        self.blamed[rule] = None
        if budget < -_WITNESSED:
            self.waiting.append(node)
            raise RewriteLoop(self.rules.name, self.func.name, self.blamed)

    def repoint(self) -> None:
        for block in self.func.blocks:
            block.args = block.operands()
            for value in block.values:
                value.args = value.operands()

    def tidy(self) -> None:
        sweep_out(self.func)
        for block in self.disordered:
            order_values(block)
        self.disordered.clear()

    def recover(self) -> None:
        """After an error, put the values that were on their way into their blocks."""
        known = set(self.func.values())
        pending = [*self.placed, *self.waiting, *self.func.fresh, *known]
        pending += self.func.blocks
        self.func.fresh.clear()
        for node in pending:
            if isinstance(node, Value) and node not in known:
                known.add(node)
                node.block.values.append(node)
                pending += node.args
            else:
                pending += [arg for arg in node.args if arg not in known]
        self.repoint()
        self.disordered.update(self.func.blocks)
        self.tidy()


def _has_loop_phi(block: Block) -> bool:
    return (
        bool(block.values)
        and block.values[0].op is Phi
        and any(pred.index >= block.index for pred in block.preds)
    )
