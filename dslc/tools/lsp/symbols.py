"""The names at a cursor: what they stand for, and which could stand there."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from dslc.check.expressions import builtins
from dslc.check.expressions.special_forms import FORMS
from dslc.check.rules import nodes
from dslc.check.scope import Scope
from dslc.diagnostics import Location, Source
from dslc.model.declarations import Helper, OpDecl
from dslc.model.types import ExprType
from dslc.syntax import tree
from dslc.syntax.files import expansions
from dslc.syntax.format.formatter import format_item
from dslc.syntax.items import Item
from dslc.syntax.tree import DECLARATION, KEYWORDS, STRING_OR_COMMENT
from dslc.tools.lsp.incremental import items_of

_WORD = re.compile(r"[\w.]*$")
_DOTTED_OP = re.compile(r"(?<=[(|])([\w.]*\.)(\((\w*\|)*)?\w*$")  # or a group of them
_CLAUSES = ("match", "cond", "result", "waive")
_SIGNATURES = builtins.FUNCTIONS | builtins.YIELDING
_BUILT_IN = (*_SIGNATURES, *FORMS, "bitcast")


class Symbol(NamedTuple):
    name: str
    origin: Item | None  # None if it is built in
    signature: str = ""
    attribute: str = ""  # of the op, if the cursor is on one


class Completion(NamedTuple):
    label: str
    kind: Literal["op", "helper", "constant", "type", "field", "keyword"]
    detail: str = ""


def symbols_at(source: Source, offset: int, scope: Scope) -> list[Symbol]:
    """Return what the cursor's name stands for: in a family, perhaps several symbols."""
    item = _item_at(source, offset)
    if item is None or _in_comment_or_string(source, offset):
        return []
    at = offset - item.offset
    words = re.finditer(r"\w+", item.text)
    word = next((w[0] for w in words if w.start() <= at <= w.end()), "")
    paths = re.finditer(r"\w+(\.\w+)+", item.text)
    path = next((p[0] for p in paths if p.start() <= at <= p.end()), "")
    word = path if path in scope.ops else word
    trees = [each for _, each in expansions([item], [])]
    for group in re.finditer(r"(?<=\()\w*(\|\w*)+(?=\))", item.text):
        if group.start() <= at <= group.end() and len(trees) == group[0].count("|") + 1:
            trees = [trees[item.text.count("|", group.start(), at)]]
    if owners := [op for each in trees for op in _attribute_owners(each, at, scope)]:
        return [
            Symbol(op.name, op.origin, attribute=word) for op in dict.fromkeys(owners)
        ]
    names: dict[str, bool] = {}  # with whether it may be a function's
    for expanded in trees:
        around = (n for n in tree.walk(expanded) if n.span[0] <= at <= n.span[1])
        for node in around:
            if type(node) in (tree.Name, tree.Select) and (name := tree.dotted(node)):
                names[name] = item.text[node.span[1] :].lstrip().startswith("(")
    wanted = (names or {word: True}).items()
    return list(dict.fromkeys(s for each in wanted for s in _look_up(*each, scope)))


def _attribute_owners(item: tree.TopLevel, at: int, scope: Scope) -> Iterator[OpDecl]:
    """Yield the op of the node in which `at` is on the name of an attribute."""
    for node in tree.walk(item):
        if isinstance(node, tree.Node) and (op := scope.ops.get(node.op.text)):
            for part in node.items:
                match part:
                    case tree.Attribute(value=tree.Named(elements=elements)):
                        keys = (key for _, key, _ in elements if key)
                        if any(
                            key.span[0] <= at <= key.span[1]
                            and key.text in _attributes(op)
                            for key in keys
                        ):
                            yield op


def _attributes(op: OpDecl | None) -> dict[str, ExprType]:
    if not (op and op.aux):
        return {}
    return (
        getattr(op.aux.type, "fields", {})
        if op.aux.named
        else {op.aux.name: op.aux.type}
    )


def _look_up(name: str, is_called: bool, scope: Scope) -> Iterator[Symbol]:
    ops = scope.ops.get(scope.op_named(name) or name), scope.blocks.get(name)
    yield from (Symbol(op.name, op.origin, nodes.signature(op)) for op in ops if op)
    helpers = scope.helpers.get(name, ()) if is_called else ()
    yield from (Symbol(name, helper.origin) for helper in helpers)
    if name.startswith("config.") and (
        option := scope.options.get(name[len("config.") :])
    ):
        yield Symbol(option.name, option.origin)
    for namespace in ("constant", "type"):
        if origin := scope.origins.get((namespace, name)):
            yield Symbol(name, origin)
    if is_called and name in _BUILT_IN and name not in scope.helpers:
        yield Symbol(name, None, _builtin(name))


def _builtin(name: str) -> str:
    if name not in _SIGNATURES:
        return "bitcast(T, x)" if name == "bitcast" else f"{name}(x)"
    params = _SIGNATURES[name].params
    described = (
        p.description if isinstance(p, builtins.Family) else p.name for p in params
    )
    return f"{name}({', '.join(described)})"


def _declared(name: str, origin: Item) -> list[tree.Declaration]:
    trees = [t for _, t in expansions([origin], []) if not isinstance(t, tree.Rule)]
    return [each for each in trees if each.name.text == name] or trees


def describe(symbol: Symbol) -> str:
    """Return the symbol's comment and declaration; of a family, only its own member."""
    if symbol.origin is None:
        return f"{symbol.signature} // built in"
    comment = (f"// {line}" for line in _comment_lines(symbol.origin))
    declarations = map(format_item, _declared(symbol.name, symbol.origin))
    return "\n".join([*comment, *declarations])


def name_location(symbol: Symbol, origin: Item) -> Location:
    declared = _declared(symbol.name, origin)[0]
    fields = (part.name for part in tree.walk(declared) if isinstance(part, tree.Field))
    name = next(
        (each for each in fields if each.text == symbol.attribute), declared.name
    )
    return origin.locate(name.span)


def _comment_lines(origin: Item) -> list[str]:
    """Return an item's trailing comment, or else the nearest above in its paragraph."""
    text, end = origin.source.text, origin.offset + len(origin.text)
    if trailing := re.compile(r"[ \t]*//(.*)").match(text, end):
        return trailing[1].strip().splitlines()
    comment: list[str] = []
    for line in map(str.strip, reversed(text[: origin.offset].split("\n")[:-1])):
        if line.startswith("//"):
            comment.append(line[2:].removeprefix(" "))
        elif comment or not line:
            break
    return "\n".join(reversed(comment)).splitlines()


def completions(source: Source, offset: int, scope: Scope) -> list[Completion]:
    if _in_comment_or_string(source, offset):
        return []
    item = _item_at(source, offset, trailing=True)
    before = (
        re.sub(STRING_OR_COMMENT, " ", source.text[item.offset : offset])
        if item
        else ""
    )
    word = _WORD.search(before[-200:])
    assert word
    lead = before[: len(before) - len(word[0])]
    dotted = _DOTTED_OP.search(before[-2000:])
    if dotted and _node_depth(before[: -len(dotted[0])]) is not None:
        # An editor replaces only the word after the last dot.
        prefix = dotted[1]
        return [
            Completion(op.name.removeprefix(prefix), "op", nodes.signature(op))
            for op in scope.ops.values()
            if op.name.startswith(prefix)
        ]
    if "." in word[0] or re.search(r"[\])]\.$", lead):
        return list(_members(word[0].rpartition(".")[0], scope))
    if attributes := _attributes_wanted(lead, scope):
        return [Completion(name, "field", of.name) for name, of in attributes.items()]
    if not lead:
        return [Completion(keyword, "keyword") for keyword in KEYWORDS]
    every = (*scope.ops.values(), *scope.blocks.values())
    ops = [Completion(op.name, "op", nodes.signature(op)) for op in every]
    if (depth := _node_depth(lead)) is not None:
        return ops + [
            Completion(clause, "keyword") for clause in _CLAUSES if depth == 1
        ]
    return [
        *(
            Completion(n, "helper", _helper(each[0]))
            for n, each in scope.helpers.items()
            if each
        ),
        *(
            Completion(name, "helper", _builtin(name))
            for name in _BUILT_IN
            if name not in scope.helpers
        ),
        *(Completion(n, "constant", c.type.name) for n, c in scope.constants.items()),
        *(Completion(name, "type") for name in scope.types),
        *ops[: len(scope.ops)],
    ]


def _attributes_wanted(lead: str, scope: Scope) -> dict[str, ExprType]:
    """Return the named attributes that are still to write, if the name of one follows `lead`."""
    found = re.search(r"\(([\w.]+)[^(){}]*\{((?:[^{}]*,)?)\s*$", lead[-2000:])
    op = scope.ops.get(found[1]) if found else None
    if not (found and op and op.aux and op.aux.named):
        return {}
    if sum(map(found[2].count, "([")) > sum(map(found[2].count, ")]")):
        return {}
    given = re.findall(r"(\w+)\s*:", found[2])
    return {name: of for name, of in _attributes(op).items() if name not in given}


def _helper(helper: Helper) -> str:
    written = helper.params[: len(helper.params) - helper.widths]
    params = ", ".join(f"{param.name} {param.type}" for param in written)
    return f"{helper.name}({params}) {helper.result.type}"


def _members(owner: str, scope: Scope) -> Iterator[Completion]:
    known = [*scope.constants, *scope.helpers, *scope.ops]
    known += (f"config.{option}" for option in scope.options)
    if own := [n[len(owner) + 1 :] for n in known if n.startswith(f"{owner}.")]:
        yield from (Completion(name, "constant") for name in own)
        return
    records = (getattr(each, "fields", ()) for each in scope.types.values())
    fields = [*builtins.VALUE_ATTRIBUTES, "Args", *builtins.TYPE_METHODS]
    fields += (name for record in records for name in record)
    yield from (Completion(name, "field") for name in dict.fromkeys(fields))


def _node_depth(lead: str) -> int | None:
    """Return the depth of the node whose op follows `lead`, or None if none does."""
    if not lead.endswith(("(", "|")) or (
        DECLARATION.match(lead) and lead[:4] != "fact"
    ):
        return None
    opened: list[bool] = []  # whether each holds an expression
    in_condition = False
    for found in re.finditer(r"\(\s*cond\b|=>|&&|[][(){}=]", lead):
        if found[0] in (")", "]", "}"):
            opened = opened[:-1]
        elif found[0] in ("&&", "=", "=>"):
            in_condition = found[0] != "=>" if not opened else in_condition
        else:
            is_call = (
                found[0] == "(" and lead[found.start() - 1 : found.start()].isalnum()
            )
            opened.append(is_call or found[0] != "(")
    return None if in_condition or any(opened) else len(opened)


def _item_at(source: Source, offset: int, trailing: bool = False) -> Item | None:
    """Find the item at `offset`. With `trailing`, the space after an item counts too."""
    item = next((i for i in reversed(items_of(source)) if i.offset <= offset), None)
    if item is None or offset <= item.offset + len(item.text):
        return item
    return item if trailing and source.text[offset - 1] != "\n" else None


def _in_comment_or_string(source: Source, offset: int) -> bool:
    line = source.text[source.text.rfind("\n", 0, offset) + 1 : offset]
    code = re.sub(STRING_OR_COMMENT, lambda found: '"' * (found[0][0] == "/"), line)
    return '"' in code
