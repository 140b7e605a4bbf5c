"""Follows a value through the passes, and explains each rule that could apply to it.

A value is examined at the moment when the driver offers it to a pass, so its operands
and their use counts are those that the rules see.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from typing import Any, Literal, NamedTuple

from dslc.errors import DslcError
from dslc.match.reference import Attempt, Evaluate, attempts
from dslc.model.rules import Rule
from dslc.project.live import LiveTarget
from dslc.ssa.ir import Function, Node, Value
from dslc.ssa.ops import Dead, Forwarded, Op
from dslc.ssa.ruleset import Rewriter
from dslc.ssa.target import Pass
from dslc.ssa.text.printer import format_node
from dslc.tools.explain.misses import distance, reason
from dslc.tools.pipeline import Pipeline

_line = partial(format_node, labelled=True)
_MAX_VISITS = 64  # in one pass; more is a loop


class Explanation(NamedTuple):
    rule: Rule
    verdict: Literal["fires", "beaten", "misses"]
    reason: str = ""


class Visit(NamedTuple):
    """One try of a pass's rules on the value."""

    pass_name: str
    before: str  # the value's line
    outcomes: tuple[Explanation, ...]  # the winner, those it beat, then the nearest
    after: tuple[str, ...] = ()  # if a rule fired: the new values' lines, and its own


class Trace(NamedTuple):
    start: str | None  # the value's line in the input; None if a rule made it
    visits: list[Visit]
    end: str


class Explainer:
    """Says, by the reference matcher, why each rule does or does not fire on a node."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        model, target = pipeline.analysis.ops(pipeline.config), pipeline.target
        live = LiveTarget(model, target.definition)
        self._show: Callable[[Any], str] = format_node
        self._evaluate: Evaluate = partial(live.evaluate, config=target.config)
        self._rewritten: dict[tuple[Node, str], str] = {}
        self._rules = cache(partial(_rules_for, pipeline))

    def outcomes(self, step: Pass, node: Node) -> list[Explanation]:
        """Explain each rule for the op of `node`, as it now is."""
        matches: list[Explanation] = []
        misses = []
        for rule in self._rules(step, node.op):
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
                matches.append(Explanation(rule, "misses", why))
                continue
            if winner := next((m.rule for m in matches if m.verdict == "fires"), None):
                why = f"it matches, but {winner.place} comes first"
                matches.append(Explanation(rule, "beaten", why))
            else:
                matches.insert(0, Explanation(rule, "fires"))
        return matches + list(map(self._miss, sorted(misses, key=distance)))

    def wrong_root(self, rules: Sequence[Rule], node: Node) -> Explanation:
        """Explain a rule for another op; if possible, for one that `node` once had."""
        had = (rule for rule in rules if self._history(node, rule.pattern.op.name))
        return self._miss(next(attempts(next(had, rules[0]), node, self._evaluate)))

    def _miss(self, attempt: Attempt) -> Explanation:
        why = reason(attempt, self._evaluate, self._history, self._show)
        return Explanation(attempt.rule, "misses", why)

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


def _rules_for(pipeline: Pipeline, step: Pass, op: Op) -> list[Rule]:
    root = op.name, op.successors is not None
    rules = pipeline.rules(step).values()
    return [r for r in rules if (r.pattern.op.name, r.pattern.op.is_block) == root]


class Follower:
    """Rewrites `func`, and records what happens to the value or block `name`.

    The rules in `asked` are explained even if their pass never tries them on it.
    """

    def __init__(
        self, pipeline: Pipeline, func: Function, name: str, asked: Collection[Rule]
    ) -> None:
        self.pipeline, self.explainer = pipeline, Explainer(pipeline)
        self.func, self.name, self.asked = func, name, asked
        self.node = self._find()
        self.visits: list[Visit] = []  # of the pass that is running
        self.ops: set[str] = set()  # those that the node had in them
        self.fate = ""

    def run(self) -> Trace:
        pipeline, name = self.pipeline, self.name
        start = _line(self.node) if self.node else None
        told: dict[Visit, None] = {}  # a pass that runs again often says the same
        end = ""
        for step in pipeline.steps:
            title = step.name if isinstance(step, Pass) else step
            self.visits, self.ops, running = [], set(), step
            if isinstance(step, Pass):
                running = self.explainer.intercept(step, self._meet)
            try:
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
        return Trace(start, list(told), end or f"It ends as {_line(self.node)}")

    def _find(self) -> Node | None:
        return next((n for n in self.func.nodes() if repr(n) == self.name), None)

    def _meet(
        self, step: Pass, node: Node, rewrite: Callable[[], str | None]
    ) -> str | None:
        if repr(node) != self.name or len(self.visits) >= _MAX_VISITS:
            fired = rewrite()
            if fired and not self.fate and self.node and self.node.op is Dead:
                place = self.pipeline.place(step, fired)
                self.fate = f"It loses its last use in `{step.name}`, when {place} fires on {node}."
            return fired
        self.node = node
        self.ops.add(node.op.name)
        if self.visits and not self.visits[-1].after:
            self.visits.pop()  # a later sweep sees more
        visit = Visit(
            step.name, _line(node), tuple(self.explainer.outcomes(step, node))
        )
        self.visits.append(visit)
        if fired := rewrite():
            lines = (*map(format_node, self.func.fresh), _line(node))
            self.visits[-1] = visit._replace(after=lines)
        return fired

    def _untried(self, step: Pass, node: Node) -> Iterator[Visit]:
        rules = [r for r in self.pipeline.rules(step).values() if r in self.asked]
        had = {*self.ops, node.op.name}
        if rules and had.isdisjoint(rule.pattern.op.name for rule in rules):
            outcome = self.explainer.wrong_root(rules, node)
            yield Visit(step.name, _line(node), (outcome,))

    def _fate(self, node: Node, title: str) -> str:
        if isinstance(node, Value) and node.op is Forwarded:
            return f"{node.operands()[0]} takes its place in `{title}`."
        return self.fate or f"It is gone after `{title}`."
