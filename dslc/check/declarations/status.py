"""Checks the clauses that say how an op uses the flags and the carry bit."""

from __future__ import annotations

from collections.abc import Sequence

from dslc.check.declarations.clauses import Clauses
from dslc.model import types
from dslc.model.declarations import Instance
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake

_CHOICES = {"overwrites": ("flags", "carry"), "reads": ("carry",)}


def status_attributes(clauses: Clauses, instances: Sequence[Instance]) -> set[str]:
    """Return the runtime's name for each such clause, as in `overwrites_flags`."""
    found = set()
    for keyword, choices in _CHOICES.items():
        for clause in clauses.by_keyword.get(keyword, ()):
            what = clause.value
            if not isinstance(what, tree.Name) or what.text not in choices:
                hint = " or ".join(f"`{keyword} {choice}`" for choice in choices)
                message = f"an op {keyword} only {' or '.join(choices)}"
                raise Mistake("clause", clause.span, message, f"write {hint}")
            if keyword == "reads" and not all(map(_ends_in_integer, instances)):
                message = "the carry is the last operand, which must be an integer"
                raise Mistake("clause", clause.span, message, "add it, as in `ca:reg`")
            found.add(f"{keyword}_{what.text}")
    return found


def _ends_in_integer(instance: Instance) -> bool:
    return any(isinstance(slot.type, types.IntType) for slot in instance.operands[-1:])
