"""What the benchmarks share: CPU times of interleaved runs, their ratios, and tables."""

from __future__ import annotations

import gc
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).parent.parent
DSLC = Path(sys.executable).with_name("dslc")
TARGETS = ("generic", "ARM64", "PPC64")

# Does any set-up, then the work, and returns the CPU seconds of the work alone.
Trial = Callable[[], float]


def cpu_time(work: Callable[..., object], *args: Any, collect: bool = False) -> float:
    """Time one call, with Python's collector off unless `collect` is set."""
    gc.collect()
    if not collect:
        gc.disable()
    try:
        start = time.process_time()
        result = work(*args)  # held, so that freeing it is not timed
        seconds = time.process_time() - start
        del result
        return seconds
    finally:
        gc.enable()


def command_time(*command: str | Path, **options: Any) -> float:
    """Time a command and its children. `options` go to `subprocess.run`."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = used()
    subprocess.run(command, **{"check": True, "stdout": subprocess.DEVNULL, **options})
    return used() - start


def clock_time(*command: str | Path, **options: Any) -> float:
    """Time a command by the clock, on two cores."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    start = time.perf_counter()
    command_time(*command, preexec_fn=lambda: os.sched_setaffinity(0, cores), **options)
    return time.perf_counter() - start


def interleave(trials: Mapping[str, Trial], rounds: int) -> dict[str, list[float]]:
    """Run each trial once a round, so that a busy spell slows all of them alike."""
    times: dict[str, list[float]] = {name: [] for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            times[name].append(trial())
    return times


def ratio(times: Sequence[float], beside: Sequence[float]) -> float:
    """The median, over the rounds, of one trial's time divided by another's."""
    return median(a / b for a, b in zip(times, beside, strict=True))


def verdict(met: bool) -> str:
    return "met" if met else "NOT MET"


def print_table(
    title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    """Print a Markdown table."""
    lines = [heads, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)
