"""One pass over an xDSL operation and all of its regions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from xdsl.ir import OpResult, SSAValues
from xdsl.traits import IsolatedFromAbove

from dslc.hosts.editor import Editor, Matcher, operand_key
from dslc.hosts.host import New
from dslc.hosts.xdsl.attributes import FLOAT_SUFFIX
from dslc.hosts.xdsl.building import give_results
from dslc.hosts.xdsl.types import to_host
from dslc.ssa.ops import SELECTORS, MakeTuple, Op, Select0, Select1

if TYPE_CHECKING:
    from dslc.hosts.xdsl.binding import Xdsl

# In other regions, which may be graphs, a use can come before its definition.
_IN_ORDER = ("func.", "scf.", "affine.", "linalg.", "llvm.")
_MANY_OPERANDS = 16


def value_of(op: Any) -> Any:
    """An operation's one result, or else the operation, as the tuple of its results."""
    if len(op.results) != 1:
        return op
    (result,) = op.results
    return result


class XdslEditor(Editor):
    host: Xdsl

    def __init__(self, host: Xdsl, ir: Any) -> None:
        super().__init__(host, ir)
        # Those whose operands are in a list for now: a tuple would be copied at each change.
        self._wide: list[Any] = []
        self._changed: dict[int, Any] | None = None  # blocks, since a sweep began

    def operations(self, top: Any = None) -> list[Any]:
        """All below the top one, in the order of their text."""
        found: list[Any] = []
        pending = self._first_ops(top or self.ir)
        while pending:
            op = pending.pop()
            while op is not None:
                found.append(op)
                if op.regions:
                    pending += [op._next_op, *self._first_ops(op)]
                    break
                op = op._next_op
        return found

    def _to_sweep(self) -> list[Any]:
        """After the first sweep, only the functions in which something has changed."""
        changed, self._changed = self._changed, {}
        if changed is None:
            return self.operations()
        tops = {}
        for block in changed.values():
            top = block.parent_op()
            while top is not self.ir and not top.has_trait(
                IsolatedFromAbove, value_if_unregistered=False
            ):
                top = top.parent_op()
            tops[id(top)] = top
        if id(self.ir) in tops:
            return self.operations()
        return [op for top in tops.values() for op in self.operations(top)]

    def _first_ops(self, owner: Any) -> list[Any]:
        blocks = []
        for region in owner.regions:
            block = region.first_block
            while block is not None:
                blocks.append(block)
                block = block.next_block
        if self.is_ordered and owner.name.startswith(_IN_ORDER):
            self.is_ordered = len(blocks) < 2 or all(
                b.next_block is None for b in blocks
            )
        elif self.is_ordered:
            self.is_ordered = not any(
                op.results for block in blocks for op in block.ops
            )
        return [block.first_op for block in reversed(blocks)]

    def values(self) -> list[Any]:
        found: list[Any] = []
        for op in self.operations():
            found += (op, *op.results) if len(op.results) > 1 else op.results
        return found

    def candidates(
        self, matchers: Mapping[Op, Matcher]
    ) -> Iterable[tuple[Any, Matcher]]:
        # A name alone finds the matcher of an op with one result and so many operands.
        quick: dict[str, tuple[Matcher, int]] = {}
        slow = set()
        for root, matcher in matchers.items():
            signature = root.signatures[0]
            if (
                root.name.endswith(FLOAT_SUFFIX)
                or signature.result.parts
                or root.variadic
            ):
                slow.add(root.name.removesuffix(FLOAT_SUFFIX))
            else:
                quick[root.name] = matcher, len(signature.operands)
        if not SELECTORS.isdisjoint(matchers):
            forms = self.host.forms.values()
            slow |= {f.op.name for f in forms if f.op.signatures[0].result.parts}
        quick = {name: quick[name] for name in quick.keys() - slow}
        for op in self._to_sweep():
            name = op.name
            if name in quick:
                matcher, count = quick[name]
                if op.parent is not None and len(op._operands) == count:
                    for value in op.results:
                        yield value, matcher
            elif name in slow:
                yield from self.candidates_in(op, matchers)

    def keyed(self) -> Iterable[tuple[Any, tuple[Any, ...]]]:
        describe, type_of = self.host.describe, self.host.type
        for op in self.operations():
            if op.results and op.parent is not None:
                found = describe(value := value_of(op))
                if found[0]:
                    operands = operand_key(found[0], op._operands)
                    yield value, (*found, id(op.parent), type_of(value), operands)

    def candidates_in(
        self, op: Any, matchers: Mapping[Op, Matcher]
    ) -> Iterator[tuple[Any, Matcher]]:
        for value in (op, *op.results) if len(op.results) > 1 else op.results:
            if (
                not self.is_erased(value)
                and (root := self.host.op(value))
                and root in matchers
            ):
                yield value, matchers[root]

    def apply(self, root: Any, result: Any) -> list[New]:
        if self._changed is not None:
            block = getattr(root, "op", root).parent
            self._changed[id(block)] = block
        if type(root) is not OpResult or len((old := root.op).results) > 1:
            self.is_ordered = False  # the sweep knows nothing of a new tuple's parts
            return super().apply(root, result)
        made: list[New] = []
        if type(result) is not New:
            self.replace(root, result, False)
        elif result.op in SELECTORS:
            return super().apply(root, result)
        else:
            # The new operation takes over the result object, and so its uses and its name.
            operands = [
                self.realize(arg, root, made) if type(arg) is New else arg
                for arg in result.args
            ]
            op = root.op = self._insert(result, operands, old, root._type)
            op.results, old.results = old.results, SSAValues()
            result.value = root
            made.append(result)
        self._remove(old)
        self.erase_unused([*old._operands, root] if made else [*old._operands])
        return made

    def build(self, new: New, operands: Sequence[Any], root: Any) -> Any:
        if new.op is MakeTuple:
            return tuple(operands)
        if new.op in SELECTORS:
            (whole,) = operands
            parts = whole if type(whole) is tuple else whole.results
            return parts[{Select0: 0, Select1: 1}.get(new.op, new.auxint)]
        of = new.type or self.host.type(root)
        assert of
        host_types = [to_host(part) for part in of.parts or (of,)]
        op = self._insert(new, operands, getattr(root, "op", root), host_types[0])
        return give_results(op, host_types)

    def _insert(
        self, new: New, operands: Sequence[Any], before: Any, host_type: Any
    ) -> Any:
        maker = self.host.maker(new.op, before)
        named = maker.attributes(new.auxint, new.aux, host_type)
        op = maker.make(operands, named, before.location)
        block, previous = before.parent, before._prev_op
        op.parent, op._next_op, op._prev_op = block, before, previous
        before._prev_op = op
        if previous is None:
            block._first_op = op
        else:
            previous._next_op = op
        return op

    def replace(self, old: Any, value: Any, is_new: bool) -> None:
        if type(old) is not OpResult:
            parts = value if type(value) is tuple else value.results
            for result, part in zip(old.results, parts, strict=True):
                self.replace(result, part, is_new and part.first_use is None)
            return
        if is_new and type(value) is OpResult:
            value.name_hint = value.name_hint or old.name_hint
        use, old.first_use = old.first_use, None
        while use is not None:
            user, later = use._operation, use._next_use
            operands = user._operands
            if type(operands) is not list:
                operands = user._operands = [*operands]
                if len(operands) >= _MANY_OPERANDS:
                    self._wide.append(user)
            operands[use._index] = value
            if len(operands) < _MANY_OPERANDS:
                user._operands = SSAValues(operands)
            value.add_use(use)
            use = later

    def erase(self, value: Any) -> None:
        if type(value) is not OpResult:
            self._remove(value)
        elif len(value.op.results) == 1:
            self._remove(value.op)

    def _remove(self, op: Any) -> None:
        block, previous, later = op.parent, op._prev_op, op._next_op
        op.parent = op._prev_op = op._next_op = None
        if previous is None:
            block._first_op = later
        else:
            previous._next_op = later
        if later is None:
            block._last_op = previous
        else:
            later._prev_op = previous
        for use, operand in zip(op._operand_uses, op._operands):  # noqa: B905
            operand.remove_use(use)
        op._operand_uses = ()

    def erase_unused(self, pending: list[Any]) -> None:
        op_of = self.host.op
        while pending:
            value = pending.pop()
            if type(value) is OpResult:
                if value.first_use is not None:
                    continue
                op = value.op
            elif type(value) is tuple:
                pending += value
                continue
            elif hasattr(value, "results"):
                op = value
            else:
                continue
            if len(op.results) != 1:
                if any(result.first_use for result in op.results):
                    continue
                value = op
            if op.parent is not None and (found := op_of(value)) and not found.effect:
                pending += op._operands
                self._remove(op)

    def is_unused(self, value: Any) -> bool:
        if type(value) is OpResult:
            return value.first_use is None and len(value.op.results) == 1
        return super().is_unused(value)

    def is_erased(self, value: Any) -> bool:
        if type(value) is not OpResult:
            return getattr(value, "parent", value) is None or type(value) is tuple
        # An unused part of a tuple is as good as gone.
        op = value.op
        return op.parent is None or (value.first_use is None and len(op.results) > 1)

    def close(self, changed: bool) -> None:
        for op in self._wide:
            op._operands = SSAValues(op._operands)
        self._wide.clear()
