"""Finds sequences of rules whose shapes could repeat for ever. No solver is used.

The driver settles a rule's new values, operands first, and then tries the root again.
So a run that never ends has a rule that fires, a few rules that fire on what it built,
and then the same rule again on one of those values. Each round must make as many of
each op as it uses up, unless it copies an operand; that prunes most sequences.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, reduce
from operator import or_
from typing import NamedTuple

from dslc.model.declarations import OpDecl
from dslc.model.expressions import Var, variables
from dslc.model.rules import Build, Operand, Pattern, Result, Rule
from dslc.model.targets import PassModel
from dslc.prove.compiled import Way, index_of
from dslc.prove.sketches import ROOT, Sketch

LONGEST = 4
_MOST_STATES = 3000  # for one rule
_ROUNDS = 3
_BEAM = 4  # commutative orderings that are followed at once
_EVERY_OP = -1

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


class _Balance(NamedTuple):
    """Sets of ops, as bit masks."""

    spends: int  # the result has fewer of these than the match
    earns: int
    builds: int
    root: int


class _State(NamedTuple):
    sketch: Sketch
    rules: tuple[Rule, ...]
    sites: tuple[Site, ...]
    pending: tuple[
        tuple[int, Site], ...
    ]  # cells, in the order that the driver tries them
    spent: int
    earned: int


def _union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


class Cycles:
    def __init__(self, rules: PassModel) -> None:
        self.index = index_of(rules)
        self._bits: dict[OpDecl, int] = {}
        self.balance = cache(self._balance)
        self.outlook = cache(self._outlook)
        self.candidates = cache(self._candidates)

    def _bit(self, op: OpDecl) -> int:
        return self._bits.setdefault(op, 1 << len(self._bits))

    def _balance(self, rule: Rule) -> _Balance:
        named = {node.name: node for node in rule.pattern.walk()}
        change: Counter[OpDecl | str | None] = Counter()

        def count(part: Pattern | Operand | Result, sign: int) -> None:
            if isinstance(part, Var | Operand) and part.name in named:
                part = named[part.name]
            if isinstance(part, Pattern | Build):
                change[part.op] += sign
                for arg in part.args:
                    count(arg, sign)
            elif isinstance(part, Var | Operand):
                change[part.name] += sign

        count(rule.pattern, -1)
        count(rule.result, 1)
        ops = {self._bit(op): n for op, n in change.items() if isinstance(op, OpDecl)}
        copies = any(n > 0 for name, n in change.items() if isinstance(name, str))
        return _Balance(
            _union(bit for bit, n in ops.items() if n < 0),
            _EVERY_OP if copies else _union(bit for bit, n in ops.items() if n > 0),
            _union(self._bit(build.op) for build in rule.builds()),
            self._bit(rule.pattern.op),
        )

    def _outlook(self, op: OpDecl, steps: int) -> tuple[int, int]:
        """What rules may earn and build within `steps`, starting on a value of `op`."""
        earns, builds = 0, self._bit(op)
        for rule in self.index.by_root.get(op, ()) if steps else ():
            earns |= self.balance(rule).earns
            for build in rule.builds():
                further = self.outlook(build.op, steps - 1)
                earns, builds = earns | further[0], builds | further[1]
        return earns, builds

    def _candidates(
        self, op: OpDecl, steps: int
    ) -> list[tuple[Way, _Balance, int, int]]:
        """The ways to rewrite `op`, each with what it and `steps` more may earn and build."""
        found = []
        for way in self.index.ways(op):
            balance = self.balance(way.rule)
            further = [self.outlook(build.op, steps) for build in way.rule.builds()]
            earns = balance.earns | _union(each[0] for each in further)
            found.append((way, balance, earns, _union(each[1] for each in further)))
        return found

    def through(self, first: Rule) -> Iterator[Cycle]:
        """Yield the cycles that start with `first`, the shortest first."""
        if not (
            first.builds() and (start := Sketch([None]).narrowed(first.pattern, ROOT))
        ):
            return
        sketch, names = start
        built, balance = sketch.rewrite(first, ROOT, names), self.balance(first)
        pending = tuple((cell, (0, i)) for i, cell in enumerate(built))
        states = [_State(sketch, (first,), (), pending, balance.spends, balance.earns)]
        seen = set()
        for state in states:
            for cycle in self._closings(state):
                if cycle not in seen and not _is_repeat(cycle) and self.unroll(cycle):
                    yield cycle
                seen.add(cycle)
            if len(state.rules) < LONGEST and len(states) < _MOST_STATES:
                states += self._successors(state)

    def _closings(self, state: _State) -> Iterator[Cycle]:
        ways = () if state.spent & ~state.earned else self.index.ways_of(state.rules[0])
        for cell, site in state.pending:
            if any(state.sketch.may_match(way.pattern, cell) for way in ways):
                yield Cycle(state.rules, (*state.sites, site))

    def _successors(self, state: _State) -> Iterator[_State]:
        first, number = state.rules[0], len(state.rules)
        left, goal = LONGEST - number - 1, self.balance(first).root
        may_earn, may_build = state.earned, 0  # counting the cells that come later
        for at in reversed(range(len(state.pending))):
            cell, site = state.pending[at]
            later = state.pending[at + 1 :]
            shape = state.sketch.shape(cell)
            assert shape
            for way, balance, earns, builds in self.candidates(shape.op, left):
                spent = state.spent | balance.spends
                if spent & ~(may_earn | earns) or not goal & (may_build | builds):
                    continue
                # A cycle may start at any of its outermost rules, so one is enough.
                if not later and way.rule.match_text < first.match_text:
                    continue
                if not (narrowed := state.sketch.narrowed(way.pattern, cell)):
                    continue
                sketch, names = narrowed
                built = sketch.rewrite(way.rule, cell, names)
                yield _State(
                    sketch,
                    (*state.rules, way.rule),
                    (*state.sites, site),
                    (*((new, (number, i)) for i, new in enumerate(built)), *later),
                    spent,
                    state.earned | balance.earns,
                )
            further = self.outlook(shape.op, left)
            may_earn, may_build = may_earn | further[0], may_build | further[1]

    def unroll(self, cycle: Cycle) -> list[Unrolled]:
        """Go round several times, and keep the ways whose last round needs no new input."""
        length = len(cycle.rules)
        plans = [Unrolled(cycle, Sketch([None]), ())]
        for _ in range(length * max(_ROUNDS, LONGEST // length + 1)):
            plans = [after for plan in plans for after in self._advance(plan)]
            plans = sorted(plans, key=lambda plan: plan.sketch.fixed())[:_BEAM]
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
