"""One item of a rules file to its typed rules."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from dslc import limits
from dslc.check.declarations.helpers import check_asks_directly
from dslc.check.expressions import constants
from dslc.check.hosted import check_hosted
from dslc.check.rules import nodes, phis, placement
from dslc.check.rules.patterns import Match
from dslc.check.rules.recomputation import check_recomputation
from dslc.check.rules.results import Rewrite
from dslc.check.rules.widths import guard_widths
from dslc.check.scope import AlreadyReported, Scope
from dslc.diagnostics import Diagnostic, suggest
from dslc.model import types
from dslc.model.expressions import Expr, traits
from dslc.model.rules import (
    ROOT_BLOCK,
    Build,
    Condition,
    Result,
    Rule,
    expressions_of,
    swappable,
)
from dslc.syntax import tree
from dslc.syntax.alternation import expand
from dslc.syntax.habits import HABITS
from dslc.syntax.items import Item
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import show, show_result

T = TypeVar("T")


def check_item(scope: Scope, item: Item, diagnostics: list[Diagnostic]) -> list[Rule]:
    """Check a rule or a fact. An unchanged text costs only a look-up the next time."""
    if item.text not in scope.memo:
        scope.memo[item.text] = _check_expansions(scope, item)
    rules, mistakes = scope.memo[item.text]
    diagnostics += map(item.diagnose, mistakes)
    return [r if r.origin is item else replace(r, origin=item) for r in rules]


def _check_expansions(scope: Scope, item: Item) -> tuple[list[Rule], list[Mistake]]:
    rules: list[Rule] = []
    mistakes: list[Mistake] = []
    for i, syntax in enumerate(_attempt(mistakes, lambda: expand(item.parse())) or ()):
        assert isinstance(syntax, tree.Rule | tree.Fact)
        try:
            if rule := check_rule(scope, syntax, item, i, mistakes):
                rules.append(rule)
        except Mistake as mistake:
            mistakes += [mistake, *_unknown_ops(scope, syntax)]
        except AlreadyReported:
            pass
    # The alternatives of a family mostly share their mistakes.
    distinct = {(m.span, m.code): m for m in reversed(mistakes)}
    return rules, [distinct[key] for key in sorted(distinct)]


def _attempt(mistakes: list[Mistake], check: Callable[[], T]) -> T | None:
    """Run one check, so that its mistake does not hide those of the next."""
    try:
        return check()
    except Mistake as mistake:
        mistakes.append(mistake.with_traceback(None))
        return None


def _unknown_ops(scope: Scope, syntax: tree.TopLevel) -> Iterator[Mistake]:
    for node in tree.walk(syntax):
        try:
            with suppress(AlreadyReported):
                if isinstance(node, tree.Node):
                    scope.op(node.op, blocks=True)
        except Mistake as mistake:
            yield mistake


def check_rule(
    scope: Scope,
    written: tree.Rule | tree.Fact,
    item: Item,
    alternative: int,
    mistakes: list[Mistake],
) -> Rule | None:
    syntax, op_only = written, False
    if isinstance(written, tree.Rule):
        op_only = nodes.is_ellipsis(written.pattern) or nodes.is_ellipsis(
            written.result
        )
        syntax = _spell_out(scope, written) if op_only else written
    if not isinstance(syntax.pattern, tree.Node):
        message, hint = "a pattern starts with an op", "write `(Op …)`"
        raise Mistake("syntax", syntax.pattern.span, message, hint)
    match = Match(scope, syntax.pattern, getattr(syntax, "result", None))
    conditions = _attempt(mistakes, lambda: _conditions(match, syntax.condition))
    block, swaps = None, False
    guards: list[Condition] = []
    if isinstance(syntax, tree.Fact):
        result = _fact_value(match, syntax, conditions or [])
    else:
        rewrite, block = Rewrite(match, syntax.result), _block(match, syntax)
        result, swaps = rewrite.result, rewrite.swaps_successors
        if scope.dialect.runs_here:
            span = syntax.result.span
            result, guards = placement.place(match.pattern, result, block, span)
            guards += placement.skipped_stores(match.pattern, result)
            result = phis.in_predecessors(match.pattern, result)
    if conditions is None:
        return None
    if phis.has_phi(match.pattern):
        code = [each.test for each in conditions if not each.implicit]
        code += expressions_of(result)
        guards[:0] = phis.dominance_guards(match.pattern, code, result, block)
    tests = [condition.test for condition in conditions]
    rule = Rule(
        match.pattern,
        (*conditions, *(guard for guard in guards if guard.test not in tests)),
        result,
        show(written.pattern),
        show(written.condition) if written.condition else "",
        show(written.body) if isinstance(written, tree.Fact) else show_result(written),
        item,
        alternative,
        swaps,
        op_only and isinstance(result, Build),
        constants.string(syntax.waiver) if syntax.waiver else None,
        None if scope.dialect.runs_here else block,
    )
    if scope.has_generics and any(part.op.is_generic for part in rule.parts()):
        guards, widths = guard_widths(match.inference, rule, syntax.pattern.span)
        rule = replace(rule, conditions=(*guards, *rule.conditions), widths=widths)
    if rule.waiver is not None and not rule.waiver.strip() and syntax.waiver:
        raise Mistake(
            "waiver", syntax.waiver.span, "a waiver needs a reason", "give one"
        )
    if 1 << len(swappable(rule)) > limits.ORDERINGS:
        message = f"commutative ops give this pattern more than the limit of {limits.ORDERINGS} orderings"
        raise Mistake("limit", syntax.pattern.span, message, "match it in steps")
    mistakes += check_hosted(rule, item.parse().span) if scope.host else ()
    for name, span in match.bound.items():
        if name not in match.checker.used and not name.startswith("_"):
            # Where a member of an enum was meant, a typo would match them all.
            members = getattr(match.variables[name], "members", ())
            hint = HABITS.get(name) or suggest(
                name, members, "write `_`, or leave it out"
            )
            message = f"`{name}` is never used"
            mistakes.append(Mistake("unused", span, message, hint, "warning"))
    mistakes += check_recomputation(rule, syntax.pattern)
    return rule


def _conditions(match: Match, syntax: tree.Expr | None) -> list[Condition]:
    parts = match.checker.conjuncts(syntax, "a condition") if syntax else []
    return match.conditions + [
        Condition(test, show(written)) for written, test in parts
    ]


def _block(match: Match, syntax: tree.Rule) -> Expr | None:
    if not syntax.block:
        return None
    if ROOT_BLOCK in match.bound:
        message = f"a rule with `@` cannot bind `{ROOT_BLOCK}`, which is its block"
        raise Mistake(
            "reserved", match.bound[ROOT_BLOCK], message, "choose another name"
        )
    block = match.checker.expect(syntax.block, types.BLOCK, "what follows `@`")
    if match.pattern.op.is_block:
        message = "a block rule cannot have `@`"
        raise Mistake("placement", syntax.block.span, message, "remove it")
    return block


def _fact_value(match: Match, syntax: tree.Fact, conditions: list[Condition]) -> Result:
    scope, (span, name) = match.scope, syntax.name
    properties = {
        helper.name: helper
        for helper in scope.symbols.values()
        if helper.depth and helper.target == scope.target
    }
    if name not in properties:
        scope.wait_for("helper", name, span)
        hint = suggest(name, properties, "declare it with `property`")
        message = f"{scope.target} declares no property named `{name}`"
        raise Mistake("unknown-helper", span, message, hint)
    value = match.checker.expect(syntax.body, properties[name].result.type, "the fact")
    code = [value, *match.pattern.expressions(), *(each.test for each in conditions)]
    check_asks_directly(code, span)
    if banned := traits(*code) & {"option", "Uses"}:
        message = f"a fact cannot depend on `{min(banned)}`"
        raise Mistake("misplaced", span, message, "test that in the rule that asks")
    return value


def _spell_out(scope: Scope, rule: tree.Rule) -> tree.Rule:
    """Turn `(A ...) => (B ...)` into the rule that it abbreviates."""
    old, new = rule.pattern, rule.result
    for side in (old, new):
        if not (
            isinstance(side, tree.Node)
            and len(side.items) == 1
            and nodes.is_ellipsis(side)
        ):
            hint = "write the whole rule as (A ...) => (B ...), or spell both out"
            raise Mistake(
                "arity", side.span, "`...` must stand alone on both sides", hint
            )
    assert isinstance(old, tree.Node) and isinstance(new, tree.Node)
    source, target = scope.op(old.op, blocks=True), scope.op(new.op, blocks=True)
    hint = f"they are {nodes.signature(source)} and {nodes.signature(target)}"
    arities = [(op.required, op.variadic, op.optional) for op in (source, target)]
    if arities[0] != arities[1]:
        message = (
            f"`...` keeps the operands, but `{source}` and `{target}` differ in number"
        )
        raise Mistake("arity", new.op.span, message, hint)
    count = source.required + (source.successors or 0)
    sides = []
    for side in (old, new):
        span = side.items[0].span
        items: list[tree.Attribute | tree.Expr] = []
        for kind in ("auxint", "aux"):
            if kept := nodes.payload(source, kind):
                other = nodes.payload(target, kind)
                if not other and scope.dialect.optional_payloads:
                    continue
                if not other or other.type is not kept.type:
                    message = f"`...` keeps the {kind}, but `{target}` has no {kept.type} for it"
                    raise Mistake("aux-type", new.op.span, message, hint)
                items.append(tree.Attribute(span, kind, tree.Name(span, f"_{kind}")))
        items += [tree.Name(span, f"x{i}") for i in range(count)]
        items += [tree.Name(span, "___")] * (source.variadic and side is old)
        sides.append(side._replace(items=tuple(items)))
    if source.variadic and rule.block:
        message = "`@` cannot move an op whose operands `...` keeps"
        raise Mistake("placement", rule.block.span, message, "remove it")
    if (
        source.variadic
        and source.instances[0].operands[-1].kind
        != target.instances[0].operands[-1].kind
    ):
        raise Mistake(
            "width", new.op.span, "`...` keeps operands of another kind", hint
        )
    return rule._replace(pattern=sides[0], result=sides[1])
