"""Times `dslc gen` on ten times the rules, and measures its peak memory."""

from __future__ import annotations

import os
import random
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

import click

from benchmarks.timing import DSLC, print_table, ratio, verdict

OPS = 100
GOAL = 15


def many_roots(rng: random.Random, number: int) -> str:
    root, inner, result = (f"Op{rng.randrange(OPS)}" for _ in range(3))
    pattern = f"({root} ({inner} x (Num [c])) (Num [{number}]))"
    return f"{pattern} && c > {rng.randrange(99)} => ({result} x (Num [c+1]))"


def one_root(rng: random.Random, number: int) -> str:
    return f"(Op0 x (Num [{number}])) => (Op{rng.randrange(1, OPS)} x x)"


def conditions(rng: random.Random, number: int) -> str:
    return f"(Op1 x (Num [c])) && c == {number} => (Op{rng.randrange(2, OPS)} x x)"


def generate(
    shape: Callable[[random.Random, int], str], rules: int
) -> tuple[float, int]:
    """Return the CPU seconds and the peak kilobytes of one run from nothing."""
    rng = random.Random(rules)
    ops = [
        f"op (Op{i} x:int64 y:int64) int64 {'commutative' * (i % 3 == 0)}"
        for i in range(OPS)
    ]
    files = {
        "pyproject.toml": ['[tool.dslc]\nrules = "."\noutput = "out"'],
        "targets.toml": ['[big]\nops = ["big.ops"]\npasses.all = ["big.rules"]'],
        "big.ops": ["op (Num <int64> [n:int64]) int64", *ops],
        "big.rules": [shape(rng, number) for number in range(rules)],
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in files.items():
            Path(folder, name).write_text("\n".join(lines))
        env = os.environ | {"XDG_CACHE_HOME": folder}
        with subprocess.Popen(
            [DSLC, "gen"], cwd=folder, env=env, stdout=subprocess.DEVNULL
        ) as run:
            _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise click.ClickException("dslc gen failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


@click.command(help=__doc__)
@click.option("--rules", default=30_000, help="The larger size.")
@click.option("--rounds", default=3)
def main(rules: int, rounds: int) -> None:
    rows = []
    for shape in (many_roots, one_root, conditions):
        runs = [
            (generate(shape, rules // 10), generate(shape, rules))
            for _ in range(rounds)
        ]
        time, memory = (
            ratio([large[i] for _, large in runs], [small[i] for small, _ in runs])
            for i in (0, 1)
        )
        seconds = median(large[0] for _, large in runs)
        met = f"{GOAL}x: {verdict(max(time, memory) <= GOAL)}"
        name = shape.__name__.replace("_", " ")
        rows.append([name, f"{seconds:.1f}", f"{time:.1f}x", f"{memory:.1f}x", met])
    title = f"{rules:,} rules beside {rules // 10:,}"
    print_table(title, ["Shape", "CPU s", "Time", "Memory", "Goal"], rows)


if __name__ == "__main__":
    main()
