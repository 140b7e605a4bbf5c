"""Fuzzes rules: python -m tests.rule_fuzz FIRST COUNT. See docs/testing.md."""

import argparse
import os
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from textwrap import indent

from tests.rule_fuzz.arith import campaign as arith
from tests.rule_fuzz.campaign import RULES_A_SEED, Tally, run_seed, world_of
from tests.rule_fuzz.shrink import save, shrink
from tests.rule_fuzz.xdsl_host import campaign as xdsl

CAMPAIGNS = {"go": run_seed, "arith": arith.run_seed, "xdsl": xdsl.run_seed}


def run_campaigns(names, seed, **options):
    total = Tally()
    for name in names:
        total.add(CAMPAIGNS[name](seed, **options))
    return total


def show(text, fate):
    print(f"// {fate}\n{text}", end="")


def report(harms, folder):
    """Print the shortest case of each kind of harm. With a folder, shrink and save it."""
    kinds = defaultdict(list)
    for harm in harms:
        kinds[harm.kind].append(harm)
    for number, (_, alike) in enumerate(sorted(kinds.items()), start=1):
        harm = min(alike, key=lambda each: (len(each.text), len(each.trial.function)))
        place = f"seed {harm.seed}"
        if harm.recipe:
            with world_of(harm.seed) as world:
                if folder:
                    harm = shrink(harm, world)
                    save(harm, world, folder / str(number))
                    place += f", {folder / str(number)}"
                context = world.lines(used_by=harm.text)[len(world.fixed) :]
        else:
            context = harm.trial.function.splitlines()
        print(f"{harm.kind} ({len(alike)} found; {place})")
        lines = [*context, *harm.text.splitlines(), harm.verdict.detail]
        print(indent("\n".join(lines), "  "), flush=True)


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.rule_fuzz", description=__doc__
    )
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many seeds")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes")
    parser.add_argument("--rules", type=int, default=RULES_A_SEED, help="rules a seed")
    parser.add_argument(
        "--show", action="store_true", help="print each rule and its fate"
    )
    parser.add_argument(
        "--save", type=Path, metavar="DIR", help="shrink harmful cases into DIR"
    )
    parser.add_argument("--only", choices=CAMPAIGNS, help="one family of targets")
    options = parser.parse_args()

    total, seeds = Tally(), range(options.first, options.first + options.count)
    names = [options.only] if options.only else [*CAMPAIGNS]
    run = partial(
        run_campaigns, names, size=options.rules, show=show if options.show else None
    )
    with ProcessPoolExecutor(options.jobs) as pool:
        for seed, tally in zip(seeds, pool.map(run, seeds), strict=True):
            total.add(tally)
            progress = f"{len(total.fired):,} fired, {len(total.harms):,} harmful"
            print(f"seed {seed}: {progress}", file=sys.stderr)
    seconds = sum(os.times()[:4])
    report(total.harms, options.save)
    for seed, text, error in {crash[2]: crash for crash in total.crashes}.values():
        print(f"dslc crashes (seed {seed})\n{indent(text + error, '  ')}")
    fates = ", ".join(f"{n:,} {fate}" for fate, n in total.fates.most_common())
    print(f"{total.fates.total():,} rules: {fates}")
    print(
        f"{len(total.fired):,} distinct rules were accepted and fired, in {total.functions:,} "
        f"functions and {seconds:.0f} s of CPU time; {len(total.harms):,} did harm"
    )
    return bool(total.harms or total.crashes)


if __name__ == "__main__":
    sys.exit(main())
