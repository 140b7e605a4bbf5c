"""Values, blocks and functions, and the edits that generated rewriters make."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from typing import Any

from dslc.ssa.analysis.dominators import Dominators, dominators
from dslc.ssa.ops import BlockPlain, Copy, Dead, Forwarded, Op, Phi, Select1, SelectN
from dslc.ssa.text.printer import format_function
from dslc.ssa.types import VOID, Type, same_numbers


class Value:
    """An SSA value. `Block.new` makes one.

    `uses` counts the operand and control slots that refer to it. Payloads hold what
    expressions compute: signed or unsigned ints, and floats as bit patterns.
    """

    __slots__ = ("args", "aux", "auxint", "block", "id", "op", "type", "uses")

    op: Op
    type: Type
    auxint: Any
    aux: Any
    args: tuple[Value, ...]
    uses: int
    block: Block
    id: int

    def become(
        self, op: Op, args: tuple[Value, ...] = (), auxint: Any = 0, aux: Any = None
    ) -> None:
        """Compute the same thing another way, in place."""
        if op.binary:  # the common case, without the cost of an iterator
            x, y = args
            (resolve(x) if x.op is Forwarded else x).uses += 1
            (resolve(y) if y.op is Forwarded else y).uses += 1
        elif args:
            for arg in args:
                (resolve(arg) if arg.op is Forwarded else arg).uses += 1
        old = self.args
        self.op = op
        self.args = args
        self.auxint = auxint
        self.aux = aux
        # Most rewrites let go of a value and a constant. Follow such pairs down their
        # first operands, and leave all else to the general loop.
        while len(old) == 2:
            x, y = old
            if y.uses > 1:
                y.uses -= 1
            elif y.args or y.op.effect:
                break
            else:
                y.uses = 0
                y.op = Dead
            if x.uses > 1:
                x.uses -= 1
                return
            if x.op is Forwarded or x.op.effect:
                old = (x,)
                break
            old = x.args
            x.uses = 0
            x.op = Dead
            x.args = ()
        for arg in old:
            if arg.uses > 1:
                arg.uses -= 1
            else:
                release((arg,))

    def forward(self, to: Value) -> None:
        """Hand all uses over to `to`. The driver repoints the users as it meets them."""
        if to.op is Forwarded:
            to = resolve(to)
        if to is self:
            return
        if to.type is not self.type and self.must_stay(to.type):
            self.become(Copy, (to,))
            return
        to.uses += self.uses
        old = self.args
        self.op = Forwarded
        self.args = (to,)
        self.uses = 0
        for arg in old:
            if arg.uses > 1:
                arg.uses -= 1
            else:
                release((arg,))

    def must_stay(self, replacement: Type) -> bool:
        """Whether a value of another type in this one's place could mislead its users."""
        return self.block.func.types_matter and not same_numbers(self.type, replacement)

    def drop(self) -> None:
        """Remove a value that has no uses."""
        old = self.args
        self.op = Dead
        self.args = ()
        release(old)

    def operands(self) -> tuple[Value, ...]:
        """Return `args`, past forwarded values: a back edge may still lead to one."""
        args = self.args
        if len(args) == 2:  # the common case, without the cost of a comprehension
            x, y = args
            return (
                resolve(x) if x.op is Forwarded else x,
                resolve(y) if y.op is Forwarded else y,
            )
        return tuple([resolve(a) if a.op is Forwarded else a for a in args])

    def selected(self) -> int:
        """Return which part of its tuple a selector takes."""
        return self.auxint if self.op is SelectN else int(self.op is Select1)

    def __repr__(self) -> str:
        return f"v{self.id}"


def resolve(value: Value) -> Value:
    """Return the value that now stands for `value`, compressing the path to it."""
    while value.op is Forwarded:
        to = value.args[0]
        if to.op is not Forwarded:
            return to
        value.args = to.args
        value = to.args[0]
    return value


def release(args: tuple[Value, ...]) -> None:
    """Take one use from each value, and drop whatever that leaves unused."""
    pending = [*args]
    for value in pending:
        if value.op is Forwarded:
            value = resolve(value)
        value.uses -= 1
        if value.uses == 0 and not value.op.effect:
            pending += value.args
            value.op = Dead
            value.args = ()


class Block:
    """A basic block. Its kind is `op` and its controls are `args`, as for a value.

    Where two edges join the same blocks, the first in `succs` is the first in `preds`.
    """

    __slots__ = (
        "args", "aux", "auxint", "func", "id", "index", "op", "preds", "succs", "values",
    )  # fmt: skip

    # Passes treat a block's end as a value that gives nothing and is never dead.
    type = VOID
    uses = 1

    def __init__(self, func: Function, number: int) -> None:
        self.func = func
        self.id = number
        self.index = 0  # the place in reverse postorder, kept true during a pass
        self.op = BlockPlain
        self.args: tuple[Value, ...] = ()
        self.auxint: Any = 0
        self.aux: Any = None
        self.values: list[Value] = []
        self.preds: list[Block] = []
        self.succs: list[Block] = []

    def new(
        self,
        op: Op,
        of: Type,
        args: tuple[Value, ...] = (),
        auxint: Any = 0,
        aux: Any = None,
    ) -> Value:
        """Make a value of this block. It waits in `func.fresh` for its place."""
        func = self.func
        value = Value()
        value.op = op
        value.type = of
        value.args = args
        value.auxint = auxint
        value.aux = aux
        value.uses = 0
        value.block = self
        value.id = func.last_id = func.last_id + 1
        if args:
            for arg in args:
                (resolve(arg) if arg.op is Forwarded else arg).uses += 1
        func.fresh.append(value)
        return value

    def become(
        self, op: Op, args: tuple[Value, ...] = (), auxint: Any = 0, aux: Any = None
    ) -> None:
        """End the block another way."""
        Value.become(self, op, args, auxint, aux)  # type: ignore[arg-type]

    def operands(self) -> tuple[Value, ...]:
        return Value.operands(self)  # type: ignore[arg-type]

    @property
    def idom(self) -> Block | None:
        """The immediate dominator, or None at the entry. Valid during a pass."""
        return dominators(self.func).parent.get(self)

    def swap_successors(self) -> None:
        first, second = self.succs
        self.succs.reverse()
        self.func.ordered = False
        if first is second:
            i, j = self.edge(0), self.edge(1)
            for phi in first.values:
                if phi.op is Phi:
                    args = list(phi.args)
                    args[i], args[j] = args[j], args[i]
                    phi.args = tuple(args)

    def edge(self, successor: int) -> int:
        """Return the place of the edge to `succs[successor]` among that block's preds."""
        to = self.succs[successor]
        at = to.preds.index(self)
        for _ in range(self.succs[:successor].count(to)):
            at = to.preds.index(self, at + 1)
        return at

    def __repr__(self) -> str:
        return f"b{self.id}"


Node = Value | Block  # a block stands for its end


class Function:
    __slots__ = (
        "blocks",
        "dominators",
        "fresh",
        "last_id",
        "memo",
        "name",
        "ordered",
        "params",
        "results",
        "scheduled",
        "types_matter",
    )

    def __init__(
        self, name: str, params: tuple[Type, ...], results: tuple[Type, ...]
    ) -> None:
        self.name = name
        self.params = params
        self.results = results
        self.blocks: list[Block] = []  # the entry is first
        self.fresh: list[Value] = []
        self.last_id = 0
        self.types_matter = False  # to some op of its target, so passes must keep them
        self.scheduled = False  # by the last pass, so the checker holds it to more
        # These three hold only while passes run.
        self.ordered = False  # whether `blocks` is in reverse postorder
        self.dominators: Dominators | None = None
        self.memo: dict[object, Any] = {}  # for externs; each pass starts without

    def values(self) -> Iterator[Value]:
        for block in self.blocks:
            yield from block.values

    def ops(self) -> set[Op]:
        """Return the ops and block kinds that occur."""
        found = {value.op for block in self.blocks for value in block.values}
        for block in self.blocks:
            found.add(block.op)
        return found

    def nodes(self) -> list[Node]:
        """Return the values, and then the blocks."""
        return [*self.values(), *self.blocks]

    def copy(self) -> Function:
        """Return an independent function. Ops, types and payloads are shared."""
        func = Function(self.name, self.params, self.results)
        func.last_id, func.types_matter = self.last_id, self.types_matter
        func.scheduled = self.scheduled
        blocks = {block: copy(block) for block in self.blocks}
        values = {value: copy(value) for value in self.values()}
        for value in values.values():
            value.block = blocks[value.block]
            value.args = tuple([values[arg] for arg in value.args])
        for block in blocks.values():
            block.func = func
            block.args = tuple([values[arg] for arg in block.args])
            block.values = [values[value] for value in block.values]
            block.preds = [blocks[pred] for pred in block.preds]
            block.succs = [blocks[succ] for succ in block.succs]
        func.blocks = list(blocks.values())
        return func

    def __deepcopy__(self, memo: object) -> Function:
        return self.copy()  # the default would recurse, and copy the ops too

    def __str__(self) -> str:
        return format_function(self)

    def __repr__(self) -> str:
        return f"<function {self.name} of {len(self.blocks)} blocks>"
