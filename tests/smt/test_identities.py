"""The normal form of sums and bitwise operators, against z3."""

import operator
from random import Random

import z3

from dslc.smt.tactics.identities import denies_an_identity

BINARY = operator.add, operator.sub, operator.and_, operator.or_, operator.xor


def word(random, leaves, depth):
    if not depth or random.random() < 0.2:
        return random.choice(leaves)
    if random.random() < 0.2:
        return random.choice([operator.neg, operator.invert])(
            word(random, leaves, depth - 1)
        )
    return random.choice(BINARY)(*(word(random, leaves, depth - 1) for _ in range(2)))


def test_it_denies_only_what_cannot_hold():
    random, denied = Random(0), 0
    for _ in range(1500):
        width = random.choice([1, 2, 3])
        x, y = z3.BitVecs("x y", width)
        leaves = [x, y, x, y, *(z3.BitVecVal(n, width) for n in (0, 1, -1))]
        given = x == word(random, leaves, 1) if random.random() < 0.3 else True
        goal = z3.And(given, z3.Not(word(random, leaves, 3) == word(random, leaves, 2)))
        if denies_an_identity(goal):
            denied += 1
            assert z3.Solver().check(goal) == z3.unsat, goal
    assert denied > 50


def test_a_wide_identity_needs_no_solver():
    x, y = z3.BitVecs("x y", 64)
    assert denies_an_identity(z3.Not((x | y) - (x ^ y) == x & y))
    assert not denies_an_identity(z3.Not((x | y) - (x ^ y) == x | y))
