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

from dslc.match.index import Ordering, index_of
from dslc.model.declarations import OpDecl
from dslc.model.expressions import variables
from dslc.model.rules import Operand, Rule
from dslc.model.targets import PassModel
from dslc.verify.inputs.term_graph import ROOT, TermGraph, builds_of
from dslc.verify.loops.op_counts import OpCounts, Reach, add, either

LONGEST = 4
_MOST_STATES = 3000  # of one length, from one rule
_ROUNDS = 3
_FEW = 32  # new rules, which are worth testing one by one
_BEAM = 4

# A value by the step that made it, and its place among that rule's builds.
Site = tuple[int, int]


class Cycle(NamedTuple):
    rules: tuple[Rule, ...]
    # Where the next rule fires. After the last rule, that is the first.
    sites: tuple[Site, ...]


class CycleStep(NamedTuple):
    ordering: Ordering
    cell: int
    names: dict[str, int]
    built: list[int]


class Unrolled(NamedTuple):
    """Some rounds of a cycle, and the input that they need."""

    cycle: Cycle
    graph: TermGraph
    steps: tuple[CycleStep, ...]
    idle: int = 0  # how many of the last steps needed nothing more of the input


class _State(NamedTuple):
    graph: TermGraph
    rules: tuple[Rule, ...]
    sites: tuple[Site, ...]
    # The cells that rules have made, in the order that the driver tries them.
    pending: tuple[tuple[int, OpDecl, Site], ...]
    tally: int | None


_WithGraph = TypeVar("_WithGraph", Unrolled, _State)


class _Move(NamedTuple):
    ordering: Ordering
    tally: int | None
    ahead: Reach  # of the steps that may follow on what it builds


class Cycles:
    def __init__(self, rules: PassModel) -> None:
        self.index = index_of(rules)
        self.op_counts = OpCounts(self.index)
        self.moves = cache(self._moves)

    def _moves(self, op: OpDecl, steps: int) -> list[_Move]:
        tally, after = self.op_counts.tally, self.op_counts.after
        return [
            _Move(ordering, tally(ordering.rule), after(ordering.rule, steps))
            for ordering in self.index.orderings(op)
        ]

    def through(self, first: Rule, wanted: Set[Rule]) -> Iterator[Cycle]:
        """Yield the cycles that start with `first` and have a rule of `wanted`."""
        empty = _State(
            TermGraph([None]), (), (), ((ROOT, first.pattern.op, (0, 0)),), 0
        )
        start = _fire(
            empty, 0, Ordering(first, first.pattern), self.op_counts.tally(first)
        )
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
        first, fits = state.rules[0], state.graph.may_match
        if self.op_counts.deficits(state.tally):
            return
        for cell, op, site in state.pending:
            orderings = self.index.orderings_of(first) if op is first.pattern.op else ()
            if any(fits(ordering.pattern, cell) for ordering in orderings):
                yield Cycle(state.rules, (*state.sites, site))

    def _successors(self, state: _State, wanted: Set[Rule]) -> Iterator[_State | None]:
        first, op_counts = state.rules[0], self.op_counts
        left, goal = LONGEST - len(state.rules) - 1, op_counts.only(first.pattern.op)
        lacking = wanted.isdisjoint(state.rules)
        later = Reach()  # for the cells that the driver tries after this one
        for at in reversed(range(len(state.pending))):
            op = state.pending[at][1]
            is_outermost = at == len(state.pending) - 1
            for ordering, tally, ahead in self.moves(op, left):
                if not goal & (later.builds | ahead.builds):
                    continue
                total = add(state.tally, tally)
                if op_counts.deficits(total) & ~(later.adds | ahead.adds):
                    continue
                if lacking and ordering.rule not in wanted:
                    rest = either([later, ahead])
                    if not self._leaves_room(wanted, left, total, rest):
                        continue
                # A cycle may start at any of its outermost rules, so one is enough.
                if not (is_outermost and ordering.rule.match_text < first.match_text):
                    yield _fire(state, at, ordering, total)
            later = either([later, op_counts.of_op(op, left)])

    def _leaves_room(
        self, wanted: Set[Rule], steps: int, tally: int | None, rest: Reach
    ) -> bool:
        """Whether one of `wanted` could be among the last `steps` of a cycle."""
        if not steps or len(wanted) > _FEW:
            return steps > 0
        op_counts = self.op_counts
        return any(
            op_counts.only(rule.pattern.op) & rest.builds
            and not op_counts.deficits(add(tally, op_counts.tally(rule)))
            & ~(rest.adds if steps > 1 else 0)
            for rule in wanted
        )

    def unroll(self, cycle: Cycle) -> list[Unrolled]:
        """Go round several times, and keep the plans whose last round needs no new input."""
        length = len(cycle.rules)
        plans = [Unrolled(cycle, TermGraph([None]), ())]
        for _ in range(length * max(_ROUNDS, LONGEST // length + 1)):
            plans = _smallest(after for plan in plans for after in self._advance(plan))
        return [plan for plan in plans if plan.idle >= length and _is_lean(plan)]

    def _advance(self, plan: Unrolled) -> Iterator[Unrolled]:
        cycle, graph, steps, idle = plan
        at, cell = len(steps) % len(cycle.rules), ROOT
        if steps:
            maker, place = cycle.sites[at - 1]
            cell = steps[maker - (at or len(cycle.rules))].built[place]
        rule = cycle.rules[at]
        # At the start, the other orderings only mirror the input.
        for ordering in self.index.orderings_of(rule)[: None if steps else 1]:
            if narrowed := graph.narrowed(ordering.pattern, cell):
                after, names = narrowed
                run = 0 if after.fixed() > graph.fixed() else idle + 1
                step = CycleStep(
                    ordering, cell, names, after.rewrite(rule, cell, names)
                )
                yield Unrolled(cycle, after, (*steps, step), run)


def _smallest(candidates: Iterable[_WithGraph]) -> list[_WithGraph]:
    """Commutative orderings multiply, so follow those that need the least of the input."""
    return sorted(candidates, key=lambda each: each.graph.fixed())[:_BEAM]


def _fire(
    state: _State, at: int, ordering: Ordering, tally: int | None
) -> _State | None:
    """The cells that are pending before number `at` are left as they are."""
    cell, _, site = state.pending[at]
    if not (narrowed := state.graph.narrowed(ordering.pattern, cell)):
        return None
    graph, names = narrowed
    built = graph.rewrite(ordering.rule, cell, names)
    new = (
        (made, build.op, (len(state.rules), i))
        for i, (made, build) in enumerate(
            zip(built, builds_of(ordering.rule), strict=True)
        )
    )
    pending = *new, *state.pending[at + 1 :]
    return _State(
        graph, (*state.rules, ordering.rule), (*state.sites, site), pending, tally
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
    find = plan.graph.find
    seen = [
        {find(step.names[name]) for name in _inspected(step.ordering.rule)}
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
    tested = variables(*rule.tests())
    named = [name for name, n in operands.items() if name and (n > 1 or name in tested)]
    return [*named, *(part.name for part in parts)]


cycles_of = lru_cache(maxsize=16)(Cycles)
