"""What `.ops` files declare, with every name resolved and every expression typed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from dslc.graphs import reachable
from dslc.model.expressions import Call, Const, Expr, Var, traits, variables, walk
from dslc.model.types import BIGINT, ExprType, ListType, RecordType, contains
from dslc.ssa.kinds import MEM, Kind
from dslc.ssa.types import Type

if TYPE_CHECKING:
    from dslc.syntax.items import Item

# How an operand or a result is written: a type variable, a tuple, or None for a fixed type.
Written: TypeAlias = "str | tuple[Written, ...] | None"


@dataclass(frozen=True, slots=True)
class Slot:
    """An operand or a result: its kind in the IR, and its type within the meaning."""

    name: str
    kind: Kind
    type: ExprType


@dataclass(frozen=True, slots=True)
class PayloadDecl:
    name: str
    type: ExprType
    optional: bool = False  # a result may leave it out, and then it is zero or nil
    defaults: tuple[tuple[str, Expr], ...] = ()  # of named attributes

    @property
    def named(self) -> bool:
        """Whether it is a record of the op's named attributes."""
        return isinstance(self.type, RecordType) and self.type.is_attributes


@dataclass(frozen=True, slots=True, eq=False)
class Instance:
    """An op with its type variables filled in. Most ops have just one."""

    operands: tuple[Slot, ...]
    result: Slot  # for a block kind, the bool that picks its first successor
    aux_kind: Kind | None = None  # from `{T}`: the kind of the type in the aux
    # These read the operands and the payloads as variables.
    requires: tuple[Expr, ...] = ()
    encodes: tuple[Expr, ...] = ()
    meaning: Expr | None = None
    # In a dialect that has them: like `requires`, but these also read the value itself, as `v`.
    invariants: tuple[Expr, ...] = ()
    # The names of the variables that are widths, and once `at_widths` has made it, their values.
    variables: tuple[str, ...] = ()
    widths: tuple[int, ...] = ()
    # Each flag that lets a later pass change the value in a way that no meaning states.
    permits: tuple[tuple[str, Expr], ...] = ()

    @property
    def code(self) -> list[Expr]:
        """What the interpreter evaluates."""
        return [*self.requires, *filter(None, [self.meaning])]

    def reads_operands(self, test: Expr) -> bool:
        return not variables(test).isdisjoint(slot.name for slot in self.operands)


def poison_flag(operand: str) -> str:
    """The variable that tells, within a `lazy` op, whether an operand is poison."""
    return f"%poison_of_{operand}"


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class OpDecl:
    """An op or a block kind."""

    name: str
    target: str | None  # None for the runtime's structural ops
    instances: tuple[Instance, ...]
    auxint: PayloadDecl | None = None
    aux: PayloadDecl | None = None
    default_type: Type | None = None
    successors: int | None = None  # None unless this is a block kind
    variadic: bool = False  # the last operand stands for any number
    attributes: frozenset[str] = frozenset()  # named as in `ssa.ops.Op`
    panics: bool = False  # its meaning plainly can
    asm: str | None = None
    origin: Item | None = None
    requires_text: str = ""  # as it is written
    invariant_text: str = ""
    optional: int = 0  # if `variadic`: so many last operands stand for none or one each
    # The operands and then the result, if it has a `where`.
    written: tuple[Written, ...] = ()

    @property
    def required(self) -> int:
        """How many operands it has at least."""
        return len(self.instances[0].operands) - (self.optional or self.variadic)

    @property
    def is_generic(self) -> bool:
        return "generic" in self.attributes

    @property
    def is_block(self) -> bool:
        return self.successors is not None

    @property
    def commutative(self) -> bool:
        return "commutative" in self.attributes

    @property
    def costly(self) -> bool:
        return "costly" in self.attributes

    @property
    def takes_memory(self) -> bool:
        operands = self.instances[0].operands
        return bool(operands) and operands[-1].kind is MEM

    @property
    def gives_memory(self) -> bool:
        kind = self.instances[0].result.kind
        return kind is MEM or MEM in kind.parts

    @property
    def is_pure(self) -> bool:
        """Whether a value may be dropped when it is unused, and shared."""
        return not (self.panics or "effect" in self.attributes)

    @property
    def has_effect(self) -> bool:
        """Whether it does something that its value, memory and panics do not show."""
        if "effect" not in self.attributes:
            return False
        return not self.panics or self.gives_memory or self.uses("extern")

    def uses(self, *wanted: str) -> bool:
        """Whether its meaning may involve any of these: see `expressions.traits`."""
        meanings = filter(None, (instance.meaning for instance in self.instances))
        return not traits(*meanings).isdisjoint(wanted)

    @property
    def reads_lists(self) -> bool:
        """Whether it may look into a list, and not just pass it on or compare it."""
        code = (expr for instance in self.instances for expr in instance.code)
        return bool(traits(*code) & {"len", "element", "for", "all", "any", "join"})

    @property
    def restricts_operands(self) -> bool:
        """Whether its `requires` reads an operand."""
        return any(
            instance.reads_operands(test)
            for instance in self.instances
            for test in instance.requires
        )

    @property
    def is_speculatable(self) -> bool:
        """Whether it may run where it would not have, such as above a branch."""
        unsafe = "faults" in self.attributes or self.restricts_operands
        return self.is_pure and not (unsafe or self.takes_memory or self.gives_memory)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Helper:
    """A `func` (it has a body), an `extern func` (a path) or a `property` (a depth).

    A property's body is its default; its facts are in `TargetModel.facts`.
    """

    name: str
    symbol: str  # the name, made unique among overloads
    target: str | None  # None if a rules file declares it
    params: tuple[Var, ...]
    result: Var  # its name is the one that `ensures` uses
    requires: tuple[Expr, ...]
    ensures: tuple[Expr, ...]
    body: Expr | None
    extern: str | None  # "module:function"
    depth: int | None
    # See expressions.traits; also `requires`, and `inspects` for an extern that sees the IR.
    traits: frozenset[str]
    origin: Item
    call_depth: int = 1
    widths: int = 0  # so many last parameters are the widths of its type variables

    @property
    def code(self) -> list[Expr]:
        """What a call evaluates."""
        return [*self.requires, *filter(None, [self.body])]

    def __repr__(self) -> str:
        return self.symbol


def helpers_called(*code: Expr) -> list[Helper]:
    """Return each helper that evaluating the code may call, directly or not."""

    def direct(*roots: Expr) -> Iterator[Helper]:
        return (expr.helper for expr in walk(*roots) if isinstance(expr, Call))

    return reachable(direct(*code), lambda helper: direct(*helper.code))


def has_contract(helper: Helper) -> bool:
    """Whether proofs know a helper by its `ensures`, and leave its body unread.

    A func is read all the same if its `ensures` cannot say all that a caller must know.
    """
    if helper.depth or not helper.body:
        return True
    unbounded = any(
        contains(part.type, lambda of: of is BIGINT or isinstance(of, ListType))
        for part in (*helper.params, helper.result)
    )
    acts = helper.traits & {"load", "store", "panic", "undefined", "poison", "extern"}
    return bool(helper.ensures) and not (unbounded or acts or helper.widths)


@dataclass(frozen=True, slots=True, eq=False)
class OptionDecl:
    name: str
    type: ExprType
    values: tuple[Const, ...]
    default: Const
    origin: Item
