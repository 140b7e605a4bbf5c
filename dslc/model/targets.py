"""A target as the compiler sees it: declarations, and passes of typed rules."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dslc.model.declarations import Helper, OpDecl, OptionDecl
from dslc.model.rules import Rule, arrow_text

if TYPE_CHECKING:
    from dslc.check.scope import Scope
    from dslc.syntax.items import Item


@dataclass(frozen=True, slots=True, eq=False)
class Unmodelled:
    """One expansion of a rule of Go's that uses something which no declaration describes."""

    origin: Item
    alternative: int
    match_text: str
    cond_text: str
    result_text: str
    missing: tuple[str, ...]
    detail: str = ""  # why, if there is more to say than the names
    changed: tuple[str, ...] = ()  # the causes that are models which no longer fit

    @property
    def text(self) -> str:
        return arrow_text(self.match_text, self.cond_text, self.result_text)


@dataclass(frozen=True, slots=True, eq=False)
class PassModel:
    name: str
    rules: tuple[Rule, ...]  # in file order; those with errors are left out
    helpers: tuple[Helper, ...] = ()  # those that its rules files declare
    whole: PassModel | None = None  # the pass that these rules were picked from
    unmodelled: tuple[Unmodelled, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class TargetModel:
    """`scope` includes what the base declares; `facts` and `passes` do not."""

    name: str
    base: TargetModel | None
    scope: Scope
    facts: dict[str, tuple[Rule, ...]]  # by property
    passes: dict[str, PassModel]
    pipeline: tuple[str, ...]
    # A rule that dslc wrote, as another compiler would run it. None if it could not.
    admit: Callable[[Rule], Rule | None] = lambda rule: rule

    @property
    def host(self) -> str:
        return self.scope.host

    def lineage(self) -> list[TargetModel]:
        """This target and those that it extends, the most basic first."""
        return [*(self.base.lineage() if self.base else ()), self]

    def own_ops(self) -> list[OpDecl]:
        """The ops and block kinds that this target declares itself."""
        every = (*self.scope.ops.values(), *self.scope.blocks.values())
        return [op for op in every if op.target == self.name]

    def own_options(self) -> list[OptionDecl]:
        inherited = self.base.scope.options if self.base else {}
        return [o for name, o in self.scope.options.items() if name not in inherited]
