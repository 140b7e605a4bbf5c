"""The externs that read dominating branches, and the rules that ask them."""

import contextlib
import random

import pytest
from dslc.rules.generic import guards

from dslc.ssa import kinds, ops
from dslc.ssa.analysis.cfg import order_blocks
from dslc.ssa.errors import StepLimit
from dslc.ssa.interpreter import Interpreter
from tests.rules.sketch import (
    Sketch,
    generic,
    optimize,
    parse,
    result_of,
    show,
    simplified,
)

WIDTHS = (8, 16, 32, 64)

# What is asked, the branches before it, and the answer; None if it must stay.
CASES = [
    ("(Less64U 2 n)", ["(Less64U 3 n)"], "true"),
    ("(Less64U 4 n)", ["(Less64U 3 n)"], None),
    ("(Less64U 3 n)", ["!(Less64 n 4)"], "true"),
    ("(Less64 3 n)", ["(Less64U 3 n)"], None),
    ("(Less64U i n)", ["(Less64 i n)"], None),
    ("(Less64U i n)", ["(Less64 i n)", "(Leq64 0 i)"], "true"),
    ("(Less64U i k)", ["(Eq64 n k)", "(Less64U i n)"], "true"),
    ("(Leq64U 8 k)", ["(Leq64U n k)", "(Leq64U 8 n)"], "true"),
    ("(Less64U 3 (Add64 n -4))", ["(Less64U 7 n)"], "true"),
    ("(Less64U 4 (Add64 n -4))", ["(Less64U 7 n)"], None),
    ("(Less64U (Mod64u i n) n)", [], "true"),
    ("(Less64U (Add64 n -1) n)", ["(Neq64 n 0)"], "true"),
    ("(Leq64U (Add64 n -2) n)", ["(Less64 1 n)"], "true"),
    ("(Leq64U (Add64 n -2) n)", ["(Less64 0 n)"], None),
    ("(Less64U (Add64 i -1) n)", ["(Leq64U i n)", "(Neq64 i 0)"], "true"),
    ("(Leq64U (Add64 i -1) n)", ["(Leq64U i n)", "(Neq64 i 0)"], "true"),
    ("(Leq64U (Add64 i 1) n)", ["(Less64U i n)"], "true"),
    ("(Leq64U (Add64 i 1) n)", ["(Leq64U i n)"], None),
    ("(Leq64U i (Add64 i 4))", ["(Leq64 0 i)"], "true"),
    ("(Leq64U (Sub64 n i) n)", ["(Leq64U i n)"], "true"),
    ("(Leq64U (Sub64 n i) (Sub64 k i))", ["(Leq64U i n)", "(Leq64U n k)"], "true"),
    ("(Leq64U (Sub64 n i) (Sub64 k i))", ["(Leq64U n k)"], None),
    ("(Leq64U (Add64 n -4) (Add64 k -4))", ["(Leq64U 4 n)", "(Leq64U n k)"], "true"),
    ("(Slicemask n)", ["(Less64 0 n)"], "-1"),
    ("(Slicemask n)", ["(Neq64 n 0)"], None),
    ("(AndB c d)", ["c"], None),
]
for width in WIDTHS:
    for u in ("", "U"):
        less, leq = f"Less{width}{u}", f"Leq{width}{u}"
        CASES += [
            (f"({leq} x y)", [f"({less} x y)"], "true"),
            (f"({less} y x)", [f"({less} x y)"], "false"),
            (f"({less} x y)", [f"({leq} x y)"], None),
        ]
    CASES += [
        (f"(Eq{width} x y)", [f"(Less{width} x y)"], "false"),
        (f"(Neq{width} x y)", [f"(Less{width}U x y)"], "true"),
        (f"(Ctz{width} x)", [f"(Neq{width} x 0)"], f"(Ctz{width}NonZero x)"),
    ]
    for count in WIDTHS if width >= 32 else (64,):
        for name in (
            f"Lsh{width}x{count}",
            f"Rsh{width}x{count}",
            f"Rsh{width}Ux{count}",
        ):
            CASES += [
                (f"({name} x n)", [f"(Less{count}U n {width})"], f"({name}! x n)"),
                (f"({name} x n)", [f"(Leq{count}U n {width})"], None),
            ]
    for wide in WIDTHS[WIDTHS.index(width) + 1 :]:
        trip = f"(ZeroExt{width}to{wide} (Trunc{wide}to{width} x))"
        CASES += [(trip, [f"(Less{wide}U x {2**width})"], "x")]
        CASES += [(trip, [f"(Leq{wide}U x {2**width})"], None)]
        if wide >= 32:
            extended = f"Ext{width}to{wide} x)"
            CASES += [(f"(Sign{extended}", [f"(Leq{width} 0 x)"], f"(Zero{extended}")]
for width in (32, 64):
    CASES += [
        (f"({signed} x 3)", [f"(Leq{width} 0 x)"], f"({unsigned} x 3)")
        for signed, unsigned in [
            (f"Div{width}", f"Div{width}u"),
            (f"Mod{width}", f"Mod{width}u"),
            (f"Rsh{width}x64", f"Rsh{width}Ux64"),
        ]
    ]


@pytest.mark.parametrize(("text", "given", "expected"), CASES)
def test_earlier_branches_settle(text, given, expected):
    assert simplified(text, given, ["ranges"]) == (expected or text)


@pytest.mark.parametrize("second", ["c", "!c"])
def test_a_condition_is_tested_once(second):
    def make():
        sketch = Sketch()
        sketch.require("c")
        sketch.require(second)
        return sketch.finish(sketch.value("x"))

    func = optimize(make)
    assert sum(block.op is ops.BlockIf for block in func.blocks) == 1


@pytest.mark.parametrize(
    ("start", "test", "step", "asked", "settled"),
    [
        ("0", "(Less64 i n)", 1, "(Less64U i n)", True),
        ("-1", "(Less64 i n)", 1, "(Less64U i n)", False),
        ("0", "(Less64 i n)", 2, "(Less64U i n)", False),  # i may overflow
        ("0", "(Less64 i 16)", 2, "(Less64U i 16)", True),
        ("(Add64 n -1)", "(Leq64 0 i)", -1, "(Less64U i n)", True),
        ("(Add64 n -1)", "(Leq64 0 i)", -1, "(Leq64U i n)", True),
        ("(Add64 n 1)", "(Leq64 0 i)", -1, "(Less64U i n)", False),
    ],
)
def test_a_loop_counter_stays_in_bounds(start, test, step, asked, settled):
    sketch = Sketch()
    builder = sketch.builder
    sketch.value("n")
    first = sketch.value(parse(start))
    header, body, done = (builder.new_block() for _ in range(3))
    builder.jump(header)
    builder.block = header
    counter = sketch.names["i"] = builder.phi("int64")
    builder.branch(sketch.value(parse(test)), body, done)
    builder.block = body
    sketch.require(asked)
    following = sketch.value(parse(f"(Add64 i {step})"))
    builder.incoming(counter, {sketch.entry: first, builder.block: following})
    builder.jump(header)
    builder.block = done
    func = sketch.finish(sketch.value("n"))
    generic().optimize(func)
    assert show(result_of(func)) == "n"
    assert any(block.op is ops.BlockExit for block in func.blocks) != settled


# No proof covers the contracts, so they are checked against runs of random functions.
# Values are bytes, so that comparisons often tie and counters often overflow.

COMPARISONS = ("Eq8", "Neq8", "Less8", "Leq8", "Less8U", "Leq8U")
BYTES = (-128, -127, -2, -1, 0, 1, 2, 3, 126, 127)
PROBE = ops.Op("Probe", ops.Signature((kinds.ANY,), kinds.VOID), variadic=True)


class RandomFunction:
    """Nested branches and loops. Each region starts with a probe of what it can see."""

    def __init__(self, rng):
        self.rng = rng
        self.builder = generic().builder("f", ["int8"] * 3, [])
        self.memory = self.builder.value("InitMem", "mem")
        self.region([self.builder.arg(at) for at in range(3)], 3)
        self.builder.ret(self.memory)
        self.func = self.builder.finish(check=False)

    def constant(self):
        return self.builder.value("Const8", "int8", auxint=self.rng.choice(BYTES))

    def operand(self, values):
        return self.constant() if self.rng.random() < 0.35 else self.rng.choice(values)

    def fork(self, x, values):
        pair = [x, self.operand(values)]
        self.rng.shuffle(pair)
        condition = self.builder.value(self.rng.choice(COMPARISONS), "bool", *pair)
        sides = [self.builder.new_block(), self.builder.new_block()]
        self.builder.branch(condition, *self.rng.sample(sides, 2))
        return condition, sides

    def region(self, values, depth, conditions=()):
        seen = (self.builder.block, values, conditions)
        self.builder.value(PROBE, "void", *values, *conditions, aux=seen)
        if depth:
            self.rng.choice([self.diamond, self.loop])(values, depth - 1, conditions)

    def diamond(self, values, depth, conditions):
        builder = self.builder
        top, early = builder.block, self.operand(values)
        condition, sides = self.fork(self.rng.choice(values), values)
        conditions = (*conditions, condition)
        if self.rng.random() < 0.3:  # one side is empty
            join, arriving = sides.pop(), {top: early}
        else:
            join, arriving = builder.new_block(), {}
        for builder.block in sides:
            self.region(values, depth, conditions)
            arriving[builder.block] = self.operand(values)
            builder.jump(join)
        builder.block = join
        builder.incoming(phi := builder.phi("int8"), arriving)
        self.region([*values, phi], depth // 2, conditions)

    def loop(self, values, depth, conditions):
        builder = self.builder
        arriving = {builder.block: self.operand(values)}
        builder.jump(header := builder.new_block())
        builder.block = header
        counter = builder.phi("int8")
        values = [*values, counter]
        _, (builder.block, done) = self.fork(counter, values)
        self.region(values, depth, conditions)
        arriving[builder.block] = builder.value(
            "Add8", "int8", counter, self.constant()
        )
        builder.jump(header)
        builder.incoming(counter, arriving)
        builder.block = done
        self.region(values, depth // 2, conditions)


def check_contracts(block, values, conditions, held):
    """Return how many of the answers said something."""
    informative = 0
    for x in values:
        bounds = guards.bounds(x, block)
        assert bounds.unsigned.low <= held[x] <= bounds.unsigned.high
        assert bounds.flipped.low <= held[x] ^ 128 <= bounds.flipped.high
        informative += bounds != guards.UNBOUNDED[1]
        for y in values:
            left, right, open_ = held[x], held[y], guards.outcomes(x, y, block)
            if left == right:
                assert open_.equal
            else:
                assert open_.below if left < right else open_.above
                assert open_.less if left ^ 128 < right ^ 128 else open_.greater
            informative += open_ != guards.ANYTHING
    for condition in conditions:
        assert not guards.settled(condition, not held[condition], block)
        informative += guards.settled(condition, bool(held[condition]), block)
    return informative


def test_contracts_hold_in_every_run():
    informative, visited = 0, set()

    def probe(auxint, seen, *operands):
        nonlocal informative
        block, values, conditions = seen
        if (block, operands) not in visited:
            visited.add((block, operands))
            held = dict(zip([*values, *conditions], operands, strict=True))
            informative += check_contracts(block, values, conditions, held)

    interpreter = Interpreter(generic().definition)
    interpreter.by_op[PROBE] = probe
    for seed in range(150):
        rng = random.Random(seed)
        func = RandomFunction(rng).func
        order_blocks(func)
        for _ in range(4):
            with contextlib.suppress(StepLimit):
                interpreter.run(func, rng.choices(BYTES, k=3), bytearray(), 200)
    assert informative > 5000
