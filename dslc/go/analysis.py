"""Go's own rule files: bundled declarations with Go's laid over them, and no errors.

`Scope.go` turns on the places where Go is looser than dslc.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dslc.check.declarations.declare import declare_layers
from dslc.check.expressions import builtins
from dslc.check.rules.rule import check_rule
from dslc.check.scope import Scope
from dslc.diagnostics import Diagnostic, Source
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel, Unmodelled
from dslc.syntax import tree
from dslc.syntax.files import expansions
from dslc.syntax.items import Item, split_items
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import show, show_result

_UNKNOWN_NAME = (
    "unknown-op",
    "unknown-helper",
    "unknown-field",
    "unknown-type",
)


def analyze_layers(
    name: str, layers: Sequence[Sequence[Source]], diagnostics: list[Diagnostic]
) -> TargetModel:
    """One flat target. Go's rules ask for no property, so it has no facts."""
    scope = Scope(name, go=True)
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
        if mistake.code == "unbound":  # the whole path, such as `config.arch`
            missing.add(item.text[slice(*mistake.span)])
        elif mistake.code in _UNKNOWN_NAME:
            missing.add(mistake.message.split("`")[-2])
    condition = show(syntax.condition) if syntax.condition else ""
    texts = show(syntax.pattern), condition, show_result(syntax)
    if missing:
        return Unmodelled(item, alternative, *texts, tuple(sorted(missing)))
    # Every name is known, but Go uses one in a way that its model does not allow.
    first = mistakes[0]
    named = first.message.split("`")[1:2] or [
        show(syntax.pattern).strip("()").split()[0]
    ]
    return Unmodelled(
        item, alternative, *texts, (f"this use of {named[0]}",), first.message
    )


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
