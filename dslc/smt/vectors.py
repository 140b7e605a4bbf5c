"""Evaluates terms over bit vectors and booleans on whole arrays of inputs, with numpy.

A word is held in the narrowest unsigned type that fits, or in Python's own integers past
64 bits, and its unused bits are zero. Arrays broadcast, so a subterm is computed only as
often as its own variables change. numpy is slow to load: import this module on demand.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
import z3

from dslc.smt.solver import Model, model_of
from dslc.smt.terms import number, truth

Vector: TypeAlias = np.ndarray[Any, Any]
BOOLEAN = 0  # the width that stands for a truth value


class Declined(Exception):
    """A term has a sort or an operator that is not evaluated here."""


@cache
def dtype(width: int) -> np.dtype[Any]:
    if width == BOOLEAN:
        return np.dtype(bool)
    return np.min_scalar_type(_ones(width))


def vector(values: Iterable[int], width: int) -> Vector:
    return np.array([value & _ones(width or 1) for value in values], dtype(width))


def _ones(width: int) -> int:
    return (1 << width) - 1


def _wrap(a: Vector, width: int) -> Vector:
    return a if width in (8, 16, 32, 64) else a & _ones(width)


def _cast(a: Vector, width: int) -> Vector:
    return a.astype(dtype(width), copy=False)


def _spread(test: Vector, width: int) -> Vector:
    """All ones where `test` holds, and else zero."""
    return _wrap(-_cast(test, width), width)


def _select(width: int, test: Vector, a: Vector, b: Vector) -> Vector:
    # Several times faster than `np.where`, which branches.
    return b ^ (a ^ b) & (test if width == BOOLEAN else _spread(test, width))


def _sign(a: Vector, width: int) -> Vector:
    return _spread(a > _ones(width - 1), width)


def _negated(a: Vector, sign: Vector, width: int) -> Vector:
    return _wrap((a ^ sign) - sign, width)


def _unsigned_quotient(width: int, a: Vector, b: Vector) -> Vector:
    zero = _spread(b == 0, width)
    return a // (b | zero) | zero


def _quotient(width: int, a: Vector, b: Vector) -> Vector:
    s, t = _sign(a, width), _sign(b, width)
    size = _unsigned_quotient(width, _negated(a, s, width), _negated(b, t, width))
    return _negated(size, s ^ t, width)


def _unsigned_remainder(width: int, a: Vector, b: Vector) -> Vector:
    return _wrap(a - _unsigned_quotient(width, a, b) * b, width)


def _remainder(width: int, a: Vector, b: Vector) -> Vector:
    return _wrap(a - _quotient(width, a, b) * b, width)


def _modulo(width: int, a: Vector, b: Vector) -> Vector:
    rest = _remainder(width, a, b)
    return _wrap(rest + (b & _sign(a ^ b, width) & _spread(rest != 0, width)), width)


def _shift_left(width: int, a: Vector, count: Vector) -> Vector:
    return a << count % width & _spread(count < width, width)


def _shift_right(width: int, a: Vector, count: Vector) -> Vector:
    return a >> count % width & _spread(count < width, width)


def _shift_right_signed(width: int, a: Vector, count: Vector) -> Vector:
    sign = _sign(a, width)
    return _shift_right(width, a ^ sign, count) ^ sign


def _rotate_left(width: int, a: Vector, count: Vector) -> Vector:
    count = count % width
    return _shift_left(width, a, count) | _shift_right(width, a, width - count)


def _extend(a: Vector, width: int, wider: int) -> Vector:
    top = 1 << width - 1
    return _wrap(_cast(a ^ top, wider) - top, wider)


def _signed_less(width: int, a: Vector, b: Vector) -> Vector:
    top = 1 << width - 1
    return (a ^ top) < (b ^ top)


def _signed_product_fits(width: int, a: Vector, b: Vector, upward: bool) -> Vector:
    wide, top = 2 * width, 1 << width - 1
    product = _wrap(_extend(a, width, wide) * _extend(b, width, wide), wide)
    if upward:
        return _signed_less(wide, product, vector([top], wide))
    return ~_signed_less(wide, product, vector([-top], wide))


# Each takes the width of its last operand, and then the operands.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "and band": lambda w, a, b: a & b,
    "or bor": lambda w, a, b: a | b,
    "xor bxor": lambda w, a, b: a ^ b,
    "not": lambda w, a: ~a,
    "implies": lambda w, a, b: ~a | b,
    "eq iff": lambda w, a, b: a == b,
    "distinct": lambda w, *each: reduce(
        np.logical_and, (a != b for a, b in combinations(each, 2)), vector([1], BOOLEAN)
    ),
    "ite": _select,
    "bnot": lambda w, a: a ^ _ones(w),
    "bnand": lambda w, a, b: a & b ^ _ones(w),
    "bnor": lambda w, a, b: (a | b) ^ _ones(w),
    "bxnor": lambda w, a, b: a ^ b ^ _ones(w),
    "bneg": lambda w, a: _wrap(-a, w),
    "badd": lambda w, a, b: _wrap(a + b, w),
    "bsub": lambda w, a, b: _wrap(a - b, w),
    "bmul": lambda w, a, b: _wrap(a * b, w),
    "budiv budiv_i": _unsigned_quotient,
    "bsdiv bsdiv_i": _quotient,
    "burem burem_i": _unsigned_remainder,
    "bsrem bsrem_i": _remainder,
    "bsmod bsmod_i": _modulo,
    "bshl": _shift_left,
    "blshr": _shift_right,
    "bashr": _shift_right_signed,
    "ext_rotate_left": _rotate_left,
    "ext_rotate_right": lambda w, a, b: _rotate_left(w, a, w - b % w),
    "ult": lambda w, a, b: a < b,
    "ugt": lambda w, a, b: a > b,
    "uleq": lambda w, a, b: a <= b,
    "ugeq": lambda w, a, b: a >= b,
    "slt": _signed_less,
    "sgt": lambda w, a, b: _signed_less(w, b, a),
    "sleq": lambda w, a, b: ~_signed_less(w, b, a),
    "sgeq": lambda w, a, b: ~_signed_less(w, a, b),
    "bredor": lambda w, a: _cast(a != 0, 1),
    "bredand": lambda w, a: _cast(a == _ones(w), 1),
    "bcomp": lambda w, a, b: _cast(a == b, 1),
    "bumul_no_ovfl": lambda w, a, b: _cast(a, 2 * w) * _cast(b, 2 * w) <= _ones(w),
    "bsmul_no_ovfl": lambda w, a, b: _signed_product_fits(w, a, b, True),
    "bsmul_no_udfl": lambda w, a, b: _signed_product_fits(w, a, b, False),
}
# These take the width of their operand, the operand, and then z3's parameters.
_INDEXED: dict[str, Callable[..., Any]] = {
    "extract": lambda w, a, high, low: _cast(
        a >> low & _ones(high + 1 - low), high + 1 - low
    ),
    "zero_ext": lambda w, a, more: _cast(a, w + more),
    "sign_ext": lambda w, a, more: _extend(a, w, w + more),
    "repeat": lambda w, a, times: _cast(a, w * times) * (_ones(w * times) // _ones(w)),
    "rotate_left": lambda w, a, by: _rotate_left(w, a, vector([by % w], w)),
    "rotate_right": lambda w, a, by: _rotate_left(w, a, vector([-by % w], w)),
}


def _kinds(*names: str) -> list[int]:
    return [
        getattr(z3, f"Z3_OP_{name.upper()}") for each in names for name in each.split()
    ]


_COMPUTE = {k: f for names, f in (_OPERATORS | _INDEXED).items() for k in _kinds(names)}
_HAS_PARAMETERS = set(_kinds(*_INDEXED))
DIVISIONS = set(_kinds(*(n for n in _OPERATORS if n.endswith("_i"))))
_COMMUTATIVE = set(_kinds("and or xor band bor bxor badd bmul"))


@dataclass(eq=False, frozen=True, slots=True)
class Step:
    """One operation of a program."""

    kind: int  # z3's
    width: int
    operands: tuple[Step, ...] = ()
    parameters: tuple[int, ...] = ()  # a constant's is its value
    support: int = 0  # a bit for each variable that it depends on

    def compute(self, values: Sequence[Vector]) -> Vector:
        if self.kind == z3.Z3_OP_BNUM:
            return vector(self.parameters, self.width)
        last = self.operands[-1].width
        if self.kind == z3.Z3_OP_CONCAT:
            return _cast(values[0], self.width) << last | _cast(values[1], self.width)
        return _COMPUTE[self.kind](last, *values, *self.parameters)


class Program:
    """Terms as steps that share their subterms. Raises `Declined` if it cannot be."""

    def __init__(self, *terms: z3.ExprRef) -> None:
        self.steps: list[Step] = []
        self.variables: dict[Step, z3.ExprRef] = {}
        self._known: dict[int, Step] = {}  # by the address of a subterm
        self._terms = terms  # these keep the addresses from being reused
        self.results = [self._compile(term) for term in terms]

    def model(self, values: Iterable[int]) -> Model:
        """Return the model that gives the variables these values, in their order."""
        return model_of(
            (variable, number(value, step.width) if step.width else truth(bool(value)))
            for (step, variable), value in zip(
                self.variables.items(), values, strict=True
            )
        )

    def _compile(self, term: z3.ExprRef) -> Step:
        # This walks z3's C objects, which is ten times as fast as wrapping each.
        context, known = term.ctx_ref(), self._known
        pending: list[tuple[Any, list[Any] | None]] = [(term.ast, None)]
        while pending:
            ast, children = pending.pop()
            if ast.value in known:
                continue
            if children is not None:
                operands = [known[child.value] for child in children]
                known[ast.value] = self._translate(term.ctx, ast, operands)
            elif z3.Z3_is_app(context, ast):
                count = z3.Z3_get_app_num_args(context, ast)
                children = [z3.Z3_get_app_arg(context, ast, i) for i in range(count)]
                pending += [(ast, children), *((child, None) for child in children)]
            else:
                raise Declined("a quantifier")
        return known[term.ast.value]

    def _translate(self, owner: z3.Context, ast: Any, operands: list[Step]) -> Step:
        context = owner.ref()
        declaration = z3.Z3_get_app_decl(context, ast)
        kind, width = z3.Z3_get_decl_kind(context, declaration), _width(context, ast)
        if kind == z3.Z3_OP_BNUM:
            value = int(z3.Z3_get_numeral_string(context, ast))
            return self._add(kind, width, parameters=(value,))
        if kind in (z3.Z3_OP_TRUE, z3.Z3_OP_FALSE, z3.Z3_OP_AND, z3.Z3_OP_OR) and (
            not operands
        ):
            holds = kind in (z3.Z3_OP_TRUE, z3.Z3_OP_AND)
            return self._add(z3.Z3_OP_BNUM, BOOLEAN, parameters=(holds,))
        if kind == z3.Z3_OP_UNINTERPRETED and not operands:
            self.steps.append(Step(kind, width, support=1 << len(self.variables)))
            self.variables[self.steps[-1]] = z3.z3._to_expr_ref(ast, owner)
            return self.steps[-1]
        if kind == z3.Z3_OP_CONCAT:
            return reduce(
                lambda a, b: self._add(kind, a.width + b.width, a, b), operands
            )
        if kind in _COMMUTATIVE:
            operands.sort(key=lambda step: step.support.bit_count())  # cheapest first
            return reduce(lambda a, b: self._add(kind, width, a, b), operands)
        if kind not in _COMPUTE:
            raise Declined(z3.FuncDeclRef(declaration, owner).name())
        parameters: tuple[int, ...] = ()
        if kind in _HAS_PARAMETERS:
            parameters = tuple(z3.FuncDeclRef(declaration, owner).params())
        return self._add(kind, width, *operands, parameters=parameters)

    def _add(
        self, kind: int, width: int, *operands: Step, parameters: tuple[int, ...] = ()
    ) -> Step:
        support = reduce(int.__or__, (step.support for step in operands), 0)
        self.steps.append(Step(kind, width, operands, parameters, support))
        return self.steps[-1]


def _width(context: Any, ast: Any) -> int:
    sort = z3.Z3_get_sort(context, ast)
    match z3.Z3_get_sort_kind(context, sort):
        case z3.Z3_BOOL_SORT:
            return BOOLEAN
        case z3.Z3_BV_SORT:
            return int(z3.Z3_get_bv_sort_size(context, sort))
    raise Declined(z3.Z3_sort_to_string(context, sort))


class Evaluation:
    """The values of steps. Each is computed on demand, and kept until an input changes."""

    def __init__(self) -> None:
        self._values: dict[Step, Vector] = {}

    def assign(self, inputs: dict[Step, Vector]) -> None:
        changed = sum(variable.support for variable in inputs)
        kept = {s: v for s, v in self._values.items() if not s.support & changed}
        self._values = kept | inputs

    def value(self, result: Step) -> Vector:
        """An axis along which the value does not vary may be missing, or of length 1."""
        values, pending = self._values, [result]
        while pending:
            step = pending[-1]
            if step in values:
                pending.pop()
                continue
            deciding = self._deciding(step)
            needed = step.operands if deciding is None else (deciding,)
            if missing := next((s for s in needed if s not in values), None):
                pending.append(missing)
            elif deciding is None:
                values[step] = step.compute([values[s] for s in needed])
            else:
                values[step] = values[deciding]
        return values[result]

    def _deciding(self, step: Step) -> Step | None:
        """The operand that is the whole result, if the first operand shows that one is."""
        if not step.operands or (first := self._values.get(step.operands[0])) is None:
            return None
        match step.kind:
            case z3.Z3_OP_AND if not first.any():
                return step.operands[0]
            case z3.Z3_OP_OR if first.all():
                return step.operands[0]
            case z3.Z3_OP_AND | z3.Z3_OP_OR if first.size == 1:
                return step.operands[1]
            case z3.Z3_OP_ITE if first.all():
                return step.operands[1]
            case z3.Z3_OP_ITE if not first.any():
                return step.operands[2]
        return None
