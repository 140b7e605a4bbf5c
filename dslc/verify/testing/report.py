"""Writes a counterexample in the names of the rule's author."""

from __future__ import annotations

import json
from collections.abc import Container, Iterator
from typing import Any

import numpy as np

from dslc.check.rules import nodes
from dslc.hosts import Host
from dslc.hosts.evaluation.evaluator import plain
from dslc.hosts.evaluation.graphs import INPUT, Graph, Leaf, Node, Value
from dslc.hosts.evaluation.tensors import show
from dslc.model.rules import Pattern, Rule
from dslc.syntax import tree
from dslc.syntax.alternation import expand
from dslc.verify.testing.search import Counterexample

_LONGEST_ERROR = 300


def example(
    rule: Rule, constants: Container[str], host: Host, found: Counterexample
) -> tuple[tuple[str, str], ...]:
    graph, firing = found.draft.graph, found.firing
    names = _names(graph)
    written = expand(rule.origin.parse())[rule.alternative]
    assert isinstance(written, tree.Rule)
    given = [
        f"{name} = {_leaf(value)}"
        for value, name in names.items()
        if isinstance(value, Leaf)
    ]
    given += (
        f"{name} = {names[value]}"
        for name, value in graph.values.items()
        if name.isidentifier() and names.get(value, name) != name
    )
    attributes = dict(_attribute_names(written.pattern, rule.pattern, graph, host))
    given += (
        f"{name} = {shown}"
        for name, shown in attributes.items()
        if name not in ("_", shown) and name not in constants
    )
    given += (f"config.{name} = {held}" for name, held in vars(found.config).items())
    lines = [("graph", _term(graph.root, names, host))]
    lines += [("in", str(graph.setting))] if graph.setting else []
    lines += (("" if i else "with", text) for i, text in enumerate(given))
    lines.append(("match", show(firing.old)))
    if firing.error:
        return (*lines, ("error", " ".join(firing.error.split())[:_LONGEST_ERROR]))
    return (*lines, ("result", show(firing.new)))


def _names(graph: Graph) -> dict[Value, str]:
    """Leaves that the author left unnamed are numbered."""
    names: dict[Value, str] = {}
    for name, value in graph.values.items():
        if name.isidentifier() and value is not graph.root:
            names.setdefault(value, name)
    unnamed = (x for x in graph.ordered() if isinstance(x, Leaf) and x not in names)
    return names | {leaf: f"_{i}" for i, leaf in enumerate(unnamed, start=1)}


def _leaf(leaf: Leaf) -> str:
    notes = [leaf.form] * (leaf.form != INPUT)
    rank = len(getattr(leaf.data, "shape", ()))
    notes += (f"size {axis} unknown" for axis in sorted(leaf.unknown) if axis < rank)
    return show(leaf.data) + f"  ({', '.join(notes)})" * bool(notes)


def _term(value: Value, names: dict[Value, str], host: Host) -> str:
    """As a pattern, with each attribute that does not have its default."""
    if isinstance(value, Leaf):
        return names[value]
    defaults = host.forms[value.op].defaults
    named = [
        f"{name}: {_attribute(value, name, host)}"
        for name, held in value.attributes.items()
        if name not in defaults or defaults[name] != held
    ]
    parts = [value.op, *[f"{{{', '.join(named)}}}"] * bool(named)]
    parts += (_term(operand, names, host) for operand in value.operands)
    label = f"{names[value]}:" if value in names else ""
    return f"{label}({' '.join(parts)})"


def _attribute(node: Node, name: str, host: Host) -> str:
    return _literal(plain(host.forms[node.op].payloads()[name], node.attributes[name]))


def _literal(held: Any) -> str:
    if isinstance(held, list):
        return f"[{', '.join(map(_literal, held))}]"
    if isinstance(held, float) and float(single := np.float32(held)) == held:
        return str(single)
    return json.dumps(held) if isinstance(held, bool | str) else str(held)


def _attribute_names(
    syntax: Any, pattern: Any, graph: Graph, host: Host
) -> Iterator[tuple[str, str]]:
    """The typed rule keeps no names of attributes, so they are read from its text."""
    if not (isinstance(syntax, tree.Node) and isinstance(pattern, Pattern)):
        return
    parts, node = nodes.split(syntax, pattern.op), graph.values[pattern.name]
    for slot, written in parts.attributes.items():
        if not isinstance(node, Node):
            break
        single = {getattr(host.forms[node.op], slot, ""): written}
        named = nodes.by_name(written) if isinstance(written, tree.Named) else single
        for name, value in named.items():
            if name and isinstance(value, tree.Name):
                yield value.text, _attribute(node, name, host)
    for pair in zip(parts.args, pattern.args, strict=False):
        yield from _attribute_names(*pair, graph, host)
