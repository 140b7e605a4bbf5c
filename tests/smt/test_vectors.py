"""The evaluator is trusted, so it must agree with z3; and so must what is built on it."""

from random import Random

import numpy as np
import pytest
import z3

from dslc.smt import vectors
from dslc.smt.problem import Problem
from dslc.smt.solver import is_true_in, value_in
from dslc.smt.tactics.exhaustion import Exhaustion
from dslc.smt.tactics.ladder import solve
from dslc.smt.tactics.sampling import draw_integer
from dslc.smt.tactics.trials import survives
from dslc.smt.terms import TRUE, number, resize
from dslc.smt.vectors import Declined, Evaluation, Program, vector


def raw(make, *operands):
    arguments = (getattr(each, "ast", each) for each in operands)
    return z3.BitVecRef(make(z3.main_ctx().ref(), *arguments))


WORDS = [
    lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: a / b,
    lambda a, b: a % b, z3.UDiv, z3.URem, z3.SRem, lambda a, b: -a, lambda a, b: ~a,
    lambda a, b: a & b, lambda a, b: a | b, lambda a, b: a ^ b,
    lambda a, b: raw(z3.Z3_mk_bvnand, a, b), lambda a, b: raw(z3.Z3_mk_bvnor, a, b),
    lambda a, b: raw(z3.Z3_mk_bvxnor, a, b),
    lambda a, b: a << b, lambda a, b: a >> b, z3.LShR, z3.RotateLeft, z3.RotateRight,
    lambda a, b: raw(z3.Z3_mk_rotate_left, 3, a), lambda a, b: raw(z3.Z3_mk_rotate_right, 11, a),
    lambda a, b: z3.Concat(a, b, a), lambda a, b: z3.RepeatBitVec(3, a),
    lambda a, b: z3.Extract(a.size() - 1, a.size() // 2, a),
    lambda a, b: z3.SignExt(1, a), lambda a, b: z3.SignExt(a.size(), a), lambda a, b: z3.ZeroExt(9, a),
    lambda a, b: z3.BVRedOr(a), lambda a, b: z3.BVRedAnd(a), lambda a, b: z3.If(a < b, a, b),
]  # fmt: skip
TESTS = [
    lambda a, b: a == b, lambda a, b: a != b, lambda a, b: z3.Distinct(a, b, -a),
    lambda a, b: a < b, lambda a, b: a <= b, lambda a, b: a > b, lambda a, b: a >= b,
    z3.ULT, z3.ULE, z3.UGT, z3.UGE, z3.BVMulNoUnderflow,
    lambda a, b: z3.BVMulNoOverflow(a, b, True), lambda a, b: z3.BVMulNoOverflow(a, b, False),
    lambda a, b: z3.And(a < 0, b < 0, a != b), lambda a, b: z3.Or(a < 0, b < 0, a == b),
    lambda a, b: z3.Xor(a < 0, b < 0), lambda a, b: z3.Implies(a < 0, b < 0),
    lambda a, b: z3.If(a < 0, b < 0, z3.Not(a < b)), lambda a, b: (a < 0) == (b < 0),
]  # fmt: skip


def agree(terms, rows):
    program, evaluation = Program(*terms), Evaluation()
    columns = zip(program.variables, zip(*rows, strict=True), strict=False)
    evaluation.assign({step: vector(column, step.width) for step, column in columns})
    models = [program.model(row[: len(program.variables)]) for row in rows]
    for term, step in zip(terms, program.results, strict=True):
        got = evaluation.value(step)
        assert got.dtype == vectors.dtype(step.width), term
        wanted = [value_in(model, term) for model in models]
        wanted = [w.as_long() if step.width else z3.is_true(w) for w in wanted]
        assert np.broadcast_to(got, len(rows)).tolist() == wanted, term


@pytest.mark.parametrize("width", [1, 2, 3, 7, 8, 9, 16, 31, 32, 33, 63, 64, 65, 128])
def test_every_operator_agrees_with_z3(width):
    random, top = Random(width), 1 << width - 1
    edges = [0, 1, -1, top, width]
    rows = [(a, b) for a in edges for b in edges]
    rows += [[draw_integer(random, width, True) for _ in "ab"] for _ in range(15)]
    terms = [make(*z3.BitVecs("a b", width)) for make in WORDS + TESTS]
    agree(terms + [z3.simplify(term) for term in terms[:8]], rows)


def term(random, leaves, depth):
    width = leaves[0].size()
    if not depth:
        constant = number(draw_integer(random, width, False), width)
        return random.choice([*leaves, *leaves, constant])
    a, b = (term(random, leaves, d) for d in (depth - 1, random.randrange(depth)))
    if random.random() < 0.2:
        return z3.If(random.choice(TESTS)(a, b), a, ~b)
    return resize(random.choice(WORDS)(a, b), width)


@pytest.mark.parametrize("width", [1, 5, 8, 24, 64, 70])
def test_random_terms_agree_with_z3(width):
    random = Random(width)
    terms = [term(random, z3.BitVecs("a b c", width), 3) for _ in range(25)]
    rows = [[draw_integer(random, width, n % 2) for _ in "abc"] for n in range(12)]
    agree(terms + [z3.simplify(each) for each in terms], rows)


@pytest.mark.parametrize(
    "formula",
    [
        z3.Int("n") > 0,
        z3.fpIsNaN(z3.fpBVToFP(z3.BitVec("f", 32), z3.Float32())),
        z3.ForAll([z3.Bool("p")], z3.Bool("p")),
        z3.Function("f", z3.BoolSort(), z3.BoolSort())(z3.Bool("p")),
    ],
)
def test_anything_else_is_declined(formula):
    with pytest.raises(Declined):
        Program(formula)


def test_exhaustion_agrees_with_the_solver():
    random, leaves, flag = Random(2), z3.BitVecs("a b c", 3), z3.Bool("flag")
    answers = set()
    for _ in range(60):
        a, b, c, d = (term(random, leaves, 2) for _ in "abcd")
        goal = z3.And(a == z3.If(flag, b, c), random.choice(TESTS)(c, d), b == 5)
        answer = Exhaustion(goal).decide()
        assert answer.decided
        assert answer.impossible == (z3.Solver().check(goal) == z3.unsat), goal
        answers.add(answer.impossible)
    assert answers == {True, False}


@pytest.mark.parametrize("point", [(0, 0, 0), (255, 255, 255), (77, 130, 201)])
def test_exhaustion_finds_the_only_model_in_any_chunk(point):
    variables, flags = z3.BitVecs("x y z", 8), z3.Bools("p q")
    word = z3.Concat(*variables)
    wanted = int.from_bytes(bytes(point))
    goal = z3.And(word * word * word * 2 + word == 2 * wanted**3 + wanted, z3.Or(flags))
    exhaustion = Exhaustion(goal)
    assert exhaustion.bits == 26
    assert value_in(exhaustion.decide().model, word).as_long() == wanted


def test_bits_that_are_determined_or_unread_are_not_free():
    x, y = z3.BitVecs("x y", 64)
    low = z3.Extract(7, 0, x)
    goal = z3.And(y == z3.ZeroExt(56, low) + 1, z3.UDiv(1000, y) == 4)
    exhaustion = Exhaustion(goal)
    assert exhaustion.bits == 8
    assert is_true_in(exhaustion.decide().model, goal)


def test_a_small_goal_is_decided_with_no_budget():
    x, c, d = z3.BitVecs("x c d", 8)
    differs = z3.SRem(z3.SRem(x, c), d) != z3.SRem(x, d)
    assert solve(Problem(), z3.And(z3.SRem(c, d) == 0, differs), units=0).impossible
    assert solve(Problem(), differs, units=0).model is not None
    assert solve(Problem(), (x & c) + (x | c) != x + c, units=0).impossible


def narrow(problem):
    x, c = problem.bits(64), problem.bits(64)
    problem.payloads.append(c)
    return x, c, c & 0xFFFF_FFFF_FF00 == 0x1234_5678_9A00


def test_trials_meet_a_narrow_condition():
    x, c, live = narrow(problem := Problem())
    model, count = survives(problem, z3.And(live, (x + c) - c != x), live, 2000)
    assert model is None and count > 300
    wrong = z3.And(live, (x * c) / c != x)
    assert is_true_in(survives(problem, wrong, live, 2000)[0], wrong)


def test_trials_count_only_different_live_inputs_that_meet_the_assumptions():
    x = (problem := Problem()).bits(64)
    problem.assumptions.append(z3.ULT(x, 3))
    assert survives(problem, x == 7, TRUE, 1000) == (None, 3)
    assert survives(problem, x == 7, x == 8, 1000) == (None, 0)


def test_trials_fall_back_on_z3():
    problem = Problem(inputs=z3.Ints("a b"))
    a, b = problem.inputs
    model, count = survives(problem, z3.And(b > 0, a % b >= b), b > 0, 100)
    assert model is None and count > 20
    assert survives(problem, z3.And(b > 0, a / b * b != a), b > 0, 100)[0] is not None
