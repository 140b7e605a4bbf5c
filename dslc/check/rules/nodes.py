"""Sorts the items of `(Op ...)`, the same way in a pattern and in a result."""

from __future__ import annotations

from typing import NamedTuple

from dslc.diagnostics import count
from dslc.model.declarations import OpDecl, PayloadDecl
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import BRACKETS


class Parts(NamedTuple):
    attributes: dict[str, tree.Expr]
    args: list[tree.Node | tree.Expr]
    successors: list[tree.Name]
    rest: bool  # ends in `___`


def is_name(item: object, text: str) -> bool:
    return isinstance(item, tree.Name) and item.text == text


def is_ellipsis(node: object) -> bool:
    return isinstance(node, tree.Node) and any(is_name(i, "...") for i in node.items)


def payload(op: OpDecl, kind: str) -> PayloadDecl | None:
    return op.auxint if kind == "auxint" else op.aux


def signature(op: OpDecl) -> str:
    """How the op is written, for a hint."""
    words = [op.name]
    for kind in ("auxint", "aux"):
        if declared := payload(op, kind):
            words.append(declared.name.lstrip("%").join(BRACKETS[kind]))
    words += [slot.name for slot in op.instances[0].operands]
    words += ["…"] * op.variadic
    words += ["next"] if op.successors == 1 else ["yes", "no"][: op.successors or 0]
    return f"({' '.join(words)})"


def split(node: tree.Node, op: OpDecl) -> Parts:
    attributes: dict[str, tree.Expr] = {}
    args: list[tree.Node | tree.Expr] = []
    for item in node.items:
        if isinstance(item, tree.Attribute):
            _check_attribute(item, op, attributes)
            attributes[item.kind] = item.value
        else:
            args.append(item)
    rest = bool(args) and op.variadic and is_name(args[-1], "___")
    args = args[: len(args) - rest]
    for arg in args:
        if isinstance(arg, tree.Name) and arg.text in ("___", "..."):
            hint = "`___` ends the pattern of a variadic op"
            hint = (
                "write the whole rule as (A ...) => (B ...)"
                if arg.text == "..."
                else hint
            )
            raise Mistake("arity", arg.span, f"`{arg.text}` cannot stand here", hint)
    successors = op.successors or 0
    wanted = len(op.instances[0].operands) - op.variadic + successors
    if len(args) < wanted or (len(args) > wanted and not op.variadic):
        takes = f"{'at least ' * op.variadic}{count(wanted - successors, 'operand')}"
        takes += f" and {count(successors, 'successor')}" if successors else ""
        message = f"`{op}` takes {takes}, but has {len(args)}"
        raise Mistake("arity", node.op.span, message, f"write {signature(op)}")
    names = []
    for successor in args[len(args) - successors :]:
        if not isinstance(successor, tree.Name):
            message, hint = "a successor is just a name", f"write {signature(op)}"
            raise Mistake("successors", successor.span, message, hint)
        names.append(successor)
    return Parts(attributes, args[: len(args) - successors], names, rest)


def _check_attribute(
    item: tree.Attribute, op: OpDecl, seen: dict[str, tree.Expr]
) -> None:
    if item.kind in seen:
        message = f"this `{op}` already has its {item.kind}"
        raise Mistake("aux-doubled", item.span, message, "remove one")
    if op.is_block if item.kind == "type" else payload(op, item.kind) is None:
        message = f"`{op}` has no {item.kind}"
        raise Mistake("aux-unexpected", item.span, message, f"write {signature(op)}")
