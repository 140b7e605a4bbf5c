"""Encodes what a rule builds from the values that it matched."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from dslc.model.declarations import Instance, PayloadDecl, Slot
from dslc.model.expressions import Const, Expr
from dslc.model.generics import instance_at, type_at, widths_in
from dslc.model.rules import Build, Result
from dslc.model.structural import PHI
from dslc.model.types import GenericInt, ListType
from dslc.prove import values
from dslc.prove.case import Case
from dslc.prove.evaluation import evaluate
from dslc.prove.matching import Match
from dslc.prove.nodes import NOW, Moment, Node, reload
from dslc.prove.operations import Demand, IllTyped, invariants, operand_slots, operate
from dslc.prove.slots import ANY, slots_of
from dslc.smt.ssa_types import TypeTerm
from dslc.smt.terms import FALSE, TRUE, Formula, Term, all_of, any_of, negate
from dslc.ssa.kinds import Kind
from dslc.ssa.types import WIDTHS, Type


class Violation(NamedTuple):
    """A condition under which a rule that fires goes wrong."""

    when: Formula
    text: str
    node: Node | None = None  # the new value that it concerns
    # The values that are sure to have run, or None for the whole match. With none, it
    # does harm even in code that never runs.
    after: Collection[Node] | None = ()


@dataclass(eq=False)
class Replacement:
    root: Node | None = None  # None if the result is ill-typed in this case
    faults: list[Violation] = field(default_factory=list)
    builds: dict[Node, Build] = field(default_factory=dict)  # operands first


def rewrite(case: Case, found: Match) -> Replacement:
    """Encode what the rule makes of the values that it matched."""
    builder = _Builder(case, found)
    try:
        builder.made.root = builder.result(found.rule.result)
    except IllTyped as error:
        builder.made.faults.append(Violation(TRUE, str(error)))
    return builder.made


def reached(made: Replacement, node: Node) -> Formula:
    """When a new value runs: no new value below it has panicked."""
    return negate(any_of(n.panics for n in node.walk()[:-1] if n in made.builds))


def anchors_of(found: Match, build: Build) -> list[Node]:
    return [found.bindings[name] for name in build.home.anchors] if build.home else []


def before(found: Match, build: Build) -> list[Node] | None:
    """The matched values that have run by a load's target block. None if all have."""
    anchors = anchors_of(found, build)
    if not anchors or (anchors[0].op and anchors[0].op.gives_memory):
        return None  # it is made in the root's block
    return [node for anchor in anchors for node in anchor.walk()]


class _Builder:
    def __init__(self, case: Case, found: Match) -> None:
        self.case = case
        self.found = found
        self.slots = slots_of(case.target)
        self.made = Replacement()
        self.shared: dict[Build, Node] = {}
        self.moment = NOW  # of the value that is being built

    def value(self, expr: Expr) -> Term:
        found = evaluate(self.case, expr, self.found.bindings, self.found.fires)
        for panic in found.panics:
            self.made.faults.append(
                Violation(panic.when, f"the result panics: {panic.cause}")
            )
        return found.value

    def result(self, result: Result) -> Node:
        if not isinstance(result, Build):
            return self.reused(self.value(result))
        if result not in self.shared:
            self.shared[result] = self.build(result)
            self.made.builds[self.shared[result]] = result
        return self.shared[result]

    def reused(self, node: Node) -> Node:
        if node.moment not in (NOW, self.moment):
            self.case.unsafe.add("an operand of a `Phi`, away from its edge")
        if node.may_be_root:
            self.case.unsafe.add("a result that may use the value that it replaces")
        return node

    def operands(self, build: Build) -> Iterator[Node]:
        for arg in build.args:
            if not isinstance(arg, Build) and isinstance(arg.type, ListType):
                yield from map(self.reused, self.value(arg))
            else:
                yield self.result(arg)

    def payload(self, declared: PayloadDecl | None, written: Expr | None) -> Term:
        if written:
            return self.value(written)
        if not declared or isinstance(declared.type, GenericInt):
            return None
        return values.zero(self.case, declared.type)

    def phi_operands(self, build: Build) -> list[Node]:
        """A new phi has a meaning only beside the one that it replaces."""
        root, outer = self.found.root, self.moment
        beside = root.op is PHI and root.all_args and outer == NOW and not build.home
        if not (beside and len(root.args) == len(build.args)):
            self.case.missing.add("a new `Phi` without the edges of the root")
            raise IllTyped("the new `Phi` has no edges")
        args = []
        for i, arg in enumerate(build.args):
            self.moment = Moment(((root.name, i),), i == root.taken)
            args.append(self.result(arg))
        self.moment = outer
        return args

    def build(self, build: Build) -> Node:
        case, op, root = self.case, build.op, self.found.root
        args = self.phi_operands(build) if op is PHI else [*self.operands(build)]
        if self.found.rule.changes_op_only and op.variadic and op.target:
            args += root.args[len(args) :]
        auxint = self.payload(op.auxint, build.auxint)
        payloads = auxint, self.payload(op.aux, build.aux)
        of = self.value(build.type) if build.type else root.type
        instance = self.instance(build, args, of, payloads[1])
        if op.auxint and auxint is None:  # a zero whose width is known only now
            of_auxint = type_at(op.auxint.type, widths_in(instance))
            payloads = values.zero(case, of_auxint), payloads[1]
        taken = root.taken if op is PHI else 0
        node, demands = operate(
            case, f"({op})", op, instance, args, payloads, taken, is_new=True
        )
        node.moment = self.moment
        passes_on = op.target is None and not op.is_block and node.slot is not ANY
        if passes_on and not case.branch(of.satisfies(node.type.options.__contains__)):
            raise IllTyped(f"the type of the new `{op}` is not that of its value")
        node.type = of
        if (kept := invariants(case, node)) is not TRUE:
            fault = f"the new `{op}` breaks its invariant, `{op.invariant_text}`"
            demands.append(Demand(kept, fault))
        if (
            case.spills
            and isinstance(build.type, Const)
            and build is not self.found.rule.result
        ):
            reload(case, node)
        if case.narrows and build in self.found.rule.root_typed:
            reload(case, node)
        runs, earlier = reached(self.made, node), before(self.found, build)
        for formula, fault, at_compile_time in demands:
            if at_compile_time:
                self.made.faults.append(Violation(negate(formula), fault, node))
            elif node.moment.happened:
                fails = all_of([runs, negate(formula)])
                self.made.faults.append(Violation(fails, fault, node, earlier))
        return node

    def instance(self, build: Build, args: list[Node], of: Term, aux: Term) -> Instance:
        """The instance that the operands and the types select."""
        op = build.op

        def operands(instance: Instance) -> Iterator[tuple[Node, Slot]]:
            return zip(args, operand_slots(op, instance, len(args)), strict=True)

        def fits(instance: Instance) -> bool:
            return all(
                self.slots.fits(arg.slot, slot) for arg, slot in operands(instance)
            )

        def at_widths(instance: Instance) -> Instance:
            pairs = [(slot.kind, arg.type) for arg, slot in operands(instance)]
            widths = _widths(self.case, [*pairs, (instance.result.kind, of)])
            return instance_at(instance, tuple(widths[n] for n in instance.variables))

        fitting = list(filter(fits, op.instances))
        if op.is_generic:
            fitting = list(filter(fits, map(at_widths, fitting)))
        if not fitting:
            given = ", ".join(str(arg.slot.kind) for arg in args)
            raise IllTyped(f"`{op}` cannot take operands of the kinds {given}")

        if self.case.dialect.loose_types and len(fitting) == 1:
            return fitting[0]

        def selected(instance: Instance) -> Formula:
            typed = TRUE if op.is_block else of.satisfies(instance.result.kind.holds)
            for arg, slot in operands(instance):
                if slot.kind.reads_sign():
                    typed = all_of([typed, arg.type.satisfies(slot.kind.suits_sign)])
            if instance.aux_kind:
                return all_of([typed, aux.satisfies(instance.aux_kind.holds)])
            return typed

        guards = {i: guard for i in fitting if (guard := selected(i)) is not FALSE}
        if not self.case.branch(any_of(guards.values())):
            kinds_made = " or ".join(dict.fromkeys(str(i.result.kind) for i in fitting))
            if any(slot.kind.reads_sign() for i in fitting for slot in i.operands):
                raise IllTyped(f"the types in the new `{op}` do not agree")
            raise IllTyped(f"the new `{op}` is {kinds_made}, but gets another type")
        instance = self.case.choose(list(guards))
        self.case.assume(guards[instance])
        return instance


def _widths(case: Case, pairs: list[tuple[Kind, TypeTerm]]) -> dict[str, int]:
    """The width of each variable, from the first type that stands for it."""
    widths: dict[str, int] = {}
    for kind, of in pairs:
        pairs += ((part, of.part(i)) for i, part in enumerate(kind.parts))
        if kind.variable and kind.variable not in widths:
            bits = case.choose(sorted({each.bits for each in of.options}))
            case.assume(of.satisfies(partial(_has_width, bits)))
            widths[kind.variable] = bits if bits in WIDTHS else 1  # then a misfit
    return widths


def _has_width(bits: int, of: Type) -> bool:
    return of.bits == bits
