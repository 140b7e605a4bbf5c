"""Checks a model against the interpreter's code, so that no false alarm is shown."""

from __future__ import annotations

from typing import Any, NamedTuple

from dslc.errors import DslcError, InvariantError, Panic
from dslc.model import types
from dslc.model.declarations import helpers_called
from dslc.model.expressions import Expr, Var, traits, walk
from dslc.model.types import ExprType, FloatType
from dslc.prove import values
from dslc.prove.case import Evaluation
from dslc.smt.solver import is_true_in
from dslc.smt.terms import all_of
from dslc.ssa import arith
from dslc.ssa.poison import Poisoned
from dslc.verify.counterexample.concrete import Concrete
from dslc.verify.counterexample.minimize import like_the_interpreter

# A proof knows only the promises of these, so a model may give them other values.
_ASSUMED = frozenset({"property", "extern", "contents", "dominates"})
# These may show bits that the solver chose otherwise than the interpreter does.
_LEFT_OPEN = frozenset({"undefined", "floatbits", "store"})
_PANICKED = object()


class Mismatch(NamedTuple):
    predicted: Any
    computed: Any


def replay(concrete: Concrete) -> Mismatch | None:
    """Run each meaning, condition and payload on the model's values, and compare."""
    case, model = concrete.case, concrete.model
    usual = is_true_in(model, all_of(like_the_interpreter(case)))
    for step in case.evaluations:
        if is_true_in(model, step.reached) and _can_run(step.expr):
            comparable = usual or not traits(step.expr) & _LEFT_OPEN
            if comparable and (mismatch := _run(concrete, step)):
                return mismatch
    return None


def _can_run(expr: Expr) -> bool:
    """Whether the solver had the body of everything that it calls."""
    has_contracts = any(helper.ensures for helper in helpers_called(expr))
    return not (has_contracts or traits(expr) & _ASSUMED)


def _run(concrete: Concrete, step: Evaluation) -> Mismatch | None:
    used = {
        e for e in walk(step.expr) if isinstance(e, Var) and e.name in step.bindings
    }
    bindings = {v.name: concrete.value(v.type, step.bindings[v.name]) for v in used}
    predicted = _PANICKED
    if not is_true_in(concrete.model, step.panics):
        predicted = concrete.value(step.expr.type, step.value)
    try:
        computed = concrete.live.evaluate(step.expr, bindings, concrete.target.config)
    except (Panic, Poisoned, InvariantError, ZeroDivisionError, ValueError, IndexError):
        if any(concrete.number(a) >= 1 << 62 for a in concrete.case.addresses):
            return None  # no Python object is that long
        computed = _PANICKED
    except DslcError:
        return None  # the interpreter gives no address to a symbol
    if _PANICKED in (predicted, computed):
        same = predicted is computed
    else:
        same = _same(step.expr.type, predicted, computed)
    shown = ("a panic" if x is _PANICKED else x for x in (predicted, computed))
    return None if same else Mismatch(*shown)


def _same(of: ExprType, first: Any, second: Any) -> bool:
    if (fields := values.part_types(of, first)) is not None:
        if isinstance(of, types.ListType) and len(first) != len(second):
            return False
        return all(map(_same, fields, first, second))
    if isinstance(of, FloatType) and arith.isnan(first, of.format):
        return arith.isnan(second, of.format)
    if of is types.MEM:
        return bool(first.nonzero() == second.nonzero())
    return bool(first == second)
