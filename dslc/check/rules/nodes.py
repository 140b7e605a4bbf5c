"""Sorts the items of `(Op ...)`, the same way in a pattern and in a result."""

from __future__ import annotations

from typing import NamedTuple

from dslc.diagnostics import count, operand_count, suggest
from dslc.model.declarations import OpDecl, PayloadDecl
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import BRACKETS, show


class Parts(NamedTuple):
    attributes: dict[str, tree.Expr]
    args: list[tree.Node | tree.Expr]
    successors: list[tree.Name]
    rest: bool  # ends in `___`, or in a pattern in `xs...`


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
            named = getattr(declared.type, "fields", ()) if declared.named else ()
            text = ", ".join(f"{n}: …" for n in named) if named else declared.name
            words.append(text.lstrip("%").join(BRACKETS[kind]))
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
            attributes[item.kind] = _checked_names(item.value, op)
        else:
            args.append(item)
    rest = bool(args) and op.variadic and is_name(args[-1], "___")
    args = args[: len(args) - rest]
    if node.ordered and not op.commutative:
        message = f"`{op}` is not commutative, so it matches in one order anyway"
        raise Mistake("syntax", node.op.span, message, "remove the `!`")
    for i, arg in enumerate(args):
        repeats = op.variadic and op.target and not op.is_block and i >= op.required
        if isinstance(arg, tree.Rest) and not repeats:
            message = (
                f"`{show(arg)}` can only stand for operands that a declared op repeats"
            )
            raise Mistake("arity", arg.span, message, f"write {signature(op)}")
        if isinstance(arg, tree.Name) and arg.text in ("___", "..."):
            hint = "`___` ends the pattern of a variadic op"
            hint = (
                "write the whole rule as (A ...) => (B ...)"
                if arg.text == "..."
                else hint
            )
            raise Mistake("arity", arg.span, f"`{arg.text}` cannot stand here", hint)
    successors = op.successors or 0
    wanted = op.required + successors
    spare = op.optional or (len(args) if op.variadic else 0)
    single = sum(not isinstance(arg, tree.Rest) for arg in args)
    if not wanted <= single <= wanted + spare:
        takes = operand_count(op.required, op.variadic, op.optional)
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


def _checked_names(value: tree.Expr, op: OpDecl) -> tree.Expr:
    """An aux that is no record of attributes goes by its own name too."""
    if not (isinstance(value, tree.Named) and op.aux):
        return value
    known = getattr(op.aux.type, "fields", ()) if op.aux.named else [op.aux.name]
    seen = set()
    for span, name in (element.key for element in value.elements if element.key):
        if name not in known:
            hint = suggest(name, known, f"it has: {', '.join(known)}")
            raise Mistake(
                "unknown-field", span, f"`{op}` has no attribute `{name}`", hint
            )
        if name in seen:
            raise Mistake("aux-doubled", span, f"`{name}` stands twice", "remove one")
        seen.add(name)
    return value if op.aux.named else value.elements[0].value


def by_name(named: tree.Named) -> dict[str, tree.Expr]:
    return {key.text: value for _, key, value in named.elements if key}


def _check_attribute(
    item: tree.Attribute, op: OpDecl, seen: dict[str, tree.Expr]
) -> None:
    if item.kind in seen:
        message = f"this `{op}` already has its {item.kind}"
        raise Mistake("aux-doubled", item.span, message, "remove one")
    if op.is_block if item.kind == "type" else payload(op, item.kind) is None:
        message = f"`{op}` has no {item.kind}"
        raise Mistake("aux-unexpected", item.span, message, f"write {signature(op)}")
