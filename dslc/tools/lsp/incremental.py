"""Checks files incrementally: only what an edit can have changed is checked again."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from dslc.check.analyze import analyze_declarations
from dslc.check.declarations.declare import declare
from dslc.check.rules.overlap import check_overlaps
from dslc.check.rules.rule import check_item
from dslc.check.scope import Scope
from dslc.diagnostics import Diagnostic, Source
from dslc.model.declarations import OpDecl
from dslc.model.rules import Rule
from dslc.model.targets import TargetModel
from dslc.syntax.items import Item, split_items
from dslc.tools.lsp.dependents import difference, with_users, without, words

items_of = lru_cache(maxsize=256)(split_items)
_REMOVABLE = re.compile(r"(op|block|func|extern|property|fact|const)\b")
_SPARE_MEMOS = 1000  # of texts that were typed on the way to the present ones


class PassChecker:
    """Gives the diagnostics of `analyze_pass`."""

    def __init__(self) -> None:
        self._base: Scope | None = None
        self._declared: list[str] = []  # the texts of the pass's own declarations
        self._scope = Scope("")
        self._mistakes: list[Diagnostic] = []  # in those
        self._unsettled: set[str] = set()  # those that the mistakes may have touched
        self._clean: set[tuple[tuple[str, int], ...]] = set()  # roots' lists of rules

    def check(
        self, base: Scope, sources: Iterable[Source]
    ) -> tuple[Scope, list[Diagnostic]]:
        items = [item for source in sources for item in items_of(source)]
        declarations = [item for item in items if item.is_declaration]
        texts = [item.text for item in declarations]
        if base is not self._base or len(self._scope.memo) > len(items) + _SPARE_MEMOS:
            self._base, self._clean = base, set()
            self._declare(base.extended(), declarations)
            for item in items:  # now, so that the first keystroke need not
                words(item.text)
        elif texts != self._declared or self._mistakes:  # which may have moved
            self._redeclare(base, declarations)
        self._declared = texts
        found = list(self._mistakes)
        roots: dict[OpDecl, list[Rule]] = {}
        for item in items:
            if not item.is_declaration:
                for rule in check_item(self._scope, item, found):
                    roots.setdefault(rule.pattern.op, []).append(rule)
        clean = set()
        for rules in roots.values():
            key = tuple((rule.origin.text, rule.alternative) for rule in rules)
            overlaps = [] if key in self._clean else list(check_overlaps(rules))
            found += overlaps
            if not overlaps:
                clean.add(key)
        self._clean = clean
        return self._scope, found

    def _declare(self, scope: Scope, items: list[Item]) -> None:
        self._scope, self._mistakes = scope, []
        declare(scope, items, self._mistakes, in_rules=True)
        self._unsettled = {item.text for item in items} if self._mistakes else set()

    def _redeclare(self, base: Scope, declarations: list[Item]) -> None:
        """Declare again what an edit affects, and forget only the rules that use it."""
        texts, old = [item.text for item in declarations], self._scope
        edited = difference(texts, self._declared) | self._unsettled
        affected = with_users(edited, texts)
        names = {name for text in affected for name in words(text).declared}
        scope = without(old, affected, base)
        scope.broken = base.broken.copy()
        self._declare(scope, [item for item in declarations if item.text in affected])
        # A mistake's hint may suggest any name, so only clean rules are kept.
        scope.memo |= {
            text: checked
            for text, checked in old.memo.items()
            if isinstance(checked, tuple)
            and not checked[1]
            and names.isdisjoint(words(text).mentioned)
        }
        self._clean = {
            rules
            for rules in self._clean
            if all(text in scope.memo for text, _ in rules)
        }


class OpsChecker:
    """Gives the diagnostics of `analyze_ops`.

    The declarations that are being edited, and those that use them, are checked as an
    extension of the settled rest.
    """

    def __init__(self, name: str, host: str = "") -> None:
        self._name, self._host = name, host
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
        copied = difference(texts, set(texts))  # a copy is checked beside its original
        same_base = (base and base.scope) is (self._base and self._base.scope)
        if self._result is None or not same_base:
            self._base = base
            self._settle(items, set(texts) - with_users(copied, texts))
            for text in texts:  # now, so that the first keystroke need not
                words(text)
        elif items == self._items or (texts == before and not self._result[1]):
            return self._result
        else:
            affected = with_users(difference(texts, before) | copied, texts)
            if not self._result[1]:  # so all that the last check made is settled
                self._settled = set(before)
                self._settled_model = replace(self._result[0], base=base)
            if not self._unsettle(affected):
                self._settle(items, set(texts) - affected)
        unsettled = [item for item in items if item.text not in self._settled]
        self._items = items
        self._result = self._analyze(self._settled_model, unsettled)
        return self._result

    def _settle(self, items: list[Item], texts: set[str]) -> None:
        model, found = self._analyze(self._base, [i for i in items if i.text in texts])
        # A mistake here would keep its line while the text moves.
        self._settled = set() if found else texts
        self._settled_model = self._base if found else model

    def _unsettle(self, texts: set[str]) -> bool:
        """Take declarations out of the settled scope, unless one is a type or an option."""
        leaving = texts & self._settled
        if not all(map(_REMOVABLE.match, leaving)):
            return False
        if leaving and self._settled_model:
            base = self._base.scope if self._base else Scope("")
            scope = without(self._settled_model.scope, leaving, base)
            self._settled -= leaving
            self._settled_model = replace(self._settled_model, scope=scope)
        return True

    def _analyze(
        self, base: TargetModel | None, items: list[Item]
    ) -> tuple[TargetModel, list[Diagnostic]]:
        found: list[Diagnostic] = []
        model = analyze_declarations(self._name, base, items, found, self._host)
        # It extends itself.
        model.scope.lineage = tuple(dict.fromkeys(model.scope.lineage))
        return model, found
