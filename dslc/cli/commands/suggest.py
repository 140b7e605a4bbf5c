"""`dslc suggest`: rules that would make functions cheaper."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import click

from dslc.cli import arguments
from dslc.errors import DslcError

T = TypeVar("T")


@click.command("suggest")
@arguments.pipeline_options
@click.option(
    "--seconds",
    type=click.IntRange(1),
    default=120,
    metavar="N",
    help="Do about N seconds of work at most.  [default: 120]",
)
@arguments.function_paths
def command(
    target_name: str | None,
    options: dict[str, str],
    passes: str | None,
    seconds: int,
    paths: tuple[Path, ...],
) -> None:
    """Print proved rules that would make the .ssa files, or a host's own, at PATHs cheaper.

    \b
    Example:
      dslc suggest --target ARM64 functions/ > more.rules
    """
    from importlib.util import find_spec

    from dslc.diagnostics import Source, count
    from dslc.hosts.target import HostTarget
    from dslc.project.project import choose_target
    from dslc.syntax.format.formatter import format_source

    if not find_spec("z3"):
        raise DslcError("`suggest` needs z3; install it with `pip install z3-solver`")

    from dslc.tools.suggest.mirror import mirrored
    from dslc.tools.suggest.search import Search
    from dslc.tools.suggest.trial import Trial

    pipeline = arguments.load_pipeline(
        choose_target(target_name), options, passes, None
    )
    trial = Trial.of(pipeline)
    target, unit = pipeline.target, "function"
    files = arguments.function_files(paths, target)
    functions = [arguments.read_input(file, target) for file in files]
    if isinstance(target, HostTarget):
        unit = "block"
        functions = [
            func for ir in functions for func in mirrored(target.host, ir, trial.target)
        ]
    search = Search(trial, functions, seconds)
    found = search.run(_with_progress)
    saved = sum(each.saving for each in found)
    sections = [
        f"// {count(len(found), 'rule')} for {trial.target.name}. Cost before: {search.before:,}. Saved: {saved:,}."
    ]
    sections += (
        f"// Saves {each.saving:,} in {count(len(each.functions), unit)}, at the end of the pass `{each.place}`.\n{each.text}"
        for each in found
    )
    text = format_source(Source("suggested.rules", "\n\n".join(sections)), "clauses")
    click.echo(text.encode(), nl=False)
    if search.left:
        cause = (
            "the clock stopped this run, so another may differ"
            if search.budget.overran
            else "raise --seconds for more"
        )
        click.echo(f"{count(search.left, 'fragment')} left untried; {cause}", err=True)


def _with_progress(items: list[T]) -> Iterator[T]:
    hidden = not sys.stderr.isatty()
    with click.progressbar(
        items, label="Searching", hidden=hidden, show_pos=True, file=sys.stderr
    ) as bar:
        yield from bar
