"""Rewrites a function to a fixpoint.

A sweep takes definitions before uses and settles each value before the next, so one
sweep is usually enough. Only a back edge or a rule that reads `Uses` lets a change
reach an earlier match. Then the driver sweeps until nothing changes, and between sweeps
follows long cascades with a worklist.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from operator import attrgetter
from typing import Any, NoReturn

from dslc.ssa.analysis.cfg import has_loop_phi, sweep_out
from dslc.ssa.errors import RewriteLoop
from dslc.ssa.ir import Block, Function, Node, Value, resolve
from dslc.ssa.ops import NUMBERING, Copy, Forwarded, Op, Phi
from dslc.ssa.passes.schedule import order_values
from dslc.ssa.rewrite.observe import OnRule, observed
from dslc.ssa.rewrite.progress import Progress
from dslc.ssa.rewrite.worklist import Worklist
from dslc.ssa.ruleset import Rewriter, RuleSet
from dslc.ssa.types import MEM

# One value may set off this many firings, and so may all sweeps after the first.
BASE_FIRINGS, FIRINGS_PER_VALUE = 20_000, 10
MAX_SWEEPS = 200
_PLAIN_SWEEPS = 3  # before the worklist is worth building
_BLAMED_FIRINGS = 1000  # firings past the limit, which show the rules to blame
_VALUES_OF = attrgetter("values")
_DROPPED = ""  # stands for a rule where a value was only dropped
# A root that a rule has just rewritten, its block, the rule, and its old op and operands.
_Fired = tuple[Node, Block, str, Op, tuple[Value, ...]]


def rewrite(
    func: Function,
    rules: RuleSet,
    config: Any,
    on_rule: OnRule | None = None,
    progress: Progress | None = None,
) -> None:
    """Apply `rules` to a fixpoint. If this raises, `func` is left partly rewritten."""
    progress = progress or Progress(func)
    if not func.ordered:
        progress.order()
    if func.memo:
        func.memo.clear()
    if func.types_matter:
        rules = rules.wrapped(_keep_sign)
    if on_rule:
        rules = observed(rules, on_rule)
    if len(rules.table) < NUMBERING.count:
        _tabulate(rules)
    driver = None
    try:
        if progress.clean:
            if (first := _probe(func.blocks, rules.rewriters, config)) is None:
                return
        else:
            first, progress.clean = _inspect(func.blocks, rules.with_own, config)
            if progress.clean:
                return
        driver = _Driver(func, rules, config)
        if driver.run(first, progress.clean):
            progress.changed(clean=True)
        progress.clean = True
    except BaseException:
        (driver or _Driver(func, rules, config)).recover()
        raise


def _probe(
    blocks: Iterable[Block], rewriters: dict[Op, Rewriter], config: Any
) -> _Fired | None:
    """Try the rules on a clean function until one fires. In most passes none does."""
    for block in blocks:
        for value in block.values:
            if value.op in rewriters:
                op, args = value.op, value.args
                if (rule := rewriters[op](value, config)) is not None:
                    return value, block, rule, op, args
        if block.op in rewriters:
            op, args = block.op, block.args
            if (rule := rewriters[op](block, config)) is not None:
                return block, block, rule, op, args
    return None


def _inspect(
    blocks: list[Block], rewriters: dict[Op, Rewriter], config: Any
) -> tuple[_Fired | None, bool]:
    """Probe any function, up to an unused value. Also return whether it reached the end."""
    for block in blocks:
        for value in block.values:
            op = value.op
            if value.uses == 0 and not op.effect:
                return None, False
            if op in rewriters:
                args = value.args
                if (rule := rewriters[op](value, config)) is not None:
                    return (value, block, rule, op, args), False
        if block.op in rewriters:
            op, args = block.op, block.args
            if (rule := rewriters[op](block, config)) is not None:
                return (block, block, rule, op, args), False
    return None, True


def _drop(value: Value) -> None:
    if value.op is not Forwarded:  # which has no uses either, but must keep its target
        value.drop()


def _keep_sign(rewriter: Rewriter, node: Node, config: Any) -> str | None:
    """If a rule gives its root a type of the other sign, put a Copy before the users."""
    before = node.type
    rule = rewriter(node, config)
    if isinstance(node, Value) and node.must_stay(before):
        inner = node.block.new(node.op, node.type, node.args, node.auxint, node.aux)
        node.type = before
        node.become(Copy, (inner,))
    return rule


def _forward_copy(value: Value, config: Any) -> str | None:
    if value.must_stay(value.args[0].type):
        return None
    value.forward(value.args[0])
    return "(Copy x) => x"


def _forward_phi(otherwise: Rewriter | None, phi: Value, config: Any) -> str | None:
    """Replace a phi whose operands are itself and one other value by that value."""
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


def _tabulate(rules: RuleSet) -> None:
    forward_phi = partial(_forward_phi, rules.rewriters.get(Phi))
    rules.with_own = rules.rewriters | {Copy: _forward_copy, Phi: forward_phi}
    table: list[Rewriter | None] = [None] * NUMBERING.count
    for op, rewriter in rules.with_own.items():
        table[op.number] = rewriter
    rules.table = table  # last, since another thread takes it as the sign of both


class _Driver:
    def __init__(self, func: Function, rules: RuleSet, config: Any) -> None:
        self.func, self.rules, self.config = func, rules, config
        self.table = rules.table
        # The rewriters that a later change may let fire, and in how many blocks.
        self.retry, self.doubted = rules.rewriters, 0
        size = sum(map(len, map(_VALUES_OF, func.blocks)))
        self.budget = self.limit = BASE_FIRINGS + FIRINGS_PER_VALUE * size
        self.spender: Node | None = None
        self.sweeps = 1
        self.changed = self.clean = False
        self.stale = True  # whether some operand may be a forwarded value
        self.blamed: dict[str, None] = {}
        self.waiting: list[Value] = []  # new values that are not settled yet
        self.placed: list[Any] = []
        self.disordered: set[Block] = set()

    def run(self, first: _Fired | None, was_clean: bool) -> bool:
        """Go on from a first firing, or else from the start. Return whether any changed."""
        while self.sweep(first, was_clean):
            if self.sweeps == 1:
                self.budget = self.limit
            if self.sweeps >= _PLAIN_SWEEPS:
                self.run_worklist()
            self.sweeps += 1
            if self.sweeps > MAX_SWEEPS:
                self.give_up()
            if self.sweeps > MAX_SWEEPS - _PLAIN_SWEEPS:
                self.budget = min(self.budget, 0)  # start to note the rules
            first, was_clean = None, self.clean
            if was_clean:
                first = _probe(
                    self.func.blocks[: self.doubted], self.retry, self.config
                )
                if first is None:
                    break
        return self.changed

    def sweep(self, first: _Fired | None, was_clean: bool) -> bool:
        """Return whether a change may have reached a value that was already settled."""
        blocks, table = self.func.blocks, self.table
        # In a clean function, only a forwarded value makes work where no rule fires.
        self.stale = not was_clean
        # After a sweep, a loop's phi may have become trivial.
        probed = self.rules.rewriters if self.sweeps == 1 else self.rules.with_own
        # One iterator for all probes: a slice for each would take quadratic time.
        ahead = iter(blocks[first[1].index + 1 :] if first else blocks)
        last_changed = None
        block: Block | None
        rule: str | None
        while True:
            if first or not self.stale:
                first = first or _probe(ahead, probed, self.config)
                if first is None:
                    break
                block = first[1]
                rule, first = self.resume(first), None
            elif (block := next(ahead, None)) is None:
                break
            elif block.values or table[block.op.number]:
                self.placed = []
                rule = self.settle([*block.values, block], block)
            else:
                rule = None
                for arg in block.args:
                    if arg.op is Forwarded:
                        block.args = block.operands()
            if rule is not None:
                last_changed = block
                self.placed.pop()  # the block's end
                block.values = self.placed
                if self.budget <= 0:
                    self.blamed[rule] = None
        return last_changed is not None and self.close_sweep(last_changed)

    def close_sweep(self, last_changed: Block) -> bool:
        """Tidy up after a sweep that changed something. Return whether another is due."""
        self.changed = self.clean = True
        self.retry, self.doubted = self.rules.reads_uses, last_changed.index + 1
        again = bool(self.rules.reads_uses)
        for block in self.func.blocks:
            if len(block.preds) > 1 and has_loop_phi(block):
                again = again or block.index <= last_changed.index
                self.retry = self.rules.with_own
                # Only a phi is left with a forwarded operand, unless values were moved.
                self.clean = not self.disordered
                for phi in block.values:
                    if phi.op is Phi:
                        phi.args = phi.operands()
        self.tidy()
        return again

    def run_worklist(self) -> None:
        self.clean, self.stale = False, True
        worklist = Worklist(self.func, self.rules)
        made: dict[Any, list[Value]] = {}  # new values, by the node that they precede
        for node in worklist:
            block = node if isinstance(node, Block) else node.block
            placed = self.placed = []
            if (rule := self.settle((node,), None)) is not None:
                for value in placed:
                    if value is not node:
                        here = made.setdefault(node, [])
                        into = here if value.block is block else value.block.values
                        into.append(value)
                        self.disordered.add(value.block)
                self.disordered.add(block)
                worklist.changed(node, placed)
                self.spend(rule, node)
        for block in self.disordered:
            _insert(block, made)
        self.repoint()
        self.tidy()

    def settle(self, roots: Iterable[Any], block: Block | None) -> str | None:
        """Rewrite values, or a block's end, until no rule fires. They go to `placed`.

        Return the last rule that a root began with, or None if nothing changed.
        This is the hot loop of every pass, so its common cases are spelled out.
        """
        table, config = self.table, self.config
        fresh, placed = self.func.fresh, self.placed
        last, stale = None, self.stale
        args: tuple[Value, ...] = ()
        for root in roots:
            op = root.op
            if root.uses == 0 and not op.effect:
                _drop(root)
                last = _DROPPED
                continue
            if op.binary:
                x, y = root.args
                if x.op is Forwarded:
                    if (x := x.args[0]).op is Forwarded:
                        x = resolve(x)
                    root.args = x, y
                if y.op is Forwarded:
                    if (y := y.args[0]).op is Forwarded:
                        y = resolve(y)
                    root.args = x, y
            elif (args := root.args) and stale:
                for arg in args:
                    if arg.op is Forwarded:
                        root.args = args = root.operands()
                        break
            rewriter = table[op.number]
            if rewriter is None or (rule := rewriter(root, config)) is None:
                placed.append(root)
                continue

            last = rule
            while True:
                if fresh:
                    if op is Phi:
                        self.disordered.add(root.block)
                    new = fresh.pop()
                    if fresh or new.args or new.uses == 0 or table[new.op.number]:
                        self.settle_new(new, root, block)
                    elif new.block is block:
                        placed.append(new)  # a lone constant is settled as it is
                    else:
                        self.place(new, block)
                now = root.op
                if now is Forwarded:
                    stale = True
                    break
                rewriter = table[now.number]
                if rewriter is None or (rule := rewriter(root, config)) is None:
                    placed.append(root)
                    if now.pinned or (not op.binary and (op.pinned or op.effect)):
                        self.recheck(root, op, () if op.binary else args)
                    break
                self.spend(rule, root)
        self.stale = stale
        return last

    def resume(self, fired: _Fired) -> str:
        """Settle the rest of a block in which a probe has fired a rule."""
        root, block, rule, op, args = fired
        values: list[Any] = block.values
        start = len(values) if root is block else values.index(root)
        self.placed = values[:start]
        if op is Phi:
            self.disordered.add(block)
        if self.func.fresh:
            self.settle_new(self.func.fresh.pop(), root, block)
        if root.op is Forwarded:
            self.stale = True
            start += 1
        elif root.op.pinned and (root.uses or root.op.effect):
            self.recheck(root, op, args)
        roots = values[start:]
        roots.append(block)
        return self.settle(roots, block) or rule

    def settle_new(self, newest: Value, root: Any, block: Block | None) -> None:
        """Settle and place the values that a rule made, and those that their rules make."""
        table, config = self.table, self.config
        fresh, waiting = self.func.fresh, self.waiting
        waiting.append(newest)
        while fresh or waiting:
            while fresh:
                waiting.append(fresh.pop())
            value = waiting[-1]
            op = value.op
            if value.uses == 0 and not op.effect:
                _drop(waiting.pop())
                continue
            for arg in value.args:
                if arg.op is Forwarded:
                    value.args = value.operands()
                    break
            rewriter = table[op.number]
            if rewriter is None or (rule := rewriter(value, config)) is None:
                self.place(waiting.pop(), block)
            else:
                self.spend(rule, root)
        for arg in root.args:
            if arg.op is Forwarded:
                root.args = root.operands()
                break

    def place(self, value: Value, block: Block | None) -> None:
        """Put a new value in its block. `block` is the one that `placed` is for."""
        here = value.block is block or block is None
        (self.placed if here else value.block.values).append(value)
        if value.op.pinned or not here:
            self.disordered.add(value.block)

    def recheck(self, root: Any, was: Op, old: tuple[Value, ...]) -> None:
        """Drop a rewritten value that lost its effect, or note that it may be out of order."""
        op = root.op
        if isinstance(root, Block):
            return
        if root.uses == 0 and not op.effect:
            root.drop()
        elif was is Phi or op is Phi:
            self.disordered.add(root.block)
        elif op.pinned:
            for arg in root.args:
                if arg.type is MEM and arg not in old:
                    self.disordered.add(root.block)

    def spend(self, rule: str, root: Any) -> None:
        """Count a firing. In the first sweep, each root has a budget of its own."""
        if root is not self.spender and self.sweeps == 1:
            self.spender = root
            self.budget = self.limit
        self.budget -= 1
        if self.budget < 0:
            self.blamed[rule] = None
            if self.budget < -_BLAMED_FIRINGS:
                self.give_up()

    def give_up(self) -> NoReturn:
        rules = [rule for rule in self.blamed if rule != _DROPPED]
        raise RewriteLoop(self.rules.name, self.func.name, rules)

    def repoint(self) -> None:
        """Remove all forwarded values. A sweep does that as it goes."""
        for block in self.func.blocks:
            block.values = [v for v in block.values if v.op is not Forwarded]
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


def _insert(block: Block, made: dict[Any, list[Value]]) -> None:
    """Put new values before the nodes that they were made for, so effects keep their order."""
    pending: list[Any] = [block, *reversed(block.values)]
    placed = []
    while pending:
        if new := made.pop(pending[-1], None):
            pending += reversed(new)
        else:
            placed.append(pending.pop())
    block.values = placed[:-1]
