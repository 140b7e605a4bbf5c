"""The widths at which a rule is proved, and the guards that let it fire at no others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, reduce

from dslc import limits
from dslc.check.expressions.constants import bits_needed
from dslc.check.rules.inference import Inference, bits_of
from dslc.model import types
from dslc.model.declarations import Helper
from dslc.model.expressions import (
    Binary,
    Builtin,
    Call,
    Const,
    Convert,
    Expr,
    Unary,
    Var,
    children,
    walk,
)
from dslc.model.generics import width_of
from dslc.model.rules import Condition, Pattern, Rule, Width
from dslc.model.types import BOOL, INT64, GenericInt
from dslc.ssa.types import INDEX, WIDTHS
from dslc.syntax.mistake import Mistake
from dslc.syntax.tree import Span

# By how many widths a rule leaves open. All their combinations are proved.
_SMALL_AND_USUAL, _USUAL = (1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64), (1, 8, 16, 32, 64)
_CHOICES = {1: tuple(WIDTHS), 2: _SMALL_AND_USUAL, 3: _SMALL_AND_USUAL}
_RING = frozenset({"+", "-", "*", "&", "|", "^", "&^"})


def guard_widths(
    inference: Inference, rule: Rule, span: Span
) -> tuple[list[Condition], tuple[Width, ...]]:
    guards = list(_agreements(inference))
    narrowest = _narrowest(*rule.expressions())
    for width, bits in narrowest.items():
        if isinstance(width, Const) and width.value < bits:
            message = f"a constant here needs {bits} bits, but has {width.value}"
            raise Mistake("overflow", span, message, "this can never fire")
        if bits > 1 and not isinstance(width, Const):
            test = Binary(BOOL, ">=", width, Const(INT64, bits))
            guards.append(
                Condition(test, f"its constants fit: {bits} bits or more", True)
            )
    open_widths = _open_widths(rule.pattern)
    if len(open_widths) > limits.OPEN_WIDTHS:
        message = f"more than the limit of {limits.OPEN_WIDTHS} independent widths"
        raise Mistake(
            "limit", span, message, "fix some with a type, such as <typ.Int32>"
        )
    choices = _CHOICES.get(len(open_widths), _USUAL)
    if len(open_widths) > 1:
        guards += (_is_among(width, choices) for width in open_widths)
    if not _ignores_width(rule):
        classes = dict.fromkeys(each.find() for each, _, _ in inference.matched)
        for each in (
            c for c in classes if c.is_generic and c.fixed_width in (None, 64)
        ):
            assert each.example
            test = Binary(BOOL, "!=", each.example[1], Const(types.TYPE, INDEX))
            guards.append(
                Condition(test, "it is no `index`, whose width may vary", True)
            )
    return guards, tuple(
        Width(width, tuple(n for n in choices if n >= narrowest.get(width, 1)))
        for width in open_widths
    )


def _open_widths(pattern: Pattern) -> list[Expr]:
    every = (width for node in pattern.walk() for _, width in node.widths)
    return [width for width in dict.fromkeys(every) if not isinstance(width, Const)]


def _agreements(inference: Inference) -> Iterator[Condition]:
    for each, of, alone in inference.matched:
        whole = each.find()
        if alone.kind or not (whole.is_generic and whole.example):
            continue
        if "all" in whole.choices and "all" not in alone.choices:
            yield Condition(Builtin(BOOL, "IsInteger", (of,)), "it is an integer", True)
        if bits := whole.fixed_width:
            test = Binary(BOOL, "==", bits_of(of), Const(INT64, bits))
            yield Condition(test, f"the width is {bits}", True)
            if bits == INDEX.bits:
                test = Binary(BOOL, "!=", of, Const(types.TYPE, INDEX))
                yield Condition(test, "it is no `index`, whose width may vary", True)
        elif of != whole.example[1]:
            test = Binary(BOOL, "==", of, whole.example[1])
            yield Condition(test, "the types that the rule joins are one", True)


def _is_among(width: Expr, choices: Sequence[int]) -> Condition:
    run = max(n for i, n in enumerate(choices, start=1) if i == n)
    tests: list[Expr] = [
        Binary(BOOL, "==", width, Const(INT64, n)) for n in choices[run:]
    ]
    tests = [*reversed(tests), Binary(BOOL, "<=", width, Const(INT64, run))]
    test = reduce(lambda a, b: Binary(BOOL, "||", a, b), tests)
    text = f"the width is one that was proved: {', '.join(map(str, choices))}"
    return Condition(test, text, True)


def _narrowest(*roots: Expr) -> dict[Expr, int]:
    """For each width, the least at which every constant fits."""
    found: dict[Expr, int] = {}
    for expr in walk(*roots):
        needs = []
        if isinstance(expr, Const) and isinstance(expr.type, GenericInt):
            needs = [(expr.type.width, bits_needed(expr.value))]
        elif isinstance(expr, Call) and expr.helper.widths:
            inner = _narrowest_in(expr.helper)
            pairs = zip(expr.helper.params, expr.args, strict=True)
            needs = [(arg, inner[param]) for param, arg in pairs if param in inner]
        for width, bits in needs:
            found[width] = max(bits, found.get(width, 1))
    return found


@cache
def _narrowest_in(helper: Helper) -> dict[Expr, int]:
    return _narrowest(*helper.code)


def _ignores_width(rule: Rule) -> bool:
    """Whether what it does at 64 bits, cut to 32, is what it would do at 32.

    Only then may it rewrite an `index`.
    """

    def is_sound(test: Expr) -> bool:
        match test:
            case Binary(operator="==") | Builtin(name="identical"):
                sides = children(test)
                if all(map(_is_type_of_value, sides)) or all(map(_truncates, sides)):
                    return True
        return _is_plain(test)

    payloads = (p for part in rule.parts() for p in (part.auxint, part.aux) if p)
    tested = (node.type for node in rule.pattern.walk() if node.type)
    chosen = [rule.result, *(arg for build in rule.builds() for arg in build.args)]
    return (
        all(is_sound(condition.test) for condition in rule.conditions)
        and all(_truncates(payload) or _is_plain(payload) for payload in payloads)
        and all(map(_is_type_of_value, tested))
        and all(_is_plain(each) for each in chosen if isinstance(each, Expr))
    )


def _is_type_of_value(expr: Expr) -> bool:
    named = isinstance(expr, Var) or (isinstance(expr, Builtin) and expr.name == "Type")
    return named and expr.type is types.TYPE


def _truncates(expr: Expr) -> bool:
    """Whether its low bits depend on the low bits of its variables alone."""
    if not isinstance(of := expr.type, GenericInt):
        return False
    match expr:
        case Const():
            return bits_needed(expr.value) <= 32
        case Convert(operand=operand) if isinstance(operand.type, GenericInt):
            return width_of(operand.type) == of.width and _truncates(operand)
        case Binary() | Unary() if expr.operator in _RING:
            return all(map(_truncates, children(expr)))
    return isinstance(expr, Var)


def _is_plain(root: Expr) -> bool:
    """Whether it can tell nothing of a width."""
    for expr in walk(root):
        if isinstance(expr.type, GenericInt) or expr.type is types.TYPE:
            return False
        if isinstance(expr, Builtin) and expr.name == "AuxInt":
            return False
        if isinstance(expr, Call) and any(
            types.contains(arg.type, lambda of: of is types.VALUE) for arg in expr.args
        ):
            return False
    return True
