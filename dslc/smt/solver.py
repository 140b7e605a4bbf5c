"""Calls to z3, limited by its count of work and never by the clock."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import z3

from dslc.smt.features import Has, features
from dslc.smt.terms import Formula

Model: TypeAlias = z3.ModelRef

# What a call costs besides the work that z3 counts.
_OVERHEAD = 3_000
_GLANCE, _LONG = 100_000, 2_000_000
# Without these, a lean tactic settles a small formula twice as fast as z3's own.
_CIRCUITS = Has.PRODUCT | Has.NEGATION | Has.DIVISION


class Answer(NamedTuple):
    """Whether a formula can hold. With `decided` and no model, it cannot."""

    decided: bool
    model: Model | None = None

    @property
    def impossible(self) -> bool:
        return self.decided and self.model is None


IMPOSSIBLE, UNDECIDED = Answer(True), Answer(False)


class Budget:
    """Work that several calls share. A few million units take a second."""

    def __init__(self, units: int) -> None:
        self.left = units

    def ask(self, solver: z3.Solver, limit: int, *assumed: Formula) -> Answer:
        if self.left <= 0:
            return UNDECIDED
        # z3 would swallow Ctrl-C and answer "unknown", which would then be cached.
        solver.set("rlimit", min(limit, self.left), "ctrl_c", False)
        before = _work_done(solver)
        status = solver.check(*assumed)
        self.left -= (_work_done(solver) - before) % (1 << 32) + _OVERHEAD
        if status == z3.sat:
            return Answer(True, solver.model())
        return IMPOSSIBLE if status == z3.unsat else UNDECIDED

    def check(self, formula: Formula, limit: int, lean: bool = True) -> Answer:
        """Unless `lean`, use z3's own tactic, which is slower to start."""
        if self.left <= 0:
            return UNDECIDED
        # Terms from earlier jobs steer z3, and which jobs those were depends on the load.
        context = z3.Context() if limit >= _LONG else formula.ctx
        if lean and not features(formula) & _CIRCUITS:
            solver = _lean_tactic(context).solver()
        else:
            solver = z3.Solver(ctx=context)
        if context is formula.ctx:
            solver.add(formula)
            return self.ask(solver, limit)
        solver.add(formula.translate(context))
        decided, model = self.ask(solver, limit)
        return Answer(decided, None if model is None else model.translate(formula.ctx))

    def glance(self, formula: Formula) -> Answer:
        """Skip all preparation, which is most of the work if models are plentiful."""
        if is_heavy(formula):
            return UNDECIDED
        solver = z3.SimpleSolver()
        solver.add(formula)
        return self.ask(solver, _GLANCE)


@lru_cache(maxsize=1)
def _lean_tactic(context: z3.Context) -> z3.Tactic:
    preparation = "simplify", "propagate-values", "solve-eqs", "simplify"
    on_bits = z3.Then(*preparation, "bit-blast", "aig", "sat", ctx=context)
    default = z3.Tactic("default", context)
    return z3.Cond(z3.Probe("is-qfbv", context), on_bits, default, context)


def _work_done(solver: z3.Solver) -> int:
    try:
        return int(solver.statistics().get_key_value("rlimit count"))
    except z3.Z3Exception:  # the context has done none yet
        return 0


def is_heavy(formula: Formula) -> bool:
    """Whether it has circuits that take z3 long to build, which is work it barely counts."""
    return bool(features(formula) & (Has.DIVISION | Has.FLOAT_CIRCUIT))


def model_of(values: Iterable[tuple[z3.ExprRef, z3.ExprRef]]) -> Model:
    model = z3.Model()
    for variable, value in values:
        model.update_value(variable, value)
    return model


def value_in(model: Model, term: z3.ExprRef) -> z3.ExprRef:
    """Evaluate a term. A variable that the model leaves open is zero, or false."""
    return model.eval(term, model_completion=True)


def is_true_in(model: Model, formula: Formula) -> bool:
    return bool(z3.is_true(value_in(model, formula)))
