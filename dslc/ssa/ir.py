"""Values, blocks and functions, and the edits that generated rewriters make."""

from __future__ import annotations

from typing import Any

from dslc.ssa.ops import BlockPlain, Dead, Forwarded, Op
from dslc.ssa.types import Type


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
        for arg in args:
            arg.uses += 1
        old = self.args
        self.op, self.args, self.auxint, self.aux = op, args, auxint, aux
        release(old)

    def forward(self, to: Value) -> None:
        """Hand all uses over to `to`. The driver repoints the users as it meets them."""
        to.uses += self.uses
        old = self.args
        self.op, self.args, self.uses = Forwarded, (to,), 0
        release(old)

    def operands(self) -> tuple[Value, ...]:
        """Return `args`, past forwarded values: a back edge may still lead to one."""
        return tuple([resolve(arg) for arg in self.args])

    def __repr__(self) -> str:
        return f"v{self.id}"


def resolve(value: Value) -> Value:
    while value.op is Forwarded:
        value = value.args[0]
    return value


def release(args: tuple[Value, ...]) -> None:
    """Take one use from each value, and drop whatever that leaves unused."""
    pending = list(args)
    for value in pending:
        value = resolve(value)
        value.uses -= 1
        if not value.uses and not value.op.effect:
            pending += value.args
            value.op, value.args = Dead, ()


class Block:
    """A basic block. Its kind is `op` and its controls are `args`, as for a value."""

    __slots__ = (
        "args", "aux", "auxint", "func", "id", "index", "op", "preds", "succs", "values",
    )  # fmt: skip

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
        value.op, value.type, value.args = op, of, args
        value.auxint, value.aux = auxint, aux
        value.uses, value.block = 0, self
        value.id = func.last_id = func.last_id + 1
        for arg in args:
            arg.uses += 1
        func.fresh.append(value)
        return value

    def become(
        self, op: Op, args: tuple[Value, ...] = (), auxint: Any = 0, aux: Any = None
    ) -> None:
        """End the block another way."""
        Value.become(self, op, args, auxint, aux)  # type: ignore[arg-type]

    def swap_successors(self) -> None:
        self.succs.reverse()

    def __repr__(self) -> str:
        return f"b{self.id}"


class Function:
    __slots__ = ("blocks", "fresh", "last_id", "name", "params", "results")

    def __init__(
        self, name: str, params: tuple[Type, ...], results: tuple[Type, ...]
    ) -> None:
        self.name = name
        self.params = params
        self.results = results
        self.blocks: list[Block] = []  # the entry is first
        self.fresh: list[Value] = []
        self.last_id = 0
