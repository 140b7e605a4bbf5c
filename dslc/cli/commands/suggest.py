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
@arguments.optional_target
@arguments.target_settings
@arguments.passes_option
@click.option(
    "--seconds",
    type=click.IntRange(1),
    default=120,
    metavar="N",
    help="Do about N seconds of work at most.  [default: 120]",
)
@click.argument(
    "paths", nargs=-1, required=True, type=arguments.FILE_OR_STDIN, metavar="PATH..."
)
def command(
    target_name: str | None,
    options: dict[str, str],
    passes: str | None,
    seconds: int,
    paths: tuple[Path, ...],
) -> None:
    """Print proved rules that would make the .ssa files at PATHs cheaper.

    \b
    Example:
      dslc suggest --target ARM64 functions/ > more.rules
    """
    from importlib.util import find_spec

    from dslc.diagnostics import Source, count
    from dslc.project.project import choose_target
    from dslc.syntax.format.formatter import format_source

    if not find_spec("z3"):
        raise DslcError("`suggest` needs z3; install it with `pip install z3-solver`")

    from dslc.tools.suggest.search import Search
    from dslc.tools.suggest.trial import Trial

    files = arguments.function_files(paths)
    pipeline = arguments.load_pipeline(
        choose_target(target_name), options, passes, None
    )
    trial = Trial.of(pipeline)
    functions = [arguments.read_function(file, trial.target) for file in files]
    search = Search(trial, functions, seconds)
    found = search.run(_with_progress)
    saved = sum(each.saving for each in found)
    sections = [
        f"// {count(len(found), 'rule')} for {trial.target.name}. Cost before: {search.before:,}. Saved: {saved:,}."
    ]
    sections += (
        f"// Saves {each.saving:,} in {count(each.functions, 'function')}, at the end of the pass `{each.place}`.\n{each.text}"
        for each in found
    )
    text = format_source(Source("suggested.rules", "\n\n".join(sections)), "clauses")
    click.echo(text.encode(), nl=False)
    if search.left:
        cause = (
            "the clock stopped this run, so another may differ"
            if search.overran
            else "raise --seconds for more"
        )
        click.echo(f"{count(search.left, 'fragment')} left untried; {cause}", err=True)


def _with_progress(items: list[T]) -> Iterator[T]:
    hidden = not sys.stderr.isatty()
    with click.progressbar(
        items, label="Searching", hidden=hidden, show_pos=True, file=sys.stderr
    ) as bar:
        yield from bar
