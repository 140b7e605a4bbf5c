"""What one of Go's rules must see to by itself, since Go's generator adds no guards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, reduce
from typing import Any

from dslc.check.rules.shapes import describe
from dslc.go.mistakes import class_of
from dslc.model import types
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Binary, Builtin, Call, Const, Expr, Unary, Var, walk
from dslc.model.rules import (
    ROOT_BLOCK,
    ROOT_VALUE,
    Build,
    Condition,
    Operand,
    Pattern,
    Result,
    Rule,
)
from dslc.model.structural import ALIASES, PHI
from dslc.model.types import BOOL

NEVER, ALWAYS = Const(BOOL, False), Const(BOOL, True)
_TYPE_TESTS = {"flags": "IsFlags", "memory": "IsMemory", "a float": "IsFloat", "a tuple": "IsTuple"}  # fmt: skip


def demands(
    rule: Rule, conventions: Mapping[str, Any], on_machine: bool
) -> tuple[Condition, ...]:
    """Tests that must hold wherever the rule fires, each with what goes wrong otherwise."""
    return (
        *_clobbers(rule, conventions["clobbers"], conventions["clobbers_if_dead"]),
        *_placement(rule),
        *_schedule(rule, conventions["merges"]),
        *_types(rule, on_machine),
        *_roundings(rule, conventions["roundings"]),
        *_conversions(rule, conventions["conversions"]),
    )


def attribute(value: str, name: str, of: types.ExprType) -> Expr:
    return Builtin(of, name, (Var(types.VALUE, value),))


def _any_of(*tests: Expr) -> Expr:
    return reduce(lambda a, b: Binary(BOOL, "||", a, b), tests) if tests else NEVER


def _uses(name: str, operator: str, number: int) -> Expr:
    uses = attribute(name, "Uses", types.INT32)
    return Binary(BOOL, operator, uses, Const(types.INT32, number))


def kept_values(result: Result) -> list[str]:
    """The matched values that a result uses."""
    builds = result.walk() if isinstance(result, Build) else []
    used = (result, *(arg for build in builds for arg in build.args))
    return list(dict.fromkeys(each.name for each in used if isinstance(each, Var)))


def _shown(node: Pattern) -> str:
    return f"`{node.name}`" if node.name.isidentifier() else f"the `{node.op}`"


def _clobbers(rule: Rule, always: list[str], if_dead: list[str]) -> Iterator[Condition]:
    parts = list(rule.pattern.walk())
    uses = Counter(arg.name for part in parts for arg in part.args)
    kept = kept_values(rule.result)
    for place, condition in enumerate(rule.conditions):
        for call in walk(condition.test):
            if not (isinstance(call, Call) and call.helper.name in always + if_dead):
                continue
            if not all(_is_true(later.test) for later in rule.conditions[place + 1 :]):
                fault = (
                    f"`{call.helper.name}` destroys a value before a test that may fail"
                )
                yield Condition(NEVER, fault)
            for arg in call.args:
                if not isinstance(arg, Var) or arg.name == ROOT_VALUE:
                    yield Condition(
                        NEVER, "it clobbers a value that is no operand of the match"
                    )
                    continue
                spared = (
                    [_uses(arg.name, "!=", 1)] if call.helper.name in if_dead else []
                )
                fault = f"it clobbers `{arg.name}`"
                names = _names_of(rule, arg.name)
                if names.intersection(kept):
                    yield Condition(_any_of(*spared), f"{fault}, which the result uses")
                dies = _uses(arg.name, "<=", sum(uses[name] for name in names))
                yield Condition(
                    _any_of(*spared, dies), f"{fault}, which may have other users"
                )
                for user in parts[1:]:
                    if any(a.name in names for n in user.walk() for a in n.args):
                        goes = [_uses(user.name, "<=", uses[user.name])] * (
                            user.name not in kept
                        )
                        cause = f"{fault}, but {_shown(user)} above it may stay"
                        yield Condition(_any_of(*spared, *goes), cause)


def _names_of(rule: Rule, name: str) -> set[str]:
    """A matched value's name, and those that a condition says are the same value."""
    names = {name}
    for condition in rule.conditions:
        match condition.test:
            case Binary(_, "==", Var(_, left), Var(_, right)) if name in (left, right):
                names |= {left, right}
    return names


def _is_true(test: Expr) -> bool:
    return isinstance(test, Call) and test.helper.body == ALWAYS


def _dominated(node: Pattern) -> Iterator[Pattern]:
    """The node, and the matched values that surely run before it."""
    yield node
    for arg in node.args if node.op is not PHI else ():
        yield from _dominated(arg) if isinstance(arg, Pattern) else ()


def _placement(rule: Rule) -> Iterator[Condition]:
    root = Var(types.BLOCK, ROOT_BLOCK)
    block, parts = rule.block or root, list(_dominated(rule.pattern))

    def beside(*names: str) -> Expr:
        blocks = (
            root if n == ROOT_BLOCK else attribute(n, "Block", types.BLOCK)
            for n in names
        )
        return _any_of(*(Binary(BOOL, "==", block, each) for each in blocks))

    def users(name: str) -> list[str]:
        return [
            p.name
            for p in parts
            if any(
                n.op is not PHI and a.name == name
                for n in _dominated(p)
                for a in n.args
            )
        ]

    for build in rule.builds():
        op, memory = build.op, build.args[-1] if build.args else None
        is_load = op.takes_memory and not op.gives_memory and op.target is not None
        if is_load and isinstance(memory, Var):
            readers = [
                p.name for p in parts if p.args and p.args[-1].name == memory.name
            ]
            fault = f"the new `{op}` reads `{memory.name}` in a block where that memory may be gone"
            yield Condition(beside(memory.name, *readers), fault)
        if rule.block and not (op.is_speculatable or (is_load and op.is_pure)):
            yield Condition(
                beside(ROOT_BLOCK), f"`@` may move the new `{op}` above a branch"
            )
    for name in kept_values(rule.result) if rule.block else ():
        fault = f"`{name}` may not be available in the block after `@`"
        yield Condition(beside(name, *users(name)), fault)


def _schedule(rule: Rule, merges: list[str]) -> Iterator[Condition]:
    """A new reader of an old memory must not wait for a value that needs a later one."""
    parts = list(rule.pattern.walk())
    merged = {
        (call.args[0], call.args[1])
        for call in (condition.test for condition in rule.conditions)
        if isinstance(call, Call) and call.helper.name in merges
    }
    for build in rule.builds():
        memory = build.args[-1] if build.op.takes_memory and build.args else None
        if not isinstance(memory, Var) or build.op.gives_memory:
            continue
        readers = [p for p in parts if p.args and p.args[-1].name == memory.name]
        early = [*readers, *(p for p in parts if p.name == memory.name)]
        early += (
            user
            for user in parts
            for p in readers
            if (Var(types.VALUE, user.name), Var(types.VALUE, p.name)) in merged
        )
        ready = {a.name for top in early for p in _dominated(top) for a in p.args}
        for name in kept_values(build):
            if name not in ready | {memory.name}:
                fault = f"the new `{build.op}` needs `{name}`, which may come after `{memory.name}` is gone"
                yield Condition(NEVER, fault)


def _types(rule: Rule, on_machine: bool) -> Iterator[Condition]:
    for build in rule.builds():
        made = [instance.result.kind for instance in build.op.instances]
        if not (build.type and build.op.target and (held := class_of(made))):
            continue
        tests = {
            of: Builtin(BOOL, name, (build.type,)) for of, name in _TYPE_TESTS.items()
        }
        fits: Expr = tests.get(held) or Unary(BOOL, "!", _any_of(*tests.values()))
        # Go's generic rules may borrow a matched type of another width, but name one only for a constant.
        if isinstance(build.type, Const) and build.args and not on_machine:
            fits = Const(BOOL, any(kind.holds(build.type.value) for kind in made))
            held = None
        yield Condition(
            fits,
            f"the new `{build.op}` is {held or describe(tuple(dict.fromkeys(made)))}, but gets another type",
        )


@cache
def _float_operators(op: OpDecl) -> frozenset[str]:
    """The arithmetic on floats in an op's meaning."""
    found, code = set(), [each.meaning for each in op.instances if each.meaning]
    for root in code:
        for expr in walk(root):
            if isinstance(expr, Call) and expr.helper.body:
                code.append(expr.helper.body)
            elif isinstance(expr.type, types.FloatType):
                found.add(getattr(expr, "operator", None) or getattr(expr, "name", ""))
    return frozenset(found & {"+", "-", "*", "fma"})


def _roundings(rule: Rule, roundings: list[str]) -> Iterator[Condition]:
    def exposes(
        result: Result, products: set[str | None], factors: set[str | None]
    ) -> bool:
        if not isinstance(result, Build):
            return isinstance(result, Var) and result.name in products
        operators = _float_operators(result.op)
        if operators & {"*", "fma"} and factors.intersection(kept_values(result)):
            return True
        passes_on = result.op in ALIASES or bool(operators - {"*"})
        return passes_on and any(exposes(arg, products, factors) for arg in result.args)

    def products_in(
        value: Pattern | Operand,
    ) -> tuple[set[str | None], set[str | None]]:
        """The names of what may be a product, perhaps negated, and of its factors."""
        if isinstance(value, Operand):
            return {value.name}, set()
        if "*" in _float_operators(value.op):
            return {value.name}, {arg.name for arg in value.args}
        if len(value.args) == 1 and (value.op in ALIASES or _float_operators(value.op)):
            products, factors = products_in(value.args[0])
            return products | {value.name} if products else set(), factors
        return set(), set()

    for node in rule.pattern.walk():
        if node.op.name in roundings and exposes(
            rule.result, *products_in(node.args[0])
        ):
            yield Condition(NEVER, f"it lets a product be fused across `{node.op}`")


def _conversions(rule: Rule, conversions: list[str]) -> Iterator[Condition]:
    """One goes only with its inverse at the same memory, or where no address is left."""
    root, result = rule.pattern, rule.result
    matched = [node for node in root.walk() if node.op.name in conversions]
    rebuilt = [b.args[-1] for b in rule.builds() if b.op.name in conversions]
    holds_address = class_of(i.result.kind for i in root.op.instances) in (
        "an integer",
        "memory",
    )
    if not holds_address or root.op.instances[0].result.type is BOOL:
        return
    points = Counter(node.args[-1].name for node in matched)
    for node in matched:
        point = node.args[-1].name
        stays = point and (points[point] > 1 or Var(types.VALUE, point) in rebuilt)
        operands = {
            arg.name
            for part in node.walk()
            for arg in part.args[: -1 if part is node else None]
        }
        if not stays and (node is root or operands.intersection(kept_values(result))):
            fault = f"it drops or moves a `{node.op}`, which tells the collector where a pointer is"
            yield Condition(NEVER, fault)
