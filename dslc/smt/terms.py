"""Formulas. These fold `TRUE` and `FALSE`, and cost a fraction of z3's own builders."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeAlias

import z3

# z3's C core checks sorts again, so its Python-side checks only cost time.
z3.z3.Z3_DEBUG = False

Formula: TypeAlias = z3.BoolRef
Bits: TypeAlias = z3.BitVecRef
# What an expression evaluates to; `prove.values` lists the forms by type.
Term: TypeAlias = Any

TRUE, FALSE = z3.BoolVal(True), z3.BoolVal(False)
_CONTEXT = TRUE.ctx


def truth(value: bool) -> Formula:
    return TRUE if value else FALSE


def _join(
    make: Callable[..., Any], parts: Iterable[Formula], unit: Formula, zero: Formula
) -> Formula:
    kept = []
    for part in list(parts):  # making a part may add an assumption or a lemma
        if part is zero:
            return zero
        if part is not unit:
            kept.append(part)
    if len(kept) < 2:
        return kept[0] if kept else unit
    array = (z3.Ast * len(kept))(*[part.ast for part in kept])
    return z3.BoolRef(make(_CONTEXT.ref(), len(kept), array), _CONTEXT)


def all_of(parts: Iterable[Formula]) -> Formula:
    return _join(z3.Z3_mk_and, parts, TRUE, FALSE)


def any_of(parts: Iterable[Formula]) -> Formula:
    return _join(z3.Z3_mk_or, parts, FALSE, TRUE)


def negate(formula: Formula) -> Formula:
    if formula is TRUE or formula is FALSE:
        return truth(formula is FALSE)
    return z3.BoolRef(z3.Z3_mk_not(_CONTEXT.ref(), formula.ast), _CONTEXT)


def implies(premise: Formula, conclusion: Formula) -> Formula:
    return any_of([negate(premise), conclusion])


def equals(left: z3.ExprRef, right: z3.ExprRef) -> Formula:
    if left.ast.value == right.ast.value:
        return TRUE
    return z3.BoolRef(z3.Z3_mk_eq(_CONTEXT.ref(), left.ast, right.ast), _CONTEXT)


def select(test: Formula, then: z3.ExprRef, otherwise: z3.ExprRef) -> z3.ExprRef:
    if test is TRUE or then is otherwise:
        return then
    if test is FALSE:
        return otherwise
    made = z3.Z3_mk_ite(_CONTEXT.ref(), test.ast, then.ast, otherwise.ast)
    for sort in (z3.BitVecRef, z3.BoolRef, z3.FPRef):
        if isinstance(then, sort):
            return sort(made, _CONTEXT)
    return z3.ArithRef(made, _CONTEXT)


def decide(formula: Formula) -> Formula:
    """Return `TRUE` or `FALSE` if rewriting alone shows which, or else `formula`."""
    if formula is TRUE or formula is FALSE:
        return formula
    value = z3.Z3_get_bool_value(_CONTEXT.ref(), (plain := z3.simplify(formula)).ast)
    del plain  # it only had to outlive the call
    return formula if value == z3.Z3_L_UNDEF else truth(value == z3.Z3_L_TRUE)


@lru_cache(maxsize=4096)
def number(value: int, width: int) -> Bits:
    return z3.BitVecVal(value % (1 << width), width)


def resize(x: Bits, width: int, signed: bool = False) -> Bits:
    """Truncate or extend."""
    extra = width - x.size()
    if extra < 0:
        return z3.Extract(width - 1, 0, x)
    return (z3.SignExt if signed else z3.ZeroExt)(extra, x) if extra else x


def concatenate(parts: list[Bits]) -> Bits:
    """Join bit vectors, the most significant first."""
    return z3.Concat(*parts) if len(parts) > 1 else parts[0]


def with_children(term: z3.ExprRef, children: list[z3.ExprRef]) -> z3.ExprRef:
    array = (z3.Ast * len(children))(*[child.ast for child in children])
    made = z3.Z3_update_term(_CONTEXT.ref(), term.ast, len(children), array)
    return z3.z3._to_expr_ref(made, _CONTEXT)


def variables_in(*roots: z3.ExprRef) -> list[z3.ExprRef]:
    inner = (term for root in roots for term in subterms(root))
    return distinct(t for t in inner if t.decl().kind() == z3.Z3_OP_UNINTERPRETED)


def distinct(terms: Iterable[z3.ExprRef]) -> list[z3.ExprRef]:
    return list({term.get_id(): term for term in terms}.values())


def subterms(root: z3.ExprRef) -> Iterator[z3.ExprRef]:
    """Yield each distinct subterm once."""
    seen, pending = {root.get_id()}, [root]
    for term in pending:
        yield term
        for child in term.children():
            if child.get_id() not in seen:
                seen.add(child.get_id())
                pending.append(child)


def disjuncts(formula: Formula) -> dict[int, Formula]:
    """The operands of a nest of `or`s, by their IDs."""
    if formula is FALSE:
        return {}
    if not z3.is_or(formula):
        return {formula.get_id(): formula}
    return {i: f for part in formula.children() for i, f in disjuncts(part).items()}
