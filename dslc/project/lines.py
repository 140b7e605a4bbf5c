"""Narrows a selection to the items that arguments of the form FILE:LINE name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dslc.errors import DslcError
from dslc.project.analysis import Analysis, Selection
from dslc.project.project import display_name
from dslc.syntax.items import Item, split_items


class Lines:
    def __init__(self, arguments: Sequence[Path]) -> None:
        pairs = list(map(_split, arguments))
        self.files = list(dict.fromkeys(path for path, _ in pairs))
        whole = {path for path, line in pairs if line is None}
        # By file, the lines of the chosen items.
        self._chosen: dict[Path, set[int]] = {}
        for path, line in pairs:
            if line is not None and path not in whole:
                self._chosen.setdefault(path.resolve(), set()).update(
                    _item_at(path, line)
                )

    def _has(self, file: str, line: int) -> bool:
        lines = self._chosen.get(Path(file).resolve()) if self._chosen else None
        return lines is None or line in lines

    def __contains__(self, item: Item) -> bool:
        return self._has(item.source.name, item.line)

    def narrow(self, selection: Selection) -> Selection:
        """Keep the chosen rules. Mistakes in the other rules of their files are left out."""
        if not self._chosen:
            return selection
        passes = [
            (
                target,
                replace(
                    each,
                    rules=tuple(rule for rule in each.rules if rule.origin in self),
                    unmodelled=tuple(r for r in each.unmodelled if r.origin in self),
                    whole=each.whole or each,
                ),
            )
            for target, each in selection.passes
        ]
        diagnostics = [
            found
            for found in selection.diagnostics
            if found.location.file.endswith(".ops") or self._has(*found.location[:2])
        ]
        return Selection(selection.targets, passes, diagnostics)


def _split(argument: Path) -> tuple[Path, int | None]:
    found = re.fullmatch(r"(.+):([0-9]{1,9})", str(argument), re.DOTALL)
    if found and not argument.exists():
        return Path(found[1]), int(found[2])
    return argument, None


def _item_at(path: Path, line: int) -> range:
    """The lines of the rule or the declaration that has this one."""
    analysis = Analysis()
    (source,) = analysis.sources([path])
    analysis.raise_errors()
    for item in split_items(source):
        if line in (lines := range(item.line, item.line + item.text.count("\n") + 1)):
            return lines
    raise DslcError(f"{display_name(path)} has no rule at line {line}")
