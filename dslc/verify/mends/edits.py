"""Small edits of a rule's result, as text. The checker weeds out those that make no sense."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import combinations
from typing import Any

from dslc.check.scope import Scope
from dslc.model import types
from dslc.model.declarations import OpDecl
from dslc.syntax import tree
from dslc.syntax.parser import parse_text
from dslc.syntax.tree import PRECEDENCE, Span

_OPERATORS = ("+ - | ^ & &^ * / % << >>", "== != < <= > >=", "&& ||")
_FUNCTIONS = (
    "clz ctz popcount",
    "min max",
    "bswap bitrev",
    "floor ceil trunc round roundeven",
)
_WIDTHS = 64, 32, 16, 8
_MOST_NAMESAKES = 12


class Editor:
    """Each edit changes one place, and keeps the rest as its author wrote it."""

    def __init__(self, scope: Scope, text: str, usual: Collection[str] = ()) -> None:
        """`usual` has the ops that the other rules of the pass build."""
        self.usual, rule = usual, parse_text(text)
        assert isinstance(rule, tree.Rule)
        self.scope, self.text, self.rule = scope, text, rule
        self.parts = tree.walk(rule.result)
        self.nodes = [part for part in self.parts if isinstance(part, tree.Node)]
        self.names = list(dict.fromkeys(n.text for n in _variables(rule.pattern)))

    def source(self, part: Any) -> str:
        return self.text[slice(*part.span)]

    def replaced(self, *changes: tuple[Span, str]) -> str:
        text = self.text
        for (start, end), new in sorted(changes, reverse=True):
            text = text[:start] + new + text[end:]
        return text

    def with_condition(self, condition: str) -> str:
        """Add a condition after those that the rule has."""
        rule = self.rule
        if rule.condition:
            both = self.source(rule.condition), condition
            joined = " && ".join(f"({c})" if "||" in _outer(c) else c for c in both)
            return self.replaced((rule.condition.span, joined))
        end = rule.pattern.span[1]
        if rule.spelling == "arrow":
            return self.replaced(((end, end), f" && {condition}"))
        found = re.compile(r"(?:\s|//.*)*\)(\s*)").match(self.text, end)
        assert found
        gap = found[1] if "\n" in found[1] else " "
        return self.replaced((found.span(1), f"{gap}(cond {condition}){gap}"))

    def slips(self) -> Iterator[str]:
        """Undo a slip of one token or one swap, the likeliest first."""
        used = {name.text for name in _variables(self.rule.result)}
        # A matched node that the result names stays alive, so those come last.
        inner = [
            n.name.text
            for n in tree.walk(self.rule.pattern)
            if isinstance(n, tree.Node) and n.name
        ]
        plain = [name for name in self.names if name not in inner]
        yield from self._renamings([name for name in plain if name not in used])
        yield from self._dropped_attributes()
        yield from self._swaps()
        yield from self._renamings([name for name in plain if name in used] + inner)
        yield from self._operators()
        yield from self._removals()
        others = [*self._siblings(), *self._namesakes(), *self._numbers()]
        for _, span, new in sorted(others):
            yield self.replaced((span, new))

    def masks(self) -> Iterator[str]:
        """Reduce a payload modulo a width."""
        for part in self.parts:
            if isinstance(part, tree.Attribute) and part.kind == "auxint":
                operand = self.source(part.value)
                if isinstance(part.value, tree.Binary):
                    operand = f"({operand})"
                if not isinstance(part.value, tree.Number):
                    for width in _WIDTHS:
                        yield self.replaced((part.value.span, f"{operand}&{width - 1}"))

    def wrappings(self) -> Iterator[str]:
        """Put an op of one operand, such as an extension, around a part of the result."""
        root = self.rule.result
        homes = {op.target for node in self.nodes if (op := self._op(node))}
        written = {n.op.text for n in tree.walk(self.rule) if isinstance(n, tree.Node)}
        unary = [
            op
            for op in self.scope.ops.values()
            if op.target in (homes or {self.scope.target})
            and (len(op.instances[0].operands), op.auxint, op.aux) == (1, None, None)
            and op.is_pure
            and not op.uses("undefined")
        ]
        places = [root, *(each for node in self.nodes for each in _operands(node))]
        # An op around a constant is only another constant, which some rule will fold.
        places = [p for p in places if not isinstance(p, tree.Node) or _operands(p)]
        for op in sorted(unary, key=lambda op: op.name not in written):
            for place in places:
                inner = self.source(place)
                yield self.replaced((place.span, f"({op} {inner})"))
                if place is not root and not op.default_type:
                    yield self.replaced((place.span, f"({op} <v.Type> {inner})"))
                elif isinstance(place, tree.Node) and place is root:
                    at = place.op.span[1] - place.span[0]
                    typed = f"({op} {inner[:at]} <v.Type>{inner[at:]})"
                    if not getattr(self._op(place), "default_type", None):
                        yield self.replaced((place.span, typed))

    def _op(self, node: tree.Node) -> OpDecl | None:
        name, scope = node.op.text, self.scope
        is_block = node is self.rule.result and name in scope.blocks
        return (scope.blocks if is_block else scope.ops).get(name)

    def _renamings(self, names: list[str]) -> Iterator[str]:
        """A name is most often repeated by mistake, and results keep the pattern's order."""
        written = _variables(self.rule.result)
        counts = Counter(name.text for name in written)
        constants = [
            node.name.text
            for node in tree.walk(self.rule.pattern)
            if isinstance(node, tree.Node) and node.name and not _operands(node)
        ]
        order = sorted(self.names, key=constants.__contains__)

        def unlikeliness(change: tuple[tree.Name, str]) -> tuple[bool, int]:
            old, new = change
            after = (new if name is old else name.text for name in written)
            places = [order.index(name) for name in after if name in order]
            return counts[old.text] < 2, sum(a > b for a, b in combinations(places, 2))

        changes = (
            (old, new)
            for old in written
            for new in names
            if new != old.text and new.strip("_.")
        )
        for old, new in sorted(changes, key=unlikeliness):
            yield self.replaced((old.span, new))

    def _swaps(self) -> Iterator[str]:
        for part in self.parts:
            match part:
                case tree.Node():
                    members = _operands(part)
                case tree.Binary() if part.operator not in ("+", "*", "&", "|", "^"):
                    members = [part.left, part.right]
                case tree.Call():
                    members = list(part.args)
                case tree.Composite():
                    members = [element.value for element in part.elements]
                case _:
                    continue
            for a, b in combinations(members, 2):
                yield self.replaced((a.span, self.source(b)), (b.span, self.source(a)))

    def _dropped_attributes(self) -> Iterator[str]:
        """Leave out one named attribute, such as a flag, or all of an op's, or of all ops."""
        whole = []
        for node in self.nodes:
            for item in node.items:
                if not (
                    isinstance(item, tree.Attribute)
                    and isinstance(item.value, tree.Named)
                ):
                    continue
                elements = item.value.elements
                for dropped in elements if len(elements) > 1 else ():
                    kept = (self.source(e) for e in elements if e is not dropped)
                    yield self.replaced((item.span, f"{{{', '.join(kept)}}}"))
                start = len(self.text[: item.span[0]].rstrip(" "))
                whole.append(((start, item.span[1]), ""))
        yield from map(self.replaced, whole)
        yield self.replaced(*whole)

    def _operators(self) -> Iterator[str]:
        for part in self.parts:
            if isinstance(part, tree.Binary):
                start = self.text.index(part.operator, part.left.span[1])
                span = start, start + len(part.operator)
                family = next(
                    f for f in map(str.split, _OPERATORS) if part.operator in f
                )
                level = PRECEDENCE[part.operator]
                for new in sorted(family, key=lambda o: PRECEDENCE[o] != level):
                    yield self.replaced((span, new))
            elif isinstance(part, tree.Unary):
                for new in ("", "-", "^"):
                    yield self.replaced(((part.span[0], part.span[0] + 1), new))

    def _siblings(self) -> Iterator[tuple[int, Span, str]]:
        for node in self.nodes:
            if op := self._op(node):
                every = self.scope.blocks if op.is_block else self.scope.ops
                shapes = _shapes(op)
                alike = (
                    other.name
                    for other in every.values()
                    if other.target == op.target and shapes & _shapes(other)
                )
                root = getattr(self.rule.pattern, "op", node.op).text
                yield from _ranked(node.op, alike, root, self.usual)

    def _namesakes(self) -> Iterator[tuple[int, Span, str]]:
        """Another function, field, member or constant in a name's place."""
        scope = self.scope
        known = scope.types.values()
        payloads = [
            p.type
            for n in self.nodes
            if (op := self._op(n))
            for p in (op.auxint, op.aux)
            if p
        ]
        for of in list(payloads):
            payloads += getattr(of, "fields", {}).values()
        groups: list[Iterable[str]] = [
            *map(str.split, _FUNCTIONS),
            ("true", "false"),
            [of.name for of in types.INTEGERS],
            *(getattr(of, "fields", ()) for of in dict.fromkeys([*known, *payloads])),
            *(getattr(of, "members", ()) for of in dict.fromkeys([*known, *payloads])),
            [name.partition(".")[2] for name in scope.constants if "." in name],
            [name for name in scope.constants if "." not in name],
        ]
        ops = {id(node.op) for node in self.nodes}
        for name in self.parts:
            if not isinstance(name, tree.Name) or id(name) in ops:
                continue
            others = [
                other for group in groups if name.text in group for other in group
            ]
            if op := scope.ops.get(name.text):
                matched = tree.walk(self.rule.pattern)
                for node in (n for n in matched if isinstance(n, tree.Node)):
                    yield 0, name.span, node.op.text
                others += (
                    o.name for o in scope.ops.values() if _shapes(o) & _shapes(op)
                )
            if name.text in scope.helpers:
                wanted = _signatures(scope, name.text)
                others += (h for h in scope.helpers if _signatures(scope, h) & wanted)
            most = None if op else _MOST_NAMESAKES
            yield from _ranked(name, dict.fromkeys(others))[:most]

    def _numbers(self) -> Iterator[tuple[int, Span, str]]:
        written = [n.text for n in tree.walk(self.rule) if isinstance(n, tree.Number)]
        for number in self.parts:
            if not isinstance(number, tree.Number):
                continue
            near = []
            with suppress(ValueError):  # a float
                n = int(number.text, 0)
                near = [n - 1, n + 1, 2 * n, n // 2, -n, 2 * n + 1, 0, 1, -1]
                near += [w - less for w in _WIDTHS for less in (0, 1)]
            spell = hex if number.text.startswith("0x") else str
            texts = dict.fromkeys([*map(spell, near[:5]), *written, *map(spell, near)])
            yield from ((at, number.span, text) for at, text in enumerate(texts))

    def _removals(self) -> Iterator[str]:
        """Keep just an operand of a part; or put back a sign."""
        for part in self.parts:
            match part:
                case tree.Node():
                    kept = _operands(part)
                case tree.Binary():
                    kept = [part.left, part.right]
                case tree.Call(args=[only]):
                    kept = [only]
                case tree.Attribute(kind="auxint", value=tree.Name() as name):
                    for form in ("-{}", "^{}", "{}-1", "{}+1"):
                        yield self.replaced((name.span, form.format(name.text)))
                    continue
                case _:
                    continue
            yield from (self.replaced((part.span, self.source(k))) for k in kept)


def _outer(expression: str) -> str:
    """The text outside all parentheses."""
    while (shorter := re.sub(r"\([^()]*\)", "", expression)) != expression:
        expression = shorter
    return expression


def _operands(node: tree.Node) -> list[Any]:
    return [item for item in node.items if not isinstance(item, tree.Attribute)]


def _variables(root: Any) -> list[tree.Name]:
    """The names that are no op, function, field or key."""
    parts = tree.walk(root)
    roles = "op", "function", "field", "key", "type"
    others = {id(getattr(part, role, None)) for part in parts for role in roles}
    names = (part for part in parts if isinstance(part, tree.Name))
    kept = (name for name in names if id(name) not in others and name.text != "typ")
    return sorted(kept, key=lambda name: name.span)


def _shapes(op: OpDecl) -> set[tuple[object, ...]]:
    """Ops with a shape in common can stand in the same place. All flags count as alike."""
    return {
        (
            has_auxint,
            op.aux is None or op.aux.named or op.aux.type,
            op.successors,
            *(
                isinstance(slot.type, types.RecordType) or slot.kind
                for slot in (*instance.operands, instance.result)
            ),
        )
        for instance in op.instances
        for has_auxint in (bool(op.auxint), bool(op.auxint and not op.auxint.optional))
    }


def _signatures(scope: Scope, name: str) -> set[tuple[object, ...]]:
    return {tuple(p.type for p in (*h.params, h.result)) for h in scope.helpers[name]}


def _ranked(
    old: tree.Name, names: Iterable[str], root: str = "", usual: Collection[str] = ()
) -> list[tuple[int, Span, str]]:
    """Number the other names, from the one that is most like the old, and the root's op."""
    others = [name for name in names if name != old.text]
    others.sort(
        key=lambda name: -sum(
            SequenceMatcher(None, like, name).ratio() for like in (old.text, root)
        )
        - 0.4 * (name in usual)
    )
    return [(rank, old.span, name) for rank, name in enumerate(others)]
