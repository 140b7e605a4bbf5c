"""Linear arithmetic, which regroups the sums in an address where SAT cannot."""

from __future__ import annotations

from collections.abc import Sequence

import z3

from dslc.smt.memory import Overlap
from dslc.smt.solver import Budget, is_true_in, value_in
from dslc.smt.tactics.int_translation import Translation, Tree
from dslc.smt.terms import FALSE, Formula, all_of, distinct, negate, number

Equality = tuple[z3.ExprRef, z3.ExprRef]


def _solver(translation: Translation, formula: Formula) -> z3.Solver:
    solver = z3.SimpleSolver()
    solver.set("relevancy", 0)
    solver.add(all_of([formula, *translation.facts]))
    return solver


def rules_out(goal: Formula, budget: Budget, limit: int) -> bool:
    translation = Translation({}, z3.IntSort())
    solver = _solver(translation, translation.of(Tree(goal, {})))
    return budget.ask(solver, limit).impossible


def settle_overlaps(
    overlaps: Sequence[Overlap], given: Formula, budget: Budget, limit: int
) -> list[Equality]:
    """Pair distances with a constant, or a difference in `given`, that they must equal.

    An overlap that `given` rules out is paired with false.
    """
    distances = distinct([overlap.distance for overlap in overlaps])
    translation = Translation({}, z3.IntSort())
    known: dict[int, Tree] = {}
    premise = translation.of(Tree(given, known))
    differences = [
        t.term for t in known.values() if t.kind == z3.Z3_OP_BSUB and t.width == 64
    ]
    trees = [known.get(term.get_id()) or Tree(term, known) for term in distances]
    images = [translation.term(translation.exact(tree, signed=True)) for tree in trees]
    differences += [-term for term in differences]
    others = [known.get(term.get_id()) or Tree(term, known) for term in differences]
    alike = [[translation.equal(tree, other) for other in others] for tree in trees]
    tests = distinct([overlap.happens for overlap in overlaps])
    meetings = [translation.of(known.get(t.get_id()) or Tree(t, known)) for t in tests]
    solver = _solver(translation, premise)
    if (model := budget.ask(solver, limit).model) is None:
        return []
    models, found = [model], []
    for distance, image, equalities in zip(distances, images, alike, strict=True):
        value = value_in(model, image)
        guesses = [(number(value.as_long(), 64), image == value)]
        for term, holds in (*guesses, *zip(differences, equalities, strict=True)):
            if all(is_true_in(each, holds) for each in models):
                answer = budget.ask(solver, limit, negate(holds))
                if answer.impossible:
                    found.append((distance, term))
                    break
                models += [] if answer.model is None else [answer.model]
    for test, meets in zip(tests, meetings, strict=True):
        if not any(is_true_in(each, meets) for each in models):
            answer = budget.ask(solver, limit, meets)
            found += [(test, FALSE)] * answer.impossible
            models += [] if answer.model is None else [answer.model]
    return found
