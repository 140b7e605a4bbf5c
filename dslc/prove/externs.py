"""Asks externs about a real input, since the solver may have them say anything."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from dslc.model import types
from dslc.model.declarations import Helper
from dslc.model.expressions import Call
from dslc.model.types import ExprType
from dslc.prove import values
from dslc.prove.case import Case
from dslc.prove.concrete import Concrete
from dslc.prove.examples import Example
from dslc.prove.solver import Model, is_true_in
from dslc.prove.terms import Formula, Term, all_of, implies
from dslc.ssa.ir import Value


def corrections(case: Case, model: Model, example: Example) -> Iterator[Formula]:
    """Yield what each extern really answers, where the model has it wrong."""
    for helper, calls in list(case.calls.items()):
        if not (isinstance(helper, Helper) and helper.extern):
            continue
        if not _is_plain(helper.result.type):
            continue
        concrete = Concrete(case, model)
        for args, result in calls:
            with suppress(
                Exception
            ):  # it may raise anything on values that were made up
                lesson = _ask(concrete, example, helper, list(args), result)
                if not is_true_in(model, lesson):
                    yield lesson


def _ask(
    concrete: Concrete, example: Example, helper: Helper, args: list[Term], result: Term
) -> Formula:
    case, root, of = concrete.case, example.root, helper.result.type
    given: dict[str, Any] = {}
    alike = []
    for param, arg in zip(helper.params, args, strict=True):
        if param.type is types.VALUE:
            given[param.name] = example.values[arg]
        elif param.type is types.BLOCK:
            given[param.name] = root.block if isinstance(root, Value) else root
        else:
            value = given[param.name] = concrete.value(param.type, arg)
            if _is_plain(param.type):
                alike.append(_is(case, param.type, arg, value))
    call = Call(of, helper, helper.params)
    answer = concrete.live.evaluate(call, given, example.target.config)
    return implies(all_of(alike), _is(case, of, result, answer))


def _is_plain(of: ExprType) -> bool:
    if (fields := values.field_types(of)) is not None:
        return all(map(_is_plain, fields))
    return of is types.BOOL or isinstance(of, types.IntType | types.EnumType)


def _is(case: Case, of: ExprType, term: Term, value: Any) -> Formula:
    if (fields := values.field_types(of)) is not None:
        return all_of(
            _is(case, *each) for each in zip(fields, term, value, strict=True)
        )
    return values.equal(case, of, term, values.constant(case, of, value), exact=True)
