"""What a property really says of a value. A proof knows only what it ensures."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache

from dslc.match.index import RuleIndex
from dslc.model.declarations import Helper
from dslc.model.rules import Build
from dslc.model.targets import TargetModel
from dslc.prove import values
from dslc.prove.case import Case
from dslc.prove.evaluation import evaluate
from dslc.prove.nodes import Node, attribute
from dslc.prove.slots import ANY
from dslc.prove.symbolic_match import matches
from dslc.smt.terms import TRUE, Term


@lru_cache(maxsize=64)
def facts_of(target: TargetModel, helper: Helper) -> RuleIndex:
    return RuleIndex(
        f for each in target.lineage() for f in each.facts.get(helper.name, ())
    )


class Unfolding:
    def __init__(self, case: Case, arguments: Collection[str] | None) -> None:
        """`arguments` names the open values that no fact matches. With None, all are so."""
        self.case, self.arguments = case, arguments
        self.asked: dict[Node, list[Helper]] = {}  # of open values
        self._answers: dict[tuple[Helper, Node], Term] = {}
        self._unfinished: set[tuple[Helper, Node]] = set()

    def is_argument(self, node: Node) -> bool:
        return self.arguments is None or node.name in self.arguments

    def answer(self, helper: Helper, node: Node) -> Term:
        """The depth limit is left out: only running the input shows if it matters."""
        key = helper, node
        if key in self._unfinished or node.slot is ANY:
            return self._anything(helper)
        if key not in self._answers:
            if not node.op:
                self.asked.setdefault(node, []).append(helper)
            self._unfinished.add(key)
            known = node.op or self.is_argument(node)
            said = self._first_fact(helper, node) if known else self._anything(helper)
            self._unfinished.remove(key)
            self._answers[key] = said
        return self._answers[key]

    def _anything(self, helper: Helper) -> Term:
        """Values within the answer may be any others, and nothing ties them to those."""
        case, count = self.case, len(self.case.nodes)
        answer = values.arbitrary(case, helper.result.type)
        while len(case.nodes) > count:
            attribute(case, case.nodes.pop(), "ID")
        return answer

    def _first_fact(self, helper: Helper, node: Node) -> Term:
        case = self.case
        orderings = facts_of(case.target, helper).orderings(node.op) if node.op else []
        said = []
        for fact in matches(case, orderings, node):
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
