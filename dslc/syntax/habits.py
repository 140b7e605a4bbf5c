"""Hints for what people bring along from Lisp and from Python."""

from __future__ import annotations

import re

from dslc.syntax.mistake import Mistake

# By the word that shows the habit.
HABITS = {
    ";": "a comment starts with `//`, not with `;` as in Lisp",
    "#": "a comment starts with `//`, not with `#` as in Python",
    "and": "write `a && b`, not `(and a b)` as in Lisp or `a and b` as in Python",
    "or": "write `a || b`, not `(or a b)` as in Lisp or `a or b` as in Python",
    "not": "write `!a`, not `(not a)` as in Lisp or `not a` as in Python",
    "True": "write `true`, not `True` as in Python",
    "False": "write `false`, not `False` as in Python",
    "None": "write `nil`, not `None` as in Python",
}
_HERE = re.compile(r"\s*([;#]|(?:and|or)\b)")
_BEFORE = re.compile(r"\b(and|or|not)\s+(?:\([^()]*\)\s*)?$")


def habit_at(text: str, at: int) -> Mistake | None:
    """Recognise a habit at, or just before, the place where the parser stopped."""
    found = _HERE.match(text, at) or _BEFORE.search(text, max(0, at - 200), at)
    if not found:
        return None
    return Mistake(
        "syntax", found.span(1), f"unexpected `{found[1]}`", HABITS[found[1]]
    )
