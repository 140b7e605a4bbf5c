"""What the runtime knows of an op, and the structural ops that every target has."""

from __future__ import annotations

from collections.abc import Callable
from threading import Lock
from typing import Any, NamedTuple

from dslc.ssa import kinds, payloads
from dslc.ssa.kinds import ANY, Kind
from dslc.ssa.payloads import Payload


class Signature(NamedTuple):
    """One way to type an op. An op with width variables has several."""

    operands: tuple[Kind, ...]
    result: Kind
    aux: Kind | None = None  # set where the aux is a type that selects the signature

    def operand_kinds(self, count: int) -> tuple[Kind, ...]:
        """Return the kinds of `count` operands: a variadic op's last kind repeats."""
        extra = count - len(self.operands)
        return self.operands[:count] + self.operands[-1:] * extra


class _Numbering:
    """Numbers ops, so that a list can be indexed by them: a dict would be slower."""

    count = 0
    lock = Lock()

    def next(self) -> int:
        with self.lock:
            self.count += 1
            return self.count - 1


NUMBERING = _Numbering()


class Op:
    """An op or a block kind. Each is one object, so `is` compares them."""

    __slots__ = (
        "aux", "auxint", "binary", "carry", "commutative", "effect", "faults", "generic",
        "lazy", "name", "number", "opaque", "optional", "overwrites_carry",
        "overwrites_flags", "pinned", "poisons", "reads_carry", "signatures", "sized",
        "successors", "survives", "untyped", "uses_status", "valid", "variadic",
    )  # fmt: skip

    def __init__(
        self,
        name: str,
        *signatures: Signature,
        auxint: Payload | None = None,
        aux: Payload | None = None,
        valid: Callable[..., bool] | None = None,
        successors: int | None = None,
        variadic: bool = False,
        commutative: bool = False,
        effect: bool = False,
        faults: bool = False,
        carry: bool = False,
        reads_carry: bool = False,
        overwrites_carry: bool = False,
        overwrites_flags: bool = False,
        survives: bool = False,
        sized: bool = False,
        generic: bool = False,
        optional: int = 0,
        lazy: bool = False,
        poisons: bool = False,
    ) -> None:
        self.name = name
        self.number = NUMBERING.next()
        self.signatures = signatures
        self.auxint = auxint
        self.aux = aux
        # valid(auxint, aux, config) is the part of `requires` that reads no operand.
        # It is also given any widths, by their variables.
        self.valid = valid
        self.successors = successors  # None unless this is a block kind
        self.variadic = variadic  # the last operand stands for any number
        self.commutative = commutative
        self.effect = effect
        self.faults = faults
        self.carry = carry  # the second part of the result is the carry bit
        self.reads_carry = reads_carry  # and so is the last operand
        self.overwrites_carry = overwrites_carry
        self.overwrites_flags = overwrites_flags
        self.survives = survives
        self.sized = sized  # the width of an operand alone decides what it means
        self.generic = generic  # it has integers of any width
        self.optional = optional  # how many of its last operands may be left out
        self.lazy = lazy  # a poison operand matters only where its meaning reads it
        self.poisons = poisons  # its meaning speaks of poison
        # Whether a payload may be any Python object.
        self.opaque = bool((auxint and auxint.opaque) or (aux and aux.opaque))
        # Whether more than its operands decides a value's place in its block.
        self.pinned = any(kinds.MEM in each.operands for each in signatures)
        # Whether it may read or write the flags or the carry.
        self.uses_status = (
            carry or reads_carry or overwrites_carry or overwrites_flags
        ) or any(k.has_flags() for s in signatures for k in (*s.operands, s.result))
        # The fast case of `cse`: operands and payloads alone decide which values are equal.
        self.untyped = (
            len(signatures) == 1
            and not (
                variadic
                or effect
                or generic
                or self.opaque
                or signatures[0].result.parts
            )
            and signatures[0].result is not ANY
        )
        # The driver's fast case: two operands, and nothing else to think of.
        self.binary = not (variadic or effect or self.pinned) and any(
            len(each.operands) == 2 for each in signatures
        )

    def __repr__(self) -> str:
        return self.name


def _structural(name: str, *operands: Kind, result: Kind = ANY, **rest: Any) -> Op:
    return Op(name, Signature(operands, result), survives=True, **rest)


def _block(name: str, successors: int, *controls: Kind, survives: bool = True) -> Op:
    signature = Signature(controls, kinds.VOID)
    return Op(name, signature, successors=successors, survives=survives)


Arg = _structural("Arg", auxint=payloads.INT32, aux=payloads.SYM)
InitMem = _structural("InitMem", result=kinds.MEM)
Copy = _structural("Copy", ANY)
Phi = _structural("Phi", ANY, variadic=True)
MakeTuple = _structural("MakeTuple", ANY, variadic=True)
MakeResult = _structural("MakeResult", ANY, variadic=True)
Select0 = _structural("Select0", ANY)
Select1 = _structural("Select1", ANY)
SelectN = _structural("SelectN", ANY, auxint=payloads.INT64)

Phi.pinned = MakeResult.pinned = True
Arg.untyped = True  # the header gives each its width
SELECTORS = frozenset({Select0, Select1, SelectN})

BlockPlain = _block("Plain", 1)
BlockIf = _block("If", 2, kinds.BOOL, survives=False)
BlockFirst = _block("First", 2)
BlockRet = _block("Ret", 0, ANY)
BlockExit = _block("Exit", 0, kinds.MEM)

STRUCTURAL = (
    Arg, InitMem, Copy, Phi, MakeTuple, MakeResult, Select0, Select1, SelectN,
    BlockPlain, BlockIf, BlockFirst, BlockRet, BlockExit,
)  # fmt: skip

# States of a value during a pass; neither is left in a function afterwards.
Forwarded = Op("Forwarded")  # replaced by args[0], which has taken over its uses
Dead = Op("Dead")
