"""Checks one of Go's rule files. Each rule is typed, or unmodelled, or has a mistake."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

from dslc.check.rules.rule import check_rule
from dslc.check.scope import Scope
from dslc.diagnostics import Diagnostic, Source
from dslc.go.assumptions import as_go_runs
from dslc.go.mistakes import Survey
from dslc.go.model import Model
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, Unmodelled
from dslc.syntax import tree
from dslc.syntax.files import expansions
from dslc.syntax.items import Item, split_items
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import show, show_result

# After a survey, these mean that a model says less than Go does, and not that the rule is wrong.
_UNKNOWN_NAMES = ("unbound", "unknown-field", "unknown-helper", "unknown-type")
_UNMODELLED_USES = ("arity", "aux-unexpected", "untyped", "misplaced", "limit")


def analyze_file(
    name: str, model: Model, source: Source, diagnostics: list[Diagnostic]
) -> PassModel:
    rules: list[Rule] = []
    unmodelled: list[Unmodelled] = []
    for item in split_items(source):
        for i, (_, syntax) in enumerate(expansions([item], diagnostics)):
            try:
                found = _analyze_rule(model, syntax, item, i)
            except Mistake as mistake:
                diagnostics.append(item.diagnose(mistake))
                continue
            if isinstance(found, Rule):
                rules.append(found)
            else:
                unmodelled.append(found)
    return PassModel(
        name, tuple(as_go_runs(rules, model)), unmodelled=tuple(unmodelled)
    )


def admit(model: Model, rule: Rule) -> Rule | None:
    """Check a rule that dslc wrote as one of Go's own."""
    found = analyze_file("", model, rule.origin.source, []).rules
    return found[0] if found else None


def _analyze_rule(
    model: Model, syntax: tree.TopLevel, item: Item, alternative: int
) -> Rule | Unmodelled:
    if not isinstance(syntax, tree.Rule) or syntax.waiver:
        message = "Go's rule files hold only rules"
        raise Mistake("misplaced", syntax.span, message, "remove this")
    survey = Survey(syntax, model.ops, model.library)
    missing, scope = survey.missing, model.target.scope
    if survey.meaningless:
        scope = copy(scope)
        scope.ops = scope.ops | {
            op.name: model.ops.stand_in(op) for op in survey.meaningless
        }
    can_check = missing.keys() <= {op.name for op in survey.meaningless}
    if can_check and not any(
        op is model.ops.blocks.get(op.name) for op in survey.meaningless
    ):
        try:
            rule = _checked(scope, syntax, item, alternative)
        except Mistake as mistake:
            missing |= _lacking(model, mistake, syntax, item)
        else:
            if not missing:
                return rule
    condition = show(syntax.condition) if syntax.condition else ""
    texts = show(syntax.pattern), condition, show_result(syntax)
    causes = (cause or f"`{name}` has no model" for name, cause in missing.items())
    detail = "; ".join(dict.fromkeys(causes))
    return Unmodelled(
        item, alternative, *texts, tuple(sorted(missing)), detail, tuple(survey.changed)
    )


def _checked(scope: Scope, syntax: tree.Rule, item: Item, alternative: int) -> Rule:
    mistakes: list[Mistake] = []
    rule = check_rule(
        scope, _with_successors(scope, syntax), item, alternative, mistakes
    )
    if not rule:
        raise mistakes[0]
    if not rule.pattern.op.is_block:
        return rule
    return replace(
        rule, match_text=show(syntax.pattern), result_text=show_result(syntax)
    )


def _lacking(
    model: Model, mistake: Mistake, syntax: tree.Rule, item: Item
) -> dict[str, str]:
    """What a model lacks, if that is the cause of the mistake. Otherwise raise it."""
    if mistake.code in _UNKNOWN_NAMES:
        names = (part for part in tree.walk(syntax) if isinstance(part, tree.Name))
        written = item.text[slice(*mistake.span)]
        return {next((n.text for n in names if n.span == mistake.span), written): ""}
    ops = [part.op for part in tree.walk(syntax) if isinstance(part, tree.Node)]
    culprit = max((op for op in ops if op.span[0] <= mistake.span[0]), default=ops[0])
    has_pointers = any(op.text in model.conventions["pointer_sized"] for op in ops)
    mixes_widths = has_pointers or culprit.text in model.conventions["narrowed"]
    if not (
        mistake.code in _UNMODELLED_USES or (mistake.code == "width" and mixes_widths)
    ):
        raise mistake
    return {f"this use of {culprit.text}": mistake.message}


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
