"""Fills a scope from declarations, each after those that it needs."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

from dslc import limits
from dslc.check.declarations import helpers, ops, types
from dslc.check.expressions import builtins
from dslc.check.scope import AlreadyReported, Namespace, NotYet, Pending, Scope
from dslc.diagnostics import Diagnostic
from dslc.syntax import tree
from dslc.syntax.files import expansions
from dslc.syntax.items import Item
from dslc.syntax.mistake import Mistake

_PER_PASS = (tree.FunctionDeclaration, tree.Constant)


def declare(
    scope: Scope, items: Iterable[Item], diagnostics: list[Diagnostic], in_rules: bool
) -> None:
    """`in_rules` says that the items come from a pass, not from .ops files."""
    written = [Pending(*pair) for pair in expansions(items, diagnostics)]
    _declare(scope, written, diagnostics, in_rules)


def declare_layers(
    scope: Scope, layers: Iterable[Iterable[Item]], diagnostics: list[Diagnostic]
) -> None:
    """A name that a layer declares loses all its declarations in the layers before."""
    kept: list[Pending] = []
    for items in layers:
        own = [Pending(*pair) for pair in expansions(items, diagnostics)]
        taken = {key for entry in own for key in _keys(entry)}
        kept = [entry for entry in kept if taken.isdisjoint(_keys(entry))] + own
    _declare(scope, kept, diagnostics, in_rules=False)


def _keys(entry: Pending) -> list[tuple[Namespace, str]]:
    return [(namespace, name.text) for namespace, name in _names(entry.tree)]


def _declare(
    scope: Scope, written: list[Pending], diagnostics: list[Diagnostic], in_rules: bool
) -> None:
    entries = []
    for entry in written:
        try:
            _enter(scope, entry, in_rules)
            entries.append(entry)
        except Mistake as mistake:
            diagnostics.append(entry.item.diagnose(mistake))
    for entry in entries:
        _resolve(scope, entry, diagnostics, in_rules)


def _names(declaration: tree.Declaration) -> Iterator[tuple[Namespace, tree.Name]]:
    match declaration:
        case tree.OpDeclaration():
            is_block = isinstance(declaration.result, tree.Number)
            yield "block" if is_block else "op", declaration.name
        case tree.FunctionDeclaration():
            yield "helper", declaration.name
        case tree.Constant():
            yield "constant", declaration.name
        case tree.Option():
            yield "option", declaration.name
        case _:
            yield "type", declaration.name
    if isinstance(declaration, tree.Enum):
        yield from (("constant", member) for member in declaration.members)


def _enter(scope: Scope, entry: Pending, in_rules: bool) -> None:
    declaration = entry.tree
    is_property = getattr(declaration, "keyword", None) == "property"
    if in_rules and (is_property or not isinstance(declaration, _PER_PASS)):
        message = "a rules file may declare only constants and functions"
        raise Mistake(
            "misplaced", declaration.span, message, "move this to an .ops file"
        )
    names = list(_names(declaration))
    for i, (namespace, (span, name)) in enumerate(names):
        parts = name.split(".") if namespace not in ("type", "option") else [name]
        if not all(part.isidentifier() for part in parts):
            hint = "use letters, digits and `_`, and start with a letter"
            raise Mistake("syntax", span, f"`{name}` is not a name", hint)
        if len(name) > limits.NAME_CHARACTERS:
            message = f"a name is longer than the limit of {limits.NAME_CHARACTERS} characters"
            raise Mistake("limit", span, message, "shorten it")
        repeated = any((space, n.text) == (namespace, name) for space, n in names[:i])
        shares = i > 0 and _is_member(scope, name)
        if repeated or (not shares and _is_taken(scope, namespace, name)):
            earlier = scope.origins.get(
                (namespace, name), entry.item if repeated else None
            )
            hint = f"it is declared at {earlier!r}" if earlier else "it is built in"
            raise Mistake("redeclared", span, f"the name `{name}` is taken", hint)
    for namespace, (_, name) in names:
        scope.origins.setdefault((namespace, name), entry.item)
        scope.pending.setdefault((namespace, name), []).append(entry)


def _is_member(scope: Scope, name: str) -> bool:
    """Whether another enum may have a member of this name."""
    earlier = scope.origins.get(("constant", name))
    return earlier.text.startswith("enum") if earlier else name in ("true", "false")


def _is_taken(scope: Scope, namespace: Namespace, name: str) -> bool:
    if namespace == "helper":  # overloads are told apart once their types are known
        return name in builtins.NAMES or name in scope.types
    built_in: dict[str, Container[str]] = {
        "type": scope.types,
        "constant": scope.constants,
        "op": scope.ops,
        "block": scope.blocks,
        "option": scope.options,
    }
    reserved = namespace == "type" and name in ("flags", "any")
    return reserved or name in built_in[namespace] or (namespace, name) in scope.origins


def _resolve(
    scope: Scope, first: Pending, diagnostics: list[Diagnostic], in_rules: bool
) -> None:
    """Check `first`, setting it aside whenever it turns out to need another."""
    stack = [first]
    while stack:
        entry = stack[-1]
        keys = _keys(entry)
        if entry not in scope.pending[keys[0]]:
            return
        try:
            _check(scope, entry, in_rules)
        except NotYet as wait:
            if wait.needed not in stack:
                stack.append(wait.needed)
                continue
            message = f"`{wait.needed.tree.name.text}` depends on itself"
            mistake = Mistake(
                "recursive", wait.span, message, "nothing may be recursive"
            )
            diagnostics.append(entry.item.diagnose(mistake))
            scope.broken.update(keys)
        except Mistake as mistake:
            diagnostics.append(entry.item.diagnose(mistake))
            scope.broken.update(keys)
        except AlreadyReported:
            scope.broken.update(keys)
        for key in keys:
            scope.pending[key].remove(entry)
        stack.pop()


def _check(scope: Scope, entry: Pending, in_rules: bool) -> None:
    declaration, item = entry.tree, entry.item
    owner = None if in_rules else scope.target
    match declaration:
        case tree.OpDeclaration():
            ops.declare_op(scope, declaration, item)
        case tree.FunctionDeclaration():
            helpers.declare_function(scope, declaration, item, owner)
        case tree.Constant():
            helpers.declare_constant(scope, declaration, item, owner)
        case tree.Option():
            helpers.declare_option(scope, declaration, item)
        case _:
            types.declare_type(scope, declaration)
