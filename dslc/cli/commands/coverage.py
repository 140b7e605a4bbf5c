"""`dslc coverage`: each rule's firings over a set of functions."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dslc.cli import arguments
from dslc.cli.printing import FINDINGS, print_error
from dslc.diagnostics import count
from dslc.errors import CompileError, DslcError

if TYPE_CHECKING:
    from dslc.tools.coverage import Count


@click.command("coverage")
@arguments.pipeline_options
@arguments.rules_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON record a rule.")
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 100),
    default=0,
    metavar="PERCENT",
    help="Exit with 1 if a smaller share of the rules fired.",
)
@arguments.function_paths
def command(
    target_name: str | None,
    options: dict[str, str],
    passes: str | None,
    rules: Path | None,
    as_json: bool,
    fail_under: float,
    paths: tuple[Path, ...],
) -> None:
    """Rewrite the .ssa files, or a host's own, at PATHs, count each rule's firings, and list those with none.

    \b
    Example:
      dslc coverage --target ARM64 functions/
    """
    from dslc.hosts.target import UnreadableFile
    from dslc.project.project import choose_target
    from dslc.tools.coverage import Coverage

    pipeline = arguments.load_pipeline(
        choose_target(target_name), options, passes, rules
    )
    files = arguments.function_files(paths, pipeline.target)
    coverage, failures = Coverage(pipeline), 0
    for file in files:
        try:
            func = arguments.read_input(file, pipeline.target)
        except (CompileError, UnreadableFile) as error:
            print_error(error)
            failures += 1
            continue
        try:
            coverage.add(func)
        except DslcError as error:
            print_error(f"{file}: {error}")
            failures += 1
    counts = coverage.counts()
    fired = sum(each.firings > 0 for each in counts)
    if as_json:
        lines = list(map(_as_json, counts))
    else:
        functions = count(
            len(files) - failures, "file" if pipeline.config.host else "function"
        )
        left_out = f"; {failures} more failed, and do not count" * bool(failures)
        summary = (
            f"{pipeline.target.name}: {_share(counts)} fired on {functions}{left_out}"
        )
        lines = [*_fired(counts), *_unfired(counts), *_by_pass(counts), summary]
    click.echo("".join(f"{line}\n" for line in lines), nl=False)
    if failures or 100 * fired < fail_under * len(counts):
        raise click.exceptions.Exit(FINDINGS)


def _as_json(counted: Count) -> str:
    pass_name, rule, firings, functions = counted
    place = {"file": rule.origin.source.name, "line": rule.origin.line}
    numbers = {"firings": firings, "functions": functions}
    return json.dumps({**place, "pass": pass_name, "rule": rule.text, **numbers})


def _fired(counts: Sequence[Count]) -> Iterator[str]:
    if fired := sorted((c for c in counts if c.firings), key=lambda c: -c.firings):
        width = max(len(each.rule.place) for each in fired)
        yield click.style(f"Firings  Functions  {'Place':{width}}  Rule", bold=True)
        for _, rule, firings, functions in fired:
            yield f"{firings:7}  {functions:9}  {rule.place:{width}}  {rule.text}"
        yield ""


def _unfired(counts: Sequence[Count]) -> Iterator[str]:
    if idle := [each.rule for each in counts if not each.firings]:
        width = max(len(rule.place) for rule in idle)
        yield click.style("Never fired", bold=True)
        yield from (f"  {rule.place:{width}}  {rule.text}" for rule in idle)
        yield ""


def _by_pass(counts: Sequence[Count]) -> Iterator[str]:
    width = max((len(each.pass_name) for each in counts), default=0)
    for name, own in groupby(counts, lambda each: each.pass_name):
        yield f"  {name:{width}}  {_share(list(own))}"


def _share(counts: Sequence[Count]) -> str:
    fired = sum(each.firings > 0 for each in counts)
    percent = 100 * fired // len(counts) if counts else 100
    return f"{fired} of {len(counts)} rules ({percent}%)"
