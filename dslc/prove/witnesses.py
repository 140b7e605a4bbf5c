"""Finds real functions on which a formula about symbolic values holds.

A proof knows only what a property ensures, but a real input must make the facts say
so. Here a property is unfolded into its facts. Where one asks about an open value, the
pattern of each fact is tried in that place.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle, islice
from typing import NamedTuple

import z3

from dslc.model.declarations import Helper, OpDecl
from dslc.model.expressions import Var
from dslc.model.rules import Operand, Pattern, Rule
from dslc.model.targets import TargetModel
from dslc.prove import encoding
from dslc.prove.case import CODE_BITS, Case, TooManyCases, explore
from dslc.prove.encoding import Match
from dslc.prove.examples import Example, realize
from dslc.prove.externs import corrections
from dslc.prove.laying import users
from dslc.prove.nodes import Node
from dslc.prove.policy import Policy
from dslc.prove.sampling import sample
from dslc.prove.sketches import Sketch, name_of
from dslc.prove.slots import ANY
from dslc.prove.solver import Budget, Model
from dslc.prove.terms import (
    TRUE,
    Formula,
    all_of,
    equals,
    negate,
    number,
    resize,
)
from dslc.prove.unfolding import Unfolding, facts_of

_EACH_CHECK, _ALL_CHECKS = 400_000, 6_000_000
_MOST_CASES = 24
_SAMPLES = 50
_MOST_MODELS = 4  # for one shape, while externs disagree with them
_MOST_FILLINGS, _FIRST_FILLINGS = 3, 8
_HIGHEST_ADDRESS = 4096
# Payloads that differ, and are no identity, show more of a fault than zeros do.
_PAYLOADS = 5, 3, 12, 7, 24, 10


class Goal(NamedTuple):
    holds: Formula
    wishes: tuple[Formula, ...] = ()  # the strongest first


Encode = Callable[[Match], Goal]


class _Posed(NamedTuple):
    found: Match
    goal: Goal
    # The open values whose op matters, each with the properties that are asked of it.
    asked: dict[Node, list[Helper]]


class Witnesses:
    def __init__(
        self,
        target: TargetModel,
        policy: Policy,
        like: Rule,
        encode: Encode,
        tries: int,
    ) -> None:
        """`tries` limits how many shapes of input are encoded."""
        self.target, self.policy, self.like, self.encode = target, policy, like, encode
        self.tries = tries * policy.effort
        self.budget = Budget(_ALL_CHECKS * policy.effort)
        self.asked_anything = False

    def search(self, sketch: Sketch) -> Iterator[Example]:
        """Yield inputs that have the sketch's shape."""
        return self._search(sketch, frozenset(), _MOST_FILLINGS)

    def _search(
        self, sketch: Sketch, arguments: frozenset[str], fillings: int
    ) -> Iterator[Example]:
        """The open values that `arguments` names stay open."""
        self.asked_anything = False
        for posed, solver in self._cases(sketch, None):
            for _ in range(_MOST_MODELS):
                if (model := self._plainest(solver, posed)) is None:
                    break
                example = realize(posed.found, model)
                if not (lessons := list(corrections(posed.found.case, model, example))):
                    yield example
                    break
                solver.add(all_of(lessons))
        if fillings and self.asked_anything:
            yield from self._fill(sketch, arguments, fillings)

    def _fill(
        self, sketch: Sketch, arguments: frozenset[str], fillings: int
    ) -> Iterator[Example]:
        """Decide one more open value, unless no answer of its properties would help."""
        for posed, solver in self._cases(sketch, arguments):
            node = next((n for n in posed.asked if n.name not in arguments), None)
            if node and not self.budget.ask(solver, _EACH_CHECK).impossible:
                break
        else:
            return
        if len(posed.asked.keys() - {node}) > len(arguments):
            yield from self._fill(sketch, arguments | {node.name}, fillings)
        cell = next(c for c in range(len(sketch.cells)) if name_of(c) == node.name)
        shapes = []
        for pattern in self._fillings(posed, node):
            if (filled := sketch.copy()).narrow(pattern, cell, {}):
                shapes.append(filled)
        # One filling is most often enough, so several of those come before any two.
        for filled in shapes[:_FIRST_FILLINGS]:
            yield from self._search(filled, arguments, 0)
        for filled in shapes[:2] if fillings > 1 else ():
            yield from self._fill(filled, arguments, fillings - 1)
        for filled in shapes[_FIRST_FILLINGS:]:
            yield from self._search(filled, arguments, 0)

    def _cases(
        self, sketch: Sketch, arguments: frozenset[str] | None
    ) -> Iterator[tuple[_Posed, z3.Solver]]:
        """Properties may say anything of an open value, unless it is among `arguments`.

        With None, they all are.
        """
        if self.tries <= 0 or self.budget.left <= 0:
            return
        self.tries -= 1
        whole = sketch.as_rule(self.like)

        def pose(case: Case) -> _Posed:
            unfolding = Unfolding(case, arguments)
            try:
                return _pose(case, whole, self.encode, unfolding)
            finally:
                self.asked_anything |= bool(unfolding.asked)

        with suppress(TooManyCases):
            for posed in islice(explore(self.target, pose, self.policy), _MOST_CASES):
                solver = z3.SimpleSolver()
                solver.add(all_of([*posed.found.case.assumptions, posed.goal.holds]))
                yield posed, solver

    def _plainest(self, solver: z3.Solver, posed: _Posed) -> Model | None:
        """Return a model, which grants each wish that the stronger ones allow."""
        case = posed.found.case
        low = (z3.ULT(address, _HIGHEST_ADDRESS) for address in case.addresses)
        varied = (
            equals(payload, number(value, payload.size()))
            for payload, value in zip(case.payloads, cycle(_PAYLOADS))
        )
        wishes = [
            w
            for w in (*posed.goal.wishes, *case.wishes, *low, *varied)
            if w is not TRUE
        ]
        while (answer := self.budget.ask(solver, _EACH_CHECK, *wishes)).impossible:
            if not (core := {wish.get_id() for wish in solver.unsat_core()}):
                return None
            weakest = next(w for w in reversed(wishes) if w.get_id() in core)
            wishes = [wish for wish in wishes if wish is not weakest]
        if answer.decided:
            return answer.model
        whole = all_of(solver.assertions())
        sampled = sample(whole, case.inputs, _SAMPLES)
        return (
            self.budget.check(whole, _EACH_CHECK).model if sampled is None else sampled
        )

    def _fillings(self, posed: _Posed, node: Node) -> list[Pattern]:
        patterns = [
            fact.pattern
            for helper in posed.asked.get(node, ())
            for facts in facts_of(self.target, helper).by_root.values()
            for fact in facts
        ]
        patterns.sort(key=_dullness)
        if "Op" in node.attributes:
            ops = self.target.scope.ops
            named = (ops[name] for name in posed.found.case.codes if name in ops)
            patterns[:0] = map(_bare, named)
        fitting = (p for p in patterns if _may_stand_for(p.op, node))
        return list({_outline(pattern): pattern for pattern in fitting}.values())


def _dullness(pattern: Pattern) -> tuple[bool, bool, int]:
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


def _pose(case: Case, whole: Rule, encode: Encode, unfolding: Unfolding) -> _Posed:
    case.unfold = unfolding.answer
    found = encoding.match(case, whole)
    counts = users(found.root)
    block = found.root.attributes["Block"]
    spare = {}
    for node, count in counts.items():
        node.attributes["Block"] = block
        node.attributes["Uses"] = uses = number(count, CODE_BITS)
        if node is not found.root:
            spare[node] = case.bits(2, "spare")
            node.attributes["Uses"] = uses + resize(spare[node], CODE_BITS)
    goal = encode(found)
    for node in counts:
        if not node.op and "Op" in node.attributes:
            unfolding.asked.setdefault(node, [])
            if unfolding.is_argument(node):
                case.assume(equals(node.attributes["Op"], case.code("Arg")))
    _keep_apart(case)
    case.wishes[:0] = (extra == 0 for extra in spare.values())
    return _Posed(found, goal, unfolding.asked)


def _keep_apart(case: Case) -> None:
    """Only open values may turn out to be one value."""
    real = [n for n in case.nodes if "ID" in n.attributes and n.slot is not ANY]
    for i, node in enumerate(real):
        for other in real[:i]:
            mine, theirs = node.attributes["ID"], other.attributes["ID"]
            if (node.op or other.op) and mine is not theirs:
                case.assume(negate(equals(mine, theirs)))
