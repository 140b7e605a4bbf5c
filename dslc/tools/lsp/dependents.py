"""Finds the declarations that an edit affects, and takes them out of a scope."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from dslc.check.scope import Scope
from dslc.diagnostics import Source
from dslc.syntax import tree
from dslc.syntax.files import expansions
from dslc.syntax.items import Item


class Words(NamedTuple):
    declared: frozenset[str]
    mentioned: frozenset[str]  # the declared names too


def difference(now: Iterable[str], before: Iterable[str]) -> set[str]:
    """Return the texts that were added or removed, counting copies."""
    return {text for text, _ in Counter(now).items() ^ Counter(before).items()}


def with_users(edited: Collection[str], texts: Collection[str]) -> set[str]:
    found = set(edited)
    names = {name for text in edited for name in words(text).declared}
    while names:
        users = [
            text
            for text in texts
            if text not in found and not names.isdisjoint(words(text).mentioned)
        ]
        found.update(users)
        names = {name for text in users for name in words(text).declared}
    return found


@lru_cache(maxsize=1 << 14)
def words(text: str) -> Words:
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
    return Words(frozenset(declared), frozenset(declared | mentioned))


def without(scope: Scope, texts: Collection[str], base: Scope) -> Scope:
    """Return a copy that lacks the ops, helpers and constants that `texts` added to `base`."""
    rest = scope.extended()
    tables: dict[str, dict[str, Any]] = {
        "op": rest.ops,
        "block": rest.blocks,
        "constant": rest.constants,
    }
    for (namespace, name), origin in scope.origins.items():
        if origin.text in texts and (namespace, name) not in base.origins:
            del rest.origins[namespace, name]
            tables.get(namespace, {}).pop(name, None)
    for symbol, helper in scope.symbols.items():
        if helper.origin.text in texts and base.symbols.get(symbol) is not helper:
            del rest.symbols[symbol]
            overloads = rest.helpers.pop(helper.name, ())
            if others := tuple(each for each in overloads if each is not helper):
                rest.helpers[helper.name] = others
    return rest
