"""Sources to typed targets and passes."""

from __future__ import annotations

from collections.abc import Iterable

from dslc.check.declarations.declare import declare
from dslc.check.rules.overlap import check_overlaps
from dslc.check.rules.rule import check_item
from dslc.check.scope import Scope
from dslc.diagnostics import Diagnostic, Source
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.syntax import tree
from dslc.syntax.alternation import expand
from dslc.syntax.items import Item, split_items
from dslc.syntax.mistake import Mistake


def analyze_ops(
    name: str,
    base: TargetModel | None,
    sources: Iterable[Source],
    diagnostics: list[Diagnostic],
    host: str = "",
) -> TargetModel:
    """Check a target's .ops files. It has no passes yet."""
    items = [item for source in sources for item in split_items(source)]
    return analyze_declarations(name, base, items, diagnostics, host)


def analyze_declarations(
    name: str,
    base: TargetModel | None,
    items: list[Item],
    diagnostics: list[Diagnostic],
    host: str = "",
) -> TargetModel:
    scope = base.scope.extended(name) if base else Scope(name)
    scope.host = host or scope.host
    declarations: list[Item] = []
    fact_items: list[Item] = []
    for item in items:
        if item.is_declaration:
            (fact_items if item.text.startswith("fact") else declarations).append(item)
        else:
            diagnostics.append(item.diagnose(_stray_rule(item)))
    declare(scope, declarations, diagnostics, in_rules=False)
    facts: dict[str, list[Rule]] = {
        helper.name: []
        for helper in scope.symbols.values()
        if helper.depth and helper.target == name
    }
    for item in fact_items:
        for fact in check_item(scope, item, diagnostics):
            written = expand(item.parse())[fact.alternative]
            assert isinstance(written, tree.Fact)
            facts[written.name.text].append(fact)
    for listed in facts.values():
        diagnostics += check_overlaps(listed)
    by_property = {key: tuple(listed) for key, listed in facts.items()}
    return TargetModel(name, base, scope, by_property, {}, ())


def _stray_rule(item: Item) -> Mistake:
    try:
        span = item.parse().span
    except Mistake as mistake:
        return mistake
    message = "an .ops file cannot hold a rule"
    return Mistake("misplaced", span, message, "move it to a .rules file")


def analyze_pass(
    name: str, scope: Scope, sources: Iterable[Source], diagnostics: list[Diagnostic]
) -> PassModel:
    items = [item for source in sources for item in split_items(source)]
    own = pass_scope(
        scope, [item for item in items if item.is_declaration], diagnostics
    )
    rules = [
        rule
        for item in items
        if not item.is_declaration
        for rule in check_item(own, item, diagnostics)
    ]
    diagnostics += check_overlaps(rules)
    helpers = tuple(helper for helper in own.symbols.values() if helper.target is None)
    return PassModel(name, tuple(rules), helpers)


def pass_scope(scope: Scope, items: list[Item], diagnostics: list[Diagnostic]) -> Scope:
    """Add a pass's own declarations. While they stay put, so does the scope and its memo."""
    if not items:
        return scope
    key = tuple((item.source.name, item.line, item.text) for item in items)
    if key not in scope.memo:
        found: list[Diagnostic] = []
        own = scope.extended()
        declare(own, items, found, in_rules=True)
        scope.memo[key] = own, found
    known: tuple[Scope, list[Diagnostic]] = scope.memo[key]
    diagnostics += known[1]
    return known[0]
