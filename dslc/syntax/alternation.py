"""Expands `(A|B)`, `$(a|b)` and `$1`: one tree for each alternative."""

from __future__ import annotations

import re
from typing import Any, TypeVar

from dslc import limits
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake
from dslc.syntax.tree import Clause, Name, Span, String

T = TypeVar("T", bound=tree.TopLevel)

_IN_NAME = re.compile(r"\$?\((?P<group>[^()]*)\)|\$(?P<repeat>\d)")
_IN_ASM = re.compile(r"\$\((?P<group>[^()|]*\|[^()]*)\)|\$(?P<repeat>[1-9])")


def expand(root: T) -> list[T]:
    words = _varying_words(root)
    if not words:
        return [root]
    groups = _groups(words)
    choices = {word.span: _choices(word, groups) for word in words}
    return _instances(root, choices, len(groups[0])) or [root]


def _varying_words(root: Any) -> list[Name | String]:
    words: set[Name | String] = set()
    for node in tree.walk(root):
        if type(node) is Name:
            if "(" in node.text or "$" in node.text:
                words.add(node)
        elif type(node) is Clause and node.keyword.text == "asm":
            strings = (n for n in tree.walk(node) if type(n) is String)
            words.update(s for s in strings if _IN_ASM.search(s.text))
    return sorted(words)


def _pattern(word: Name | String) -> re.Pattern[str]:
    return _IN_NAME if isinstance(word, Name) else _IN_ASM


def _span(word: Name | String, found: re.Match[str]) -> Span:
    return word.span[0] + found.start(), word.span[0] + found.end()


def _groups(words: list[Name | String]) -> list[list[str]]:
    groups: list[list[str]] = []
    for word in words:
        for found in _pattern(word).finditer(word.text):
            if found["repeat"]:
                continue
            groups.append(found["group"].split("|"))
            width, first = len(groups[-1]), len(groups[0])
            if width > limits.ALTERNATIVES:
                message = f"more than the limit of {limits.ALTERNATIVES} alternatives"
                raise Mistake("limit", _span(word, found), message, "split the family")
            if width != first:
                message = f"this group has {width} alternatives, and the first {first}"
                hint = "groups advance together, so they must be equally wide"
                raise Mistake("alternation", _span(word, found), message, hint)
    return groups


def _choices(word: Name | String, groups: list[list[str]]) -> list[Any]:
    texts = [""] * (len(groups[0]) if groups else 1)
    done = 0
    for found in _pattern(word).finditer(word.text):
        if not found["repeat"]:
            group = found["group"].split("|")
        elif int(found["repeat"]) <= len(groups):
            group = groups[int(found["repeat"]) - 1]
        else:
            message = f"there is no group number {found['repeat']}"
            hint = "`$1` repeats the first `(A|B)`"
            raise Mistake("alternation", _span(word, found), message, hint)
        between, done = word.text[done : found.start()], found.end()
        texts = [text + between + part for text, part in zip(texts, group, strict=True)]
    return [type(word)(word.span, text + word.text[done:]) for text in texts]


def _as_expression(name: Name) -> tree.Expr:
    """Read an alternative as an expression: it may be a number, or have dots."""
    span, text = name
    if text.startswith("-"):
        return tree.Unary(span, "-", _as_expression(Name(span, text[1:])))
    if text[:1].isdigit():
        return tree.Number(span, text)
    head, *fields = text.split(".")
    expr: tree.Expr = Name(span, head)
    for field in fields:
        expr = tree.Select(span, expr, Name(span, field))
    return expr


_NAME_FIELDS = frozenset({"name", "op", "field", "key", "keyword", "result_name"})


def _instances(
    node: Any, choices: dict[Span, list[Any]], width: int
) -> list[Any] | None:
    """Return the node's `width` versions, or None if it has no group, to share it."""
    kind = type(node)
    if kind is Name or kind is String:
        return choices.get(node.span)
    fields = getattr(node, "_fields", None)
    versions: list[list[Any]] | None = None
    for i in range(1 if fields else 0, len(node)):
        child = node[i]
        if not isinstance(child, tuple):
            continue
        if (varied := _instances(child, choices, width)) is None:
            continue
        if type(child) is Name and not (fields and fields[i] in _NAME_FIELDS):
            varied = list(map(_as_expression, varied))
        versions = versions or [list(node) for _ in range(width)]
        for version, replacement in zip(versions, varied, strict=True):
            version[i] = replacement
    return versions and [tuple.__new__(kind, version) for version in versions]
