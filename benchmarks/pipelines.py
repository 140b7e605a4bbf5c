"""Times the whole ARM64 and PPC64 pipelines beside those of an earlier commit.

The functions are the `heldout` corpus, which neither the rules nor the runtime were tuned
to; building it needs Go. Each side runs in a process of its own, and they take turns.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import click

from benchmarks.corpus.index import ARCHES, entries
from benchmarks.timing import ROOT, Trial, interleave, print_table, ratio, verdict

RELEASE = "9802282"
GOAL = 2


def check_out(commit: str, folder: Path) -> Path:
    """Lay a commit out as its wheel would be, and return the folder to import from."""
    folder.mkdir()
    command = ["git", "archive", commit, "dslc", "generated", "rules"]
    archive = subprocess.check_output(command, cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    for name in ("generated", "rules"):
        (folder / name).rename(folder / "dslc" / name)
    return folder


@contextmanager
def worker(source: Path, target: str, paths: list[Path]) -> Iterator[tuple[Trial, str]]:
    """Start the dslc in `source`. Give a trial, and a digest of the unscheduled output."""
    script = Path(__file__).with_name("pipeline_worker.py")
    with subprocess.Popen(
        [sys.executable, "-P", script, source, target, *paths],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (source, ROOT)))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield partial(_ask, process), _answer(process)


def _ask(process: subprocess.Popen[str]) -> float:
    print(file=process.stdin, flush=True)
    return float(_answer(process))


def _answer(process: subprocess.Popen[str]) -> str:
    if not (line := process.stdout and process.stdout.readline()):
        raise click.ClickException("a worker has stopped")
    return line


@click.command(help=__doc__)
@click.option("--corpus", type=click.Path(exists=True, path_type=Path))
@click.option("--commit", default=RELEASE, show_default=True)
@click.option("--rounds", default=15)
def main(corpus: Path | None, commit: str, rounds: int) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        earlier = check_out(commit, Path(name, "earlier"))
        if corpus is None:
            corpus = Path(name, "corpus")
            build = [sys.executable, "-m", "benchmarks.corpus", str(corpus)]
            subprocess.run([*build, "--set", "heldout"], check=True, stdout=sys.stderr)
        for target in ARCHES:
            paths = [entry.path for entry in entries(corpus, target)]
            with (
                worker(ROOT, target, paths) as (ours, our_output),
                worker(earlier, target, paths) as (theirs, their_output),
            ):
                times = interleave({"ours": ours, "theirs": theirs}, rounds)
            values = sum(path.read_text("utf-8").count(" = ") for path in paths)
            speedup = ratio(times["theirs"], times["ours"])
            rows.append(
                [
                    f"{target}, {len(paths):,} functions",
                    f"{values / median(times['ours']):,.0f}",
                    f"{speedup:.2f}x",
                    "the same" if our_output == their_output else "DIFFERS",
                    f"{GOAL}x: {verdict(speedup >= GOAL)}",
                ]
            )
    heads = ["Pipeline", "Values a second", "Speed-up", "Before `schedule`", "Goal"]
    print_table(f"Whole pipelines, beside commit {commit}", heads, rows)


if __name__ == "__main__":
    main()
