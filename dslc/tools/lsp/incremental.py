"""Checks files incrementally: only what an edit can have changed is checked again."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from dslc.check.analyze import analyze_ops
from dslc.check.declarations.declare import declare
from dslc.check.rules.overlap import check_overlaps
from dslc.check.rules.rule import check_item
from dslc.check.scope import Scope
from dslc.diagnostics import Diagnostic, Source
from dslc.model.declarations import OpDecl
from dslc.model.rules import Rule
from dslc.model.targets import TargetModel
from dslc.syntax import tree
from dslc.syntax.files import expansions
from dslc.syntax.items import Item, split_items

items_of = lru_cache(maxsize=256)(split_items)
_OP = re.compile(r"(op|block)\b")
_MAX_UNSETTLED = 32
_SPARE_MEMOS = 1000  # of texts that were typed on the way to the present ones


class PassChecker:
    """Gives the diagnostics of `analyze_pass`."""

    def __init__(self) -> None:
        self._key: object = None
        self._scope = Scope("")
        self._mistakes: list[Diagnostic] = []  # in the pass's own declarations
        self._clean: set[tuple[tuple[str, int], ...]] = set()  # roots' lists of rules

    def check(
        self, base: Scope, sources: Iterable[Source]
    ) -> tuple[Scope, list[Diagnostic]]:
        items = [item for source in sources for item in items_of(source)]
        declarations = [item for item in items if item.is_declaration]
        key = base, [item.text for item in declarations]
        if key != self._key or len(self._scope.memo) > len(items) + _SPARE_MEMOS:
            self._key, self._clean = key, set()
            self._scope, self._mistakes = _declare(base, declarations)
        elif self._mistakes:  # they may have moved
            _, self._mistakes = _declare(base, declarations)
        found = list(self._mistakes)
        roots: dict[OpDecl, list[Rule]] = {}
        for item in items:
            if not item.is_declaration:
                for rule in check_item(self._scope, item, found):
                    roots.setdefault(rule.pattern.op, []).append(rule)
        clean = set()
        for rules in roots.values():
            texts = tuple((rule.origin.text, rule.alternative) for rule in rules)
            overlaps = [] if texts in self._clean else list(check_overlaps(rules))
            found += overlaps
            if not overlaps:
                clean.add(texts)
        self._clean = clean
        return self._scope, found


def _declare(base: Scope, items: list[Item]) -> tuple[Scope, list[Diagnostic]]:
    found: list[Diagnostic] = []
    scope = base.extended()
    declare(scope, items, found, in_rules=True)
    return scope, found


class OpsChecker:
    """Gives the diagnostics of `analyze_ops`.

    The declarations that are being edited, and those that use them, are checked as an
    extension of the settled rest.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._base: TargetModel | None = None
        self._items: list[Item] = []  # of the last check
        self._result: tuple[TargetModel, list[Diagnostic]] | None = None
        self._settled: set[str] = set()
        self._settled_model: TargetModel | None = None

    def check(
        self, base: TargetModel | None, sources: Sequence[Source]
    ) -> tuple[TargetModel, list[Diagnostic]]:
        items = [item for source in sources for item in items_of(source)]
        texts, before = [i.text for i in items], [i.text for i in self._items]
        same_base = (base and base.scope) is (self._base and self._base.scope)
        if self._result is None or not same_base:
            self._base = base
            self._settle(sources, set(texts))
        elif items == self._items or (texts == before and not self._result[1]):
            return self._result
        else:
            now, then = Counter(texts), Counter(before)
            affected = _with_users((now - then) + (then - now), texts)
            crowded = len(texts) - len(self._settled) > len(affected) + _MAX_UNSETTLED
            if (crowded and not self._result[1]) or not self._unsettle(affected):
                self._settle(sources, set(texts) - affected)
        waiting = set(self._settled)
        unsettled = []
        for item in items:
            if item.text in waiting:
                waiting.remove(item.text)  # a copy of it is not settled
            else:
                unsettled.append(item)
        self._items = items
        self._result = self._analyze(self._settled_model, sources, unsettled)
        return self._result

    def _settle(self, sources: Sequence[Source], texts: set[str]) -> None:
        first = {i.text: i for s in reversed(sources) for i in reversed(items_of(s))}
        model, found = self._analyze(self._base, sources, [first[t] for t in texts])
        # A mistake here would keep its line while the text moves.
        self._settled = set() if found else texts
        self._settled_model = self._base if found else model

    def _unsettle(self, texts: set[str]) -> bool:
        """Take declarations out of the settled scope, if they are ops, which leave no trace."""
        leaving = texts & self._settled
        if not all(map(_OP.match, leaving)):
            return False
        if leaving and self._settled_model:
            scope = self._settled_model.scope.extended()
            for (namespace, name), origin in self._settled_model.scope.origins.items():
                if origin.text in leaving:
                    del scope.origins[namespace, name]
                    del (scope.ops if namespace == "op" else scope.blocks)[name]
            self._settled -= leaving
            self._settled_model = replace(self._settled_model, scope=scope)
        return True

    def _analyze(
        self,
        base: TargetModel | None,
        sources: Sequence[Source],
        items: Collection[Item],
    ) -> tuple[TargetModel, list[Diagnostic]]:
        found: list[Diagnostic] = []
        kept = [_only(source, items) for source in sources]
        return analyze_ops(self._name, base, kept, found), found


def _only(source: Source, items: Collection[Item]) -> Source:
    """Return the source with its other lines blank."""
    own = [item for item in items if item.source.name == source.name]
    lines = source.text.split("\n") if own else []
    kept = [""] * len(lines)
    for item in own:
        where = slice(item.line - 1, item.line + item.text.count("\n"))
        kept[where] = lines[where]
    return Source(source.name, "\n".join(kept))


def _with_users(edited: Collection[str], texts: Collection[str]) -> set[str]:
    found = set(edited)
    names = {name for text in edited for name in _words(text)[0]}
    while names:
        users = [
            t for t in texts if t not in found and not names.isdisjoint(_words(t)[1])
        ]
        found.update(users)
        names = {name for text in users for name in _words(text)[0]}
    return found


@lru_cache(maxsize=1 << 14)
def _words(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the names that an item declares, and all that it mentions."""
    declared: set[str] = set()
    mentioned: set[str] = set()
    for _, each in expansions([Item(Source("", text), 0, 1, text)], []):
        mentioned.update(n.text for n in tree.walk(each) if type(n) is tree.Name)
        if isinstance(each, tree.Fact):  # one may shadow another, so they move together
            declared.add(f"fact {each.name.text}")
        elif not isinstance(each, tree.Rule):
            declared.add(each.name.text.rpartition(".")[2])
        if isinstance(each, tree.Enum):
            declared.update(member.text for member in each.members)
    # Go's spelling of an op's name has `Op`, and perhaps a target, before it.
    mentioned.update([n[i:] for n in mentioned if n[:2] == "Op" for i in range(len(n))])
    return frozenset(declared), frozenset(declared | mentioned)
