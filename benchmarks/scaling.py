"""Shows what ten times the values, blocks, phi chain or operand chain costs.

Each function is parsed, checked, run, optimized and printed in a process of its own,
with Python's collector off. "Held" is what the parsed function takes, by tracemalloc at
the smaller size. "Peak" is the growth of the process, with every stage's tables.
"""

from __future__ import annotations

import resource
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import mean, median
from typing import NamedTuple

import click

import dslc
from benchmarks.shapes import SHAPES, text_of
from benchmarks.timing import cpu_time, print_table, verdict

MAX_GROWTH, MAX_BYTES = 15, 500


class Cost(NamedTuple):
    seconds: dict[str, float]  # by stage
    peak: int  # bytes


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(target_name: str, text: str, warm_up: str) -> Cost:
    target = dslc.load_target(target_name)
    functions = []
    stages: dict[str, Callable[[], object]] = {
        "parse": lambda: functions.append(target.parse(text)),
        "check": lambda: target.check(functions[-1]),
        "run": lambda: target.run(functions[-1], [11, 3], bytearray(32)),
        "print": lambda: str(functions[-1]),
        "optimize": lambda: target.optimize(functions[-1]),
    }
    target.optimize(small := target.parse(warm_up))
    target.run(small, [11, 3], bytearray(32))
    start = peak_bytes()
    seconds = {name: cpu_time(work) for name, work in stages.items()}
    return Cost(seconds, peak_bytes() - start)


def bytes_held(target_name: str, text: str) -> float:
    """Return the memory that the parsed function takes, for each of its values."""
    target = dslc.load_target(target_name)
    target.parse(text)  # loads the op tables, and fills the parser's cache
    tracemalloc.start()
    func = target.parse(text)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return held / sum(1 for _ in func.values())


def measure_apart(target_name: str, shape: str, size: int) -> Cost:
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        texts = text_of(shape, size), text_of(shape, 100)
        return pool.submit(measure, target_name, *texts).result()


def one_round(target_name: str, shape: str, size: int) -> tuple[Cost, list[float]]:
    """Return the larger size's cost, and the growth of each stage and of the memory.

    A short run may fall within one busy spell, so several surround the long one.
    """
    sizes = [size // 10] * 4
    sizes.insert(2, size)
    small = [measure_apart(target_name, shape, each) for each in sizes]
    large = small.pop(2)
    growth = [
        seconds / mean(cost.seconds[stage] for cost in small)
        for stage, seconds in large.seconds.items()
    ]
    return large, [*growth, large.peak / max(small[0].peak, 1)]


@click.command(help=__doc__)
@click.option("--values", "size", default=1_000_000, help="The larger size.")
@click.option("--target", default="ARM64")
@click.option("--shape", "shapes", type=click.Choice(SHAPES), multiple=True)
@click.option("--rounds", default=3)
def main(size: int, target: str, shapes: tuple[str, ...], rounds: int) -> None:
    rows = []
    for shape in shapes or SHAPES:
        results = [one_round(target, shape, size) for _ in range(rounds)]
        large = results[0][0]
        growth = list(map(median, zip(*(row for _, row in results), strict=True)))
        held = bytes_held(target, text_of(shape, size // 10))
        met = max(growth) <= MAX_GROWTH and held < MAX_BYTES
        rows.append(
            [
                shape,
                *[f"{factor:.1f}x" for factor in growth],
                f"{held:.0f}, {large.peak / size:.0f}",
                f"{sum(large.seconds.values()):.1f}",
                verdict(met),
            ]
        )
    goal = f"Goal: {MAX_GROWTH}x, {MAX_BYTES} bytes held"
    heads = [
        "Shape",
        *large.seconds,
        "memory",
        "Bytes a value: held, peak",
        "Seconds",
    ]
    print_table(
        f"From {size // 10:,} to {size:,} values, {target}", [*heads, goal], rows
    )


if __name__ == "__main__":
    main()
