"""Queues the values to try again after a change, so a cascade needs no sweep per step.

It only saves time: the driver's last sweep is what proves the fixpoint. So it may pass
over the users of a widely used value, where waking them all would be quadratic.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from dslc.ssa.ir import Function, Node, Value, resolve
from dslc.ssa.ops import Dead, Forwarded
from dslc.ssa.ruleset import RuleSet

_FEW = 16


class Worklist:
    def __init__(self, func: Function, rules: RuleSet) -> None:
        self.rules = rules
        self.users: dict[Node, list[Node]] = defaultdict(list)  # may hold former users
        self.operands: dict[Node, tuple[Value, ...]] = {}  # as last seen
        self.queue: deque[Node] = deque()
        self.wide: deque[Node] = deque()  # trying these is slow, so they wait
        self.queued: set[Node] = set()
        for block in func.blocks:
            nodes: list[Node] = [*block.values, block]
            for node in nodes:
                self.record(node)
            self.wake(nodes)

    def __iter__(self) -> Iterator[Node]:
        while queue := self.queue or self.wide:
            node = queue.popleft()
            self.queued.remove(node)
            if _is_present(node):
                yield node

    def changed(self, root: Node, placed: Iterable[Node]) -> None:
        """Queue what a change to `root` affects. `placed` has it and its new values."""
        recounted = self.released(root)
        for node in placed:
            self.record(node)
            recounted += node.args
        users = self.users[root]
        if isinstance(root, Value) and root.op is Forwarded:
            replacement = resolve(root)
            self.users[replacement] += filter(_is_present, users[:_FEW])
            recounted.append(replacement)
            self.wake([replacement])
        self.wake(users)
        self.wake_users(users, self.rules.depth - 1)
        if self.rules.reads_uses:
            few = [value for value in recounted if 0 < value.uses <= _FEW]
            self.wake(few)
            self.wake_users(few, self.rules.depth)

    def record(self, node: Node) -> None:
        self.operands[node] = node.args
        for arg in node.args:
            self.users[arg].append(node)

    def released(self, root: Node) -> list[Value]:
        """Return the values that may have lost a use, looking through dropped ones."""
        alive = []
        pending = list(self.operands.pop(root, ()))
        for value in map(resolve, pending):
            if value.op is Dead:
                pending += self.operands.pop(value, ())
            else:
                alive.append(value)
        return alive

    def wake(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node not in self.queued:
                self.queued.add(node)
                (self.wide if len(node.args) > _FEW else self.queue).append(node)

    def wake_users(self, nodes: Iterable[Node], levels: int) -> None:
        for _ in range(levels):
            above: dict[Node, None] = {}
            for node in nodes:
                if node.uses <= _FEW and (users := self.users.get(node)):
                    users[:] = filter(_is_present, dict.fromkeys(users))
                    above.update(dict.fromkeys(users))
            self.wake(nodes := above)


def _is_present(node: Node) -> bool:
    return node.op is not Dead and node.op is not Forwarded
