"""Minimizes a model: default options, low addresses and small numbers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import z3

from dslc.prove import values
from dslc.prove.case import Case
from dslc.smt.floats import NAN_CHOICES
from dslc.smt.solver import Budget, Model, is_heavy, is_true_in, model_of, value_in
from dslc.smt.terms import Bits, Formula, all_of, number, truth
from dslc.ssa import arith
from dslc.ssa.types import BFLOAT

_EACH, _ALL = 200_000, 4_000_000
_PLAIN_INTEGERS = 0, 1, -1, 2, 3
_PLAIN_FLOATS = 0.0, 1.0, -0.0, -1.0, 2.0, 0.5, 3.0, 0.1, float("inf"), float("nan")


def usual_choices(case: Case) -> Iterator[Formula]:
    """Yield soft constraints: default options, one use, distinct values, no symbols."""
    for name, value in case.options.items():
        default = case.target.scope.options[name].default
        yield values.is_constant(case, default.type, value, default.value)
    for node in case.nodes:
        for name, term in node.attributes.items():
            if name == "Uses" and not z3.is_bv_value(term):
                yield from (term == 1, term == 2)
            elif name.startswith("dominates"):
                yield term == 1
    ids = (node.attributes["ID"] for node in case.nodes if "ID" in node.attributes)
    yield from (a != b for a, b in combinations(ids, 2) if a is not b)
    yield from (symbol == 0 for (symbol,), _ in case.calls.get("address", ()))


def like_the_interpreter(case: Case) -> Iterator[Formula]:
    """Say that whatever is left open is what the interpreter makes it."""
    yield from (choice == 0 for choice in NAN_CHOICES.values())
    for term in case.undefined:
        if z3.is_bool(term):
            yield term == truth(bool(arith.undefined(1)))
        else:
            yield term == arith.undefined(term.size())


def minimize(case: Case, formula: Formula, model: Model) -> Model:
    """Return a simpler model of `formula` and the case's assumptions."""
    minimizer = _Minimizer(case, all_of([*case.assumptions, formula]), model)
    for constraint in (*usual_choices(case), *like_the_interpreter(case)):
        minimizer.require(constraint)
    for address in case.addresses:
        limits = 1 << 8, 1 << 16, 1 << 62
        any(minimizer.require(z3.ULT(address - 8, limit - 8)) for limit in limits)
    floats = {variable.get_id() for variable in case.floats}
    # Those with no name in the rule go first: nobody will see why they matter.
    for variable in sorted(case.inputs, key=_has_a_name):
        if z3.is_bool(variable):
            minimizer.fix(variable, truth(False))
        elif z3.is_int(variable):
            any(minimizer.fix(variable, z3.IntVal(x)) for x in _PLAIN_INTEGERS)
        elif variable.get_id() in floats:
            width = variable.size()
            form = BFLOAT if any(map(variable.eq, case.bfloats)) else width
            plain = (number(arith.encode(x, form), width) for x in _PLAIN_FLOATS)
            any(minimizer.fix(variable, value) for value in plain)
        elif not any(
            minimizer.fix(variable, number(x, variable.size())) for x in _PLAIN_INTEGERS
        ):
            minimizer.reduce(variable)
    return minimizer.model


def _has_a_name(variable: z3.ExprRef) -> bool:
    name: str = variable.decl().name().partition("!")[0]
    return name.isidentifier() and name != "junk"


def _smallness(x: Bits) -> Iterator[Formula]:
    if x.size() > 8:
        yield z3.ULT(x, 16)
    yield x & x - 1 == 0
    yield x & x + 1 == 0
    for bits in (4, 8, 16, 32):
        if bits < x.size():
            yield z3.ULT(x, 1 << bits)
            yield z3.ULT(-x, 1 << bits)


class _Minimizer:
    def __init__(self, case: Case, goal: Formula, model: Model) -> None:
        self.variables = [*case.inputs, *NAN_CHOICES.values()]
        self.goal = goal
        self.model = model
        self.budget = Budget(0 if is_heavy(goal) else _ALL)

    def require(self, constraint: Formula) -> bool:
        """Make `constraint` hold from now on, if that takes little work."""
        wanted = all_of([self.goal, constraint])
        if not is_true_in(self.model, constraint):
            decided, model = self.budget.check(wanted, _EACH)
            if not decided:
                self.budget.left //= 4
            if model is None or not is_true_in(model, wanted):
                return False
            self.model = model
        self.goal = wanted
        return True

    def fix(self, variable: z3.ExprRef, value: z3.ExprRef) -> bool:
        self.change(variable, value)
        return self.require(variable == value)

    def change(self, variable: z3.ExprRef, value: z3.ExprRef) -> bool:
        """Give one variable another value, if the goal still holds."""
        changed = model_of(
            (v, value if v is variable else value_in(self.model, v))
            for v in self.variables
        )
        if holds := is_true_in(changed, self.goal):
            self.model = changed
        return holds

    def reduce(self, variable: Bits) -> None:
        if self.budget.left <= 0:
            width = variable.size()
            powers = ((1 << n) - less for n in range(4, width) for less in (0, 1))
            sizes = (*range(2, 16), *powers)
            any(
                self.change(variable, number(s * n, width))
                for n in sizes
                for s in (1, -1)
            )
        any(map(self.require, _smallness(variable)))
