"""Picks a shift count or a factor to try value by value, and lists all its values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import z3

from dslc.smt.solver import Budget, value_in
from dslc.smt.tactics.int_translation import DIVISIONS
from dslc.smt.tactics.polynomials import Payloads
from dslc.smt.terms import FALSE, Bits, Formula, number, subterms, variables_in

_FEW, _MANY = 130, 4_200
_EACH = 2_000_000
_SHIFTS = {z3.Z3_OP_BSHL, z3.Z3_OP_BLSHR, z3.Z3_OP_BASHR}
_PRODUCTS = {z3.Z3_OP_BMUL, *DIVISIONS}


class Split(NamedTuple):
    """`term` has one of the values, or else `otherwise` holds."""

    term: Bits
    values: list[Bits]
    otherwise: Formula = FALSE


def find_split(
    goal: Formula, given: Formula, payloads: Payloads, budget: Budget
) -> Split | None:
    counts, factors = (list(_operands(goal, k, payloads)) for k in (_SHIFTS, _PRODUCTS))
    for term in variables_in(*factors, *counts):
        if (values := _values_of(term, given, _FEW, budget)) is not None:
            return Split(term, values)
    for term in variables_in(*factors):
        if (values := _values_of(term, given, _MANY, budget)) is not None:
            return Split(term, values)
    shifts = (term for term in subterms(goal) if term.decl().kind() in _SHIFTS)
    for count in counts or [s.arg(1) for s in shifts if variables_in(s.arg(1))]:
        width = count.size()
        return Split(
            count, [number(n, width) for n in range(width)], z3.UGE(count, width)
        )
    return None


def _operands(goal: Formula, kinds: set[int], payloads: Payloads) -> Iterator[Bits]:
    """The operands that payloads determine, where the other operand is unknown."""
    for term in subterms(goal):
        kind = term.decl().kind()
        if kind in kinds and not payloads.determine(term):
            for operand in term.children()[kind != z3.Z3_OP_BMUL :]:
                if payloads.determine(operand) and variables_in(operand):
                    yield operand


def _values_of(
    term: Bits, given: Formula, most: int, budget: Budget
) -> list[Bits] | None:
    """Every value that `term` may have, unless there are more than `most`."""
    solver = z3.SimpleSolver()
    solver.add(given)
    found: list[Bits] = []
    while len(found) <= most:
        answer = budget.ask(solver, _EACH)
        if answer.model is None:
            return sorted(found, key=lambda v: v.as_long()) if answer.decided else None
        found.append(value_in(answer.model, term))
        solver.add(term != found[-1])
    return None
