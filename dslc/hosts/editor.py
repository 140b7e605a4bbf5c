"""How a pass changes another program's IR."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, cast

from dslc.errors import DslcError
from dslc.hosts.host import Host, New
from dslc.ssa.ops import SELECTORS, Op
from dslc.ssa.ruleset import RuleSet

# Takes a value and the options. Returns the text of the rule that matches and its result.
Matcher = Callable[[Any, Any], tuple[str, Any] | None]


def operand_key(op: Op, operands: Sequence[Any]) -> tuple[int, ...]:
    ids = (*map(id, operands),)
    return (ids[1], ids[0], *ids[2:]) if op.commutative and ids[0] > ids[1] else ids


def not_built(builder: object, new: New) -> DslcError:
    method = f"{type(builder).__name__}.build"
    return DslcError(
        f"`{method}` gave {new.value!r} for `{new.op.name}`; return the new node"
    )


class Editor:
    """One pass over a graph whose values know their users.

    A binding gives `values`, `build`, `replace`, `erase` and `is_erased`.
    """

    # Whether `values` lists every value before its users. If not, sweeps are repeated.
    is_ordered = True

    def __init__(self, host: Host, ir: Any) -> None:
        self.host, self.ir = host, ir

    def values(self) -> Sequence[Any]:
        """Every value that a rule might replace, operands first."""
        raise NotImplementedError

    def build(self, new: New, operands: Sequence[Any], root: Any) -> Any:
        """Make a value just before `root`. `self.attributes(new)` has its attributes."""
        raise NotImplementedError

    def replace(self, old: Any, value: Any, is_new: bool) -> None:
        """Give the uses of `old` to `value`, and if that is new, its name and metadata."""
        raise NotImplementedError

    def erase(self, value: Any) -> None:
        """Remove a value that has no users."""
        raise NotImplementedError

    def is_erased(self, value: Any) -> bool:
        raise NotImplementedError

    def close(self, changed: bool) -> None:
        """End the pass. This is called after an error too."""

    # What the driver calls. A binding overrides these only for speed.

    def attributes(self, new: New) -> dict[str, Any]:
        return self.host.forms[new.op.name].unpack(new.auxint, new.aux)

    def sweep(self, rules: RuleSet, config: Any) -> Iterable[tuple[Any, Any]]:
        """Yield, as the sweep reaches it, each value that matches, with its matcher's answer."""
        matchers = cast(Mapping[Op, Matcher], rules.rewriters)
        for value, matcher in self.candidates(matchers):
            if found := matcher(value, config):
                yield value, found

    def candidates(
        self, matchers: Mapping[Op, Matcher]
    ) -> Iterable[tuple[Any, Matcher]]:
        """Yield, as the sweep reaches it, each value that has a matcher."""
        op_of = self.host.op
        for value in self.values():
            if not self.is_erased(value) and (op := op_of(value)) and op in matchers:
                yield value, matchers[op]

    def keyed(self) -> Iterable[tuple[Any, tuple[Any, ...]]]:
        """Yield each described value with a key, its op first, that equal ones share."""
        host = self.host
        held = []  # a host may make these anew at each call, and a freed `id` is reused
        for value in self.values():
            op = None if self.is_erased(value) else host.op(value)
            if op and op not in SELECTORS:
                payloads = None if op.opaque else host.payloads(value)
                block, operands = host.block(value), self.keyed_operands(value)
                held.append((block, *operands))
                ids = operand_key(op, operands)
                yield value, (op, id(block), host.type(value), payloads, ids)

    def keyed_operands(self, value: Any) -> Sequence[Any]:
        """The operands, with one object for those that `cse` may take for the same."""
        return self.host.operands(value)

    def unused(self) -> list[Any]:
        return [value for value in self.values() if self.is_unused(value)]

    def size(self) -> int:
        return len(self.values())

    def apply(self, root: Any, result: Any) -> list[New]:
        """Put `result` in the place of `root`. Return what was built, operands first."""
        made: list[New] = []
        is_new = type(result) is New
        value = self.realize(result, root, made) if is_new else result
        self.replace(root, value, is_new)
        operands = [*self.host.operands(root)]
        self.erase(root)
        self.erase_unused([*operands, value] if is_new else operands)
        return made

    def realize(self, new: New, root: Any, made: list[New]) -> Any:
        """Build `new` and its operands. This recurses only as deep as a rule is."""
        if new.value is None:
            operands = []
            for arg in new.args:
                operands.append(
                    self.realize(arg, root, made) if type(arg) is New else arg
                )
            new.value = self.build(new, operands, root)
            if new.value is None:
                raise not_built(self, new)
            made.append(new)
        return new.value

    def erase_unused(self, pending: list[Any]) -> None:
        """Remove those that are pure and unused, and then their operands likewise."""
        host = self.host
        while pending:
            value = pending.pop()
            if self.is_unused(value) and host.is_pure(value):
                pending += host.operands(value)
                self.erase(value)

    def is_unused(self, value: Any) -> bool:
        return not self.is_erased(value) and not self.host.uses(value)

    def users(self, value: Any) -> Sequence[Any]:
        return self.host.users(value)
