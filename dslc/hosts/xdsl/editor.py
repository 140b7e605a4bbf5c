"""One pass over an xDSL operation and all of its regions."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from xdsl.ir import OpResult, SSAValues

from dslc.hosts.editor import Editor, Matcher, operand_key
from dslc.hosts.host import New
from dslc.hosts.xdsl.attributes import FLOAT_SUFFIX
from dslc.hosts.xdsl.building import give_results
from dslc.hosts.xdsl.changes import CHANGED, Swept, history_of
from dslc.hosts.xdsl.types import from_host, to_host
from dslc.hosts.xdsl.walk import Walk
from dslc.ssa.ops import SELECTORS, MakeTuple, Op, Select0, Select1
from dslc.ssa.ruleset import RuleSet
from dslc.ssa.types import Type

if TYPE_CHECKING:
    from dslc.hosts.xdsl.binding import Xdsl

_MANY_OPERANDS = 16
_NO_VALUES = SSAValues()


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
        self._has_swept = False

    def values(self) -> list[Any]:
        found: list[Any] = []
        for op in Walk(self.ir):
            found += (op, *op.results) if len(op.results) > 1 else op.results
        return found

    def unused(self) -> list[Any]:
        """Once a sweep has seen all, a value can go unused only by an edit, which erases it."""
        if (found := history_of(self.ir).unused) is None:
            return super().unused()
        return [value_of(op) for op in found if op.parent is not None]

    def sweep(self, rules: RuleSet, config: Any) -> Iterable[tuple[Any, Any]]:
        """After a pass's first sweep, only where a match may have changed."""
        matchers = cast(Mapping[Op, Matcher], rules.rewriters)
        quick, slow = self._by_name(matchers)
        history, walk, unused = history_of(self.ir), Walk(self.ir), list[Any]()
        operations: Iterable[Any] = walk
        last = history.swept.get(rules)
        if last and last.config is config and not rules.inspects:
            self.is_ordered &= last.is_ordered
            operations = last.affected(partial(self._matches, matchers, config))
        else:
            last = history.swept[rules] = Swept(config)
            history.blocks, history.unused = walk.blocks, unused
        changes = len(CHANGED)
        for op in operations:
            matcher = quick.get(name := op.name)
            for value in op.results:
                if value.first_use is None:
                    unused.append(op)
                if matcher is None or op.parent is None:
                    continue
                try:
                    found = matcher(value, config)
                except Exception:
                    if self.host.op(value):
                        raise
                    continue  # it has another number of operands than is declared
                if found:
                    self.is_ordered &= walk.is_ordered
                    yield value, found
            if name in slow:
                for value, matcher in self.candidates_in(op, matchers):
                    if found := matcher(value, config):
                        self.is_ordered &= walk.is_ordered
                        yield value, found
        self.is_ordered &= walk.is_ordered
        if self.is_ordered and not self._has_swept:
            changes = len(CHANGED)  # each was made before the sweep reached its users
        self._has_swept = True
        last.end_sweep(changes, self.is_ordered)

    def _matches(self, matchers: Mapping[Op, Matcher], config: Any, value: Any) -> bool:
        op = None if self.is_erased(value) else self.host.op(value)
        return bool(op and op in matchers and matchers[op](value, config))

    def _by_name(
        self, matchers: Mapping[Op, Matcher]
    ) -> tuple[dict[str, Matcher], set[str]]:
        """The matchers that a name alone finds, and the names of the rest."""
        quick: dict[str, Matcher] = {}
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
                quick[root.name] = matcher
        if not SELECTORS.isdisjoint(matchers):
            forms = self.host.forms.values()
            slow |= {f.op.name for f in forms if f.op.signatures[0].result.parts}
        return {name: quick[name] for name in quick.keys() - slow}, slow

    def keyed(self) -> Iterable[tuple[Any, tuple[Any, ...]]]:
        describe, history = self.host.describe, history_of(self.ir)
        if history.blocks is None:
            deque(walk := Walk(self.ir), maxlen=0)
            history.blocks = walk.blocks
        for block in history.merged.others(history.blocks):
            for op in self._alike(block):
                found = describe(value := value_of(op))
                if declared := found.op:
                    payloads = found.auxint, found.aux
                    operands = operand_key(declared, op._operands)
                    yield value, (declared, id(block), found.type, payloads, operands)

    def _alike(self, block: Any) -> Iterator[Any]:
        """Yield the operations that may have another's operands, or else its number."""
        firsts: dict[Any, Any] = {}
        describe, later = self.host.describe, block._first_op
        while (op := later) is not None:
            digest, later = 0, op._next_op
            for operand in op._operands:
                digest += id(operand)
            if not digest:
                for value in op.results:
                    digest = describe(value).auxint
            if (first := firsts.setdefault(digest, op)) is not op:
                firsts[digest] = None
                if first is not None:
                    yield first
                yield op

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
            operands = []
            for arg in result.args:
                operands.append(
                    self.realize(arg, root, made) if type(arg) is New else arg
                )
            op = root.op = self._insert(result, operands, old, from_host(root._type))
            op.results, old.results = old.results, _NO_VALUES
            result.value = root
            made.append(result)
        unused = [root] if made and root.first_use is None else []
        self._remove(old, unused)
        if unused:
            self.erase_unused(unused)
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
        before = getattr(root, "op", root)
        if not of.parts:
            host_type = to_host(of)
            op = self._insert(new, operands, before, from_host(host_type))
            op.results = SSAValues((result := OpResult(host_type, op, 0),))
            return result
        op = self._insert(new, operands, before, of)
        return give_results(op, [*map(to_host, of.parts)])

    def _insert(self, new: New, operands: Sequence[Any], before: Any, of: Type) -> Any:
        maker = self.host.makers.get(new.op) or self.host.maker(new.op, before)
        named, described = maker.template(new.auxint, new.aux, of)
        op = maker.make(operands, named, before.location)
        block, previous = before.parent, before._prev_op
        op.parent, op._next_op, op._prev_op = block, before, previous
        before._prev_op = op
        if previous is None:
            block._first_op = op
        else:
            previous._next_op = op
        if described:
            self.host.described[id(op)] = described
        CHANGED.append(op)  # which also keeps its id from any other
        return op

    def replace(self, old: Any, value: Any, is_new: bool) -> None:
        if type(old) is not OpResult:
            parts = value if type(value) is tuple else value.results
            for result, part in zip(old.results, parts, strict=True):
                if part.first_use is None and type(part) is OpResult:
                    CHANGED.append(part.op)  # a sweep passes over an unused part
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
            first = use._next_use = value.first_use
            use._prev_use, value.first_use = None, use
            if first is not None:
                first._prev_use = use
            CHANGED.append(user)
            use = later

    def erase(self, value: Any) -> None:
        if type(value) is not OpResult:
            self._remove(value, [])
        elif len(value.op.results) == 1:
            self._remove(value.op, [])

    def _remove(self, op: Any, unused: list[Any]) -> None:
        """Add to `unused` the operands that lose their last use."""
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
        if uses := op._operand_uses:
            op._operand_uses, operands = (), [*op._operands]
            for use in uses:
                previous, later = use._prev_use, use._next_use
                if later is not None:
                    later._prev_use = previous
                if previous is not None:
                    previous._next_use = later
                    continue
                operand = operands[use._index]
                operand.first_use = later
                if later is None:
                    unused.append(operand)

    def erase_unused(self, pending: list[Any]) -> None:
        describe = self.host.describe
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
            if (
                op.parent is not None
                and (found := describe(value).op)
                and not found.effect
            ):
                self._remove(op, pending)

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
