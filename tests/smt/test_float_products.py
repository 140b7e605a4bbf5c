"""The float tactic loses no model, and proves what it is for."""

from itertools import product
from random import Random

import pytest
import z3

from dslc.smt.solver import Budget, model_of, value_in
from dslc.smt.tactics.float_products import _Abstraction, abstract_floats
from dslc.smt.tactics.ladder import TOTAL

RNE = z3.RNE()


def operations(x, y, z):
    pairs = (x, y), (y, x), (x, z), (x, x)
    return [make(RNE, *pair) for make in (z3.fpMul, z3.fpDiv) for pair in pairs]


def real_sizes(abstraction, terms):
    """Each new variable, with the magnitude that it stands for."""
    sizes = (abstraction.term(term).arg(1) for term in terms)
    return [(size, z3.fpAbs(term)) for size, term in zip(sizes, terms, strict=True)]


def faults(sort):
    """The inputs, and a formula that holds where the real operations break an axiom."""
    inputs = z3.Consts("x y z", sort)
    abstraction, terms = _Abstraction(), operations(*inputs)
    sizes = real_sizes(abstraction, terms)
    kept = [*abstraction.axioms, *(abstraction.term(term) == term for term in terms)]
    return inputs, z3.substitute(z3.Not(z3.And(kept)), *sizes)


def test_the_axioms_hold_of_every_small_float():
    assert Budget(TOTAL).check(faults(z3.FPSort(3, 3))[1], TOTAL).impossible


@pytest.mark.parametrize("exponent, precision", [(5, 11), (8, 8), (8, 24), (11, 53)])
def test_the_axioms_hold_at_the_edges_of_each_format(exponent, precision):
    sort, width, random = (
        z3.FPSort(exponent, precision),
        exponent + precision,
        Random(0),
    )
    inputs, fault = faults(sort)
    top = (1 << exponent) - 1
    exponents = 0, 1, 2, top // 2 - 1, top // 2, top // 2 + 1, top - 2, top - 1, top
    fractions = 0, 0, 1, 1 << precision - 2, (1 << precision - 1) - 1
    edges = [
        z3.simplify(z3.fpBVToFP(z3.BitVecVal((s << exponent | e) << precision - 1 | f, width), sort))
        for s, e, f in product((0, 1), exponents, fractions)
    ]  # fmt: skip
    for _ in range(400):
        x, y, other = random.choices(edges, k=3)
        inverse = z3.simplify(z3.fpDiv(RNE, z3.FPVal(1, None, sort), y))
        values = x, y, random.choice([other, inverse])
        model = model_of(zip(inputs, values, strict=True))
        assert z3.is_false(value_in(model, fault)), values


def test_a_quotient_by_a_power_of_two_is_a_product():
    x, y = z3.Consts("x y", z3.Float64())
    inverse = z3.fpDiv(RNE, z3.FPVal(1, None, x.sort()), y)
    differ = z3.fpDiv(RNE, x, y) != z3.fpMul(RNE, x, inverse)
    for divisor, is_exact in (0.25, True), (-8, True), (3, False):
        goal = z3.And(y == z3.FPVal(divisor, None, x.sort()), differ)
        assert Budget(TOTAL).check(abstract_floats(goal), TOTAL).impossible == is_exact
