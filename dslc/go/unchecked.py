"""Finds changes to Go's source that bear on the rules, and that no proof looks at."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from dslc.diagnostics import Diagnostic
from dslc.go.model import Model
from dslc.go.tree.package import Declared, Package
from dslc.go.tree.syntax import tokens
from dslc.model.rules import swappable
from dslc.model.targets import PassModel

_HINT = "review it, since no proof covers this change"


def unchecked(now: Model, then: Model, passes: list[PassModel]) -> Iterator[Diagnostic]:
    """`passes` are the files that are checked against `now`."""
    yield from _ops(now, then, passes)
    yield from _code(now, then.library.package, passes)


def _at(declared: Declared, message: str) -> Diagnostic:
    item = declared.file.item(declared.node)
    place = item.locate((0, len(item.text.partition("\n")[0])))
    return Diagnostic("unchecked", message, place, _HINT)


def _ops(now: Model, then: Model, passes: list[PassModel]) -> Iterator[Diagnostic]:
    rules = [rule for each in passes for rule in each.rules]
    for new, old in (now.ops.values, then.ops.values), (
        now.ops.blocks,
        then.ops.blocks,
    ):
        for name, op in new.items():
            if name not in old or old[name].fields == op.fields:
                continue
            changed = {key for key, _ in op.fields.items() ^ old[name].fields.items()}
            # That an op commutes is proved only for a rule that counts on it.
            if not op.commutative or any(
                node.op.name == name for rule in rules for node in swappable(rule)
            ):
                changed.discard("commutative")
            if changed:
                listed = " and ".join(f"`{key}`" for key in sorted(changed))
                yield _at(op.entry, f"`{name}` has another {listed} than it had")


def _named(package: Package, texts: Iterable[str]) -> list[Declared]:
    words = dict.fromkeys(re.findall(r"\w+", " ".join(texts)))
    return package.reached([each for word in words for each in package.named(word)])


def _code(now: Model, old: Package, passes: list[PassModel]) -> Iterator[Diagnostic]:
    package = now.library.package
    if [f.source.text for f in package.files] == [f.source.text for f in old.files]:
        return
    checked = set(_named(package, (r.text for each in passes for r in each.rules)))
    implicit = re.compile(now.conventions["called_by_generated_code"])
    # A rule whose model no longer fits says so itself.
    used = [r.text for each in passes for r in each.unmodelled if not r.changed]
    for declared in _named(
        package, [*used, *filter(implicit.fullmatch, package.functions)]
    ):
        before = [tokens(each.node) for each in old.named(declared.name)]
        if before and declared not in checked and tokens(declared.node) not in before:
            message = (
                f"`{declared.name}` has changed, and no rule with a model names it"
            )
            yield _at(declared, message)
