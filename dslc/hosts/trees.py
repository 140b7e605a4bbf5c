"""A binding for trees of plain Python objects, such as syntax trees."""

from __future__ import annotations

import copy
import dataclasses
import numbers
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from dslc.errors import DslcError
from dslc.hosts.editor import Editor, not_built
from dslc.hosts.host import Host, New
from dslc.ssa.support import identical
from dslc.ssa.types import Type

# A node of such a class holds more than its fields.
_HOLDING = (numbers.Number, str, bytes, tuple, list, dict, set, frozenset)


class _Place(NamedTuple):
    """Where a node stands: in a field of its parent, or in the list or tuple there."""

    parent: Any
    field: str
    position: int | None

    def put(self, node: Any) -> None:
        parent, field, at = self
        if at is not None:
            items = getattr(parent, field)
            if isinstance(items, list):
                items[at] = node
                return
            node = (*items[:at], node, *items[at + 1 :])
        object.__setattr__(parent, field, node)  # which a frozen dataclass allows


class TreeHost(Host):
    """A binding gives `node`, `name`, `operands` and `build`, and what else applies.

    Equal subtrees are the same value unless they have effects, and no rule reorders, drops
    or repeats an operand that has one. `operands` lists them in the order of evaluation.
    """

    node: Any = ()  # the class, or classes, of all nodes
    # The ops that may skip their operands after the first, such as `and`.
    short_circuits: Collection[str] = ()
    # Whether each subtree acts, by its `id`. A target and its bases share it for one pass.
    effects: ClassVar[dict[int, tuple[Any, bool]]] = {}

    def build(
        self,
        name: str,
        operands: Sequence[Any],
        attributes: Mapping[str, Any],
        type: Type | None,
        root: Any,
    ) -> Any:
        """Make a node, as part of what replaces `root`."""
        raise NotImplementedError

    def fields(self, node: Any) -> Iterable[str]:
        """The fields that hold a node's children and its meaning, but not its position."""
        if dataclasses.is_dataclass(node):
            return [field.name for field in dataclasses.fields(node)]
        state: Any = object.__getstate__(node)  # a dict, or that and one of the slots
        parts = state if isinstance(state, tuple) else (state,)
        return [name for part in parts if part for name in part]

    def has_effect(self, node: Any) -> bool:
        """Whether evaluating this node, its children aside, may do more than give a value."""
        return not self.is_pure(node)

    def users(self, value: Any) -> Sequence[Any]:
        return (None,)

    def edit(self, ir: Any) -> Editor:
        if not isinstance(ir, self.node):
            given = f"{type(self).__name__} cannot rewrite {type(ir).__name__}"
            raise DslcError(f"{given}: its `node` is {self.node}")
        if isinstance(ir, tuple):
            raise DslcError(
                "a tuple cannot be rewritten in place; make nodes dataclasses"
            )
        return _TreeEditor(self, ir)

    def children(self, node: Any) -> Iterator[tuple[_Place, Any]]:
        for field in self.fields(node):
            held = getattr(node, field, None)
            if isinstance(held, self.node):
                yield _Place(node, field, None), held
            elif isinstance(held, list | tuple):
                for i, item in enumerate(held):
                    if isinstance(item, self.node):
                        yield _Place(node, field, i), item

    def acts(self, top: Any) -> bool:
        """Whether any node of a subtree has an effect."""
        known, pending = self.effects, [top]
        while pending:
            node = pending[-1]
            if id(node) not in known:
                acts = self.has_effect(node)
                below = [] if acts else self._below(node)
                if waiting := [each for each in below if id(each) not in known]:
                    pending += waiting
                    continue
                known[id(node)] = node, acts or any(known[id(x)][1] for x in below)
            pending.pop()
        return known[id(top)][1]

    def _below(self, node: Any) -> Sequence[Any]:
        if self.op(node):
            return self.operands(node)
        return [child for _, child in self.children(node)]

    def same(self, first: Any, second: Any) -> bool:
        pairs = [(first, second)]
        for one, other in pairs:
            if one is other:
                continue
            if type(one) is not type(other):
                return False
            if isinstance(one, self.node):
                names = [*self.fields(one)]
                if names != [*self.fields(other)] or (
                    isinstance(one, _HOLDING) and not identical(one, other)
                ):
                    return False
                pairs += ((getattr(one, n, 0), getattr(other, n, 0)) for n in names)
            elif isinstance(one, list | tuple) and len(one) == len(other):
                pairs += zip(one, other, strict=True)
            elif not identical(one, other):
                return False
        return not self.acts(first)

    def accepts(self, root: Any, result: Any) -> bool:
        """Effects keep their order, and no operand moves past one, which might change it."""
        after = self.leaves(result)
        if not self.acts(root):
            return True
        before = self.parts(root, after)
        if any(
            map(self._may_skip_effect, (*_news(result), *self._matched(root, before)))
        ):
            return False
        acting = [[id(x) for x in side if self.acts(x)] for side in (before, after)]
        gaps = [self._gaps(side, root) for side in (before, self._steps(root, result))]
        return acting[0] == acting[1] and gaps[1] <= gaps[0]

    def leaves(self, result: Any) -> list[Any]:
        """The existing nodes that a result uses, in order and with repeats."""
        if type(result) is not New:
            return [result]
        return [leaf for arg in result.args for leaf in self.leaves(arg)]

    def _steps(self, root: Any, result: Any) -> list[Any]:
        """The leaves of a result, with the root in the place of each new op that acts."""
        if type(result) is not New:
            return [result]
        op = result.op
        acts = op.effect or (op is self.op(root) and self.has_effect(root))
        return [x for arg in result.args for x in self._steps(root, arg)] + [
            root
        ] * acts

    def near(self, root: Any, kept: Sequence[Any]) -> tuple[set[int], set[int]]:
        """Search by levels for the outermost kept nodes. Return their ids, and those passed."""
        ids = set(map(id, kept))
        found, passed, nodes = set[int](), set[int](), [root]
        for node in nodes:
            if id(node) in ids:
                found.add(id(node))
            elif found == ids:
                break
            elif self.op(node):
                passed.add(id(node))
                nodes += self.operands(node)
        return found, passed

    def parts(self, root: Any, kept: Sequence[Any]) -> list[Any]:
        """Cut a tree, in order, at the kept nodes, beside them, and at any with an effect."""
        (outermost, passed), found = self.near(root, kept), []
        pending = [root] if id(root) in outermost else [*reversed(self.operands(root))]
        while pending:
            node = pending.pop()
            if id(node) in passed and self.is_pure(node) and not self.has_effect(node):
                pending += reversed(self.operands(node))
            else:
                found.append(node)
        return found

    def _matched(self, root: Any, parts: Sequence[Any]) -> list[Any]:
        stops, nodes = set(map(id, parts)), [root]
        for node in nodes:
            nodes += (each for each in self.operands(node) if id(each) not in stops)
        return nodes

    def _may_skip_effect(self, node: Any) -> bool:
        is_new = type(node) is New
        if (node.op.name if is_new else self.name(node)) not in self.short_circuits:
            return False
        later = (node.args if is_new else self.operands(node))[1:]
        return any(self.acts(leaf) for arg in later for leaf in self.leaves(arg))

    def _gaps(self, nodes: Sequence[Any], root: Any) -> set[tuple[int, int]]:
        """Each node but the root, with the number of effects before it."""
        found, count = set(), 0
        for node in nodes:
            if node is not root:
                found.add((id(node), count))
            count += self.acts(node)
        return found

    def copy(self, top: Any) -> Any:
        pending = [copy.copy(top)]
        for node in pending:
            for field in self.fields(node):
                if isinstance(held := getattr(node, field, None), list):
                    object.__setattr__(node, field, held.copy())
            for place, child in list(self.children(node)):
                pending.append(copy.copy(child))
                place.put(pending[-1])
        return pending[0]


def _news(result: Any) -> Iterator[New]:
    if type(result) is New:
        yield result
        for arg in result.args:
            yield from _news(arg)


class _TreeEditor(Editor):
    host: TreeHost

    def __init__(self, host: TreeHost, ir: Any) -> None:
        super().__init__(host, ir)
        # Only of the nodes that may yet be replaced. A shared node has several.
        self._places: dict[int, list[_Place]] = {}

    def values(self) -> list[Any]:
        places: dict[int, list[_Place]] = {id(self.ir): []}
        ordered, pending = [], [(self.ir, self.host.children(self.ir))]
        while pending:
            for place, child in pending[-1][1]:
                is_known = id(child) in places
                places.setdefault(id(child), []).append(place)
                if not is_known:
                    pending.append((child, self.host.children(child)))
                    break
            else:
                ordered.append(pending.pop()[0])
        self._places = places
        return ordered

    def size(self) -> int:
        return len(self._places)

    def is_erased(self, value: Any) -> bool:
        return False  # what a rule drops is behind the sweep

    def is_unused(self, value: Any) -> bool:
        return False

    def users(self, value: Any) -> Sequence[Any]:
        return ()  # one sweep has settled everything

    def apply(self, root: Any, result: Any) -> list[New]:
        host, made = self.host, list[New]()
        leaves = host.leaves(result)
        # A node that is used twice, or also within another that is kept, is copied.
        movable, _ = host.near(root, leaves)

        def realize(part: Any) -> Any:
            if type(part) is not New:
                is_free = id(part) in movable
                movable.discard(id(part))
                return part if is_free else host.copy(part)
            if part.value is not None:
                part = New(part.op, part.type, part.args, part.auxint, part.aux)
            operands = [realize(arg) for arg in part.args]
            attributes, of = self.attributes(part), part.type or host.type(root)
            part.value = host.build(part.op.name, operands, attributes, of, root)
            if not isinstance(part.value, host.node):
                raise not_built(host, part)
            self._adopt(part.value, operands)
            made.append(part)
            return part.value

        value = realize(result)
        places = self._places.pop(id(root))
        for place in places:
            place.put(value)
        self._places[id(value)] = places
        if root is self.ir:
            self.ir = value
        return made

    def _adopt(self, node: Any, operands: Sequence[Any]) -> None:
        """Note the places of a new node's operands, which may lie in wrappers."""
        ids, parents = set(map(id, operands)), [node]
        for parent in parents:
            for place, child in self.host.children(parent):
                if id(child) in ids:
                    self._places[id(child)] = [place]
                else:
                    parents.append(child)

    def close(self, changed: bool) -> None:
        TreeHost.effects = {}
