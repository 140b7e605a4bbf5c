"""Go's own rule files: bundled declarations with Go's laid over them, and no errors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dslc.check.declarations.declare import declare_layers
from dslc.check.expressions import builtins
from dslc.check.rules.rule import check_rule
from dslc.check.scope import Scope
from dslc.diagnostics import Diagnostic, Source
from dslc.go.dialect import GO
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel, Unmodelled
from dslc.syntax import tree
from dslc.syntax.files import expansions
from dslc.syntax.items import Item, split_items
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import show, show_result


def analyze_layers(
    name: str, layers: Sequence[Sequence[Source]], diagnostics: list[Diagnostic]
) -> TargetModel:
    """One flat target. Go's rules ask for no property, so it has no facts."""
    scope = Scope(name, GO)
    items = [
        [
            i
            for source in layer
            for i in split_items(source)
            if not i.text.startswith("fact")
        ]
        for layer in layers
    ]
    declare_layers(scope, items, diagnostics)
    properties = (helper.name for helper in scope.symbols.values() if helper.depth)
    return TargetModel(name, None, scope, dict.fromkeys(properties, ()), {}, ())


def analyze_file(
    name: str, scope: Scope, source: Source, diagnostics: list[Diagnostic]
) -> PassModel:
    """Each expansion is typed or unmodelled. Only text that is no rule is an error."""
    rules: list[Rule] = []
    unmodelled: list[Unmodelled] = []
    for item in split_items(source):
        for i, (_, syntax) in enumerate(expansions([item], diagnostics)):
            if not isinstance(syntax, tree.Rule):
                message, hint = "Go's rule files hold only rules", "remove this"
                diagnostics.append(
                    item.diagnose(Mistake("misplaced", syntax.span, message, hint))
                )
                break
            mistakes: list[Mistake] = []
            try:
                rule = check_rule(
                    scope, _with_successors(scope, syntax), item, i, mistakes
                )
            except Mistake as mistake:
                rule, mistakes = None, [*mistakes, mistake]
            if rule:
                rules.append(_as_written(rule, syntax))
            else:
                unmodelled.append(_unmodelled(scope, syntax, item, i, mistakes))
    return PassModel(name, tuple(rules), unmodelled=tuple(unmodelled))


def _with_successors(scope: Scope, rule: tree.Rule) -> tree.Rule:
    """A block rule that names no successors keeps them."""
    sides = []
    for side in (rule.pattern, rule.result):
        if not (isinstance(side, tree.Node) and (op := scope.blocks.get(side.op.text))):
            return rule
        args = [item for item in side.items if not isinstance(item, tree.Attribute)]
        if len(args) != len(op.instances[0].operands):
            return rule
        names = (tree.Name(side.span, f"_next{i}") for i in range(op.successors or 0))
        sides.append(side._replace(items=(*side.items, *names)))
    return rule._replace(pattern=sides[0], result=sides[1])


def _as_written(rule: Rule, syntax: tree.Rule) -> Rule:
    if not rule.pattern.op.is_block:
        return rule
    return replace(
        rule, match_text=show(syntax.pattern), result_text=show_result(syntax)
    )


def _unmodelled(
    scope: Scope,
    syntax: tree.Rule,
    item: Item,
    alternative: int,
    mistakes: list[Mistake],
) -> Unmodelled:
    missing = set(_unknown_names(scope, syntax))
    for mistake in mistakes:
        if mistake.code == "unbound" or mistake.code.startswith("unknown-"):
            missing.add(_written_at(mistake.span, syntax, item))
    condition = show(syntax.condition) if syntax.condition else ""
    texts = show(syntax.pattern), condition, show_result(syntax)
    if missing:
        return Unmodelled(item, alternative, *texts, tuple(sorted(missing)))
    # Every name is known, but Go uses one in a way that its model does not allow.
    first = mistakes[0]
    ops = [part.op for part in tree.walk(syntax) if isinstance(part, tree.Node)]
    culprit = max((op for op in ops if op.span[0] <= first.span[0]), default=ops[0])
    use = f"this use of {culprit.text}"
    return Unmodelled(item, alternative, *texts, (use,), first.message)


def _written_at(span: tree.Span, rule: tree.Rule, item: Item) -> str:
    """The name at a place, with any alternation in it resolved."""
    names = (part for part in tree.walk(rule) if isinstance(part, tree.Name))
    return next((n.text for n in names if n.span == span), item.text[slice(*span)])


def _unknown_names(scope: Scope, rule: tree.Rule) -> Iterator[str]:
    """Checking stops at the first name that it lacks; this finds the other ops and calls."""
    known = {*scope.helpers, *scope.types, *builtins.NAMES, *builtins.TYPE_METHODS}
    for part in tree.walk(rule):
        match part:
            case tree.Node(op=tree.Name(text=name)):
                if name not in scope.ops and name not in scope.blocks:
                    yield name
            case tree.Call(function=tree.Name(text=name)) if name not in known:
                yield name
