"""Finds sequences of rules whose shapes could repeat for ever. No solver is used.

The driver settles a rule's new values, operands first, and then tries the root again.
So a run that never ends has a rule that fires, a few rules that fire on what it built,
and then the same rule again on one of those values. Each round must make as many of
each op as it uses up, unless it copies an operand; that prunes most sequences.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from functools import cache, lru_cache
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from dslc.model.declarations import OpDecl
from dslc.model.expressions import variables
from dslc.model.rules import Operand, Rule
from dslc.model.targets import PassModel
from dslc.verify.compiled import Way, index_of
from dslc.verify.inputs.term_graph import ROOT, Sketch, builds_of
from dslc.verify.loops.op_counts import Balances, Outlook, add, either

LONGEST = 4
_MOST_STATES = 3000  # of one length, from one rule
_ROUNDS = 3
_FEW = 32  # new rules, which are worth testing one by one
_BEAM = 4

# A value by the step that made it, and its place among that rule's builds.
Site = tuple[int, int]


class Cycle(NamedTuple):
    rules: tuple[Rule, ...]
    sites: tuple[
        Site, ...
    ]  # where the next rule fires; after the last, that is the first


class Step(NamedTuple):
    way: Way
    cell: int
    names: dict[str, int]
    built: list[int]


class Unrolled(NamedTuple):
    """Some rounds of a cycle, and the input that they need."""

    cycle: Cycle
    sketch: Sketch
    steps: tuple[Step, ...]
    idle: int = 0  # how many of the last steps needed nothing more of the input


class _State(NamedTuple):
    sketch: Sketch
    rules: tuple[Rule, ...]
    sites: tuple[Site, ...]
    # The cells that rules have made, in the order that the driver tries them.
    pending: tuple[tuple[int, OpDecl, Site], ...]
    tally: int | None


_Sketched = TypeVar("_Sketched", Unrolled, _State)


class _Move(NamedTuple):
    way: Way
    tally: int | None
    ahead: Outlook  # of the steps that may follow on what it builds


class Cycles:
    def __init__(self, rules: PassModel) -> None:
        self.index = index_of(rules)
        self.balances = Balances(self.index)
        self.moves = cache(self._moves)

    def _moves(self, op: OpDecl, steps: int) -> list[_Move]:
        balances = self.balances
        return [
            _Move(way, balances.tally(way.rule), balances.after(way.rule, steps))
            for way in self.index.ways(op)
        ]

    def through(self, first: Rule, wanted: Set[Rule]) -> Iterator[Cycle]:
        """Yield the cycles that start with `first` and have a rule of `wanted`."""
        empty = _State(Sketch([None]), (), (), ((ROOT, first.pattern.op, (0, 0)),), 0)
        start = _fire(empty, 0, Way(first, first.pattern), self.balances.tally(first))
        states = [start._replace(sites=())] if start else []
        while states:
            closing = (state for state in states if not wanted.isdisjoint(state.rules))
            for cycle in dict.fromkeys(
                chain.from_iterable(map(self._closings, closing))
            ):
                if not _is_repeat(cycle) and self.unroll(cycle):
                    yield cycle
            if len(states[0].rules) == LONGEST:
                return
            alike: dict[Cycle, list[_State]] = {}
            successors = (
                new for state in states for new in self._successors(state, wanted)
            )
            for state in islice(filter(None, successors), _MOST_STATES):
                alike.setdefault(Cycle(state.rules, state.sites), []).append(state)
            states = [state for group in alike.values() for state in _smallest(group)]

    def _closings(self, state: _State) -> Iterator[Cycle]:
        first, fits = state.rules[0], state.sketch.may_match
        for cell, op, site in () if self.balances.debts(state.tally) else state.pending:
            ways = self.index.ways_of(first) if op is first.pattern.op else ()
            if any(fits(way.pattern, cell) for way in ways):
                yield Cycle(state.rules, (*state.sites, site))

    def _successors(self, state: _State, wanted: Set[Rule]) -> Iterator[_State | None]:
        first, balances = state.rules[0], self.balances
        left, goal = LONGEST - len(state.rules) - 1, balances.only(first.pattern.op)
        lacking = wanted.isdisjoint(state.rules)
        later = Outlook()  # for the cells that the driver tries after this one
        for at in reversed(range(len(state.pending))):
            op = state.pending[at][1]
            is_outermost = at == len(state.pending) - 1
            for way, tally, ahead in self.moves(op, left):
                if not goal & (later.builds | ahead.builds):
                    continue
                total = add(state.tally, tally)
                if balances.debts(total) & ~(later.earns | ahead.earns):
                    continue
                if lacking and way.rule not in wanted:
                    rest = either([later, ahead])
                    if not self._leaves_room(wanted, left, total, rest):
                        continue
                # A cycle may start at any of its outermost rules, so one is enough.
                if not (is_outermost and way.rule.match_text < first.match_text):
                    yield _fire(state, at, way, total)
            later = either([later, balances.of_op(op, left)])

    def _leaves_room(
        self, wanted: Set[Rule], steps: int, tally: int | None, rest: Outlook
    ) -> bool:
        """Whether one of `wanted` could be among the last `steps` of a cycle."""
        if not steps or len(wanted) > _FEW:
            return steps > 0
        balances = self.balances
        return any(
            balances.only(rule.pattern.op) & rest.builds
            and not balances.debts(add(tally, balances.tally(rule)))
            & ~(rest.earns if steps > 1 else 0)
            for rule in wanted
        )

    def unroll(self, cycle: Cycle) -> list[Unrolled]:
        """Go round several times, and keep the ways whose last round needs no new input."""
        length = len(cycle.rules)
        plans = [Unrolled(cycle, Sketch([None]), ())]
        for _ in range(length * max(_ROUNDS, LONGEST // length + 1)):
            plans = _smallest(after for plan in plans for after in self._advance(plan))
        return [plan for plan in plans if plan.idle >= length and _is_lean(plan)]

    def _advance(self, plan: Unrolled) -> Iterator[Unrolled]:
        cycle, sketch, steps, idle = plan
        at, cell = len(steps) % len(cycle.rules), ROOT
        if steps:
            maker, place = cycle.sites[at - 1]
            cell = steps[maker - (at or len(cycle.rules))].built[place]
        rule = cycle.rules[at]
        # At the start, the other orderings only mirror the input.
        for way in self.index.ways_of(rule)[: None if steps else 1]:
            if narrowed := sketch.narrowed(way.pattern, cell):
                after, names = narrowed
                run = 0 if after.fixed() > sketch.fixed() else idle + 1
                step = Step(way, cell, names, after.rewrite(rule, cell, names))
                yield Unrolled(cycle, after, (*steps, step), run)


def _smallest(orderings: Iterable[_Sketched]) -> list[_Sketched]:
    """Commutative orderings multiply, so follow those that need the least of the input."""
    return sorted(orderings, key=lambda each: each.sketch.fixed())[:_BEAM]


def _fire(state: _State, at: int, way: Way, tally: int | None) -> _State | None:
    """The cells that are pending before number `at` are left as they are."""
    cell, _, site = state.pending[at]
    if not (narrowed := state.sketch.narrowed(way.pattern, cell)):
        return None
    sketch, names = narrowed
    built = sketch.rewrite(way.rule, cell, names)
    new = (
        (made, build.op, (len(state.rules), i))
        for i, (made, build) in enumerate(zip(built, builds_of(way.rule), strict=True))
    )
    pending = *new, *state.pending[at + 1 :]
    return _State(
        sketch, (*state.rules, way.rule), (*state.sites, site), pending, tally
    )


def _is_repeat(cycle: Cycle) -> bool:
    """Whether it is a shorter cycle, several times over."""
    steps = [
        (rule, at - maker, place)
        for at, (rule, (maker, place)) in enumerate(zip(*cycle, strict=True))
    ]
    return any(steps == steps[n:] + steps[:n] for n in range(1, len(steps)))


def _is_lean(plan: Unrolled) -> bool:
    """A step whose result no later rule looks at only pads a shorter cycle."""
    find = plan.sketch.find
    seen = [
        {find(step.names[name]) for name in _inspected(step.way.rule)}
        for step in plan.steps
    ]
    return all(
        any(
            find(cell) in later
            for cell in (step.cell, *step.built)
            for later in seen[at + 1 :]
        )
        for at, step in enumerate(plan.steps[: len(plan.cycle.rules)])
    )


def _inspected(rule: Rule) -> list[str]:
    """The values whose op, identity or attributes decide whether the rule fires."""
    parts = list(rule.pattern.walk())
    operands = Counter(a.name for p in parts for a in p.args if isinstance(a, Operand))
    tested = variables(*(condition.test for condition in rule.conditions))
    named = [name for name, n in operands.items() if name and (n > 1 or name in tested)]
    return [*named, *(part.name for part in parts)]


cycles_of = lru_cache(maxsize=16)(Cycles)
