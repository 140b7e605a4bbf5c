"""Encodes arbitrary values that have a rule's pattern, and its conditions on them.

Options and SSA types are variables of the formula, which `case.assumptions` keeps legal.
An op or an extern that says nothing of its value is arbitrary, and is in `case.missing`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import z3

from dslc.model import types
from dslc.model.declarations import Instance, OpDecl, PayloadDecl, Slot, helpers_called
from dslc.model.expressions import (
    Const,
    Construct,
    Expr,
    Field,
    Var,
    variables,
    walk,
)
from dslc.model.generics import instance_at, type_at, widths_in
from dslc.model.rules import ROOT_BLOCK, Operand, Pattern, Rule, dominates
from dslc.model.structural import ALIASES, COPY, MAKE_RESULT, MAKE_TUPLE, PHI
from dslc.prove import nodes, values
from dslc.prove.case import Case, Infeasible
from dslc.prove.evaluation import Bindings, PanicPath, evaluate
from dslc.prove.nodes import NOW, Moment, Node
from dslc.prove.operations import (
    IllTyped,
    holds_memory,
    invariants,
    operand_slots,
    operate,
    unknown_value,
)
from dslc.prove.slots import ANY_TUPLE, slots_of
from dslc.smt import ssa_types
from dslc.smt.terms import (
    FALSE,
    TRUE,
    Formula,
    Term,
    all_of,
    decide,
    implies,
    negate,
    number,
    select,
)
from dslc.ssa import kinds

_LONGEST_LIST = 256


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    """Values in the shape of a rule's pattern, as it is written."""

    case: Case
    rule: Rule
    root: Node
    bindings: Bindings  # the rule's variables, and each pattern node by its name
    fires: Formula  # the tests of attributes and the conditions all hold
    panics: list[PanicPath]  # how those may panic


def match(case: Case, rule: Rule, merge: bool = False) -> Match:
    """Encode arbitrary values that have the rule's pattern, with its conditions.

    With `merge`, one node stands for all instances of an op that differ only in their
    aux type and in operands written `_`. That saves cases, but `realize` cannot build it.
    """
    for width in rule.widths:
        if width.expr not in case.widths:
            allowed = [bits for bits in case.any_width if bits in width.choices]
            case.widths[width.expr] = case.choose(allowed)
    case.lengths = _lengths(rule) if case.dialect.runs_here else case.lengths
    matcher = _Matcher(case, rule, merge and not rule.uses("Args"))
    matcher.choose_instances(rule.pattern, None)
    matcher.rule_out_by_types(rule)
    root = matcher.node(rule.pattern, NOW)
    root.may_be_root = True
    bindings = matcher.bindings
    if not rule.hides_block:
        bindings[ROOT_BLOCK] = nodes.attribute(case, root, "Block")
    fires, panics = conditions(case, rule, bindings, matcher.tests)
    return Match(case, rule, root, bindings, fires, panics)


def conditions(
    case: Case, rule: Rule, bindings: Bindings, tests: Sequence[tuple[Expr, Term]] = ()
) -> tuple[Formula, list[PanicPath]]:
    """Return when the rule's conditions hold, and how they may panic.

    Each of `tests` is an attribute's expression, and the term that it must equal.
    """
    passed, panics = [], []
    is_generic = slots_of(case.target).is_generic
    for expr, actual in tests:
        found = evaluate(case, expr, bindings)
        passed.append(values.equal(case, expr.type, found.value, actual))
        panics += found.panics
    for condition in rule.conditions:
        found = evaluate(case, condition.test, bindings, all_of(passed))
        passed.append(
            decide(found.value) if is_generic and condition.implicit else found.value
        )
        panics += found.panics
        if passed[-1] is FALSE and condition.implicit:
            break  # the widths that later conditions rely on may not agree
    return decide(all_of(passed)), panics


@lru_cache(maxsize=256)
def _lengths(rule: Rule) -> list[int]:
    """The lengths to try for a list: short ones, and those near any number that may matter."""
    instances = (i for part in rule.parts() for i in part.op.instances)
    code = [*rule.expressions()]
    code += (expr for instance in instances for expr in instance.code)
    code += [expr for helper in helpers_called(*code) for expr in helper.code]
    sizes = {len(part.args) for part in rule.parts()}
    for expr in walk(*code):
        if isinstance(expr, Construct) and isinstance(expr.type, types.ListType):
            sizes.add(len(expr.args))
        elif isinstance(expr, Const) and expr.type is types.INT64:
            sizes.add(expr.value)
    near = {n + more for n in sizes if 0 <= n <= _LONGEST_LIST for more in (0, 1)}
    return sorted({*range(5), *near})


@lru_cache(maxsize=256)
def _fields_read(rule: Rule) -> tuple[set[Expr], Counter[Expr]]:
    """The fields that a rule reads, and how often each variable stands apart from one."""
    parts = list(walk(*rule.expressions()))
    fields = [part for part in parts if isinstance(part, Field)]
    alone = Counter(part for part in parts if isinstance(part, Var))
    return set(fields), Counter[Expr](alone) - Counter(part.operand for part in fields)


class _Matcher:
    def __init__(self, case: Case, rule: Rule, merge: bool) -> None:
        self.case = case
        self.spilled = rule.spilled
        self.rule, self.merge = rule, merge
        self.guards = [c.test for c in rule.conditions if c.implicit]
        self.selects = any(_is_selector(part.op) for part in rule.pattern.walk())
        self.unfinished: list[Pattern] = []  # the nodes above the present one
        self.slots = slots_of(case.target)
        self.longest = max(len(part.args) for part in rule.parts())
        self.written: dict[str, list[Pattern | Operand]] = {}  # with `___` spelled out
        self.instances: dict[str, list[Instance]] = {}
        self.wanted: defaultdict[str, list[Slot]] = defaultdict(list)  # by variable
        self.passed_on: set[str | None] = set()  # variables under structural ops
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
        if op.is_generic:
            fitting = [self.at_widths(pattern, fitting[0], wanted)]
        self.instances[pattern.name] = fitting
        extra = int(pattern.rest and op is PHI)  # one more stands for any that it takes
        if pattern.rest and op.optional:
            extra = self.case.choose(
                range(op.required + op.optional + 1 - len(pattern.args))
            )
        elif pattern.rest and op.target:
            # If meanings only pass a list on whole, or compare it, then one that is longer
            # than all that the rule writes stands for any other.
            looks_in = any(part.op.reads_lists for part in self.rule.parts())
            if looks_in or self.rule.uses("Rest"):
                extra = self.case.length()
            else:
                extra = self.case.choose(range(self.longest + 2))
        written = self.written[pattern.name] = [*pattern.args, *[Operand(None)] * extra]
        operands = operand_slots(op, fitting[0], len(written))
        for i, (arg, slot) in enumerate(zip(written, operands, strict=True)):
            needed = wanted if op in (COPY, PHI) else slot
            if needed and needed.kind is kinds.ANY:
                needed = None
            if isinstance(arg, Pattern):
                self.choose_instances(arg, needed)
            elif needed:
                self.wanted[arg.name or f"{pattern.name}.{i}"].append(needed)
            if isinstance(arg, Operand) and not op.target:
                self.passed_on.add(arg.name)

    def at_widths(
        self, pattern: Pattern, instance: Instance, wanted: Slot | None
    ) -> Instance:
        known = {name: self.case.width(width) for name, width in pattern.widths}
        slots = *instance.operands, instance.result
        for written, slot in zip(pattern.op.written, slots, strict=True):
            # A float, in place of an integer, is tried at its own width.
            bits = getattr(slot.type, "bits", 0)
            if bits and isinstance(written, str) and known.get(written, bits) != bits:
                raise Infeasible
        if wanted and type(wanted.type) is types.IntType:
            known.setdefault(instance.result.kind.variable, wanted.type.bits)
        any_width = self.case.any_width
        widths = [
            known.get(name) or self.case.choose(any_width)
            for name in instance.variables
        ]
        instance = instance_at(instance, tuple(widths))
        if wanted and not self.slots.fits(instance.result, wanted):
            raise Infeasible
        return instance

    def unread_flags(self, pattern: Pattern, aux: Term) -> set[int]:
        """The IDs of the named bools that the rule says nothing of, if a proof may skip them."""
        op, whole = pattern.op, pattern.aux
        if self.case.inlines or not (
            self.merge and op.is_generic and op.aux and op.aux.named
        ):
            return set()
        read, alone = _fields_read(self.rule)
        if not self.instances[pattern.name][0].variables or (
            whole and alone[whole] != 1
        ):
            return set()
        return {
            flag.get_id()
            for i, flag in enumerate(aux)
            if z3.is_bool(flag) and not (whole and Field(types.BOOL, whole, i) in read)
        }

    def rule_out_by_types(self, rule: Rule) -> None:
        """Give up early if the first conditions read only types, and are false."""
        parts = list(rule.pattern.walk())
        if not all(isinstance(a, Var | Const) for a in rule.pattern.expressions()):
            return  # one of those may panic first
        scratch, known = Case(self.case.target), {}
        for part in parts:
            instances = self.instances[part.name]
            if isinstance(part.type, Var) and part.op.target:
                known[part.type.name] = nodes.any_type(
                    scratch, instances[0].result.kind
                )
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

    def moment_of(self, name: str | None, below: Moment) -> Moment:
        """A value that dominates every phi above it is the same there as at the root."""
        tests = (dominates(name or "", phi) for phi, _ in below.edges)
        return NOW if all(test in self.guards for test in tests) else below

    def variable(self, name: str, moment: Moment, like: Node | None = None) -> Node:
        node: Node | None = self.bindings.get(name)
        if node and node.moment == moment:
            return node
        anything = [*self.slots.all, *[ANY_TUPLE] * self.selects]
        wanted = self.wanted[name]
        if not wanted and like and nodes.is_integral(like.slot):
            wanted = [like.slot]  # a phi's integers are of one kind
        wanted = wanted or [self.case.choose(anything)]
        # The richest flags, or the narrower float, can stand for the others.
        slot = max(wanted, key=lambda s: (len(s.kind.bases), s.type is types.FLOAT32))
        if self.wanted[name] and name in self.passed_on:
            # Unless they reach a user outside the pattern, which may read more of them.
            richer = (s for s in self.slots.all if slot.kind.name in s.kind.bases)
            slot = self.case.choose([slot, *richer])
        node = unknown_value(self.case, name, slot)
        node.moment = moment
        self.bindings.setdefault(name, node)  # at another moment, it may differ
        return node

    def operands(self, pattern: Pattern, moment: Moment) -> tuple[list[Node], int]:
        """Return the operands, and which of them a phi takes."""
        op, written = pattern.op, self.written[pattern.name]
        taken = self.case.choose(range(len(written))) if op is PHI else 0
        args: list[Node] = []
        self.unfinished.append(pattern)
        for i, arg in enumerate(written):
            below = moment
            if op is PHI:
                edges = (*moment.edges, (pattern.name, i))
                below = Moment(edges, moment.happened and i == taken)
            below = self.moment_of(arg.name, below)
            if isinstance(arg, Pattern):
                args.append(self.node(arg, below))
            else:
                like = args[0] if op is PHI and args else None
                name = arg.name or f"{pattern.name}.{i}"
                args.append(self.variable(name, below, like))
        self.unfinished.pop()
        return args, taken

    def leave_open(self, node: Node) -> None:
        """Let a node have more operands than its pattern names."""
        parent = self.unfinished[-1].op if self.unfinished else None
        node.all_args = False
        if node.op in (MAKE_TUPLE, MAKE_RESULT) and parent and _is_selector(parent):
            if self.case.choose([False, True]):
                if any(map(holds_memory, node.args)):
                    raise Infeasible
                whole = unknown_value(self.case, node.name, ANY_TUPLE)
                node.slot, node.stored, node.type = whole.slot, whole.stored, whole.type
                node.parts = [(number(i, 64), arg) for i, arg in enumerate(node.args)]
        elif node.op is not PHI and node.op and not node.op.target:
            self.case.missing.add(f"`___` in `{node.op}`")

    def node(self, pattern: Pattern, moment: Moment) -> Node:
        case, op, instances = self.case, pattern.op, self.instances[pattern.name]
        args, taken = self.operands(pattern, moment)
        payloads = (
            self.payload(op.auxint, pattern.auxint, instances),
            self.payload(op.aux, pattern.aux, instances),
        )
        node = None
        for instance in instances:
            chosen = TRUE
            if len(instances) > 1 and instance.aux_kind:
                chosen = payloads[1].satisfies(instance.aux_kind.holds)
                for i, slot in enumerate(instance.operands):
                    if node and pattern.args[i] == Operand(None):
                        args[i] = unknown_value(case, "", slot)
            unread = self.unread_flags(pattern, payloads[1])
            try:
                made, demands = operate(
                    case,
                    pattern.name,
                    op,
                    instance,
                    args,
                    payloads,
                    taken,
                    unread=unread,
                )
            except IllTyped:
                raise Infeasible from None
            for demand in demands:
                if demand.at_compile_time:
                    case.assume(implies(chosen, demand.formula))
                elif moment.happened:
                    case.assume_after([node or made], implies(chosen, demand.formula))
            made.accesses = tuple(
                each._replace(when=all_of([chosen, each.when]))
                for each in made.accesses
            )
            if node:
                node.stored = values.choose(
                    case, made.slot.type, chosen, made.stored, node.stored
                )
                node.panics = select(chosen, made.panics, node.panics)
                node.poison = select(chosen, made.poison, node.poison)
                node.accesses += made.accesses
                node.all_args = False
            node = node or made
        assert node
        node.moment = moment
        if pattern.rest:
            self.leave_open(node)
        if moment.happened:
            case.assume(invariants(case, node))
            for arg_node in args if op is not PHI else args[taken : taken + 1]:
                case.assume_after([arg_node], negate(arg_node.panics))
        if case.spills and pattern.name in self.spilled:
            nodes.reload(case, node)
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
        of = type_at(declared.type, widths_in(instances[0]))
        if of is types.TYPE:
            value = _aux_type(case, instances)
        elif isinstance(written, Const):
            return values.constant(case, of, written.value)
        elif isinstance(written, Var) and written.name in self.bindings:
            return self.bindings[written.name]
        else:
            start = len(case.inputs)
            name = written.name if isinstance(written, Var) else ""
            value = values.arbitrary(case, of, name)
            case.payloads += filter(z3.is_bv, case.inputs[start:])
        if written:
            self.attribute(written, value)
        return value

    def attribute(self, written: Expr, actual: Term) -> None:
        if isinstance(written, Var) and written.name not in self.bindings:
            self.bindings[written.name] = actual
        else:
            self.tests.append((written, actual))


def _is_selector(op: OpDecl) -> bool:
    return op in ALIASES and op not in (COPY, MAKE_TUPLE)


def _can_merge(pattern: Pattern, instances: list[Instance]) -> bool:
    if not pattern.op.is_pure or pattern.op.is_generic:
        return False
    if len({i.aux_kind for i in instances} - {None}) != len(instances):
        return False
    fixed = [at for at, arg in enumerate(pattern.args) if arg != Operand(None)]
    shapes = {(i.result, *(i.operands[at] for at in fixed)) for i in instances}
    return len(shapes) == 1 and not pattern.op.variadic


def _aux_type(case: Case, instances: list[Instance]) -> ssa_types.TypeTerm:
    return nodes.any_type(case, *(i.aux_kind or kinds.ANY for i in instances))
