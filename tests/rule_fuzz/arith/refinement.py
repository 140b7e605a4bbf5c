"""Says whether a rewritten function refines the original, on the interpreter."""

from random import Random
from unittest.mock import patch

import dslc
from dslc.ssa import arith
from dslc.ssa.poison import POISON
from dslc.ssa.types import float_format
from tests.rule_fuzz.judge import Verdict

_RERUNS = 60


class _Junk:
    """Stands for the interpreter's one `undefined`, so that each use gets its own."""

    def __init__(self):
        self.rng = Random(0)

    def __mod__(self, limit):
        edges = 0, 1, limit - 1, limit // 2, limit // 2 - 1  # where flags give poison
        return self.rng.choice([*edges, self.rng.randrange(limit)])


def _results(target, function, arguments):
    """None stands for undefined behaviour."""
    try:
        results = target.run(function, arguments)
    except dslc.InvariantError:
        return None
    return [
        "NaN" if _is_nan(x, of) else x
        for x, of in zip(results, function.results, strict=True)
    ]


def _is_nan(x, of):
    return (
        of.category == "float" and x is not POISON and arith.isnan(x, float_format(of))
    )


def _symptom(olds, new):
    """What no choice of `undefined` excuses. A result that varies may be any number."""
    if None in olds:
        return ""
    if new is None:
        return "new undefined behaviour"
    for *seen, result in zip(*olds, new, strict=True):
        if POISON not in seen and result is POISON:
            return "new poison"
        if POISON not in seen and len(set(seen)) == 1 and result != seen[0]:
            return "results"
    return ""


def compare(target, before, after, inputs):
    judged = False
    with patch.object(arith, "JUNK", _Junk()):
        for given in inputs:
            if (old := _results(target, before, given[0])) is None:
                continue
            new = _results(target, after, given[0])
            if _symptom([old], new):
                olds = [_results(target, before, given[0]) for _ in range(_RERUNS)]
                if symptom := _symptom([old, *olds], new):
                    detail = f"on {given[0]}, {old} became {new}"
                    return Verdict(True, symptom=symptom, detail=detail, input=given)
            judged |= old[0] is not POISON
    return Verdict(judged)
