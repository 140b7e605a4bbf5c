"""Prints trees as text, on one line and with canonical spacing."""

from __future__ import annotations

from dslc.syntax import tree
from dslc.syntax.tree import PRECEDENCE, Attribute, Expr, Node

BRACKETS = {"type": "<>", "auxint": "[]", "aux": "{}"}
_COMPARISON, _PRODUCT = PRECEDENCE["=="], PRECEDENCE["*"]


def show_rule(rule: tree.Rule) -> str:
    """Print a rule in the arrow spelling."""
    condition = f" && {show(rule.condition)}" if rule.condition else ""
    return f"{show(rule.pattern)}{condition} => {show_result(rule)}"


def show_result(rule: tree.Rule) -> str:
    block = f"@{show(rule.block)} " if rule.block else ""
    return block + show(rule.result)


def show(item: Node | Attribute | Expr, spaced: int = _PRODUCT) -> str:
    """Print a tree. Operators up to the precedence `spaced` get spaces around them."""
    match item:
        case tree.Name() | tree.Number() | tree.String():
            return item.text
        case Node():
            name = f"{item.name.text}:" if item.name else ""
            op = item.op.text + "!" * item.ordered
            return f"{name}({' '.join([op, *map(show, item.items)])})"
        case Attribute():
            return show(item.value, _COMPARISON).join(BRACKETS[item.kind])
        case tree.Binary():
            return _show_binary(item, spaced)
        case tree.Call():
            return f"{show(item.function)}({_show_list(item.args)})"
        case tree.Select():
            return f"{show(item.operand)}.{item.field.text}"
        case tree.Group():
            return f"({_show_list(item.parts)})"
        case tree.Unary():
            return item.operator + show(item.operand)
        case tree.Index():
            return f"{show(item.operand)}[{show(item.position, _COMPARISON)}]"
        case tree.Assertion():
            return f"{show(item.operand)}.({show(item.type)})"
        case tree.Composite():
            return f"{show(item.type)}{{{_show_elements(item.elements, spaced)}}}"
        case tree.Named():
            return _show_elements(item.elements, spaced)
        case tree.List():
            return f"[{_show_list(item.parts)}]"
        case tree.ListOf():
            return f"[]{show(item.element)}"
        case tree.Rest():
            return f"{show(item.operand)}..."
        case tree.Comprehension():
            body, source = show(item.body, _COMPARISON), show(item.source, _COMPARISON)
            only = f" if {show(item.test, _COMPARISON)}" if item.test else ""
            return f"[{body} for {item.name.text} in {source}{only}]"
        case tree.If():
            test, then, otherwise = (show(part, spaced) for part in item[1:])
            return f"if {test} then {then} else {otherwise}"
        case tree.Let():
            value, body = show(item.value, spaced), show(item.body, spaced)
            return f"let {item.name.text} = {value} in {body}"


def _show_elements(elements: tuple[tree.Element, ...], spaced: int) -> str:
    return ", ".join(
        (f"{key.text}: " if key else "") + show(value, spaced)
        for _, key, value in elements
    )


def _show_list(parts: tuple[Expr, ...]) -> str:
    return ", ".join([show(part, _COMPARISON) for part in parts])


def _show_binary(expr: tree.Binary, spaced: int) -> str:
    level = PRECEDENCE[expr.operator]
    inner = min(spaced, max(level, _COMPARISON))
    left, right = show(expr.left, inner), show(expr.right, inner)
    # Set tight, `a & ^b` would read back as `a &^ b`.
    gap = " " if level <= spaced or expr.operator + right[:1] == "&^" else ""
    return f"{left}{gap}{expr.operator}{gap}{right}"
