"""No tactic may rule out a formula that has a model: that would prove a wrong rule."""

from random import Random

import pytest
import z3

from dslc.smt.integers import rotate_left
from dslc.smt.solver import Budget, model_of, value_in
from dslc.smt.tactics import linear
from dslc.smt.tactics.division import solve_over_integers
from dslc.smt.tactics.int_translation import Translation, Tree
from dslc.smt.tactics.ladder import PATIENT, TOTAL
from dslc.smt.tactics.polynomials import Payloads, abstract
from dslc.smt.tactics.single_bits import by_single_bits
from dslc.smt.terms import all_of, number, resize, subterms

LIMIT = 100_000
WIDTH = 16
X, Y, C = z3.BitVecs("x y c", WIDTH)
BINARY = [
    lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: a / b,
    lambda a, b: a & b, lambda a, b: a | b, lambda a, b: a ^ b, lambda a, b: ~a - -b,
    lambda a, b: a << (b & 31), lambda a, b: a >> (b & 31), lambda a, b: z3.LShR(a, b & 31),
    z3.UDiv, z3.URem, z3.SRem, rotate_left,
    lambda a, b: z3.If(a < b, a, b), lambda a, b: z3.If(z3.UGE(a, b), a, b),
    lambda a, b: z3.Concat(z3.Extract(11, 4, a), resize(b, 8)),
    lambda a, b: resize(resize(a, 8) * resize(b, 8), WIDTH, signed=True),
    lambda a, b: z3.Extract(31, 16, resize(a, 32, True) * resize(b, 32)),
    lambda a, b: resize(resize(a, 32) << resize(b & 31, 32), WIDTH),
]  # fmt: skip


def draw(random):
    plain = [0, 1, 2, 3, 8, 255, -1, -2, 1 << WIDTH - 1, random.getrandbits(WIDTH)]
    return number(random.choice(plain), WIDTH)


def term(random, depth):
    if not depth:
        return random.choice([X, Y, C, draw(random)])
    return random.choice(BINARY)(
        term(random, depth - 1), term(random, random.randrange(depth))
    )


def true_formulas(count):
    """Yield formulas that hold at one point, each with those that pin the point down."""
    random = Random(1)
    for _ in range(count):
        point = [(variable, draw(random)) for variable in (X, Y, C)]
        model, (a, b) = model_of(point), (term(random, 2) for _ in "ab")
        same = a == b
        parts = [
            a == value_in(model, a),
            b != value_in(model, b) ^ 1 << random.randrange(WIDTH),
        ]
        parts.append(z3.Not(a == value_in(model, a) + 1))
        parts.append(same if z3.is_true(value_in(model, same)) else z3.Not(same))
        yield all_of(parts), all_of([variable == value for variable, value in point])


def rules_out(formula):
    return Budget(LIMIT).check(formula, LIMIT).impossible


TACTICS = {
    "polynomials": lambda f, point: rules_out(
        all_of([abstract(f, Payloads([C])), point])
    ),
    "single bits": lambda f, point: rules_out(all_of([by_single_bits(f), point])),
    "sums": lambda f, point: linear.rules_out(all_of([f, point]), Budget(LIMIT), LIMIT),
    "simplified sums": lambda f, point: linear.rules_out(
        all_of([z3.simplify(f), point]), Budget(LIMIT), LIMIT
    ),
    "division": lambda f, point: solve_over_integers(
        all_of([point, f]), Budget(LIMIT)
    ).impossible,
}


@pytest.mark.parametrize("name", TACTICS)
def test_a_tactic_keeps_every_model(name):
    for formula, point in true_formulas(60):
        assert not TACTICS[name](formula, point), (formula, point)


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("polynomials", (X + 1) * Y != Y * X + Y),
        (
            "single bits",
            z3.Not(z3.LShR(X << C, C) == X & z3.LShR(number(-1, WIDTH), C)),
        ),
        ("sums", (X + Y) - (C + X) != Y - C),
        ("division", z3.And(C != 0, z3.UGE(z3.URem(X, C), C))),
    ],
)
def test_a_tactic_rules_out_what_it_is_for(name, formula):
    assert TACTICS[name](formula, z3.BoolVal(True))


def test_integer_arithmetic_is_linear():
    """Otherwise z3 may never reach its limit of work."""
    for formula, _ in true_formulas(60):
        root = Tree(formula, {})
        translation = Translation({}, z3.IntSort())
        for each in subterms(all_of([translation.of(root), *translation.facts])):
            if z3.is_mul(each):
                assert sum(not z3.is_int_value(c) for c in each.children()) < 2, each


def test_a_long_search_does_not_depend_on_earlier_terms():
    def work(name, made_first):
        made = {each: z3.BitVec(name + each, WIDTH) for each in made_first}
        x, y, c = (made[each] for each in "xyc")
        budget = Budget(TOTAL)
        goal = z3.Not((x & y) + (x | y) + (x ^ c) == (x | c) + y + x - (x & c))
        assert budget.check(goal, PATIENT).impossible
        return budget.left

    assert work("a", "xyc") == work("b", "cyx")
