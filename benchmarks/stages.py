"""Times each stage of the runtime on a folder of functions, in values a second.

A function is interpreted if a .json file beside it lists arguments; the values counted
are then those that are run.
"""

from __future__ import annotations

import json
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import click

import dslc
from benchmarks.timing import ROOT, cpu_time, print_table
from dslc.ssa.errors import StepLimit
from dslc.ssa.ir import Function
from dslc.ssa.target import Target

Case = tuple[Function, list[int]]


def size(functions: Iterable[Function]) -> int:
    return sum(len(block.values) for func in functions for block in func.blocks)


def for_each(work: Callable[[Any], object], items: Iterable[Any]) -> None:
    for item in items:
        work(item)


def steps_taken(target: Target, func: Function, arguments: list[int]) -> int:
    """Return the lowest step limit under which the run ends."""

    def ends(steps: int) -> bool:
        with suppress(dslc.Panic):
            try:
                target.run(func, arguments, steps=steps)
            except StepLimit:
                return False
        return True

    enough = 1
    while not ends(enough):
        enough *= 2
    return bisect_left(range(enough), True, enough // 2, key=ends)


def read_arguments(path: Path) -> list[list[int]]:
    recorded = path.with_suffix(".json")
    cases = json.loads(recorded.read_text()) if recorded.exists() else []
    return [arguments for arguments, _ in cases[:3]]


def measure(target: Target, paths: list[Path], rounds: int) -> list[list[str]]:
    texts = [path.read_text() for path in paths]
    arguments = [read_arguments(path) for path in paths]
    seconds: dict[str, list[float]] = defaultdict(lambda: [0.0] * rounds)
    values: Counter[str] = Counter()

    def run(case: Case) -> None:
        with suppress(dslc.Panic):
            target.run(*case)

    def stage(name: str, work: Callable[[Any], object], items: list[Any]) -> None:
        if turn == 0:
            steps = (steps_taken(target, *case) for case in items)
            values[name] += sum(steps) if work is run else size(functions)
        seconds[name][turn] += cpu_time(for_each, work, items)

    for turn in range(rounds):  # noqa: B007 (`stage` reads it)
        functions = [target.parse(text) for text in texts]
        pairs = zip(functions, arguments, strict=True)
        cases = [(func, each) for func, listed in pairs for each in listed]
        target.definition.parsed_heads.clear()
        stage("parse", target.parse, texts)
        stage("check", target.check, functions)
        stage("print", str, functions)
        stage("interpret", run, cases)
        for name in target.pipeline:
            stage(name, partial(target.optimize, passes=[name]), functions)
        stage("interpret, lowered", run, cases)

    speeds = {name: values[name] / median(times) for name, times in seconds.items()}
    slowest = min(speeds.values())
    return [
        [
            name,
            f"{speed:,.0f}",
            f"{speed / slowest:.1f}x",
            f"{median(seconds[name]):.2f}",
        ]
        for name, speed in speeds.items()
    ]


@click.command(help=__doc__)
@click.argument(
    "corpus",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=ROOT.parent / "shared" / "corpus",
)
@click.option("--target", "targets", multiple=True, default=("ARM64", "PPC64"))
@click.option("--rounds", default=3)
def main(corpus: Path, targets: tuple[str, ...], rounds: int) -> None:
    paths = sorted(corpus.rglob("*.ssa"))
    for name in targets:
        rows = measure(dslc.load_target(name), paths, rounds)
        heads = ["Stage", "Values a second", "Beside the slowest", "Seconds in all"]
        print_table(f"Stages on {name}, {len(paths):,} functions", heads, rows)


if __name__ == "__main__":
    main()
