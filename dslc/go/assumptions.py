"""What one of Go's rules may take for granted, and what the back end may do to its values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from dslc.go.backend import needs
from dslc.go.demands import attribute, demands, kept_values
from dslc.go.model import Model
from dslc.go.tree.syntax import text
from dslc.model import types
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Binary, Builtin, Call, Const, Expr, Var, traits, walk
from dslc.model.rules import ROOT_VALUE, Build, Condition, Operand, Pattern, Rule
from dslc.model.structural import SELECTORS
from dslc.model.types import BOOL


def as_go_runs(rules: Iterable[Rule], model: Model) -> Iterator[Rule]:
    """Add to each rule, in file order, what Go's conventions and the earlier rules say of it."""
    conventions = model.conventions
    if not any(name in model.ops.tables[-1].ops for name in conventions["roundings"]):
        conventions = conventions | {"roundings": []}
    word_ops, keeps_its_bits = _word_ops(model), conventions["keeps_its_bits"]
    sums = conventions["sums"]
    on_machine = model.target.name != "generic"
    taken: list[tuple[Pattern, int]] = []
    for rule in rules:
        given = [
            *_not_taken(rule, taken),
            *_narrow_root(rule, word_ops),
            *_selected(rule),
        ]
        spilled = _spilled(rule, keeps_its_bits)
        yield replace(
            rule,
            conditions=(*given, *rule.conditions),
            demands=(*demands(rule, conventions, on_machine), *needs(rule, model)),
            spills=bool(spilled) or any(map(_is_narrow, rule.builds()[:-1])),
            spilled=spilled,
            root_typed=_root_typed(rule, keeps_its_bits, sums) if on_machine else (),
            clobbered=_clobbered(rule, conventions["clobbers"]),
        )
        taken += _takes_all(rule)


def _clobbered(rule: Rule, clobbers: list[str]) -> frozenset[str]:
    return frozenset(
        arg.name
        for condition in rule.conditions
        if isinstance(call := condition.test, Call) and call.helper.name in clobbers
        for arg in call.args
        if isinstance(arg, Var)
    )


def _spilled(rule: Rule, keeps_its_bits: str) -> frozenset[str]:
    """The matched values whose bits the result goes on to use."""
    kept = kept_values(rule.result)
    return frozenset(
        node.name
        for node in rule.pattern.walk()
        if node.name in kept and not re.fullmatch(keeps_its_bits, node.op.name)
    )


def _root_typed(rule: Rule, keeps_its_bits: str, sums: str) -> tuple[Build, ...]:
    """The new operands that borrow the type of a machine op, which may be narrow.

    A spill or another rule may change their upper bits.
    """
    if all(re.fullmatch(sums, build.op.name) for build in rule.builds()):
        return ()
    own = rule.pattern.type, attribute(ROOT_VALUE, "Type", types.TYPE)
    return tuple(
        build
        for build in rule.builds()[:-1]
        if build.type and build.type in own
        if _fills_register(rule.pattern.op) and _fills_register(build.op)
        if not re.fullmatch(keeps_its_bits, build.op.name)
    )


def _fills_register(op: OpDecl) -> bool:
    result = op.instances[0].result
    return bool(result.kind.register) and isinstance(result.type, types.IntType)


def _is_narrow(build: Build) -> bool:
    """Whether a new value fills a register, but has a type that does not."""
    fills = _fills_register(build.op)
    return fills and isinstance(build.type, Const) and build.type.value.size < 8


def _word_ops(model: Model) -> str:
    """A pattern for the ops whose upper half nothing reads in this release."""
    arch = model.target.name
    if not (convention := model.conventions["upper_halves"].get(arch)):
        return ""
    helpers = model.library.package.callables(convention["helper"])
    return (
        "" if any(f"Op{arch}" in text(h.node) for h in helpers) else convention["ops"]
    )


def _narrow_root(rule: Rule, word_ops: str) -> Iterator[Condition]:
    root = rule.pattern.op
    if re.fullmatch(word_ops, root.name) and root.instances[0].result.kind.register:
        size = Builtin(
            types.INT64, "Size", (attribute(ROOT_VALUE, "Type", types.TYPE),)
        )
        test = Binary(BOOL, "<=", size, Const(types.INT64, 4))
        yield Condition(test, "it has at most 32 bits", implicit=True)


def _selected(rule: Rule) -> Iterator[Condition]:
    """A selector has the type of its part, of which the tuple's invariant may speak."""
    root = rule.pattern
    whole = root.args[0] if root.op in SELECTORS else None
    if isinstance(whole, Pattern) and whole.op.invariant_text:
        own, of = (attribute(n.name, "Type", types.TYPE) for n in (root, whole))
        part = Builtin(
            types.TYPE, "FieldType", (of, Const(types.INT64, SELECTORS[root.op]))
        )
        yield Condition(
            Binary(BOOL, "==", own, part), "it has its part's type", implicit=True
        )


def _takes_all(rule: Rule) -> Iterator[tuple[Pattern, int]]:
    """Yield the pattern and an operand's place, if it asks for nothing but that operand's op."""
    parts = list(rule.pattern.walk())
    written = rule.pattern.expressions()
    names = [getattr(each, "name", "") for each in written]
    names += (arg.name for part in parts for arg in part.args if arg.name)
    is_free = all(names) and len(set(names)) == len(names) and not traits(*written)
    if len(parts) == 2 and is_free and not rule.conditions:
        yield rule.pattern, rule.pattern.args.index(parts[1])


def _not_taken(rule: Rule, taken: list[tuple[Pattern, int]]) -> Iterator[Condition]:
    """If a contract asks for an operand's op, it is none that an earlier rule always takes."""
    calls = (e for e in walk(*(c.test for c in rule.conditions)) if isinstance(e, Call))
    if not any("Op" in traits(*call.helper.ensures) for call in calls):
        return
    for earlier, place in taken:
        own = rule.pattern.args[place] if earlier.op is rule.pattern.op else None
        if (
            isinstance(own, Operand)
            and own.name
            and isinstance(other := earlier.args[place], Pattern)
        ):
            op: Expr = Const(types.OP, other.op.name)
            test = Binary(BOOL, "!=", attribute(own.name, "Op", types.OP), op)
            yield Condition(test, f"an earlier rule takes `{other.op}`", implicit=True)
