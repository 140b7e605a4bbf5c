"""No broken rule is proved while plain runs of the interpreter show that it is broken."""

import random

import pytest

from dslc.project.analysis import bundled
from dslc.verify.outcomes import prove_rule
from tests.prove.differential import difference
from tests.prove.mutants import KINDS, TARGETS, mutants

EACH_KIND = 120


@pytest.mark.parametrize("kind", KINDS)
def test_no_mutant_that_runs_tell_apart_is_proved(kind):
    found = mutants(kind, EACH_KIND, seed=0)
    assert len(found) == EACH_KIND
    apart = [(m, shown) for m in found if (shown := difference(*m[1:]))]
    assert len(apart) >= EACH_KIND // 3
    proved = [
        f"{mutant.rule.text}\n{shown}"
        for mutant, shown in apart
        if prove_rule(mutant.target, mutant.rule).verdict in ("proved", "vacuous")
    ]
    assert not proved, "\n\n".join(proved)


@pytest.mark.parametrize("name", TARGETS)
def test_runs_do_not_tell_the_sides_of_a_bundled_rule_apart(name):
    target = bundled(name)
    rules = [(p, rule) for p in target.passes.values() for rule in p.rules]
    found = {
        rule.text: difference(target, p, rule)
        for p, rule in random.Random(0).sample(rules, 100)
    }
    assert not {text: shown for text, shown in found.items() if shown}
    assert list(found.values()).count("") >= 70
