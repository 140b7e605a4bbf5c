"""Removes a simple bundled rule, and counts how often `dslc suggest` makes up for it.

    python -m benchmarks.suggestions [COUNT [SEED]] [--tuning]

A simple rule has no condition, has only pure ops on integers, and saves an op. It is
recovered if a function that fires it becomes as cheap again. The rules are split as in
`benchmarks.mends`.
"""

from __future__ import annotations

import sys
import zlib
from dataclasses import replace
from random import Random
from statistics import median
from time import process_time

from dslc import load_target
from dslc.match.index import index_of
from dslc.project.analysis import bundled
from dslc.tools.suggest.instructions import InstructionSet
from dslc.tools.suggest.search import Search
from dslc.tools.suggest.trial import Trial
from dslc.verify import firing
from dslc.verify.compiled import Compiled
from dslc.verify.counterexample.concrete import live_target

PASSES = ("generic", "simplify"), ("ARM64", "lower"), ("ARM64", "combine")


def main(count: str = "30", seed: str = "0", *, tuning: bool) -> None:
    pool = []
    for name, place in PASSES:
        model = bundled(name)
        known = InstructionSet(model, load_target(name).options)
        pool += [
            (model, place, rule)
            for rule in model.passes[place].rules
            if not rule.cond_text
            and zlib.crc32(rule.origin.text.encode()) % 2 != tuning
            if all(known.of(p.op) and p.op.target == name for p in rule.parts())
        ]
    Random(int(seed)).shuffle(pool)
    times, recovered = [], 0
    for model, place, rule in pool:
        whole, live = model.passes[place], live_target(model)
        if not (example := next(firing.inputs(model, index_of(whole), rule, 1), None)):
            continue
        less = replace(whole, rules=tuple(r for r in whole.rules if r is not rule))
        before, after = (
            Trial(
                live,
                example.target,
                [place, "cse", "deadcode"],
                {place: rules},
                {place: Compiled(live, rules).rule_set},
            )
            for rules in (whole, less)
        )
        best, worse = (t.cost(t.optimized(example.function)) for t in (before, after))
        if worse <= best:
            continue
        start = process_time()
        found = Search(after, [example.function], 20).run(iter)
        times.append(process_time() - start)
        recovered += (is_back := worse - sum(each.saving for each in found) <= best)
        if tuning:
            print("ok  " if is_back else "MISS", f"{times[-1]:.1f}", rule.text)
            print(*(f"         {each.text}" for each in found), sep="\n")
        if len(times) == int(count):
            break
    print(f"{recovered} of {len(times)} recovered; median {median(times):.1f} s of CPU")


if __name__ == "__main__":
    main(*(a for a in sys.argv[1:] if a != "--tuning"), tuning="--tuning" in sys.argv)
