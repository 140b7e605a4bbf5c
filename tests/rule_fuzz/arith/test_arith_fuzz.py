"""A quick run of the family `arith`, and proof that it sees a prover's faults."""

import pytest

from dslc.check.rules import rule
from dslc.prove import obligations
from dslc.smt.terms import FALSE
from dslc.ssa.poison import POISON
from tests.rule_fuzz.arith.campaign import World, run_seed
from tests.rule_fuzz.arith.laws import LAWS
from tests.rule_fuzz.arith.refinement import compare


def laws_with(text):
    return [law for law in LAWS if text in ";".join(law)]


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    return World(tmp_path_factory.mktemp("target")).target


def test_accepted_rules_do_no_harm():
    tally = run_seed(0, size=40, open_share=0)
    assert [(harm.text, harm.verdict.detail) for harm in tally.harms] == []
    assert tally.crashes == []
    assert len(tally.fired) > 20


@pytest.mark.parametrize(
    ("symptom", "old", "new", "given"),
    [
        ("new poison", "addi v1 v1", "addi {nsw=true} v1 v1", 63),
        ("", "addi {nsw=true} v1 v1", "subi v1 v1", 63),
        ("results", "addi {nsw=true} v1 v1", "subi v1 v1", 1),
        ("new undefined behaviour", "subi v1 v1", "remui v1 v1", 0),
        ("", "remui v1 v1", "addi v1 v1", POISON),
        ("new poison", "Freeze v1", "Offset v1", POISON),
        ("", "Freeze v1", "constant [37]", POISON),
    ],
)
def test_the_judge_asks_for_refinement(target, symptom, old, new, given):
    def function(line):
        op, rest = line.split(maxsplit=1)
        return target.parse(f"""
            f func(int7) (int7)
            b1:
              v1 = Arg <int7> [0]
              v2 = {"arith." * op.islower()}{op} <int7> {rest}
              v3 = MakeResult <int7> v2
              Ret v3
        """)

    verdict = compare(target, function(old), function(new), [([given], b"")])
    assert verdict.symptom == symptom


def test_a_prover_that_ignores_poison_is_caught(monkeypatch):
    monkeypatch.setattr(obligations, "_gains_poison", lambda old, new: FALSE)
    harms = run_seed(0, size=30, laws=laws_with("(Freeze q)"), open_share=0).harms
    assert {harm.verdict.symptom for harm in harms} == {"new poison"}


def test_code_that_lacks_the_guard_of_a_proof_is_caught(monkeypatch):
    guard = rule.guard_widths
    monkeypatch.setattr(rule, "guard_widths", lambda *args: ([], guard(*args)[1]))
    # This seed leaves the law as it is, so that its proofs are quick.
    harms = run_seed(2, size=1, laws=laws_with("(muli x #4)"), open_share=1).harms
    assert harms
    assert all(
        "<int1>" in h.trial.function or "<int2>" in h.trial.function for h in harms
    )
