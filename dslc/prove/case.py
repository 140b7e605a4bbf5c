"""One case of a proof: a choice of instances, and what may be assumed in it.

Encoding code is written for one case. It calls `Case.choose` wherever there is more
than one, and `explore` runs it again for every other answer.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import z3

from dslc.model.declarations import Helper
from dslc.model.dialect import Dialect
from dslc.model.expressions import Const, Expr
from dslc.model.targets import TargetModel
from dslc.smt.problem import Problem
from dslc.smt.terms import FALSE, TRUE, Bits, Formula, Term, decide, negate, number
from dslc.ssa.types import WIDTHS

if TYPE_CHECKING:
    from dslc.prove.nodes import Node

T = TypeVar("T")
Call = tuple[Sequence[Term], Term]  # the arguments, and the result

MOST_CASES = 20_000
CODE_BITS = 32
LIKELIEST_WIDTHS = tuple(dict.fromkeys([8, 1, 32, 64, 16, *WIDTHS]))
FEW_WIDTHS = 5


class Infeasible(Exception):
    """No well-formed function has the choices made so far."""


class TooManyCases(Exception):
    pass


class Evaluation(NamedTuple):
    """One expression with its inputs and its value, which a replay can compute again."""

    expr: Expr
    bindings: dict[str, Term]
    value: Term
    reached: Formula
    panics: Formula


@dataclass(eq=False)
class Case(Problem):
    target: TargetModel
    # The answer to each `choose` so far, and how many there were to pick from.
    trail: list[tuple[int, int]] = field(default_factory=list)
    asked: int = 0
    fuses: bool = True  # if not, `fma` rounds its product
    spills: bool = False  # if so, values are reloaded as their types say
    narrows: bool = False  # if so, only values of the root's type are, the root too
    big_endian: bool | None = None  # chosen at the first access that can tell
    # If so, nothing stands for a `func`'s body or a flag's effect.
    inlines: bool = False
    widths: dict[Expr, int] = field(default_factory=dict)  # the rule's, once chosen
    # What any other width may be. A search looks at the first few only.
    any_width: Sequence[int] = LIKELIEST_WIDTHS
    lengths: Sequence[int] = range(5)  # those that a list may have

    # The assumptions that hold only once some values have run, each with those values.
    at_run_time: list[tuple[Formula, set[Node]]] = field(default_factory=list)
    # Beyond these the encoding is not exact. A proof must show them; each has a reason.
    limits: list[tuple[Formula, str]] = field(default_factory=list)
    # A model that breaks one of these may match no real function.
    realizable: list[Formula] = field(default_factory=list)
    missing: set[str] = field(default_factory=set)  # what is taken to be arbitrary
    unsafe: set[str] = field(default_factory=set)  # what has a value, but may do harm
    trusted: set[str] = field(default_factory=set)
    is_bounded: bool = False  # if so, lists of other `lengths` are left out
    is_abstract: bool = False  # if so, a model may rest on a stand-in: see `inlines`

    undefined: list[z3.ExprRef] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    options: dict[str, Term] = field(default_factory=dict)
    calls: dict[Hashable, list[Call]] = field(default_factory=dict)
    codes: dict[Any, int] = field(default_factory=lambda: {None: 0})

    @property
    def dialect(self) -> Dialect:
        return self.target.scope.dialect

    @property
    def addresses(self) -> list[Bits]:
        return [access.address for node in self.nodes for access in node.accesses]

    def exact_answer(self, helper: Helper, node: Node) -> Term:
        """What a property really says. A proof knows only its `ensures`, so gets None."""

    def intermediates(self) -> list[Bits]:
        pending = [node.stored for node in self.nodes[:-1] if node.op]
        for stored in pending:
            pending += stored if isinstance(stored, tuple) else ()
        return [word for word in pending if z3.is_bv(word) and word.num_args()]

    def choose(self, options: Sequence[T]) -> T:
        if not options:
            raise Infeasible
        if len(options) == 1:
            return options[0]
        if self.asked == len(self.trail):
            self.trail.append((0, len(options)))
        self.asked += 1
        return options[self.trail[self.asked - 1][0]]

    def width(self, expr: Expr) -> int:
        if isinstance(expr, Const):
            return int(expr.value)
        if expr not in self.widths:
            self.widths[expr] = self.choose(self.any_width)
        return self.widths[expr]

    def length(self) -> int:
        self.is_bounded = True
        return self.choose(self.lengths)

    def branch(self, test: Formula) -> bool:
        """Split into the case where `test` holds and the one where it does not."""
        test = decide(test)
        if test is TRUE or test is FALSE:
            return test is TRUE
        holds = self.choose([True, False])
        self.assume(test if holds else negate(test))
        return holds

    def assume(self, formula: Formula) -> None:
        if formula is FALSE:
            raise Infeasible
        if formula is not TRUE:
            self.assumptions.append(formula)

    def assume_after(self, ran: Iterable[Node], formula: Formula) -> None:
        if formula is not TRUE:
            self.assumptions.append(formula)
            self.at_run_time.append((formula, set(ran)))

    def after_only(self, ran: Collection[Node]) -> Case:
        """This case, at a point where no other values are known to have run."""
        later = {id(each) for each, nodes in self.at_run_time if not nodes <= {*ran}}
        return replace(
            self, assumptions=[a for a in self.assumptions if id(a) not in later]
        )

    def code(self, constant: str | None) -> Bits:
        """The number that stands for a string, a symbol or an op's name."""
        return number(self.codes.setdefault(constant, len(self.codes)), CODE_BITS)


def explore(
    target: TargetModel, encode: Callable[[Case], T], effort: int = 1
) -> Iterator[T]:
    """Yield what `encode` returns for each feasible case."""
    trail: list[tuple[int, int]] = []
    for _ in range(MOST_CASES):
        try:
            found = encode(Case(target, trail, effort=effort))
        except Infeasible:
            pass
        else:
            yield found
        while trail and trail[-1][0] == trail[-1][1] - 1:
            trail.pop()
        if not trail:
            return
        trail[-1] = trail[-1][0] + 1, trail[-1][1]
    raise TooManyCases(f"it has more than {MOST_CASES:,} combinations of widths")
