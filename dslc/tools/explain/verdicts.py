"""Follows a value through the passes, and judges each rule that could apply to it.

A value is judged at the very moment when the driver offers it to a pass, so its operands
and their use counts are those that the rules see.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from dslc.errors import DslcError
from dslc.match.reference import attempts
from dslc.model.rules import Rule
from dslc.project.live import LiveTarget
from dslc.ssa.ir import Block, Function, Value
from dslc.ssa.ops import Dead, Forwarded
from dslc.ssa.ruleset import Rewriter
from dslc.ssa.target import Pass
from dslc.ssa.text.printer import format_node
from dslc.tools.explain.misses import distance, reason
from dslc.tools.pipeline import Pipeline

Node = Value | Block
_MAX_VISITS = 64  # in one pass; more is a loop


class Outcome(NamedTuple):
    rule: Rule
    verdict: Literal["fires", "beaten", "misses"]
    reason: str = ""


class Visit(NamedTuple):
    """A pass's rules meet the value."""

    pass_name: str
    before: str  # the value's line
    outcomes: tuple[Outcome, ...]  # the winner, those that it beat, then the nearest
    after: tuple[str, ...] = ()  # if a rule fired: the new values' lines, and its own


class Story(NamedTuple):
    start: str | None  # the value's line in the input; None if a rule made it
    visits: list[Visit]
    end: str


class Judge:
    """Runs a pipeline, and can say at each stop what the reference matcher makes of it."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        model, target = pipeline.analysis.ops(pipeline.config), pipeline.target
        live = LiveTarget(model, target.definition)
        self._evaluate = partial(live.evaluate, config=target.config)
        self._rewritten: dict[tuple[Node, str], str] = {}
        self._by_root: dict[Pass, dict[tuple[str, bool], list[Rule]]] = {}

    def candidates(self, step: Pass, node: Node) -> Sequence[Rule]:
        if step not in self._by_root:
            roots = self._by_root[step] = {}
            for rule in self.pipeline.rules(step).values():
                op = rule.pattern.op
                roots.setdefault((op.name, op.is_block), []).append(rule)
        return self._by_root[step].get((node.op.name, isinstance(node, Block)), ())

    def outcomes(self, step: Pass, node: Node) -> list[Outcome]:
        """Judge `node` as it now is."""
        matches: list[Outcome] = []
        misses = []
        for rule in self.candidates(step, node):
            try:
                tried = []
                for attempt in attempts(rule, node, self._evaluate):
                    if attempt.failed is None:
                        break
                    tried.append(attempt)
                else:
                    misses.append(min(tried, key=distance))
                    continue
            except Exception as error:  # the rewriter raises it too, if it gets so far
                why = f"testing it raises {type(error).__name__}: {error}"
                matches.append(Outcome(rule, "misses", why))
                continue
            if winner := next((m.rule for m in matches if m.verdict == "fires"), None):
                why = f"it matches, but {winner.place} comes first"
                matches.append(Outcome(rule, "beaten", why))
            else:
                matches.insert(0, Outcome(rule, "fires"))
        return matches + [
            Outcome(miss.rule, "misses", reason(miss, self._evaluate, self._history))
            for miss in sorted(misses, key=distance)
        ]

    def wrong_root(self, rules: Sequence[Rule], node: Node) -> Outcome:
        """Judge rules for other ops. One for an op that `node` has had says the most."""
        had = (rule for rule in rules if self._history(node, rule.pattern.op.name))
        miss = next(attempts(next(had, rules[0]), node, self._evaluate))
        return Outcome(miss.rule, "misses", reason(miss, self._evaluate, self._history))

    def intercept(
        self,
        step: Pass,
        meet: Callable[[Pass, Node, Callable[[], str | None]], str | None],
    ) -> Pass:
        """Return the pass with `meet` around each call of a rewriter."""

        def rewrite(rewriter: Rewriter, node: Node, config: Any) -> str | None:
            op = node.op
            fired = meet(step, node, partial(rewriter, node, config))
            if fired and node.op is not op:
                self._rewritten[node, op.name] = self.pipeline.place(step, fired)
            return fired

        return step.target.bind(step.rules.wrapped(rewrite))

    def _history(self, node: Node, op: str) -> str | None:
        return self._rewritten.get((node, op))


def follow(
    pipeline: Pipeline, func: Function, name: str, asked: Collection[Rule] = ()
) -> Story:
    """Rewrite `func`, and tell what happens to the value or block `name`.

    The rules in `asked` get an outcome even if their pass never tries them on it.
    """
    return _Follower(pipeline, func, name, asked).run()


class _Follower:
    def __init__(
        self, pipeline: Pipeline, func: Function, name: str, asked: Collection[Rule]
    ) -> None:
        self.judge, self.func, self.name, self.asked = (
            Judge(pipeline),
            func,
            name,
            asked,
        )
        self.node = self._find()
        self.visits: list[Visit] = []  # of the pass that is running
        self.ops: set[str] = set()  # those that the node had in them
        self.fate = ""

    def run(self) -> Story:
        pipeline, name = self.judge.pipeline, self.name
        start = self._line(self.node) if self.node else None
        told: dict[Visit, None] = {}  # a pass that runs again often says the same
        end = ""
        for step in pipeline.steps:
            title = step.name if isinstance(step, Pass) else step
            self.visits, self.ops = [], set()
            try:
                running = (
                    self.judge.intercept(step, self._meet)
                    if isinstance(step, Pass)
                    else step
                )
                pipeline.target.optimize(self.func, [running])
            except DslcError as error:
                end = f"Pass `{title}` fails: {error}"
            present = self._find()
            self.node = self.node or present
            if present and isinstance(step, Pass):
                self.visits += self._untried(step, present)
            told |= dict.fromkeys(self.visits)
            if self.node and not present:
                end = end or self._fate(self.node, title)
            if end:
                break
        if not self.node:
            raise DslcError(
                end or f"{self.func.name} has no {name}, and no rule makes one"
            )
        return Story(start, list(told), end or f"It ends as {self._line(self.node)}")

    def _find(self) -> Node | None:
        nodes: list[Node] = [*self.func.values(), *self.func.blocks]
        return next((node for node in nodes if repr(node) == self.name), None)

    def _line(self, node: Node) -> str:
        return f"{node}: " * isinstance(node, Block) + format_node(node)

    def _meet(
        self, step: Pass, node: Node, rewrite: Callable[[], str | None]
    ) -> str | None:
        if repr(node) != self.name or len(self.visits) >= _MAX_VISITS:
            fired = rewrite()
            if fired and not self.fate and self.node and self.node.op is Dead:
                place = self.judge.pipeline.place(step, fired)
                self.fate = f"It loses its last use in `{step.name}`, when {place} fires on {node}."
            return fired
        self.node = node
        self.ops.add(node.op.name)
        if self.visits and not self.visits[-1].after:
            self.visits.pop()  # a later sweep sees more
        visit = Visit(
            step.name, self._line(node), tuple(self.judge.outcomes(step, node))
        )
        self.visits.append(visit)
        if fired := rewrite():
            lines = (*map(format_node, self.func.fresh), self._line(node))
            self.visits[-1] = visit._replace(after=lines)
        return fired

    def _untried(self, step: Pass, node: Node) -> Iterator[Visit]:
        rules = [r for r in self.judge.pipeline.rules(step).values() if r in self.asked]
        had = {*self.ops, node.op.name}
        if rules and had.isdisjoint(rule.pattern.op.name for rule in rules):
            outcome = self.judge.wrong_root(rules, node)
            yield Visit(step.name, self._line(node), (outcome,))

    def _fate(self, node: Node, title: str) -> str:
        if isinstance(node, Value) and node.op is Forwarded:
            return f"{node.operands()[0]} takes its place in `{title}`."
        return self.fate or f"It is gone after `{title}`."
