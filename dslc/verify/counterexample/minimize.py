"""Makes a model plain: default options, low addresses and small numbers."""

from __future__ import annotations

from collections.abc import Iterator

import z3

from dslc.prove.case import Case
from dslc.smt.floats import NAN_CHOICES
from dslc.smt.solver import Budget, Model, is_heavy, is_true_in, model_of, value_in
from dslc.smt.terms import Bits, Formula, all_of, number, truth
from dslc.ssa import arith

_EACH, _ALL = 200_000, 4_000_000
_PLAIN_INTEGERS = 0, 1, -1, 2, 3
_PLAIN_FLOATS = 0.0, 1.0, -0.0, -1.0, 2.0, 0.5, 3.0, 0.1, float("inf"), float("nan")


def like_the_interpreter(case: Case) -> list[Formula]:
    """Say that whatever is left open is what the interpreter makes it."""
    return [
        *(choice == 0 for choice in NAN_CHOICES.values()),
        *(
            u
            == (
                truth(bool(arith.undefined(1)))
                if z3.is_bool(u)
                else arith.undefined(u.size())
            )
            for u in case.undefined
        ),
    ]


def shrink(case: Case, formula: Formula, model: Model) -> Model:
    """Return a plainer model of `formula` and the case's assumptions."""
    shrinker = _Shrinker(case, all_of([*case.assumptions, formula]), model)
    for wish in (*case.wishes, *like_the_interpreter(case)):
        shrinker.grant(wish)
    for address in case.addresses:
        limits = 1 << 8, 1 << 16, 1 << 62
        any(shrinker.grant(z3.ULT(address - 8, limit - 8)) for limit in limits)
    floats = {variable.get_id() for variable in case.floats}
    # Those with no name in the rule go first: nobody will see why they matter.
    for variable in sorted(case.inputs, key=_has_a_name):
        if z3.is_bool(variable):
            shrinker.fix(variable, truth(False))
        elif variable.get_id() in floats:
            width = variable.size()
            plain = (number(arith.encode(x, width), width) for x in _PLAIN_FLOATS)
            any(shrinker.fix(variable, value) for value in plain)
        elif not any(
            shrinker.fix(variable, number(x, variable.size())) for x in _PLAIN_INTEGERS
        ):
            shrinker.reduce(variable)
    return shrinker.model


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


class _Shrinker:
    def __init__(self, case: Case, goal: Formula, model: Model) -> None:
        self.variables = [*case.inputs, *NAN_CHOICES.values()]
        self.goal = goal
        self.model = model
        self.budget = Budget(0 if is_heavy(goal) else _ALL)

    def grant(self, wish: Formula) -> bool:
        """Make `wish` hold from now on, if that takes little work."""
        wanted = all_of([self.goal, wish])
        if not is_true_in(self.model, wish):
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
        return self.grant(variable == value)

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
        any(map(self.grant, _smallness(variable)))
