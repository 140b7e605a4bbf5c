"""Fires a rule's generated code on one graph, in the host's own IR, and runs both sides."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from dslc.hosts import memory
from dslc.hosts.editor import Editor, Matcher
from dslc.hosts.evaluation.dice import Dice
from dslc.hosts.evaluation.evaluator import Built, Evaluator, Invalid, Undecided
from dslc.hosts.evaluation.graphs import Graph, Node
from dslc.hosts.evaluation.tensors import FLOATS, Data, tensors_in
from dslc.verify.testing.comparison import VALUES_DIFFER, Comparison, perturbed

_RERUNS = 12


@dataclass(frozen=True, slots=True)
class Firing:
    """`fault` says what went wrong, if anything did."""

    old: Data = None
    new: Data = None
    fault: str = ""
    error: str = ""
    gaps: tuple[str, ...] = ()  # what the runtime lacks for the result alone


class Trials:
    def __init__(
        self, evaluator: Evaluator, root_op: str, matcher: Matcher, dice: Dice
    ) -> None:
        self.evaluator, self.dice = evaluator, dice
        self.root_op, self.matcher = root_op, matcher

    @contextmanager
    def editing(self, built: Built) -> Iterator[Editor]:
        memory.forget()
        editor = self.evaluator.host.edit(built.ir)
        try:
            yield editor
        finally:
            editor.close(False)
            memory.forget()

    def fire(
        self, graph: Graph, built: Built, editor: Editor, config: Any
    ) -> Firing | None:
        """None if the rule does not fire. `Undecided` if the firing shows nothing."""
        evaluator, crash = self.evaluator, None
        op = evaluator.host.op(built.root)
        if op is None or op.name != self.root_op:
            return None
        try:
            if not (found := self.matcher(built.root, config)):
                return None
        except Exception as error:
            found, crash = None, error
        try:
            old = evaluator.run(built.ir, graph)
        except Invalid as error:
            raise Undecided from error
        try:
            if found:
                editor.apply(built.root, found[1])
                editor.close(True)
        except Exception as error:
            crash = error
        if crash:
            said = f"{type(crash).__name__}: {crash}"
            return Firing(old.data, fault="its generated code crashes", error=said)
        nodes = (value.op for value in graph.ordered() if isinstance(value, Node))
        comparison = Comparison(graph, all(op in evaluator.conversions for op in nodes))
        try:
            new = evaluator.run(built.ir, graph)
        except Invalid as error:
            firing = Firing(old.data, fault="the result is invalid", error=str(error))
        else:
            fault = comparison.fault(old.data, new.data)
            firing = Firing(
                old.data, new.data, fault, gaps=() if old.gaps else new.gaps
            )
        if firing.fault and self.is_excused(firing, graph, built.ir, comparison):
            raise Undecided
        return firing

    def is_excused(
        self, firing: Firing, graph: Graph, rewritten: Any, comparison: Comparison
    ) -> bool:
        """Whether a difference is the runtime's own, or comes of rounding."""
        evaluator, original = self.evaluator, self.evaluator.build(graph).ir
        if comparison.is_edge():
            with suppress(Invalid, Undecided):
                sides = (
                    evaluator.run_elsewhere(ir, graph) for ir in (original, rewritten)
                )
                if not comparison.fault(*sides):
                    return True
        if firing.fault != VALUES_DIFFER or comparison.is_exact:
            return False
        floats = [FLOATS[x.dtype] for x in tensors_in(firing.old) if x.dtype in FLOATS]
        if not floats:
            return False
        perturb = partial(perturbed, self.dice, min(floats).error)

        def reruns() -> Iterator[tuple[Data, Data]]:
            for side, ir in [(firing.old, original), (firing.new, rewritten)] * _RERUNS:
                with suppress(Invalid, Undecided):
                    yield side, evaluator.run(ir, graph, perturb).data

        return comparison.is_noise(firing.old, firing.new, reruns())
