"""Finds real functions on which a formula about symbolic values holds.

A proof knows only what a property ensures, but a real input must make the facts say
so. Here a property is unfolded into its facts. Where one asks about an open value, the
pattern of each fact is tried in that place.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, cycle
from random import Random
from typing import NamedTuple, TypeVar, cast

import z3

from dslc.model.declarations import Helper, Instance, OpDecl
from dslc.model.expressions import Var
from dslc.model.rules import Operand, Pattern, Rule
from dslc.model.targets import TargetModel
from dslc.prove import matching
from dslc.prove.case import CODE_BITS, FEW_WIDTHS, Case, TooManyCases, explore
from dslc.prove.matching import Match
from dslc.prove.nodes import Node
from dslc.prove.operations import operand_slots
from dslc.prove.symbolic_match import users
from dslc.smt.floats import Float
from dslc.smt.memory import Unknown
from dslc.smt.solver import Budget, Model
from dslc.smt.tactics.sampling import sample
from dslc.smt.terms import TRUE, Formula, Term, all_of, equals, negate, number, resize
from dslc.verify.counterexample.externs import corrections
from dslc.verify.counterexample.minimize import usual_choices
from dslc.verify.inputs.examples import Example, realize
from dslc.verify.inputs.term_graph import TermGraph, name_of
from dslc.verify.inputs.unfolding import Unfolding, facts_of

T = TypeVar("T")

_EACH_CHECK, _ALL_CHECKS = 400_000, 6_000_000
_CASES_BEFORE_FILLING = 2
_SAMPLES = 50
_MOST_MODELS = 4  # for one shape, while externs disagree with them
_MOST_FILLINGS, _LIKELIEST = 4, 4
_HIGHEST_ADDRESS = 4096
_PAYLOADS = 5, 3, 12, 7, 24, 10


class Goal(NamedTuple):
    holds: Formula
    soft: tuple[Formula, ...] = ()  # soft constraints, in order of priority


Encode = Callable[[Match], Goal]


class _Posed(NamedTuple):
    found: Match
    goal: Goal
    # The open values whose op matters, each with the properties that are asked of it.
    asked: dict[Node, list[Helper]]


class _OutOfTries(Exception):
    pass


@dataclass(eq=False)
class _GuidedCase(Case):
    """Keeps to the op instances that showed promise before a value was filled in."""

    instances: list[Instance] = field(default_factory=list)
    unfolding: Unfolding | None = None

    def exact_answer(self, helper: Helper, node: Node) -> Term:
        return self.unfolding and self.unfolding.answer(helper, node)

    def choose(self, options: Sequence[T]) -> T:
        if self.instances and any(each is self.instances[0] for each in options):
            return cast(T, self.instances.pop(0))
        return super().choose(options)


class _Draft(NamedTuple):
    graph: TermGraph
    arguments: frozenset[str] = frozenset()  # the open values that will stay open
    instances: tuple[Instance, ...] = ()


class InputSearch:
    def __init__(
        self, target: TargetModel, effort: int, like: Rule, encode: Encode, tries: int
    ) -> None:
        """`tries` limits how many inputs are encoded."""
        self.target, self.effort, self.like, self.encode = target, effort, like, encode
        self.tries = tries * effort
        self.budget = Budget(_ALL_CHECKS * effort)
        self.asked_anything = False

    def search(self, graph: TermGraph) -> Iterator[Example]:
        """Yield inputs that have the graph's shape."""
        with suppress(_OutOfTries):
            yield from self._exact(_Draft(graph))
            if self.asked_anything:
                yield from self._fill(_Draft(graph), _MOST_FILLINGS)

    def _exact(self, draft: _Draft) -> Iterator[Example]:
        """Make every open value an argument of the function."""
        for posed, solver in self._cases(draft, exact=True):
            for _ in range(_MOST_MODELS):
                if (model := self._best_model(solver, posed)) is None:
                    break
                example = realize(posed.found, model)
                if not (answers := list(corrections(posed.found.case, model, example))):
                    yield example
                    break
                solver.add(all_of(answers))

    def _fill(self, draft: _Draft, fillings: int) -> Iterator[Example]:
        """Decide one more open value, unless no answer of its properties would help."""
        graph, arguments, _ = draft
        for posed, solver in self._cases(draft, exact=False):
            undecided = [node for node in posed.asked if node.name not in arguments]
            if undecided and not self.budget.ask(solver, _EACH_CHECK).impossible:
                break
        else:
            return
        node = undecided[0]
        draft = draft._replace(instances=draft.instances or _instances(posed.found))
        cell = next(c for c in range(len(graph.cells)) if name_of(c) == node.name)
        fuller = (graph.narrowed(each, cell) for each in self._fillings(posed, node))
        filled = [draft._replace(graph=each) for each, _ in filter(None, fuller)]
        # The likeliest fillings come first, alone and then with others.
        for each in filled[:_LIKELIEST]:
            yield from self._exact(each)
        if len(undecided) > 1:
            left_open = draft._replace(arguments=arguments | {node.name})
            yield from self._fill(left_open, fillings)
        for each in filled[:_LIKELIEST] if fillings > 1 else ():
            yield from self._fill(each, fillings - 1)
        for each in filled[_LIKELIEST:]:
            yield from self._exact(each)

    def _cases(self, draft: _Draft, exact: bool) -> Iterator[tuple[_Posed, z3.Solver]]:
        """Unless `exact`, properties may say anything of a value that is still undecided."""
        whole, tried = draft.graph.as_rule(self.like), count()

        def pose(start: Case) -> _Posed:
            case = _GuidedCase(self.target, start.trail, effort=self.effort)
            case.instances += draft.instances
            case.any_width = case.any_width[:FEW_WIDTHS]
            unfolding = Unfolding(case, None if exact else draft.arguments)
            found = matching.match(case, whole)
            if exact and self.asked_anything and next(tried) >= _CASES_BEFORE_FILLING:
                raise TooManyCases
            self.tries -= 1
            if self.tries < 0 or self.budget.left <= 0:
                raise _OutOfTries
            try:
                case.unfolding = unfolding
                return _pose(found, self.encode, unfolding)
            finally:
                self.asked_anything |= bool(unfolding.asked)

        with suppress(TooManyCases):
            for posed in explore(self.target, pose, self.effort):
                solver = z3.SimpleSolver()
                solver.add(all_of([*posed.found.case.assumptions, posed.goal.holds]))
                yield posed, solver

    def _best_model(self, solver: z3.Solver, posed: _Posed) -> Model | None:
        """Return a model that meets as many soft constraints as possible, in order of priority."""
        case = posed.found.case
        whole = all_of(solver.assertions())
        # Only bigints have limits, and the solver is slow to find a model of those.
        if case.limits and (guessed := sample(case, whole, _SAMPLES)) is not None:
            return guessed
        wanted = *posed.goal.soft, *usual_choices(case), *_variety(case)
        soft = [each for each in wanted if each is not TRUE]
        while (answer := self.budget.ask(solver, _EACH_CHECK, *soft)).impossible:
            if not (core := {each.get_id() for each in solver.unsat_core()}):
                return None
            weakest = next(each for each in reversed(soft) if each.get_id() in core)
            soft = [each for each in soft if each is not weakest]
        if answer.decided:
            return answer.model
        if (sampled := sample(case, whole, _SAMPLES)) is not None:
            return sampled
        return self.budget.check(whole, _EACH_CHECK).model

    def _fillings(self, posed: _Posed, node: Node) -> list[Pattern]:
        patterns = [
            fact.pattern
            for helper in posed.asked.get(node, ())
            for facts in facts_of(self.target, helper).by_root.values()
            for fact in facts
        ]
        patterns.sort(key=_unlikeliness)
        if "Op" in node.attributes:
            ops = self.target.scope.ops
            named = (ops[name] for name in posed.found.case.codes if name in ops)
            patterns[:0] = map(_bare, named)
        fitting = (p for p in patterns if _may_stand_for(p.op, node))
        found = list({_outline(pattern): pattern for pattern in fitting}.values())
        # A constant can say anything, but an earlier rule often folds it.
        constants = [pattern for pattern in found[1:] if not pattern.args][:1]
        return [*found[:1], *constants, *(p for p in found[1:] if p not in constants)]


def _variety(case: Case) -> Iterator[Formula]:
    """Prefer low addresses, and numbers that differ: zeros hide many a fault."""
    yield from (z3.ULT(address, _HIGHEST_ADDRESS) for address in case.addresses)
    for payload, value in zip(case.payloads, cycle(_PAYLOADS)):
        yield equals(payload, number(value, payload.size()))
    random = Random(0)
    for held in (node.stored for node in case.nodes if not node.op):
        parts = [held.bits] if isinstance(held, Float) else [held]
        if isinstance(held, Unknown):
            parts = [read.data for read in held.reads]
        for bits in filter(z3.is_bv, parts):
            yield equals(bits, number(random.getrandbits(bits.size()), bits.size()))


def _unlikeliness(pattern: Pattern) -> tuple[bool, bool, int]:
    """A payload that the solver may choose can make a fact say most things."""
    parts = list(pattern.walk())
    chosen = any(isinstance(part.auxint, Var) for part in parts)
    return not chosen, not pattern.args, len(parts)


def _outline(part: Pattern | Operand) -> object:
    return (part.op, *map(_outline, part.args)) if isinstance(part, Pattern) else None


def _bare(op: OpDecl) -> Pattern:
    operands = (Operand(None),) * len(op.instances[0].operands)
    return Pattern(op, "", None, None, None, operands)


def _may_stand_for(op: OpDecl, node: Node) -> bool:
    return any(node.slot.kind.accepts(each.result.kind) for each in op.instances)


def _instances(found: Match) -> tuple[Instance, ...]:
    """Of the ops that have several, in the order that they are chosen."""
    parts = (p for p in found.rule.pattern.walk() if len(p.op.instances) > 1)
    nodes = (found.bindings[part.name] for part in parts)
    return tuple(node.instance for node in nodes)


def _pose(found: Match, encode: Encode, unfolding: Unfolding) -> _Posed:
    case = found.case
    counts = users(found.root)
    block = found.root.attributes["Block"]
    spare = {}
    for node, shown in counts.items():
        node.attributes["Block"] = block
        node.attributes["Uses"] = uses = number(shown, CODE_BITS)
        if node is not found.root:
            spare[node] = case.bits(2, "spare")
            node.attributes["Uses"] = uses + resize(spare[node], CODE_BITS)
    typed = list(_well_typed(counts))
    goal = encode(found)
    for node in counts:
        if not node.op and "Op" in node.attributes:
            unfolding.asked.setdefault(node, [])
            if unfolding.is_argument(node):
                case.assume(equals(node.attributes["Op"], case.code("Arg")))
    _keep_apart(case)
    soft = *goal.soft, *typed, *(extra == 0 for extra in spare.values())
    return _Posed(found, Goal(goal.holds, soft), unfolding.asked)


def _well_typed(nodes: Iterable[Node]) -> Iterator[Formula]:
    """A proof lets an op read a register of any type, but the checker may not."""
    for node in nodes:
        if node.op and node.instance:
            slots = operand_slots(node.op, node.instance, len(node.args))
            for arg, slot in zip(node.args, slots, strict=True):
                yield arg.type.satisfies(slot.kind.holds)


def _keep_apart(case: Case) -> None:
    """Only open values may turn out to be one value."""
    real = [n for n in case.nodes if "ID" in n.attributes]
    for i, node in enumerate(real):
        for other in real[:i]:
            mine, theirs = node.attributes["ID"], other.attributes["ID"]
            if (node.op or other.op) and mine is not theirs:
                case.assume(negate(equals(mine, theirs)))
