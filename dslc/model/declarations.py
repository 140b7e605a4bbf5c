"""What `.ops` files declare, with every name resolved and every expression typed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dslc.model.expressions import Const, Expr, Var
from dslc.model.types import ExprType
from dslc.ssa.kinds import Kind
from dslc.ssa.types import Type

if TYPE_CHECKING:
    from dslc.syntax.items import Item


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
    # For Go's rules: like `requires`, but these also read the value itself, as `v`.
    invariants: tuple[Expr, ...] = ()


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
    attributes: frozenset[str] = frozenset()  # commutative effect faults carry survives
    asm: str | None = None
    origin: Item | None = None

    @property
    def is_block(self) -> bool:
        return self.successors is not None

    @property
    def commutative(self) -> bool:
        return "commutative" in self.attributes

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
    traits: frozenset[
        str
    ]  # see expressions.traits; also `requires`, and `inspects` for an extern that sees the IR
    origin: Item
    call_depth: int = 1

    def __repr__(self) -> str:
        return self.symbol


@dataclass(frozen=True, slots=True, eq=False)
class OptionDecl:
    name: str
    type: ExprType
    values: tuple[Const, ...]
    default: Const
    origin: Item
