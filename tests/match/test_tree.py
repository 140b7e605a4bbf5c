"""Generated trees against the plain matcher, on random rules and values."""

import random
import re

import pytest

from dslc.diagnostics import Source
from dslc.match.constants import constant_on_right
from dslc.match.orderings import orderings
from dslc.match.reference import first_match
from dslc.project.analysis import analyze_source
from dslc.project.live import LiveTarget
from dslc.ssa import types
from dslc.ssa.ir import Block, Function
from tests.support import model_of

ARITY = {"K": 0, "Un": 1, "Imm": 1, "Sub": 2, "Add": 2, "Mad": 3, "Many": None}
OPS = """
op (K <int64> [c:int64]) int64
op (Un x:int64) int64
op (Imm [c:int64] x:int64) int64
op (Sub x:int64 y:int64) int64
op (Add x:int64 y:int64) int64  commutative
op (Mad x:int64 y:int64 z:int64) int64  commutative
op (Many xs:int64...) int64
op (Hit [rule:int64] bound:int64...) int64
"""
LIVE = LiveTarget(model_of(OPS))


def random_pattern(rng, op, depth, bound, constants):
    words = [op]
    if rng.random() < 0.1:
        words.append(rng.choice(["<t>", "<typ.Int64>"]))
    if op in ("K", "Imm") and rng.random() < 0.9:
        numbers = [name for name in bound if name in "cde"]
        computed = [f"{rng.choice(numbers)}+1"] if numbers else []
        aux = rng.choice([*"cde", *computed, *[str(rng.randrange(constants))] * 4])
        bound += [aux] if aux in ("c", "d", "e") else []
        words.append(f"[{aux}]")
    for _ in range(rng.randrange(3) if op == "Many" else ARITY[op]):
        if depth and rng.random() < 0.55:
            inner = random_pattern(
                rng, rng.choice([*ARITY, "K"]), depth - 1, bound, constants
            )
            name = f"n{len(bound)}"
            if rng.random() < 0.15:
                bound.append(name)
                inner = f"{name}:{inner}"
            words.append(inner)
        else:
            words.append(rng.choice([*"wxyz_", *(n for n in bound if n[0] == "n")]))
            bound += words[-1:] if words[-1] != "_" else []
    words += ["___"] if op == "Many" and rng.random() < 0.5 else []
    return f"({' '.join(words)})"


def random_rule(rng, root, number, constants):
    bound = []
    pattern = random_pattern(rng, root, rng.choice([1, 1, 2, 3]), bound, constants)
    names = sorted(set(bound))
    tests = [
        f"{n} != {rng.randrange(3)}" if n in "cde" else f"{n}.ID%3 != 0" for n in names
    ]
    condition = f" && {rng.choice(tests)}" if tests and rng.random() < 0.6 else ""
    if pattern.count("(") == 1 and not condition:
        condition = " && v.ID%7 == 0"  # or it would take every value
    shown = " ".join(f"(K [{n}])" if n in "cde" else n for n in names)
    return f"{pattern}{condition} => (Hit [{number}] {shown})", names


def random_value(rng, block, pool, op, constants):
    count = rng.randrange(4) if op == "Many" else ARITY[op]
    args = tuple(rng.choice(pool[-rng.choice([2, 8, 99]) :]) for _ in range(count))
    auxint = rng.randrange(constants) if op in ("K", "Imm") else 0
    of = rng.choice([types.INT64, types.UINT64])
    value = block.new(LIVE.target().ops[op], of, args, auxint)
    value.uses = 1000  # so that no rewrite drops it
    return value


@pytest.mark.parametrize("seed", range(120))
def test_tree_picks_the_rule_and_bindings_of_the_plain_matcher(seed):
    rng = random.Random(seed)
    root = rng.choice(["Imm", "Sub", "Add", "Add", "Mad", "Many"])
    constants = rng.choice([2, 3, 12])
    written = [
        random_rule(rng, root, i, constants) for i in range(rng.choice([3, 12, 70]))
    ]
    assert firings_that_agree(rng, root, written, constants) or len(written) < 70


# Operands of a root, and a condition. The first folds all constants, and the next three some.
AROUND_CONSTANTS = [
    ("(K [c]) (K [d])", ""),
    ("(K [c]) (K [d])", "c < d"),
    ("(K [c]) (K [c])", ""),
    ("(K [1]) (K [d])", ""),
    ("x (K [0])", ""),
    ("(K [1]) x", ""),
    ("(K [c]) x", "c != 2"),
    ("(K [c]) (Imm [c] x)", ""),
    ("(Add x (K [c])) (K [d])", ""),
    ("n0:(K [c]) (Add n0 x)", ""),
    ("(Un x) y", ""),
    ("(Un x) (Un y)", ""),
    ("x x", ""),
    ("x y", "x.ID%3 == 0"),
]


@pytest.mark.parametrize("seed", range(120))
def test_moving_a_constant_to_the_right_changes_no_match(seed):
    rng = random.Random(seed)
    root, written = rng.choice(["Add", "Add", "Mad"]), []
    for number, (operands, test) in enumerate(rng.sample(AROUND_CONSTANTS, 6)):
        pattern = (
            f"({root}{'!' * (rng.random() < 0.05)} {operands}{' _' * (root == 'Mad')})"
        )
        names = sorted(set(re.findall(r"\b[cdxy]\b", operands)))
        shown = " ".join(f"(K [{n}])" if n in "cde" else n for n in names)
        condition = f" && {test}" * bool(test)
        written.append((f"{pattern}{condition} => (Hit [{number}] {shown})", names))
    assert firings_that_agree(rng, root, written, constants=3)


def test_a_root_s_constant_is_moved_once_for_all_its_rules():
    text = """
        (Add (K [c]) (K [d])) => (K [c+d])
        (Add x (K [0]))       => x
        (Add (K [c]) (Un x))  => (Imm [c] x)
    """
    rules, _ = analyze_source(Source("sums.rules", text), LIVE.model)
    constant, moved = constant_on_right(rules.rules)
    assert constant.name == "K"
    assert [len(orderings(rule)) for rule in moved] == [2, 1, 1]


def firings_that_agree(rng, root, written, constants):
    source = Source("random.rules", "\n".join(text for text, _ in written))
    rules, found = analyze_source(source, LIVE.model)
    assert {d.code for d in found} <= {"unused", "shadowed", "duplicate"}
    rewrite = LIVE.compile(rules).rewriters[LIVE.target().ops[root]]
    block = Block(Function("f", (), ()), 1)
    pool = [random_value(rng, block, [], "K", constants) for _ in range(3)]
    fired = 0
    for _ in range(80):
        for op in rng.choices([*ARITY, "K", "K"], k=2):
            pool.append(random_value(rng, block, pool, op, constants))
        value = random_value(rng, block, pool, root, constants)
        expected = first_match(rules.rules, value, LIVE.evaluate)
        assert rewrite(value, None) == (expected.rule.text if expected else None)
        if expected:
            fired += 1
            names = written[value.auxint][1]
            pairs = zip(names, value.args, strict=True)
            bound = {n: arg.auxint if n in "cde" else arg for n, arg in pairs}
            assert bound == {name: expected.bindings[name] for name in names}
    return fired


def test_a_rule_is_not_shared_past_one_that_overlaps_it():
    text = """
        (Sub (K [1]) (Un x)) => (Hit [1] x)
        (Sub x (K [2]))      => (Hit [2] x)
        (Sub (K [1]) x)      => (Hit [3] x)
    """
    rules, _ = analyze_source(Source("order.rules", text), LIVE.model)
    ops, block = LIVE.target().ops, Block(Function("f", (), ()), 1)
    one, two = (block.new(ops["K"], types.INT64, (), c) for c in (1, 2))
    value = block.new(ops["Sub"], types.INT64, (one, two))
    LIVE.compile(rules).rewriters[ops["Sub"]](value, None)
    assert value.auxint == 2
