"""Parses Go source with tree-sitter."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Language, Node, Parser
from tree_sitter_go import language

from dslc.diagnostics import Diagnostic, Source
from dslc.errors import CompileError
from dslc.project.project import display_name
from dslc.syntax.files import read_source
from dslc.syntax.items import Item


class GoFile(NamedTuple):
    source: Source
    root: Node

    def item(self, node: Node) -> Item:
        before = self.source.text.encode()[: node.start_byte].decode()
        return Item(self.source, len(before), before.count("\n") + 1, text(node))

    def error(self, node: Node, message: str, hint: str) -> CompileError:
        item = self.item(node)
        place = item.locate((0, len(item.text)))
        return CompileError([Diagnostic("go-source", message, place, hint)])


def read_go(path: Path) -> GoFile:
    source = read_source(path, display_name(path))
    file = GoFile(source, _parse(source.text))
    if broken := _first_error(file.root):
        lacks = f"`{broken.type}` is missing" if broken.is_missing else ""
        raise file.error(
            broken, "this is not Go", lacks or "mend it, so that it builds"
        )
    return file


@cache
def _parser() -> Parser:
    return Parser(Language(language()))


@lru_cache(maxsize=256)
def _parse(source: str) -> Node:
    return _parser().parse(source.encode() + b"\n").root_node


def _first_error(node: Node) -> Node | None:
    if not node.has_error:
        return None
    # The grammar asks for a hidden terminator before the `)` of a one-line group.
    own = node if node.is_error or node.is_missing else None
    return own or next(filter(None, map(_first_error, node.children)), None)


def text(node: Node) -> str:
    return (node.text or b"").decode()


def parts(node: Node | None) -> list[Node]:
    """The named children, without comments. A list of statements is spliced in."""
    found = []
    for child in node.named_children if node else ():
        if child.type == "statement_list":
            found += parts(child)
        elif child.type != "comment":
            found.append(child)
    return found


def field(node: Node, name: str) -> Node:
    """A child that the grammar promises."""
    child = node.child_by_field_name(name)
    assert child, name
    return child


def names(node: Node) -> list[str]:
    """The names that a spec, a parameter or a struct's field declares."""
    return [text(name) for name in node.children_by_field_name("name") if name.is_named]


def descendants(node: Node) -> Iterator[Node]:
    """Yield the node and all below it, in source order."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def tokens(node: Node) -> list[str]:
    """Its code, apart from comments and layout."""
    leaves = (each for each in descendants(node) if not each.child_count)
    return [text(leaf) for leaf in leaves if leaf.type != "comment"]


def keyed(literal: Node) -> dict[str, Node]:
    """The `key: value` elements of a composite literal, or of its body."""
    body = literal.child_by_field_name("body") or literal
    pairs = (parts(each) for each in parts(body) if each.type == "keyed_element")
    return {text(key): parts(value)[0] for key, value in pairs}


def literal(node: Node | None) -> str:
    """The text of a value, without any quotes. It is empty if there is none."""
    return text(node).strip('"`') if node else ""
