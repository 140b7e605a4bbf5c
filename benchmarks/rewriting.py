"""Rewrites the same graphs by the same rules in dslc, tinygrad, xDSL and matchpy.

Only rewriting is timed, each time on a fresh graph. Every engine's result is checked.
The peers are pinned in benchmarks/requirements.txt.
"""

from __future__ import annotations

import gc
from functools import partial
from importlib import import_module
from statistics import median
from types import ModuleType

import click

from benchmarks.peers import Engine, mixed, workload
from benchmarks.timing import cpu_time, interleave, print_table, ratio, verdict

PEERS = ("xdsl", "matchpy")
GOALS = {300: 7, 10_000: 12, 100_000: 7}  # nodes: times tinygrad's speed
MIXED_GOALS = {10_000: 10}


def load_engine(name: str) -> Engine:
    try:
        return import_module(f"benchmarks.peers.{name}")
    except ModuleNotFoundError as error:
        message = f"{error}; run `pip install -r benchmarks/requirements.txt`"
        raise click.ClickException(message) from None


def trial(engine: Engine, graph: workload.Graph, collect: bool) -> float:
    return cpu_time(engine.rewrite, engine.build(graph), collect=collect)


def compare(
    title: str,
    work: ModuleType,
    engines: dict[str, Engine],
    goals: dict[int, int],
    *,
    sizes: tuple[int, ...],
    rounds: int,
    seed: int,
    collect: bool,
) -> None:
    names = list(engines)
    gc.collect()
    gc.freeze()  # so that one engine's imports do not tax another's collections
    rows = []
    for size in sizes:
        graph = work.generate(size, seed)
        for engine in engines.values():  # this warms them up too
            work.check(graph, engine.export(engine.rewrite(engine.build(graph))))
        trials = {n: partial(trial, e, graph, collect) for n, e in engines.items()}
        # In pairs, so that each of the two starts on the caches that the other left.
        count = rounds if size < 50_000 else -(-rounds // 5)
        pairs = {
            peer: interleave({name: trials[name] for name in ("dslc", peer)}, count)
            for peer in names[1:]
        }
        speedups = [ratio(times[peer], times["dslc"]) for peer, times in pairs.items()]
        goal = goals.get(size)
        rows.append(
            [
                f"{size:,}",
                f"{len(graph) / median(pairs['tinygrad']['dslc']):,.0f}",
                *[f"{speedup:.1f}x" for speedup in speedups],
                f"{goal}x tinygrad: {verdict(speedups[0] >= goal)}" if goal else "",
            ]
        )
    heads = ["Nodes", "dslc, nodes/s", *names[1:], "Goal"]
    print_table(f"{title}: how many times faster dslc is", heads, rows)


@click.command(help=__doc__)
@click.option("--nodes", "sizes", type=int, multiple=True, default=tuple(GOALS))
@click.option(
    "--rounds", default=25, help="A fifth of these run on the largest graphs."
)
@click.option("--seed", default=0)
@click.option("--collect", is_flag=True, help="Leave Python's collector on.")
@click.option("--quick", is_flag=True, help="Compare with tinygrad alone.")
def main(
    sizes: tuple[int, ...], rounds: int, seed: int, collect: bool, quick: bool
) -> None:
    run = partial(compare, sizes=sizes, rounds=rounds, seed=seed, collect=collect)
    names = ("dslc", "tinygrad", *(() if quick else PEERS))
    run("Rewriting", workload, {n: load_engine(f"with_{n}") for n in names}, GOALS)
    engines = {name: load_engine(f"mixed_{name}") for name in names[:2]}
    run("Mixed arities, deep patterns and helpers", mixed, engines, MIXED_GOALS)


if __name__ == "__main__":
    main()
