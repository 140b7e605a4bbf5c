"""A rule's match and its result, as formulas. This is the entry to the encoding.

    def encode(case):
        found = match(case, rule)           # one choice of op instances
        return found, rewrite(case, found)

    for found, result in explore(target, encode):
        answer = solve(found.case, found.fires)
        if answer.model is not None:
            example = realize(found, answer.model)   # a runtime Function

`explore` is in `case`, `solve` in `solving` and `realize` in `examples`. Options and SSA
types are variables of the formula, and `case.assumptions` keeps them legal. An op or an
extern that says nothing of its value is arbitrary, and is named in `case.missing`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import z3

from dslc.model import types
from dslc.model.declarations import Instance, PayloadDecl, Slot
from dslc.model.expressions import Const, Expr, Var, variables
from dslc.model.rules import ROOT_BLOCK, Build, Operand, Pattern, Result, Rule
from dslc.model.structural import COPY, PHI
from dslc.prove import nodes, ssa_types, values
from dslc.prove.case import Case, Infeasible
from dslc.prove.evaluation import Bindings, Panic, evaluate
from dslc.prove.nodes import Node
from dslc.prove.operations import (
    Demand,
    IllTyped,
    invariants,
    operand_slots,
    operate,
    unknown_value,
)
from dslc.prove.slots import ANY, slots_of
from dslc.prove.terms import (
    FALSE,
    TRUE,
    Formula,
    Term,
    all_of,
    any_of,
    decide,
    implies,
    negate,
    select,
)
from dslc.ssa import kinds


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    """Values in the shape of a rule's pattern, as it is written."""

    case: Case
    rule: Rule
    root: Node
    bindings: Bindings  # the rule's variables, and each pattern node by its name
    fires: Formula  # the tests of attributes and the conditions all hold
    panics: list[Panic]  # how those may panic


class Fault(NamedTuple):
    """A way for a rule that fires to go wrong."""

    when: Formula
    text: str
    node: Node | None = None  # the new value that it concerns


@dataclass(eq=False)
class Rewrite:
    root: Node | None = None  # None if the result is ill-typed in this case
    built: list[Node] = field(default_factory=list)  # operands first
    faults: list[Fault] = field(default_factory=list)


def match(case: Case, rule: Rule, merge: bool = False) -> Match:
    """Encode arbitrary values that have the rule's pattern, with its conditions.

    With `merge`, one node stands for all instances of an op that differ only in their
    aux type and in operands written `_`. That saves cases, but `realize` cannot build it.
    """
    matcher = _Matcher(case, merge)
    matcher.choose_instances(rule.pattern, None)
    matcher.rule_out_by_types(rule)
    root = matcher.node(rule.pattern, live=True)
    bindings = matcher.bindings
    bindings[ROOT_BLOCK] = nodes.attribute(case, root, "Block")
    fires, panics = conditions(case, rule, bindings, matcher.tests)
    return Match(case, rule, root, bindings, fires, panics)


def conditions(
    case: Case, rule: Rule, bindings: Bindings, tests: Sequence[tuple[Expr, Term]] = ()
) -> tuple[Formula, list[Panic]]:
    """Return when the rule's conditions hold, and how they may panic.

    Each of `tests` is an attribute's expression, and the term that it must equal.
    """
    passed, panics = [], []
    for expr, actual in tests:
        found = evaluate(case, expr, bindings)
        passed.append(values.equal(case, expr.type, found.value, actual, exact=True))
        panics += found.panics
    for condition in rule.conditions:
        found = evaluate(case, condition.test, bindings, all_of(passed))
        passed.append(found.value)
        panics += found.panics
    return decide(all_of(passed)), panics


class _Matcher:
    def __init__(self, case: Case, merge: bool) -> None:
        self.case = case
        self.merge = merge
        self.slots = slots_of(case.target)
        self.instances: dict[str, list[Instance]] = {}
        self.wanted: defaultdict[str, list[Slot]] = defaultdict(list)  # by variable
        self.bindings: Bindings = {}
        self.tests: list[tuple[Expr, Term]] = []

    def choose_instances(self, pattern: Pattern, wanted: Slot | None) -> None:
        """Settle the widths first: most combinations fail here, before any term is made."""
        op = pattern.op
        fitting = [
            instance
            for instance in op.instances
            if not wanted or self.slots.fits(instance.result, wanted)
        ]
        if not (self.merge and _can_merge(pattern, fitting)):
            fitting = [self.case.choose(fitting)]
        self.instances[pattern.name] = fitting
        operands = operand_slots(op, fitting[0], len(pattern.args))
        for i, (arg, slot) in enumerate(zip(pattern.args, operands, strict=True)):
            needed = wanted if op in (COPY, PHI) else slot
            if needed and needed.kind is kinds.ANY:
                needed = None
            if isinstance(arg, Pattern):
                self.choose_instances(arg, needed)
            elif needed:
                self.wanted[arg.name or f"{pattern.name}.{i}"].append(needed)

    def rule_out_by_types(self, rule: Rule) -> None:
        """Give up early if the first conditions read only types, and are false."""
        parts = list(rule.pattern.walk())
        written = (a for part in parts for a in (part.type, part.auxint, part.aux))
        if not all(isinstance(a, Var | Const) for a in written if a):
            return  # one of those may panic first
        scratch, known = Case(self.case.target, self.case.policy), {}
        for part in parts:
            instances = self.instances[part.name]
            if isinstance(part.type, Var) and part.op.target:
                held = ssa_types.held_by(instances[0].result.kind)
                known[part.type.name] = ssa_types.one_of(held, scratch.bits)
            if isinstance(part.aux, Var) and part.aux.type is types.TYPE:
                known[part.aux.name] = _aux_type(scratch, instances)
        for condition in rule.conditions:
            if not (known and variables(condition.test) <= known.keys()):
                return
            found = evaluate(scratch, condition.test, known)
            if found.panics or scratch.trail:
                return
            if decide(found.value) is FALSE:
                raise Infeasible

    def variable(self, name: str, like: Node | None = None) -> Node:
        if name not in self.bindings:
            wanted = self.wanted[name] or [
                like.slot if like else self.case.choose(self.slots.all)
            ]
            # The richest flags, or the narrower float, can stand for the others.
            slot = max(
                wanted, key=lambda s: (len(s.kind.bases), s.type is types.FLOAT32)
            )
            self.bindings[name] = unknown_value(self.case, name, slot)
        node: Node = self.bindings[name]
        return node

    def node(self, pattern: Pattern, live: bool) -> Node:
        """`live` is false below an operand that a Phi does not take: that never ran."""
        case, op, instances = self.case, pattern.op, self.instances[pattern.name]
        written = list(pattern.args)
        if pattern.rest:
            if op.target is None:
                written.append(Operand(None))  # one more stands for them all
            else:
                case.missing.add(f"`___` in `{op}`")
        taken = case.choose(range(len(written))) if op is PHI else 0
        args: list[Node] = []
        for i, arg in enumerate(written):
            if isinstance(arg, Pattern):
                args.append(self.node(arg, live and (op is not PHI or i == taken)))
            else:
                like = args[0] if op is PHI and args else None
                args.append(self.variable(arg.name or f"{pattern.name}.{i}", like))
        payloads = (
            self.payload(op.auxint, pattern.auxint, instances),
            self.payload(op.aux, pattern.aux, instances),
        )
        node = None
        for instance in instances:
            chosen = TRUE
            if len(instances) > 1 and instance.aux_kind:
                chosen = payloads[1].satisfies(instance.aux_kind.holds)
                args = [
                    (
                        unknown_value(case, "", slot)
                        if node and own == Operand(None)
                        else arg
                    )
                    for arg, own, slot in zip(
                        args, written, instance.operands, strict=True
                    )
                ]
            try:
                made, demands = operate(
                    case, pattern.name, op, instance, args, payloads, taken
                )
            except IllTyped:
                raise Infeasible from None
            for demand in demands:
                if live or demand.of_payloads:
                    case.assume(implies(chosen, demand.formula))
            if node:
                node.stored = values.choose(
                    case, made.slot.type, chosen, made.stored, node.stored
                )
                node.panics = select(chosen, made.panics, node.panics)
            node = node or made
        assert node
        if live:
            case.assume(invariants(case, node))
            for arg_node in args if op is not PHI else args[taken : taken + 1]:
                case.assume(negate(arg_node.panics))
        if pattern.type:
            self.attribute(pattern.type, node.type)
        self.bindings[pattern.name] = node
        return node

    def payload(
        self,
        declared: PayloadDecl | None,
        written: Expr | None,
        instances: list[Instance],
    ) -> Term:
        case = self.case
        if not declared:
            return None
        if declared.type is types.TYPE:
            value = _aux_type(case, instances)
        elif isinstance(written, Const):
            return values.constant(case, written.type, written.value)
        elif isinstance(written, Var) and written.name in self.bindings:
            return self.bindings[written.name]
        else:
            start = len(case.inputs)
            name = written.name if isinstance(written, Var) else ""
            value = values.arbitrary(case, declared.type, name)
            case.payloads += filter(z3.is_bv, case.inputs[start:])
        if written:
            self.attribute(written, value)
        return value

    def attribute(self, written: Expr, actual: Term) -> None:
        if isinstance(written, Var) and written.name not in self.bindings:
            self.bindings[written.name] = actual
        else:
            self.tests.append((written, actual))


def _can_merge(pattern: Pattern, instances: list[Instance]) -> bool:
    if len({i.aux_kind for i in instances} - {None}) != len(instances):
        return False
    fixed = [at for at, arg in enumerate(pattern.args) if arg != Operand(None)]
    shapes = {(i.result, *(i.operands[at] for at in fixed)) for i in instances}
    return len(shapes) == 1 and not pattern.op.variadic


def _aux_type(case: Case, instances: list[Instance]) -> ssa_types.TypeTerm:
    held = (ssa_types.held_by(i.aux_kind or kinds.ANY) for i in instances)
    return ssa_types.one_of([*dict.fromkeys(chain.from_iterable(held))], case.bits)


def rewrite(case: Case, found: Match) -> Rewrite:
    """Encode what the rule makes of the values that it matched."""
    builder = _Builder(case, found)
    try:
        builder.made.root = builder.result(found.rule.result)
    except IllTyped as error:
        builder.made.faults.append(Fault(TRUE, str(error)))
    return builder.made


class _Builder:
    def __init__(self, case: Case, found: Match) -> None:
        self.case = case
        self.found = found
        self.slots = slots_of(case.target)
        self.made = Rewrite()
        self.shared: dict[Build, Node] = {}

    def value(self, expr: Expr) -> Term:
        found = evaluate(self.case, expr, self.found.bindings, self.found.fires)
        for panic in found.panics:
            self.made.faults.append(
                Fault(panic.when, f"the result panics: {panic.cause}")
            )
        return found.value

    def result(self, result: Result) -> Node:
        if not isinstance(result, Build):
            node: Node = self.value(result)
            return node
        if result not in self.shared:
            self.shared[result] = self.build(result)
            self.made.built.append(self.shared[result])
        return self.shared[result]

    def payload(self, declared: PayloadDecl | None, written: Expr | None) -> Term:
        if written:
            return self.value(written)
        return values.zero(self.case, declared.type) if declared else None

    def build(self, build: Build) -> Node:
        case, op, root = self.case, build.op, self.found.root
        args = [self.result(arg) for arg in build.args]
        payloads = self.payload(op.auxint, build.auxint), self.payload(
            op.aux, build.aux
        )
        of = self.value(build.type) if build.type else root.type
        instance = self.instance(build, args, of, payloads[1])
        taken = 0
        if op is PHI:
            same_edges = root.op is PHI and len(root.args) == len(args)
            taken = root.taken if same_edges else case.choose(range(len(args)))
        node, demands = operate(case, f"({op})", op, instance, args, payloads, taken)
        if op.target is None and not op.is_block and node.slot is not ANY:
            kind = self.slots.home(node.slot).kind
            if not case.branch(of.satisfies(kind.holds)):
                raise IllTyped(f"the type of the new `{op}` is not that of its value")
        node.type = of
        if (kept := invariants(case, node)) is not TRUE:
            demands.append(Demand(kept, f"the result breaks an invariant of `{op}`"))
        self.made.faults += (Fault(negate(d.formula), d.fault, node) for d in demands)
        return node

    def instance(self, build: Build, args: list[Node], of: Term, aux: Term) -> Instance:
        """The instance that the operands and the types select."""
        op, fits = build.op, self.slots.fits
        fitting = [
            instance
            for instance in op.instances
            if all(
                fits(arg.slot, slot)
                for arg, slot in zip(
                    args, operand_slots(op, instance, len(args)), strict=True
                )
            )
        ]
        if not fitting:
            given = ", ".join(str(arg.slot.kind) for arg in args)
            raise IllTyped(f"`{op}` cannot take operands of the kinds {given}")

        if self.case.policy.go and len(fitting) == 1:
            return fitting[0]  # Go leaves a new value's type unchecked

        def selected(instance: Instance) -> Formula:
            typed = TRUE if op.is_block else of.satisfies(instance.result.kind.holds)
            slots = operand_slots(op, instance, len(args))
            for arg, slot in zip(args, slots, strict=True):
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
