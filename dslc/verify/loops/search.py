"""Finds constants for which a cycle goes on, and runs the driver on them to be sure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import lru_cache, partial
from itertools import combinations, islice, takewhile
from typing import Any, NamedTuple

from dslc.diagnostics import count
from dslc.errors import DslcError
from dslc.match.index import Ordering, RuleIndex, index_of
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.prove import rewriting, values
from dslc.prove.case import CODE_BITS, Infeasible, explore
from dslc.prove.matching import Match, match
from dslc.prove.nodes import Node, identity
from dslc.prove.symbolic_match import any_fires, match_at, users
from dslc.smt.terms import FALSE, TRUE, Formula, all_of, any_of, negate, number
from dslc.ssa import ops
from dslc.ssa.errors import RewriteLoop
from dslc.ssa.ir import Block, Value, resolve
from dslc.ssa.rewrite.driver import rewrite
from dslc.ssa.ruleset import Rewriter, RuleSet
from dslc.verify.compiled import compiled
from dslc.verify.counterexample.concrete import live_target
from dslc.verify.inputs.examples import Example
from dslc.verify.inputs.search import Goal, InputSearch
from dslc.verify.inputs.term_graph import ROOT
from dslc.verify.loops.cycles import LONGEST, Cycle, CycleStep, Unrolled, cycles_of
from dslc.verify.verdicts import Finding, Outcome

_TRIES = 12
_FIRST_NEW_ID = 1 << 20
_SHOWN_STEPS = 2 * LONGEST
_SHOWN_DEPTH = 6


class _Demand(Enum):
    """What the solver is asked for. Each includes those before it."""

    ROUNDS = auto()  # a few, in which no rule without a condition comes first
    SAME_CONSTANTS = auto()  # those that drift may stop; those that come back cannot
    NO_RIVAL = auto()  # no rule at all comes first


class Loop(NamedTuple):
    rules: tuple[str, ...]  # the texts of those that keep firing
    forms: tuple[str, ...]  # the input, and what each rewrite makes of it
    period: int | None  # after how many rewrites the last form was there before
    options: dict[str, Any]


def search(
    target: TargetModel, rules: PassModel, cycle: Cycle, order: list[Rule], effort: int
) -> list[Finding]:
    """`order` lists the rule of each of the job's subjects."""
    # Go's copies of any size have no model, and rounds of them are slow to encode.
    if not target.scope.dialect.runs_here and any(
        _lacks_a_model(target, rule) for rule in cycle.rules
    ):
        return []
    loops = (
        confirm(target, rules, plan, effort) for plan in cycles_of(rules).unroll(cycle)
    )
    if not (loop := next(filter(None, loops), None)):
        return []
    places = {
        rule.text: order.index(rule) for rule in order[::-1] if rule.text in loop.rules
    }
    # The others only tidy up after the cycle's own rules.
    own = [places[rule.text] for rule in cycle.rules if rule.text in places]
    outcome = _outcome(loop)
    return [
        Finding(at, outcome, tuple(sorted(set(places.values()) - {at})))
        for at in dict.fromkeys(own or places.values())
    ]


@lru_cache(maxsize=256)
def _lacks_a_model(target: TargetModel, rule: Rule) -> bool:
    cases = explore(target, partial(match, rule=rule, merge=True))
    return any(found.case.missing for found in islice(cases, 1))


def _outcome(loop: Loop) -> Outcome:
    reason = "the pass never finishes this input"
    if loop.period:
        reason += f": a form comes back after {count(loop.period, 'rewrite')}"
    lines = [
        ("with", f"config.{name} = {value}") for name, value in loop.options.items()
    ]
    lines += [("input", loop.forms[0]), *(("then", form) for form in loop.forms[1:])]
    # Any rule of the pass may end the loop, so it is sought afresh each time.
    return Outcome("loop", reason, tuple(lines), cacheable=False)


def confirm(
    target: TargetModel, rules: PassModel, plan: Unrolled, effort: int
) -> Loop | None:
    rule_set, first = compiled(live_target(target), rules).rule_set, plan.cycle.rules[0]
    # Each demand is costlier than the last, and is made only if that one could be met.
    for demand in _Demand:
        encode, met = partial(_encode, index_of(rules), plan, demand), False
        for example in InputSearch(target, effort, first, encode, _TRIES).search(
            plan.graph
        ):
            if loop := run_driver(example, rule_set):
                return loop
            met = True
        if not met:
            break
    return None


def _encode(index: RuleIndex, plan: Unrolled, demand: _Demand, whole: Match) -> Goal:
    replay = _Replay(index, plan, demand is _Demand.NO_RIVAL, whole)
    starts = [replay.fire(step) for step in plan.steps][:: len(plan.cycle.rules)]
    replay.restore()
    again = any_of(_same_payloads(old, new) for old, new in combinations(starts, 2))
    return Goal(
        all_of([*replay.tests, TRUE if demand is _Demand.ROUNDS else again]), (again,)
    )


class _Replay:
    """Does to symbolic values what the driver would."""

    def __init__(
        self, index: RuleIndex, plan: Unrolled, thorough: bool, whole: Match
    ) -> None:
        self.index, self.case = index, whole.case
        self.thorough = thorough
        self.top = whole.root
        self.nodes = {ROOT: whole.root}
        self.tests: list[Formula] = []
        self.settled: set[Node] = set()
        # The input's uses, and how many of them the input itself shows.
        self.given = {n: (n.attributes["Uses"], k) for n, k in users(self.top).items()}
        self.block = self.top.attributes["Block"]
        self.reads_ids = any(rule.uses("ID") for rule in plan.cycle.rules)
        for node in self.given if self.reads_ids else ():
            self.case.assume(identity(self.case, node) < _FIRST_NEW_ID)

    def fire(self, step: CycleStep) -> Match:
        case, node = self.case, self.nodes[step.cell]
        self.count_uses()
        found = match_at(case, step.ordering, node)
        if not found:
            raise Infeasible
        self.tests.append(found.fires)
        self.tests += self.none_comes_first(step.ordering, found)
        if any(test is FALSE for test in self.tests):
            raise Infeasible
        made = rewriting.rewrite(case, found)
        if not made.root:
            raise Infeasible
        self.nodes.update(zip(step.built, made.builds, strict=True))
        for new in made.builds:
            new.attributes["Block"] = self.block
            if self.reads_ids:
                fresh = number(_FIRST_NEW_ID + case.nodes.index(new), CODE_BITS)
                new.attributes["ID"] = (
                    node.attributes["ID"] if new is made.root else fresh
                )
        for user in self.top.walk():
            if node in user.args:
                user.args = tuple(made.root if a is node else a for a in user.args)
        self.top = made.root if node is self.top else self.top
        return found

    def none_comes_first(self, ordering: Ordering, found: Match) -> Iterator[Formula]:
        every = self.index.orderings(ordering.pattern.op)
        earlier = takewhile(lambda each: each is not ordering, every)
        yield self.none_fires(earlier, found.root)
        for part in list(ordering.pattern.walk())[1:]:
            if (operand := found.bindings[part.name]) not in self.settled:
                self.settled.add(operand)
                yield self.none_fires(self.index.orderings(part.op), operand)

    def none_fires(self, orderings: Iterable[Ordering], node: Node) -> Formula:
        rivals = (o for o in orderings if self.thorough or not o.rule.conditions)
        return negate(any_fires(self.case, rivals, node))

    def count_uses(self) -> None:
        for node, now in users(self.top).items():
            if node in self.given:
                uses, shown = self.given[node]
                node.attributes["Uses"] = uses if now == shown else uses + (now - shown)
            else:
                node.attributes["Uses"] = number(now, CODE_BITS)

    def restore(self) -> None:
        for node, (uses, _) in self.given.items():
            node.attributes["Uses"] = uses


def _same_payloads(first: Match, second: Match) -> Formula:
    """Whether two firings of one rule meet the same constants."""
    names = [part.name for part in first.rule.pattern.walk()][1:]
    sides = ([m.root, *(m.bindings[name] for name in names)] for m in (first, second))
    pairs = zip(*sides, strict=True)
    return all_of(values.same_payloads(first.case, *pair) for pair in pairs)


def run_driver(example: Example, rules: RuleSet) -> Loop | None:
    """Return the loop, if the example is well-formed and the driver gives up on it."""
    forms = [_form(example.root)]

    def watch(rewriter: Rewriter, node: Any, config: Any) -> str | None:
        fired = rewriter(node, config)
        if fired and len(forms) <= _SHOWN_STEPS and forms[-1] not in forms[:-1]:
            forms.append(_form(example.root))
        return fired

    try:
        example.target.check(example.function)
        rewrite(example.function, rules.wrapped(watch), example.target.config)
    except RewriteLoop as error:
        period = len(forms) - 1 - forms.index(forms[-1])
        shown = tuple(forms if period else forms[: LONGEST + 1])
        return Loop(error.rules, shown, period or None, dict(example.target.options))
    except DslcError:
        pass
    return None


def _form(node: Value | Block, depth: int = _SHOWN_DEPTH) -> str:
    """Write a value and its operands as a pattern would."""
    node = resolve(node) if isinstance(node, Value) else node
    op = node.op
    if op is ops.Arg:
        return "xyzwpqrs"[node.auxint] if node.auxint < 8 else f"x{node.auxint}"
    if op is ops.InitMem:
        return "mem"
    if node.args and not depth:
        return f"({op} ...)"
    parts = [op.name]
    parts += [f"[{op.auxint.format(node.auxint)}]"] if op.auxint else []
    parts += [f"{{{op.aux.format(node.aux)}}}"] if op.aux and node.aux else []
    parts += (_form(arg, depth - 1) for arg in node.args)
    return f"({' '.join(parts)})"
