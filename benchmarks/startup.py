"""Times commands that do little, beside Python importing click."""

from __future__ import annotations

import sys
from compileall import compile_dir
from functools import partial
from pathlib import Path
from statistics import median

import click

from benchmarks.timing import (
    DSLC,
    ROOT,
    command_time,
    interleave,
    print_table,
    ratio,
    verdict,
)

ABSOLUTE = """\
abs func(int64) (int64)
  b1:
    v1 = InitMem <mem>
    v2 = Arg <int64> [0] {x}
    v3 = Const64 <int64> [0]
    v4 = Less64 <bool> v2 v3
    If v4 -> b2 b3
  b2: <- b1
    v5 = Neg64 <int64> v2
    Plain -> b3
  b3: <- b1 b2
    v6 = Phi <int64> v2 v5
    v7 = MakeResult <int64,mem> v6 v1
    Ret v7
"""
GOALS = {
    "--help": 2,
    "opt --target generic -": 4,
    "opt --target ARM64 -": 4,
    "opt --target PPC64 -": 4,
    "run --target generic - -7": 4,
}


@click.command(help=__doc__)
@click.option("--rounds", default=15)
def main(rounds: int) -> None:
    trials = {"click": partial(command_time, sys.executable, "-c", "import click")}
    for words in GOALS:
        trials[words] = partial(
            command_time, DSLC, *words.split(), input=ABSOLUTE.encode()
        )
    for folder in (ROOT / "dslc", ROOT / "generated", Path(click.__file__).parent):
        compile_dir(folder, quiet=1)  # as installing a package does
    interleave(trials, 1)
    times = interleave(trials, rounds)
    rows = []
    for words, goal in GOALS.items():
        slower = ratio(times[words], times["click"])
        milliseconds = f"{median(times[words]) * 1000:.0f}"
        met = f"{goal}x: {verdict(slower <= goal)}"
        rows.append([f"dslc {words}", milliseconds, f"{slower:.1f}x", met])
    print_table("Start-up", ["Command", "ms", "Beside `import click`", "Goal"], rows)


if __name__ == "__main__":
    main()
