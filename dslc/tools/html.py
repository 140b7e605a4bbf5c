"""Renders a self-contained HTML page that shows a function after each pass."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dslc.ssa.ir import Block, Function, Node
from dslc.ssa.rewrite.observe import Firing
from dslc.ssa.text.printer import format_header, format_label, format_node

_MAX_FIRINGS = 64  # kept of one root in one pass; more is a loop


class Line(NamedTuple):
    """A line of a function, split so that the page can link its names."""

    kind: Literal["label", "value", "end"]
    name: str  # of the value, or of the block
    text: str
    operands: tuple[str, ...] = ()
    successors: str = ""


class Column(NamedTuple):
    title: str
    lines: dict[Line, str]  # each with its marks; empty if the pass changed nothing
    firings: int


class ShownFiring(NamedTuple):
    names: str  # of the values that it made or changed
    place: str
    firing: Firing
    after: tuple[str, ...]


class Page:
    def __init__(self, func: Function, target: str) -> None:
        self._header, self._name, self._target = format_header(func), func.name, target
        self._shown = dict.fromkeys(_lines(func), "")
        self._columns = [Column("input", self._shown, 0)]
        self._steps: list[ShownFiring] = []
        self._firings: dict[Node, int] = {}

    def add_firing(self, firing: Firing, place: str) -> None:
        node = firing.node
        self._firings[node] = self._firings.get(node, 0) + 1
        if self._firings[node] <= _MAX_FIRINGS:
            names = " ".join(map(repr, (node, *firing.new)))
            after = (*map(format_node, firing.new), firing.after)
            self._steps.append(ShownFiring(names, place, firing, after))

    def add_column(self, title: str, func: Function) -> None:
        lines, before = _lines(func), self._shown
        marked: dict[Line, str] = {}
        if lines != list(before):
            had, has = ({line[:2] for line in each} for each in (before, lines))
            for line in before:
                before[line] += " removed" * (line[:2] not in has)
            self._shown = marked = {
                line: "" if line in before else "changed" if line[:2] in had else "new"
                for line in lines
            }
        self._columns.append(Column(title, marked, sum(self._firings.values())))
        self._firings.clear()

    def render(self, error: str = "") -> str:
        environment = Environment(
            loader=FileSystemLoader(Path(__file__).with_name("templates")),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        return environment.get_template("page.html.jinja").render(
            name=self._name,
            signature=self._header.removeprefix(self._name),
            target=self._target,
            columns=self._columns,
            steps=self._steps,
            error=error,
        )


def _lines(func: Function) -> list[Line]:
    lines = []
    for block in func.blocks:
        name = repr(block)
        lines.append(Line("label", name, format_label(block).removeprefix(name)))
        lines += [*map(_line, block.values), _line(block)]
    return lines


def _line(node: Node) -> Line:
    text, operands = format_node(node), tuple(map(repr, node.args))
    successors = ""
    if isinstance(node, Block) and node.succs:
        text, arrow, names = text.rpartition(" ->")
        successors = arrow + names
    text = text.rsplit(" ", len(operands))[0].removeprefix(f"{node} ")
    return Line(
        "end" if isinstance(node, Block) else "value",
        repr(node),
        text,
        operands,
        successors,
    )
