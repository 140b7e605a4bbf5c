"""Breaks patterns and expressions over lines, and puts their comments back."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from dslc.syntax import tree
from dslc.syntax.format.columns import WIDTH
from dslc.syntax.printer import BRACKETS, show
from dslc.syntax.tree import DECLARATION, PRECEDENCE, Attribute, Expr, Node

INDENT = 2
_LOOSE, _TIGHT = max(PRECEDENCE.values()), PRECEDENCE["=="]  # see `show`

Part: TypeAlias = Node | Attribute | Expr


class Comment(NamedTuple):
    offset: int
    text: str
    trails: bool  # code stands before it on its line


class Word(NamedTuple):
    """Text that is never broken, and its offset in the item."""

    offset: int
    text: str


class Writer:
    """The lines of one item. A comment comes out at the first break after its place.

    Throughout, `tail` is how many characters must follow on the same line.
    """

    def __init__(self, comments: Iterable[Comment]) -> None:
        self.lines = [""]
        self.comments = deque(comments)  # those still to place

    def put(self, text: str) -> None:
        self.lines[-1] += text

    def fits(self, text: str, end: int, tail: int = 0) -> bool:
        """Whether the line has room for `text`, with no comment due before `end`."""
        due = self.comments and self.comments[0].offset < end
        return not due and len(self.lines[-1]) + len(text) + tail <= WIDTH

    def new_line(self, indent: int, offset: int) -> None:
        """Start a line for what stands at `offset`."""
        self.lines[-1] = self.lines[-1].rstrip()
        line_is_open = True
        while self.comments and self.comments[0].offset < offset:
            comment = self.comments.popleft()
            if comment.trails and line_is_open:
                self.put(f" {comment.text}")
            else:
                self.lines.append(" " * indent + comment.text)
            line_is_open = False
        self.lines.append(" " * indent)

    def words(self, words: Iterable[Word], indent: int) -> None:
        """Fill lines with words, each of which brings the space before it."""
        for offset, text in words:
            if self.lines[-1] and not self.fits(text, offset):
                self.new_line(indent, offset)
                text = text.lstrip()
            self.put(text)

    def write(self, part: Part, indent: int, tail: int, spaced: int = _LOOSE) -> None:
        """Write on this line if possible; further lines start at `indent` or beyond."""
        if self.fits(text := show(part, spaced), part.span[1], tail):
            self.put(text)
        else:
            self.spread(part, indent, tail)

    def spread(self, part: Part, indent: int, tail: int) -> None:
        match part:
            case Node():
                self._node(part, indent + INDENT, tail)
            case Attribute(value=tree.Named() as named):
                self._list("{}", _keyed(named.elements), indent, tail)
            case Attribute():
                self._list(BRACKETS[part.kind], [("", part.value)], indent, tail)
            case tree.Binary():
                self._chain(part, indent, tail)
            case tree.Group():
                self._list("()", [("", each) for each in part.parts], indent, tail)
            case tree.Call():
                self.write(part.function, indent, 1)
                self._list("()", [("", each) for each in part.args], indent, tail)
            case tree.Composite():
                self.write(part.type, indent, 1)
                self._list("{}", _keyed(part.elements), indent, tail)
            case tree.List():
                self._list("[]", [("", each) for each in part.parts], indent, tail)
            case tree.Comprehension():
                steps = [("", part.body), (f"for {part.name.text} in ", part.source)]
                steps += [("if ", part.test)] if part.test else []
                self._list("[]", steps, indent, tail, separator=" ")
            case tree.Rest():
                self.write(part.operand, indent, tail + len("..."))
                self.put("...")
            case tree.Unary():
                self.put(part.operator)
                self.write(part.operand, indent, tail)
            case tree.Select():
                self.write(part.operand, indent, tail + len(part.field.text) + 1)
                self.put(f".{part.field.text}")
            case tree.If():
                self._branches(part, indent, tail)
            case tree.Let():
                self.put(f"let {part.name.text} =")
                self.follow(part.value, indent + INDENT, len(" in"))
                self.put(" in")
                self.follow(part.body, indent, tail, always=True)
            case _:
                self.put(show(part))

    def follow(self, part: Expr, indent: int, tail: int, always: bool = False) -> None:
        """Write after a keyword, or on a line of its own if need be."""
        text = show(part)
        if not always and self.fits(text, part.span[1], tail + 1):
            self.put(f" {text}")
            return
        if DECLARATION.match(text):  # a variable named `flags` must not start a line
            self.put(" ")
        else:
            self.new_line(indent, part.span[0])
        if always and is_tall(part):
            self.spread(part, indent, tail)
        else:
            self.write(part, indent, tail)

    def _node(self, node: Node, indent: int, tail: int) -> None:
        """Put each nested node on its own line, and the words between them on one."""
        self.put(f"{node.name.text}:(" if node.name else "(")
        self.put(node.op.text + "!" * node.ordered)
        after_node = False
        for item in node.items:
            room = tail + 1 if item is node.items[-1] else 0
            is_node = isinstance(item, Node)
            if (
                is_node
                or after_node
                or not self.fits(show(item), item.span[1], room + 1)
            ):
                self.new_line(indent, item.span[0])
            else:
                self.put(" ")
            self.write(item, indent, room)
            after_node = is_node
        self.put(")")

    def _list(
        self,
        brackets: str,
        parts: Sequence[tuple[str, Expr]],
        indent: int,
        tail: int,
        separator: str = ", ",
    ) -> None:
        self.put(brackets[0])
        column = len(self.lines[-1])
        indent = column if column <= indent + WIDTH // 8 else indent + INDENT
        for i, (key, part) in enumerate(parts):
            room = tail + 1 if i == len(parts) - 1 else 1
            if i:
                self.put(separator)
            fits = self.fits(key + show(part, _TIGHT), part.span[1], room)
            if not fits and len(self.lines[-1]) > indent:
                self.new_line(indent, part.span[0])
            self.put(key)
            self.write(part, indent, room, _TIGHT)
        self.put(brackets[1])

    def _chain(self, chain: tree.Binary, indent: int, tail: int) -> None:
        """Fill lines with the operands of one precedence. An operator ends its line."""
        level = PRECEDENCE[chain.operator]
        spaced = max(level, _TIGHT)
        links: list[tuple[Expr, str]] = []
        rest: Expr = chain
        after = ""
        while isinstance(rest, tree.Binary) and PRECEDENCE[rest.operator] == level:
            links.append((rest.right, after))
            after, rest = f" {rest.operator} ", rest.left
        was_broken = False
        for operand, operator in [(rest, after), *reversed(links)]:
            room = len(operator) - 1 if operator else tail
            fits = self.fits(show(operand, spaced), operand.span[1], room)
            if operand is not rest and (was_broken or not fits):
                self.new_line(indent, operand.span[0])
            height = len(self.lines)
            nested = indent + INDENT * isinstance(operand, tree.Binary)
            self.write(operand, nested, room, spaced)
            was_broken = len(self.lines) > height
            self.put(operator)

    def _branches(self, choice: Expr, indent: int, tail: int) -> None:
        while isinstance(choice, tree.If):
            self.put("if ")
            self.write(choice.test, indent + 2 * INDENT, len(" then"))
            self.put(" then")
            self.follow(choice.then, indent + INDENT, 0)
            choice = choice.otherwise
            self.new_line(indent, choice.span[0])
            self.put("else " if isinstance(choice, tree.If) else "else")
        self.follow(choice, indent + INDENT, tail)


def _keyed(elements: Iterable[tree.Element]) -> list[tuple[str, Expr]]:
    return [(f"{key.text}: " if key else "", value) for _, key, value in elements]


def is_tall(body: Part) -> bool:
    """Whether a body reads better a step a line, even if one line could hold it."""
    if isinstance(body, tree.If):
        return isinstance(body.otherwise, tree.If)
    return isinstance(body, tree.Let)
