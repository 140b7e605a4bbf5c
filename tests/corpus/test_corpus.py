"""Real functions keep their behaviour through every pass.

DSLC_CORPUS names another corpus to test, such as one from `python -m benchmarks.corpus`.
"""

import pytest

import dslc
from tests import outcomes
from tests.corpus.inputs import BY_PATH, ENTRIES, trials

OTHER_POWERS_EVERY = 4


def cases():
    for name, options, step in (
        ("ARM64", {}, 1),
        ("PPC64", {}, 1),
        ("PPC64", {"power": 8}, OTHER_POWERS_EVERY),
        ("PPC64", {"power": 10}, OTHER_POWERS_EVERY),
    ):
        label = "".join([name, *(f"-{key}{value}" for key, value in options.items())])
        for entry in ENTRIES[name][::step]:
            yield pytest.param(name, options, entry, id=f"{label}-{entry.path.stem}")


@pytest.mark.parametrize(("name", "options", "entry"), list(cases()))
def test_function_keeps_its_behaviour(name, options, entry):
    target = dslc.load_target(name, **options)
    function = target.parse(entry.text(), str(entry.path))
    outcomes.lower(target, function)
    outcomes.expect(target, function, trials(entry.path))
    printed = str(function)
    assert str(target.parse(printed)) == printed


def test_few_recordings_are_left_out():
    """An output is Go's alone only where a conversion is out of range or a loop is long."""
    recorded = {path: len(entry.recorded()) for path, entry in BY_PATH.items()}
    used = sum(len(trials(path)) for path, count in recorded.items() if count)
    assert used >= 0.98 * sum(recorded.values()) > 0


def test_seeded_inputs_reach_the_end_of_most_functions():
    seeded = [trials(path) for path, entry in BY_PATH.items() if not entry.recorded()]
    returning = [any(t.wanted.results is not None for t in found) for found in seeded]
    assert sum(returning) >= 0.9 * len(seeded) > 0
