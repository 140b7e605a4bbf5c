"""Checks a model against externs' real answers: the solver may have them say anything."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import z3

from dslc.model import types
from dslc.model.declarations import Helper
from dslc.model.expressions import Call, traits
from dslc.model.types import ExprType
from dslc.prove import values
from dslc.prove.case import Case
from dslc.smt.floats import Float
from dslc.smt.solver import Budget, Model, is_true_in
from dslc.smt.tactics.ladder import PATIENT, holds_for_all, solve
from dslc.smt.terms import Formula, Term, all_of, implies
from dslc.ssa.ir import Value
from dslc.verify.counterexample.concrete import Concrete
from dslc.verify.counterexample.minimize import minimize
from dslc.verify.inputs.examples import Example

_ROUNDS = 24


def weak_externs(case: Case) -> list[Helper]:
    """The externs whose answers a counterexample must bear out.

    One whose contract says what a value holds may look at a function in any way, so no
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
    if (real := _with_real_answers(case, goal, model, calls)) is not None:
        return real
    # Failing that, look for an input on which every allowed answer shows the fault.
    assumed = all_of(case.assumptions)
    always = z3.ForAll(answers, implies(assumed, goal)) if answers else goal
    formula = all_of([assumed, goal, always])
    return Budget(PATIENT).check(formula, PATIENT, lean=False).model


def _with_real_answers(
    case: Case,
    goal: Formula,
    model: Model,
    calls: list[tuple[Helper, Sequence[Term], Term]],
) -> Model | None:
    for _ in range(_ROUNDS):
        real = [real_answer(case, model, *call) for call in calls]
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


def corrections(case: Case, model: Model, example: Example) -> Iterator[Formula]:
    """Yield what each extern really answers, where the model has it wrong."""
    for helper, calls in list(case.calls.items()):
        if isinstance(helper, Helper) and helper.extern:
            for args, result in calls:
                answer = real_answer(case, model, helper, args, result, example)
                if answer is not None and not is_true_in(model, answer):
                    yield answer


def real_answer(
    case: Case,
    model: Model,
    helper: Helper,
    args: Sequence[Term],
    result: Term,
    example: Example | None = None,
) -> Formula | None:
    """Call an extern on the model's arguments, and say what it gives for those.

    Return None if it cannot be asked. Without an `example`, it must take plain data.
    """
    concrete, of = Concrete(case, model), helper.result.type
    can_pass = example or all(_is_plain(p.type) for p in helper.params)
    if not (can_pass and _is_plain(of)):
        return None
    given: dict[str, Any] = {}
    alike = []
    try:
        for param, arg in zip(helper.params, args, strict=True):
            if example and param.type is types.VALUE:
                given[param.name] = example.values[arg]
            elif example and param.type is types.BLOCK:
                root = example.root
                given[param.name] = root.block if isinstance(root, Value) else root
            else:
                value = given[param.name] = concrete.value(param.type, arg)
                if _is_plain(param.type):
                    alike.append(values.is_constant(case, param.type, arg, value))
        call = Call(of, helper, helper.params)
        answer = concrete.live.evaluate(call, given, concrete.target.config)
        return implies(all_of(alike), values.is_constant(case, of, result, answer))
    except Exception:  # it may raise anything on values that were made up
        return None


def _is_plain(of: ExprType) -> bool:
    if (fields := values.field_types(of)) is not None:
        return all(map(_is_plain, fields))
    scalar = types.IntType | types.FloatType | types.EnumType
    return of in (types.BOOL, types.TYPE) or isinstance(of, scalar)
