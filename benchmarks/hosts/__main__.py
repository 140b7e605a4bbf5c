"""Rewrites xDSL modules, torch.fx graphs and ONNX models in place, by dslc and by their own rewriters.

All of a pass is timed, each time on a fresh copy, and every result is checked.
"""

from __future__ import annotations

import gc
from importlib import import_module

import click

from benchmarks.timing import print_table

HOSTS = ("xdsl", "torch", "onnx")


@click.command(help=__doc__)
@click.option("--host", "hosts", type=click.Choice(HOSTS), multiple=True)
@click.option("--rounds", default=9)
def main(hosts: tuple[str, ...], rounds: int) -> None:
    rows = []
    for host in hosts or HOSTS:
        try:
            module = import_module(f"benchmarks.hosts.on_{host}")
        except ModuleNotFoundError as error:
            message = f"{error}; run `pip install -r benchmarks/requirements.txt`"
            raise click.ClickException(message) from None
        gc.collect()
        gc.freeze()
        rows += module.rows(rounds)
    print_table("Hosts", ["Input", "Beside", "Ratio", "Goal"], rows)


main()
