"""A target's pure ops as functions on arrays, compiled from the prover's own encoding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import Any, TypeAlias

import z3

from dslc.model import types
from dslc.model.declarations import Instance, OpDecl, PayloadDecl, Slot
from dslc.model.generics import instance_at, type_at, widths_in
from dslc.model.targets import TargetModel
from dslc.model.types import EnumType, ExprType, IntType, RecordType
from dslc.prove import nodes, values
from dslc.prove.case import Case, Infeasible
from dslc.prove.evaluation import holds, well_formed
from dslc.prove.operations import IllTyped, operate, unknown_value
from dslc.prove.slots import slots_of
from dslc.smt.terms import FALSE, all_of, negate, variables_in
from dslc.smt.vectors import DIVISIONS, Declined, Evaluation, Program, Vector
from dslc.ssa.ir import Node
from dslc.ssa.types import WIDTHS
from dslc.verify.mends.examples import scalars, width_of

Contents: TypeAlias = tuple[Vector, ...]  # one array for each scalar of a value
_UNFIT = "undefined", "extern", "load", "store", "address"


@dataclass(frozen=True, eq=False)
class Instruction:
    """One instance of an op or a block kind. A block's end gives whether it goes first."""

    op: OpDecl
    operands: tuple[Slot, ...]
    result: Slot
    payloads: tuple[PayloadDecl, ...]  # each named attribute is one
    widths: tuple[int, ...]  # of the scalars of the payloads
    program: Program  # whether it is encodable, whether it is defined, and the result
    places: tuple[tuple[int, int], ...]  # where each variable is among the arguments
    is_free: bool

    def payloads_of(self, node: Node) -> tuple[Any, ...]:
        op = self.op
        auxint = (node.auxint,) * bool(op.auxint)
        if op.aux and op.aux.named:
            return *auxint, *(getattr(node.aux, name) for name in attributes_of(op))
        return auxint + (node.aux,) * bool(op.aux)

    @cached_property
    def is_slow(self) -> bool:
        """Whether it divides, or multiplies two variables."""
        return any(
            step.kind in DIVISIONS
            or (step.kind == z3.Z3_OP_BMUL and all(s.support for s in step.operands))
            for step in self.program.steps
        )

    def run(
        self, payloads: Contents, operands: Sequence[Contents]
    ) -> tuple[Vector, Contents]:
        """Return where it is defined, and what it gives."""
        evaluation = self._start([payloads, *operands])
        defined, *contents = map(evaluation.value, self.program.results[1:])
        return defined, tuple(contents)

    def encodes(self, payloads: Contents) -> Vector:
        return self._start([payloads]).value(self.program.results[0])

    def _start(self, given: Sequence[Contents]) -> Evaluation:
        evaluation, places = Evaluation(), zip(
            self.program.variables, self.places, strict=True
        )
        evaluation.assign(
            {step: given[i][j] for step, (i, j) in places if i < len(given)}
        )
        return evaluation


def attributes_of(op: OpDecl) -> dict[str, ExprType]:
    """The named attributes, without flags that may give poison: no new rule reads or sets one."""
    if not (op.aux and op.aux.named):
        return {}
    assert isinstance(op.aux.type, RecordType)
    optional = dict(op.aux.defaults) if "poisons" in op.attributes else {}
    fields = op.aux.type.fields.items()
    return {n: of for n, of in fields if not (n in optional and of is types.BOOL)}


class InstructionSet:
    def __init__(
        self,
        target: TargetModel,
        options: Mapping[str, Any],
        has_free_constants: bool = False,
    ) -> None:
        self.has_free_constants = has_free_constants
        self.target, self.slots = target, slots_of(target)
        # One for all, so that they agree on codes.
        self.case = Case(target, inlines=True)
        for name, option in target.scope.options.items():
            self.case.options[name] = values.constant(
                self.case, option.type, options[name]
            )
        self.at, self._compiled = cache(self._instances), cache(self._compile)

    def of(self, op: OpDecl) -> list[Instruction]:
        return self.at(op, frozenset())

    def _instances(self, op: OpDecl, widths: frozenset[int]) -> list[Instruction]:
        """Leave out ops that touch memory, or whose meaning is not of bits alone."""
        if (
            not (op.target or op.name in ("If", "First"))
            or op.variadic
            or op.takes_memory
            or op.gives_memory
            or not op.is_pure
            or op.successors not in (None, 2)
            or op.uses(*_UNFIT)
        ):
            return []
        known = sorted(widths.intersection(WIDTHS))
        instances = (
            instance_at(each, chosen) if chosen else each
            for each in op.instances
            for chosen in product(known, repeat=len(each.variables))
        )
        return [found for each in instances if (found := self._compiled(op, each))]

    def _compile(self, op: OpDecl, instance: Instance) -> Instruction | None:
        with suppress(Declined, IllTyped, Infeasible):
            return self._encode(op, instance)
        return None

    def _encode(self, op: OpDecl, instance: Instance) -> Instruction:
        case, widths = self.case, widths_in(instance)
        declared = tuple(
            replace(p, type=type_at(p.type, widths))
            for p in (op.auxint, op.aux)
            if p and not p.named
        ) + tuple(PayloadDecl(*each) for each in attributes_of(op).items())
        if not all(_is_plain(payload.type) for payload in declared):
            raise Declined
        kinds = (slot.kind for slot in (*instance.operands, instance.result))
        if any(kind.parts for kind in kinds) or (op.target and not instance.meaning):
            raise Declined
        slots = tuple(map(self.slots.holder, instance.operands))
        args = [unknown_value(case, "", slot) for slot in slots]
        for arg in args:
            arg.poison = FALSE
        terms = {p.name: values.arbitrary(case, p.type) for p in declared}
        auxint, aux = (terms.get(p.name) if p else None for p in (op.auxint, op.aux))
        if op.aux and op.aux.named:
            assert isinstance(op.aux.type, RecordType)
            aux = tuple(terms.get(name, FALSE) for name in op.aux.type.fields)
        node, demands = operate(case, "", op, instance, args, (auxint, aux))
        legal = [demand.formula for demand in demands if demand.at_compile_time]
        named = {op.aux.name: aux} if op.aux else {}
        legal.append(holds(case, instance.encodes, terms | named))
        given = [scalars(tuple(terms.values())), *(scalars(arg.stored) for arg in args)]
        parts = scalars(node.stored)
        if not all(z3.is_expr(each) for group in (*given, parts) for each in group):
            raise Declined
        places = {
            s.get_id(): (i, j)
            for i, each in enumerate(given)
            for j, s in enumerate(each)
        }
        sound = (
            well_formed(case, slot.type, arg.stored)
            for slot, arg in zip(slots, args, strict=True)
        )
        faults = map(negate, (node.panics, nodes.any_poison(node.poison)))
        defined = all_of([*faults, *sound, *(demand.formula for demand in demands)])
        outputs = [all_of(legal), defined, *parts]
        outputs = list(map(z3.simplify, outputs))
        if z3.is_false(outputs[1]):
            raise Declined  # such as an extension to a narrower type
        program = Program(*outputs)
        if any(v.get_id() not in places for v in program.variables.values()):
            raise Declined  # such as junk above a narrow result
        if any(places[v.get_id()][0] for v in variables_in(outputs[0])):
            raise Declined
        return Instruction(
            op,
            slots,
            node.slot,
            declared,
            tuple(map(width_of, given[0])),
            program,
            tuple(places[variable.get_id()] for variable in program.variables.values()),
            self.has_free_constants and not (slots or op.is_block),
        )

    def numbers(self, of: ExprType, payload: Any) -> tuple[int, ...]:
        """The scalars of a payload, as the runtime holds it."""
        if isinstance(of, RecordType):
            fields = zip(of.fields.values(), payload, strict=True)
            return tuple(n for field in fields for n in self.numbers(*field))
        if of is types.OP:
            return (self.case.code(getattr(payload, "name", payload)).as_long(),)
        return (
            of.members.index(payload) if isinstance(of, EnumType) else int(payload),
        )

    def scalar_widths(self, slot: Slot) -> list[int]:
        return list(map(width_of, scalars(unknown_value(self.case, "", slot).stored)))


def _is_plain(of: ExprType) -> bool:
    if isinstance(of, RecordType):
        return all(map(_is_plain, of.fields.values()))
    is_small = isinstance(of, IntType) and 0 < of.bits <= 64
    return is_small or of in (types.BOOL, types.OP) or isinstance(of, EnumType)


def spelled(of: ExprType, payload: Any) -> str:
    """Write a payload as a rule would."""
    if isinstance(of, RecordType):
        fields = (
            spelled(*field) for field in zip(of.fields.values(), payload, strict=True)
        )
        return f"{of.name}{{{', '.join(fields)}}}"
    if isinstance(of, IntType):
        return str(payload) if abs(payload) < 255 else hex(payload)
    return str(bool(payload)).lower() if of is types.BOOL else str(payload)
