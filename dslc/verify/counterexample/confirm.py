"""Checks that a counterexample does not rest on an answer that an extern never gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import z3

from dslc.model.declarations import Helper
from dslc.model.expressions import traits
from dslc.prove.case import Case
from dslc.smt.floats import Float
from dslc.smt.solver import Budget, Model, is_true_in
from dslc.smt.tactics.ladder import PATIENT, holds_for_all, solve
from dslc.smt.terms import Formula, Term, all_of, implies
from dslc.verify.counterexample import externs
from dslc.verify.counterexample.minimize import minimize

_ROUNDS = 24


def weak_externs(case: Case) -> list[Helper]:
    """The externs whose answers a counterexample must bear out.

    One whose contract says what a value holds may look at a function in any ordering, so no
    example could show all that it answers. Its contract is all there is to go by.
    """
    return [
        helper
        for helper in case.calls
        if isinstance(helper, Helper) and helper.extern
        if "contents" not in traits(*helper.ensures)
    ]


def confirm(case: Case, goal: Formula, model: Model) -> Model | None:
    """Return a model of `goal` that holds for the externs' real answers, if one is found."""
    calls = [(h, *call) for h in weak_externs(case) for call in case.calls[h]]
    answers = [variable for _, _, result in calls for variable in _variables(result)]
    can_ask = calls and case.dialect.runs_here
    if not can_ask or holds_for_all(case, goal, model, answers):
        return model
    real = _with_real_answers(case, goal, model, calls)
    return _with_any_answer(case, goal, answers) if real is None else real


def _with_any_answer(
    case: Case, goal: Formula, answers: list[z3.ExprRef]
) -> Model | None:
    assumed = all_of(case.assumptions)
    always = z3.ForAll(answers, implies(assumed, goal)) if answers else goal
    return (
        Budget(PATIENT)
        .check(all_of([assumed, goal, always]), PATIENT, lean=False)
        .model
    )


def _with_real_answers(
    case: Case,
    goal: Formula,
    model: Model,
    calls: list[tuple[Helper, Sequence[Term], Term]],
) -> Model | None:
    for _ in range(_ROUNDS):
        real = [externs.real_answer(case, model, *call) for call in calls]
        if any(answer is None for answer in real):
            return None
        if is_true_in(model, all_of(real)):
            return model
        goal = all_of([goal, *real])
        if (found := solve(case, goal, units=PATIENT).model) is None:
            return None
        model = minimize(case, goal, found)
    return None


def _variables(term: Term) -> Iterator[z3.ExprRef]:
    if isinstance(term, tuple):
        for part in term:
            yield from _variables(part)
    elif isinstance(term, Float):
        yield term.bits
    elif z3.is_expr(term):
        yield term
