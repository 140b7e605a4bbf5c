"""Parses one item's text, and explains a syntax error."""

from __future__ import annotations

import re
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedInput, UnexpectedToken

from dslc import limits
from dslc.cache import Cache
from dslc.diagnostics import suggest
from dslc.syntax import tree
from dslc.syntax.builder import TreeBuilder
from dslc.syntax.habits import habit_at
from dslc.syntax.mistake import Mistake
from dslc.syntax.tree import DECLARATION, KEYWORDS, STRING_OR_COMMENT

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_BRACKETS = re.compile(
    rf"{STRING_OR_COMMENT}|(?P<part>=>|(?=\(\s*(?:cond|result)\s))|(?P<bracket>[][(){{}}])"
)
_WORD = re.compile(r"[\w$]+|=>|&&|\|\||\S")
_EXPECTATIONS = {
    "OP": "an op name",
    "DECLARED": "a name",
    "NUMBER": "an expression",
    "BINARY": "an operator",
    "_RESULT": "`(result …)`",
    "NAME": "a name",
}


@cache
def _lark() -> Lark:
    """Building the tables takes six times as long as loading them."""
    path = Path(__file__).with_name("grammar.lark")
    if saved := Cache().load("parser", path):
        return Lark.load(BytesIO(saved["tables"]))
    grammar, starts, tables = path.read_text("utf-8"), ["start", "expr"], BytesIO()
    builder: Any = TreeBuilder()
    parser = Lark(grammar, parser="lalr", start=starts, transformer=builder)
    parser.save(tables)
    Cache().save("parser", path, {"tables": tables.getvalue()})
    return parser


def parse_text(text: str, start: str = "start") -> Any:
    """Return the tree of an item, or with `start="expr"` of an expression."""
    if len(text) > limits.ITEM_CHARACTERS:
        message = (
            f"this is longer than the limit of {limits.ITEM_CHARACTERS} characters"
        )
        raise _unbalanced(text) or Mistake("limit", (0, 1), message, "split it up")
    try:
        root = _lark().parse(text, start)
    except UnexpectedInput as error:
        # A terminal's colour code has a `[`, but that is not what is wrong with it.
        stray = text[error.pos_in_stream or 0 :][:1]
        unbalanced = stray.isprintable() and _unbalanced(text)
        habit = habit_at(text, error.pos_in_stream or 0)
        raise habit or unbalanced or _explain(text, start, error) from None
    if len(text) > limits.NESTING:
        _check_nesting(root)
    return root


def _check_nesting(root: Any) -> None:
    level = [root]
    for _ in range(limits.NESTING):
        if not (level := [child for node in level for child in tree.children(node)]):
            return
    message = f"this nests deeper than the limit of {limits.NESTING} levels"
    raise Mistake("limit", level[0].span, message, "move a part into a helper")


def _unbalanced(text: str) -> Mistake | None:
    """Find a bracket with no partner. One open where a rule's next part starts has none."""
    opened: list[int] = []
    suspect = None
    for found in _BRACKETS.finditer(text):
        at, bracket = found.start(), found["bracket"]
        if found["part"] is not None and opened:
            if found["part"]:
                break
            suspect = opened[-1] if suspect is None else suspect
        elif bracket in _CLOSERS:
            opened.append(at)
        elif bracket and not any(_CLOSERS[text[i]] == bracket for i in opened):
            message = f"this `{bracket}` closes nothing"
            return Mistake("unbalanced", (at, at + 1), message, "remove it")
        elif bracket and _CLOSERS[text[opened[-1]]] != bracket:
            break
        elif bracket:
            opened.pop()
    if not opened:
        return None
    at = opened[-1] if suspect is None else suspect
    message, hint = f"this `{text[at]}` is never closed", f"add `{_CLOSERS[text[at]]}`"
    return Mistake("unclosed", (at, at + 1), message, hint)


def _parses(text: str) -> bool:
    try:
        _lark().parse(text, "start")
    except UnexpectedInput:
        return False
    return True


def _explain(text: str, start: str, error: UnexpectedInput) -> Mistake:
    is_rule = start == "start" and not DECLARATION.match(text)
    first = re.match(r"\w+(?![\w:])", text)
    if is_rule and first:
        hint = suggest(first[0], KEYWORDS, "a rule starts with `(`")
        message = f"`{first[0]}` starts neither a rule nor a declaration"
        return Mistake("syntax", first.span(), message, hint)
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        if not is_rule:
            span = len(text) - 1, len(text)
            return Mistake("unfinished", span, "this is unfinished", _expected(error))
        missing = "(result …)" if re.match(r"\(\s*match\b", text) else "=> result"
        message, hint = "this rule has no result", f"finish it with `{missing}`"
        return Mistake("unfinished", (0, len(text)), message, hint)
    at = error.pos_in_stream or 0
    word = _WORD.search(text, at)
    assert word
    if is_rule and (_parses(text[:at]) or _parses(text[:at] + ")")):
        hint = "a rule has one result: remove this, or start a new line"
        return Mistake("trailing-text", (at, len(text)), "text after the result", hint)
    hint = _expected(error)
    if word[0] == "|":
        hint = (
            "write a group as `(A|B)`, with no spaces; `$(|B)` may have an empty part"
        )
    shown = word[0] if word[0].isprintable() else ascii(word[0])[1:-1]
    return Mistake("syntax", word.span(), f"unexpected `{shown[:40]}`", hint)


def _expected(error: Any) -> str:
    names = getattr(error, "accepts", None) or getattr(error, "allowed", None) or ()
    for name, description in _EXPECTATIONS.items():
        if name in names:
            return f"expected {description}"
    patterns = (t.pattern for t in _lark().terminals if t.name in names)
    words = sorted(f"`{p.value}`" for p in patterns if p.type == "str")
    return f"expected {' or '.join(words)}" if words else ""
