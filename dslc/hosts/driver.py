"""Rewrites a host's IR to a fixpoint.

A sweep takes operands before their users and settles each value before the next, so one
sweep is usually enough. If a change may reach a value that is settled already, the driver
sweeps until nothing changes, and follows each change to its neighbours on the way.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

from dslc.hosts.editor import Editor, Matcher
from dslc.hosts.host import New
from dslc.hosts.memory import forget_facts
from dslc.ssa.errors import RewriteLoop
from dslc.ssa.ops import Op
from dslc.ssa.rewrite.observe import Firing, OnRule
from dslc.ssa.ruleset import RuleSet

# One value may set off this many firings, and more in a large IR.
BASE_FIRINGS, FIRINGS_PER_VALUE = 5_000, 10
MAX_SWEEPS = 200
_BLAMED_FIRINGS = 500  # firings past the limit, which show the rules to blame
_BLAMED_SWEEPS = 3
_FEW_USES = 3  # a count that a rule may be waiting for


class Driver:
    def __init__(
        self, editor: Editor, rules: RuleSet, config: Any, on_rule: OnRule | None
    ) -> None:
        self.editor, self.host = editor, editor.host
        self.rules, self.config = rules, config
        self.matchers = cast(Mapping[Op, Matcher], rules.rewriters)
        self.on_rule = on_rule
        self.firings = self.sweeps = 0
        self.is_careful = False  # whether each firing goes through `fire`
        self.limit = 0  # found once a value needs more than BASE_FIRINGS
        self.blamed: dict[str, None] = {}

    def run(self) -> bool:
        """Return whether a rule fired. If this raises, the IR is only partly rewritten."""
        editor, config, settle = self.editor, self.config, self.settle
        while True:
            before = self.firings
            self.sweeps += 1
            self.is_careful = self.sweeps > 1 or self.on_rule is not None
            for value, found in editor.sweep(self.rules, config):
                settle(value, found)
            is_exposed = self.rules.reads_uses or not editor.is_ordered
            if self.firings == before or not is_exposed:
                return self.firings > 0
            if self.sweeps == MAX_SWEEPS:
                raise self.loop()

    def settle(self, value: Any, found: tuple[str, Any] | None) -> None:
        """Fire a rule, and then those that match what it made."""
        editor, matchers = self.editor, self.matchers
        pending: list[tuple[Any, Matcher]] = []
        spent = 0
        while True:
            # In a graph with cycles, a value may be its own operand.
            if found and found[1] is not value:
                spent += 1
                self.firings += 1
                if self.is_careful or spent > BASE_FIRINGS:
                    made = self.fire(value, *found, spent, pending)
                else:
                    made = editor.apply(value, found[1])
                if not editor.is_ordered:
                    forget_facts()  # a user may have been asked about already
                while made:
                    if (new := made.pop()).op in matchers:
                        pending.append((new.value, matchers[new.op]))
            if not pending:
                return
            value, matcher = pending.pop()
            found = None if editor.is_erased(value) else matcher(value, self.config)

    def fire(
        self,
        root: Any,
        rule: str,
        result: Any,
        spent: int,
        pending: list[tuple[Any, Matcher]],
    ) -> list[New]:
        """Apply a rule for an observer, near a limit, or after the first sweep."""
        if spent > BASE_FIRINGS or self.sweeps > 1:
            self.watch(rule, spent)
        nearby = self.neighbours(root) if self.sweeps > 1 else None
        if self.on_rule:
            made = self.observed(root, rule, result, self.on_rule)
        else:
            made = self.editor.apply(root, result)
        if nearby:
            forget_facts()
            pending += nearby()
        return made

    def watch(self, rule: str, spent: int) -> None:
        """Note the rules that fire near a limit, and stop past it."""
        if spent > BASE_FIRINGS and not self.limit:
            grown = self.editor.size() - self.firings  # less what a loop has added
            self.limit = BASE_FIRINGS + FIRINGS_PER_VALUE * max(grown, 0)
        over = spent - self.limit if self.limit else 0
        if over > 0 or self.sweeps > MAX_SWEEPS - _BLAMED_SWEEPS:
            self.blamed[rule] = None
        if over > _BLAMED_FIRINGS:
            raise self.loop()

    def loop(self) -> RewriteLoop:
        return RewriteLoop(self.rules.name, "its input", self.blamed)

    def neighbours(self, root: Any) -> Callable[[], Iterator[tuple[Any, Matcher]]]:
        """Prepare to list, once `root` is replaced, the values whose match may differ."""
        editor, host = self.editor, self.host
        users = [*editor.users(root)]
        operands = [*host.operands(root)] if self.rules.reads_uses else []

        def after() -> Iterator[tuple[Any, Matcher]]:
            level = users
            for operand in operands:
                if not editor.is_erased(operand) and host.uses(operand) <= _FEW_USES:
                    level += [operand, *editor.users(operand)]
            for _ in range(self.rules.depth):
                above: list[Any] = []
                for value in {id(each): each for each in level}.values():
                    if not editor.is_erased(value) and (op := host.op(value)):
                        above += editor.users(value)
                        if op in self.matchers:
                            yield value, self.matchers[op]
                level = above

        return after

    def observed(self, root: Any, rule: str, result: Any, on_rule: OnRule) -> list[New]:
        host = self.host
        before, label = host.show(root), host.label(root)
        lines = [] if type(result) is New else [f"{label} is now {host.label(result)}"]
        made = self.editor.apply(root, result)
        lines += (host.show(new.value) for new in made)
        on_rule(Firing(self.rules.name, rule, root, before, "\n".join(lines), ()))
        return made
