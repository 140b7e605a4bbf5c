"""Empties ARM64's `combine`, and measures how much of it `dslc suggest` makes up for.

    python -m benchmarks.mining CORPUS HELDOUT [SECONDS]

The 100 rules that save most on CORPUS are added in the order printed. A pass's worth is
what it saves on HELDOUT, which is `python -m benchmarks.corpus HELDOUT --set heldout`.
"""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path
from time import process_time

from benchmarks.corpus.index import entries
from benchmarks.cost import count
from dslc.cli.arguments import load_pipeline
from dslc.project.project import find_target
from dslc.ssa.ruleset import RuleSet
from dslc.tools.suggest.search import Search
from dslc.tools.suggest.trial import Trial

TARGET, PASS, RULES = "ARM64", "combine", 100


def main(corpus: str, heldout: str, seconds: str = "120") -> None:
    whole = Trial.of(load_pipeline(find_target(TARGET), {}, None, None))
    passes = whole.passes | {PASS: replace(whole.passes[PASS], rules=())}
    without = Trial(
        whole.live, whole.target, whole.steps, passes, {PASS: RuleSet(PASS)}
    )
    seen, unseen = (
        [whole.target.parse(entry.text()) for entry in entries(Path(folder), TARGET)]
        for folder in (corpus, heldout)
    )
    start = process_time()
    found = Search(without, seen, float(seconds)).run(iter)[:RULES]
    spent, mined = process_time() - start, without
    for each in found:
        print(f"{each.saving:4} {each.place:8}{each.text}")
        mined = mined.extended(each.place, each.rules, mined.compile(each.rules))
    for name, functions in ("corpus", seen), ("held out", unseen):
        best, worst, ours = (
            sum(count(trial.optimized(func)).total() for func in functions)
            for trial in (whole, without, mined)
        )
        print(
            f"{name}: {len(found)} rules save {worst - ours} of the {worst - best} that"
            f" `{PASS}` does ({(worst - ours) / (worst - best):.0%})"
        )
    print(f"{spent:.0f} s of CPU")


if __name__ == "__main__":
    main(*sys.argv[1:])
