"""What a property really says of a value. A proof knows only what it ensures."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache

from dslc.model.declarations import Helper
from dslc.model.rules import Build
from dslc.model.targets import TargetModel
from dslc.prove import values
from dslc.prove.case import Case
from dslc.prove.compiled import Index
from dslc.prove.evaluation import evaluate
from dslc.prove.laying import matches
from dslc.prove.nodes import Node
from dslc.prove.terms import TRUE, Term


@lru_cache(maxsize=64)
def facts_of(target: TargetModel, helper: Helper) -> Index:
    return Index(
        f for each in target.lineage() for f in each.facts.get(helper.name, ())
    )


class Unfolding:
    def __init__(self, case: Case, arguments: Collection[str] | None) -> None:
        """`arguments` names the open values that no fact matches. With None, all are so."""
        self.case, self.arguments = case, arguments
        self.asked: dict[Node, list[Helper]] = {}  # of open values
        self._answers: dict[tuple[Helper, Node], Term] = {}

    def is_argument(self, node: Node) -> bool:
        return self.arguments is None or node.name in self.arguments

    def answer(self, helper: Helper, node: Node) -> Term:
        """Return None if the value may yet be anything. The depth limit is left out."""
        if (helper, node) not in self._answers:
            # Until it is known, a property that asks for itself promises only `ensures`.
            self._answers[helper, node] = None
            if not node.op:
                self.asked.setdefault(node, []).append(helper)
            if node.op or self.is_argument(node):
                self._answers[helper, node] = self._first_fact(helper, node)
        return self._answers[helper, node]

    def _first_fact(self, helper: Helper, node: Node) -> Term:
        case = self.case
        ways = facts_of(case.target, helper).ways(node.op) if node.op else []
        said = []
        for fact in matches(case, ways, node):
            assert not isinstance(fact.rule.result, Build)
            value = evaluate(case, fact.rule.result, fact.bindings, fact.fires).value
            said.append((fact.fires, value))
            if fact.fires is TRUE:
                _, answer = said.pop()
                break
        else:
            assert helper.body
            answer = evaluate(case, helper.body, {helper.params[0].name: node}).value
        for fires, value in reversed(said):
            answer = values.choose(case, helper.result.type, fires, value, answer)
        return answer
