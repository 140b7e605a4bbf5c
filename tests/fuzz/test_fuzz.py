"""A quick slice of the function fuzzer, and tests of the fuzzer itself."""

import re

import pytest

import dslc
from dslc.project.analysis import bundled
from tests.fuzz import check
from tests.fuzz.generator import generate
from tests.fuzz.shrink import shrink

BATCH = 250


@pytest.mark.parametrize("first", range(0, 4 * BATCH, BATCH))
def test_random_functions_keep_their_behaviour(first):
    inputs = compared = 0
    for seed in range(first, first + BATCH):
        case = generate(seed)
        trials = check.prepare(case)
        inputs, compared = inputs + len(case.inputs), compared + len(trials)
        for route in check.routes(seed):
            found = check.failure(route, case.text, trials)
            assert not found, f"`python -m tests.fuzz {seed} 1` shrinks this"
    assert compared > 0.9 * inputs


def test_a_seed_gives_one_function():
    assert generate(7) == generate(7) != generate(8)


def test_every_generic_op_is_drawn():
    missing = {op.name for op in bundled("generic").scope.ops.values() if op.target}
    for seed in range(20_000):
        missing -= set(re.findall(r"= (\w+)", generate(seed).text))
        if not missing:
            break
    assert not missing


@pytest.mark.parametrize(
    ("rule", "op"),
    [
        ("(Leq32U x y) => (Less32U x y)", "Leq32U"),
        ("(SignExt8to64 x) => (ZeroExt8to64 x)", "SignExt8to64"),
        ("(Store _ _ m) && m.Op == Store => m", "Store"),
        ("(Rsh64Ux64 (Lsh64x64 x (Const64 [n])) (Const64 [n])) => x", "Rsh64Ux64"),
    ],
)
def test_a_wrong_rule_is_found_and_shrunk(tmp_path, rule, op):
    (tmp_path / "wrong.rules").write_text(rule + "\n")
    wrong = dslc.compile_rules(tmp_path / "wrong.rules", target="generic")
    route = check.Route(dslc.load_target("generic"), (wrong,))

    def fails(case):
        return check.failure(route, case.text, check.prepare(case))

    case = next(
        case for case in map(generate, range(20_000)) if op in case.text and fails(case)
    )
    small = shrink(case, fails)
    assert fails(small) and op in small.text
    assert len(re.findall(r"= (?!Arg|InitMem|MakeResult)", small.text)) <= 8, small.text


def test_skipping_work_changes_no_output():
    """A pass that is run alone assumes nothing of those before it."""
    for seed in range(150):
        text = generate(seed).text
        for target, passes in check.routes(seed):
            skipping, afresh = target.parse(text), target.parse(text)
            target.optimize(skipping, passes)
            for name in passes:
                target.optimize(afresh, [name])
            assert str(skipping) == str(afresh), seed
