"""Typed, expanded rules: the one form that checks, emitter, prover and tools share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from dslc.model.declarations import OpDecl
from dslc.model.expressions import Builtin, Expr, Var, traits, variables
from dslc.model.types import BOOL, VALUE

if TYPE_CHECKING:
    from dslc.syntax.items import Item

ROOT_VALUE, ROOT_BLOCK = "v", "b"
# The phis between a value and the root, outermost first, each with the operand's place.
Edges: TypeAlias = tuple[tuple[str, int], ...]


@dataclass(frozen=True, slots=True)
class Operand:
    """Any value. Where a name stands twice in a pattern, both must be one value."""

    name: str | None  # None for `_`


@dataclass(frozen=True, slots=True)
class Pattern:
    """A value, or at the root a block, with a given op.

    Every pattern has a name: `v` or `b` at the root, and `%1`, `%2` and so on where
    the author gave none. An attribute is None if it is unconstrained. A bare `Var`
    binds where it first stands. Anything else must equal the attribute, floats bit
    for bit, and may read any variable of the whole pattern.
    """

    op: OpDecl
    name: str
    type: Expr | None
    auxint: Expr | None
    aux: Expr | None
    args: tuple[Pattern | Operand, ...]
    rest: bool = False  # `___`: more operands may follow
    ordered: bool = False  # `Op!`: it matches in the written order only
    widths: tuple[tuple[str, Expr], ...] = ()  # by the op's variables: see `Width`

    @property
    def commutes(self) -> bool:
        """Whether it also matches with its first two operands swapped."""
        return self.op.commutative and len(self.args) > 1 and not self.ordered

    def expressions(self) -> list[Expr]:
        """The types and payloads that it and the patterns below it write."""
        return [a for n in self.walk() for a in (n.type, n.auxint, n.aux) if a]

    def walk(self) -> Iterator[Pattern]:
        yield self
        for arg in self.args:
            if isinstance(arg, Pattern):
                yield from arg.walk()


@dataclass(frozen=True, slots=True)
class Condition:
    """One operand of a rule's top-level `&&`."""

    test: Expr
    text: str
    implicit: bool = False  # a guard that dslc added


def dominates(name: str, phi: str) -> Expr:
    """The guard that a value's block strictly dominates a phi's."""
    return Builtin(BOOL, "dominates", (Var(VALUE, name), Var(VALUE, phi)))


@dataclass(frozen=True, slots=True, eq=False)
class Home:
    """Where new values go if not beside the root. With no such place, the rule fails.

    The place is the block of the latest of `anchors`, which are matched values that
    read a new load's memory. `block`, from `@`, must agree with it, or stands alone if
    there are no anchors. `operands` are those not known to be available there.
    """

    anchors: tuple[str, ...]
    operands: tuple[Expr, ...]
    block: Expr | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Build:
    """A new value, or what the root becomes. A shared subtree is one object."""

    op: OpDecl
    type: Expr | None  # None only at the root, which then keeps its type
    auxint: Expr | None  # None is zero
    aux: Expr | None  # None is nil
    args: tuple[Result, ...]
    home: Home | None = None

    def walk(self) -> list[Build]:
        """Return each distinct node once, operands first."""
        nested = (b for arg in self.args if isinstance(arg, Build) for b in arg.walk())
        return [*dict.fromkeys(nested), self]


# An expression here has type Value, and is most often a variable. Among operands, it may
# also be a list of values, which is spliced in.
Result: TypeAlias = Build | Expr


@dataclass(frozen=True, slots=True)
class Width:
    """A width that a rule leaves open. The rule's guards admit no other than `choices`."""

    expr: Expr
    choices: tuple[int, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    """One expansion of a source rule, or of a `fact`, whose result is the fact's value."""

    pattern: Pattern
    conditions: tuple[Condition, ...]
    result: Result
    # The clauses in canonical form; `cond_text` is empty if there is no condition.
    match_text: str
    cond_text: str
    result_text: str
    origin: Item
    alternative: int = 0  # which expansion of `origin` this is
    swaps_successors: bool = False
    # Written with `...`. The pattern and the result spell it out all the same, except
    # for the operands of a variadic op.
    changes_op_only: bool = False
    waiver: str | None = None
    # Only a rule of another compiler's has these. It gets no guards and no homes.
    block: Expr | None = None  # what follows `@`
    demands: tuple[Condition, ...] = ()  # to be proved; each one's text is its fault
    clobbered: frozenset[str] = frozenset()  # matched values that it always destroys
    root_typed: tuple[Build, ...] = ()  # new operands that borrow the root's type
    spills: bool = False  # whether a value's type may change its bits on a reload
    spilled: frozenset[str] = frozenset()  # the matched ones that may be reloaded
    widths: tuple[Width, ...] = ()

    @property
    def tells_order(self) -> bool:
        """Whether it may treat the two orders of commutative operands differently."""
        return any(node.ordered for node in self.pattern.walk()) or self.uses("Args")

    @property
    def lacks_meanings(self) -> bool:
        ops = (part.op for part in self.parts() if part.op.target)
        return any(op.instances[0].meaning is None for op in ops)

    @property
    def text(self) -> str:
        """The canonical arrow spelling, which a rewriter returns when the rule fires."""
        return arrow_text(self.match_text, self.cond_text, self.result_text)

    @property
    def place(self) -> str:
        return f"{self.origin.source.name}:{self.origin.line}"

    @property
    def hides_block(self) -> bool:
        """Whether an operand has the name that is otherwise that of the root's block."""
        return any(a.name == ROOT_BLOCK for n in self.pattern.walk() for a in n.args)

    def builds(self) -> list[Build]:
        return self.result.walk() if isinstance(self.result, Build) else []

    def parts(self) -> list[Pattern | Build]:
        return [*self.pattern.walk(), *self.builds()]

    def homes(self) -> list[Home]:
        return list(dict.fromkeys(b.home for b in self.builds() if b.home))

    def tests(self) -> list[Expr]:
        return [condition.test for condition in self.conditions]

    def expressions(self) -> Iterator[Expr]:
        """Yield the expressions of the pattern, the condition and the result."""
        yield from self.pattern.expressions()
        yield from self.tests()
        yield from self.result_expressions()

    def uses(self, *wanted: str) -> bool:
        """Whether evaluating it may involve any of these: see `expressions.traits`."""
        return not traits(*self.expressions()).isdisjoint(wanted)

    def result_expressions(self) -> Iterator[Expr]:
        yield from expressions_of(self.result)
        yield from filter(None, (home.block for home in self.homes()))


def expressions_of(result: Result) -> Iterator[Expr]:
    if not isinstance(result, Build):
        yield result
        return
    for build in result.walk():
        yield from filter(None, (build.type, build.auxint, build.aux))
        yield from (arg for arg in build.args if not isinstance(arg, Build))


def arrow_text(match: str, condition: str, result: str) -> str:
    return f"{match}{' && ' * bool(condition)}{condition} => {result}"


def swappable(rule: Rule) -> list[Pattern]:
    """The commutative nodes whose other order may match where the written one fails."""
    nodes = list(rule.pattern.walk())
    candidates = [node for node in nodes if node.commutes]
    if not candidates:
        return []
    mentions = Counter(arg.name for node in nodes for arg in node.args)
    tests = rule.tests() + rule.pattern.expressions()
    for home in rule.homes():
        tests += filter(None, (*home.operands, home.block))
    mentions.update(variables(*tests))

    def is_free(arg: Pattern | Operand) -> bool:
        return isinstance(arg, Operand) and (not arg.name or mentions[arg.name] == 1)

    return [
        node
        for node in candidates
        if node.args[0] != node.args[1] and not all(map(is_free, node.args[:2]))
    ]
