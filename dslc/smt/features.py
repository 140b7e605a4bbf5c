"""Says which costly operators a term has, so that the right tactic is tried."""

from __future__ import annotations

from typing import Any

import z3


class Has:
    """The bits of a set of features. An `IntFlag` would be several times slower."""

    SUM, SHIFT, PRODUCT, NEGATION, DIVISION, FLOAT_CIRCUIT = (1 << n for n in range(6))


_KINDS = {
    Has.SUM: "BADD",
    Has.SHIFT: "BSHL BLSHR BASHR",
    Has.PRODUCT: "BMUL",
    Has.DIVISION: "BSDIV BUDIV BSREM BUREM BSDIV_I BUDIV_I BSREM_I BUREM_I",
    Has.FLOAT_CIRCUIT: "FPA_MUL FPA_DIV FPA_FMA FPA_SQRT",
}
_FEATURE = {
    getattr(z3, f"Z3_OP_{name}"): feature
    for feature, names in _KINDS.items()
    for name in names.split()
}
_known: dict[int, int] = {}  # by the address of a subterm
_roots: list[z3.ExprRef] = []  # these keep the addresses from being reused


def features(term: z3.ExprRef) -> int:
    """Return the features of a term and of all below it.

    This walks z3's C objects, since wrapping each for Python would cost ten times as much.
    """
    _roots.append(term)
    return _walk(term.ctx_ref(), term.ast)


def _walk(context: Any, ast: Any) -> int:
    if (found := _known.get(ast.value)) is not None:
        return found
    found, children = 0, []
    if z3.Z3_get_ast_kind(context, ast) == z3.Z3_QUANTIFIER_AST:
        children = [z3.Z3_get_quantifier_body(context, ast)]
    elif z3.Z3_is_app(context, ast) and (count := z3.Z3_get_app_num_args(context, ast)):
        kind = z3.Z3_get_decl_kind(context, z3.Z3_get_app_decl(context, ast))
        children = [z3.Z3_get_app_arg(context, ast, i) for i in range(count)]
        found = _FEATURE.get(kind, 0)
    if found == Has.PRODUCT:  # z3 writes a negation as a product with -1
        factor = z3.BitVecNumRef(children[0])
        if z3.is_app_of(factor, z3.Z3_OP_BNUM) and factor.as_signed_long() == -1:
            found = Has.NEGATION
    for child in children:
        found |= _walk(context, child)
    _known[ast.value] = found
    return found


def forget_features() -> None:
    _known.clear()
    _roots.clear()
