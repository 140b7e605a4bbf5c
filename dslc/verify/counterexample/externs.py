"""Asks externs about a real input, since the solver may have them say anything."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from dslc.model import types
from dslc.model.declarations import Helper
from dslc.model.expressions import Call
from dslc.model.types import ExprType
from dslc.prove import values
from dslc.prove.case import Case
from dslc.smt.solver import Model, is_true_in
from dslc.smt.terms import Formula, Term, all_of, implies
from dslc.ssa.ir import Value
from dslc.verify.counterexample.concrete import Concrete
from dslc.verify.inputs.examples import Example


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
    if not (
        _is_plain(of) and (example or all(_is_plain(p.type) for p in helper.params))
    ):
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
                    alike.append(_is(case, param.type, arg, value))
        call = Call(of, helper, helper.params)
        answer = concrete.live.evaluate(call, given, concrete.target.config)
        return implies(all_of(alike), _is(case, of, result, answer))
    except Exception:  # it may raise anything on values that were made up
        return None


def _is_plain(of: ExprType) -> bool:
    if (fields := values.field_types(of)) is not None:
        return all(map(_is_plain, fields))
    scalar = types.IntType | types.FloatType | types.EnumType
    return of in (types.BOOL, types.TYPE) or isinstance(of, scalar)


def _is(case: Case, of: ExprType, term: Term, value: Any) -> Formula:
    if (fields := values.field_types(of)) is not None:
        return all_of(
            _is(case, *each) for each in zip(fields, term, value, strict=True)
        )
    return values.equal(case, of, term, values.constant(case, of, value), exact=True)
