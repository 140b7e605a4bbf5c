"""A target as the compiler sees it: declarations, and passes of typed rules."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dslc.model.declarations import Helper
from dslc.model.rules import Rule

if TYPE_CHECKING:
    from dslc.model.scope import Scope


@dataclass(frozen=True, slots=True, eq=False)
class PassModel:
    name: str
    rules: tuple[Rule, ...]  # in file order; those with errors are left out
    helpers: tuple[Helper, ...] = ()  # those that its rules files declare


@dataclass(frozen=True, slots=True, eq=False)
class TargetModel:
    """`scope` includes what the base declares; `facts` and `passes` do not.

    Its tables by name are `scope.ops`, `scope.blocks`, `scope.options`, and
    `scope.helpers`, which lists each name's overloads.
    """

    name: str
    base: TargetModel | None
    scope: Scope
    facts: dict[str, tuple[Rule, ...]]  # by property
    passes: dict[str, PassModel]
    pipeline: tuple[str, ...]

    def lineage(self) -> list[TargetModel]:
        """This target and those that it extends, the most basic first."""
        return [*(self.base.lineage() if self.base else ()), self]
