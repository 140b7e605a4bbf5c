"""Measures the code that the bundled rules leave, against Go's on the same functions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import click

import dslc
from benchmarks.corpus.index import ARCHES, BRANCH, NOT_COUNTED, Entry, entries
from dslc.ssa.ir import Function

DEFAULT_CORPUS = Path(__file__).parent.parent.parent / "shared" / "corpus"


@dataclass(frozen=True, slots=True)
class Measured:
    entry: Entry
    ours: Counter[str]

    @property
    def loss(self) -> int:
        return self.ours.total() - self.entry.go_rules.total()


def count(function: Function) -> Counter[str]:
    """Count what makes a function's cost: its instructions by op, and its branches."""
    names = [value.op.name for block in function.blocks for value in block.values]
    names += [BRANCH for block in function.blocks if len(block.succs) > 1]
    return Counter(name for name in names if name not in NOT_COUNTED)


def optimized(target: str, entry: Entry) -> Function:
    machine = dslc.load_target(target)
    function = machine.parse(entry.text())
    machine.optimize(function)
    return function


def totals(rows: Iterable[Measured]) -> tuple[Counter[str], Counter[str], Counter[str]]:
    """Sum our counts, Go's with rules alone, and Go's with all passes."""
    ours, rules, full = Counter[str](), Counter[str](), Counter[str]()
    for row in rows:
        ours.update(row.ours)
        rules.update(row.entry.go_rules)
        full.update(row.entry.go_full)
    return ours, rules, full


def listed(ops: Counter[str]) -> str:
    return " ".join(f"{op}:{times}" for op, times in sorted(ops.items())) or "-"


def print_function(row: Measured, *, whole: bool) -> None:
    """Print a function's costs and ops; unless `whole`, only those that differ."""
    ours, rules, full = row.ours, row.entry.go_rules, row.entry.go_full
    click.echo(
        f"{row.loss:+4} {row.entry.name}: {ours.total()},"
        f" go_rules {rules.total()}, go_full {full.total()}"
    )
    click.echo(f"       ours      {listed(ours if whole else ours - rules)}")
    click.echo(f"       go_rules  {listed(rules if whole else rules - ours)}")
    if whole:
        click.echo(f"       go_full   {listed(full)}")


def print_by_op(rows: list[Measured]) -> None:
    ours, rules, full = totals(rows)
    click.echo(f"{'op':24}{'ours':>7}{'go_rules':>10}{'loss':>7}{'go_full':>9}")
    for op in sorted(ours | rules | full, key=lambda op: (rules[op] - ours[op], op)):
        click.echo(
            f"{op:24}{ours[op]:7}{rules[op]:10}{ours[op] - rules[op]:+7}{full[op]:9}"
        )


def print_total(label: str, rows: list[Measured]) -> None:
    ours, rules, full = (ops.total() for ops in totals(rows))
    better, worse = sum(r.loss < 0 for r in rows), sum(r.loss > 0 for r in rows)
    click.echo(
        f"{label}: {len(rows)} functions cost {ours},"
        f" {ours / max(rules, 1):.3f} of go_rules ({rules})"
        f" and {ours / max(full, 1):.3f} of go_full ({full});"
        f" {better} better, {worse} worse"
    )


@click.command()
@click.option(
    "--target",
    "targets",
    type=click.Choice(list(ARCHES)),
    multiple=True,
    default=list(ARCHES),
    help="Default: both.",
)
@click.option(
    "--corpus",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=DEFAULT_CORPUS,
    help="A folder made by `python -m benchmarks.corpus`.",
)
@click.option(
    "-k",
    "--filter",
    "pattern",
    default="",
    metavar="REGEX",
    help="Only the functions whose names match.",
)
@click.option(
    "--worst",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="List the N largest losses, with the ops that differ.",
)
@click.option("--by-op", is_flag=True, help="List the totals of each op.")
@click.option(
    "--show", metavar="NAME", help="Print the code of the function whose name ends so."
)
def main(
    targets: tuple[str, ...],
    corpus: Path,
    pattern: str,
    worst: int,
    by_op: bool,
    show: str | None,
) -> None:
    """Compare the cost of a corpus after dslc's passes with its cost after Go's.

    \b
    Examples:
      python -m benchmarks.cost --target ARM64 --worst 20 -k 'bitfield|shift'
      python -m benchmarks.cost --show adler32.update
    """
    try:
        wanted = re.compile(pattern)
    except re.error as error:
        raise click.BadParameter(str(error), param_hint="-k") from None
    failed = False
    for target in targets:
        chosen = [
            e
            for e in entries(corpus, target)
            if wanted.search(e.name) and e.name.endswith(show or "")
        ]
        if not chosen:
            raise click.UsageError(f"no function in {corpus} matches")
        rows = []
        for entry in chosen:
            try:
                function = optimized(target, entry)
            except dslc.DslcError as error:
                click.echo(f"{target}: left out {entry.name}: {error}", err=True)
                failed = True
                continue
            rows.append(Measured(entry, count(function)))
            if show:
                click.echo(f"{entry.path}\n{function}")
                print_function(rows[-1], whole=True)
        for row in sorted((r for r in rows if r.loss > 0), key=lambda r: -r.loss)[
            :worst
        ]:
            print_function(row, whole=False)
        if by_op:
            print_by_op(rows)
        folders = dict.fromkeys(row.entry.path.parent for row in rows)
        for folder in folders if len(folders) > 1 else ():
            print_total(
                f"  {folder.name}", [r for r in rows if r.entry.path.parent == folder]
            )
        print_total(target, rows)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
