"""Gives generated code black's layout, at a small part of black's cost.

The emitter writes each statement on one line, spaced as black would, so only the long ones
need black. Where it breaks a line depends on the lengths of words and not on their letters,
so statements that differ only in those are formatted once.
"""

from __future__ import annotations

import keyword
import re
import textwrap
from collections.abc import Iterable, MutableMapping, Sequence
from itertools import pairwise

LINE_LENGTH = 88
# black breaks no string or comment, so a rule's text is wrapped here if it is this wide.
_MAX_WIDTH = 160

_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*\'"""
_NUMBER = r"\b\d[\w.]*(?:(?<=e)-\d+)?"
_NAME = rf"\b(?!(?:{'|'.join(keyword.kwlist)})\b)\w+"
_WORD = re.compile(f"({_STRING}|{_NUMBER}|{_NAME})")
_PLACEHOLDER = re.compile(r'"Q*"|Q+')
_WIDE_TEXT = re.compile(
    rf"^(?=.{{{_MAX_WIDTH + 1}}})( +)(# |rule = )(.*)", re.MULTILINE
)
_BRACKETS = re.compile(r"[(\[{][^()\[\]{}]*[)\]}]")
_SEPARATOR = "# --\n"


def listing(head: str, items: Sequence[str]) -> str:
    """A top-level `head(items)`. black keeps one item a line, given a trailing comma."""
    line = f"{head}({', '.join(items)})"
    lines = [f"{head}(", *(f"    {item}," for item in items), ")"]
    if len(line) > LINE_LENGTH and max(map(len, lines)) <= LINE_LENGTH:
        return "\n".join(lines)
    return line


def in_quotes(body: str) -> str:
    """`body` has all its escapes but those of quotes."""
    mark = "'" if body.count('"') > body.count("'") else '"'
    return mark + body.replace(mark, f"\\{mark}") + mark


def lay_out(code: str, known: MutableMapping[str, str]) -> str:
    """`known` remembers the layout of each shape of statement."""
    lines = _WIDE_TEXT.sub(_wrap_text, code).split("\n")
    long = {
        i: _WORD.split(line)
        for i, line in enumerate(lines)
        if len(line) > LINE_LENGTH
        and not line.lstrip().startswith(("#", '"', "'"))
        and not line.endswith(("(", ","))  # already broken as far as can be
    }
    shapes = {i: _shape(parts) for i, parts in long.items()}
    for shape in set(shapes.values()).difference(known):
        if layout := _format_conjunction(shape) or _format_set(shape):
            known[shape] = _template(layout)
    if missing := set(shapes.values()).difference(known):
        known.update(_format(missing))
    for i, parts in long.items():
        lines[i] = known[shapes[i]] % tuple(parts[1::2])
    return "\n".join(lines)


def _wrap_text(line: re.Match[str]) -> str:
    indent, head, text = line.groups()
    mark = "" if head == "# " else text[0]
    pieces = textwrap.wrap(
        text[1:-1] if mark else text,
        max(120 - len(indent), 40),
        drop_whitespace=not mark,
        break_long_words=False,  # which could split an escape
        break_on_hyphens=False,
    )
    if not mark:
        return "\n".join(f"{indent}# {piece}" for piece in pieces)
    bodies = (piece.replace(f"\\{mark}", mark) for piece in pieces)
    strings = "".join(f"{indent}    {in_quotes(body)}\n" for body in bodies)
    return f"{indent}rule = (\n{strings}{indent})"


def _shape(parts: list[str]) -> str:
    masked = list(parts)
    masked[1::2] = [
        (
            f'"{"Q" * min(len(word) - 2, LINE_LENGTH)}"'
            if word[0] in "\"'"
            else "Q" * len(word)
        )
        for word in parts[1::2]
    ]
    return "".join(masked)


def _format_conjunction(shape: str) -> str | None:
    """black's layout of the commonest long line: an `if` of three or more short tests."""
    if not (found := re.fullmatch(r"( *)(if|elif) (.*):", shape)):
        return None
    indent, word, test = found.groups()
    outer, count = test, 1
    while count:  # blank out what is in brackets
        outer, count = _BRACKETS.subn(lambda inner: "Q" * len(inner[0]), outer)
    cuts = [0, *(each.end() for each in re.finditer(" (?=and )", outer)), len(test)]
    lines = [f"{indent}    {test}"]
    if len(lines[0]) > LINE_LENGTH:
        lines = [f"{indent}    {test[i:j].rstrip()}" for i, j in pairwise(cuts)]
    is_simple = len(cuts) > 3 and " or " not in outer and " if " not in outer
    if not is_simple or max(map(len, lines)) > LINE_LENGTH:
        return None
    return "\n".join([f"{indent}{word} (", *lines, f"{indent}):"])


def _format_set(shape: str) -> str | None:
    """black's layout of a test against a set that is too long for any one line."""
    found = re.fullmatch(r'( *)if ([Q.]+) in \{((?:"Q*", )+"Q*")\}:', shape)
    if not found:
        return None
    indent, subject, members = found.groups()
    lines = [f"{indent}if {subject} in {{"]
    lines += (f"{indent}    {member}," for member in members.split(", "))
    if max(map(len, lines)) > LINE_LENGTH:
        return None
    return "\n".join([*lines, f"{indent}}}:"])


def _template(layout: str) -> str:
    return _PLACEHOLDER.sub("%s", layout.replace("%", "%%"))


def _format(shapes: Iterable[str]) -> dict[str, str]:
    """Format statements in one call of black, each at its own depth."""
    from black import Mode, format_str

    ordered = sorted(shapes, key=lambda shape: (_depth(shape), shape))
    source, depth = [], 0
    for shape in ordered:
        while depth < _depth(shape):
            source.append(f"{'    ' * depth}if 1:\n")
            depth += 1
        indent, statement = "    " * depth, shape.lstrip()
        before = f"{indent}if 1:\n{indent}    pass\n" * statement.startswith("elif ")
        after = f"{indent}    pass\n" * statement.endswith(":")
        after += "def f():\n    pass\n" * statement.startswith("@")
        source.append(f"{before}{indent}{_SEPARATOR}{shape}\n{after}")
    mode = Mode(line_length=LINE_LENGTH)
    pieces = format_str("".join(source), mode=mode).split(_SEPARATOR)[1:]
    scaffold = re.compile(r"\s*\n *(?:pass|if 1:|def f\(\):)\n.*", re.DOTALL)
    layouts = (scaffold.sub("", piece).rstrip().lstrip("\n") for piece in pieces)
    return dict(zip(ordered, map(_template, layouts), strict=True))


def _depth(line: str) -> int:
    return (len(line) - len(line.lstrip())) // 4
