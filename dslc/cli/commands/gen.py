"""`dslc gen`: write the project's generated code."""

from __future__ import annotations

import time
from itertools import islice
from typing import TYPE_CHECKING

import click

from dslc.cli.printing import DIFF_COLOURS, FINDINGS, print_diagnostics, print_error
from dslc.errors import DslcError

if TYPE_CHECKING:
    from dslc.project.output import FileChange

_DIFF_LINES = 200


@click.command("gen")
@click.option("--check", is_flag=True, help="Write nothing, and show what is stale.")
@click.option(
    "--watch", is_flag=True, help="Keep running, and regenerate on each save."
)
def command(check: bool, watch: bool) -> None:
    """Write the project's generated code. Only files that changed are touched.

    \b
    Example:
      dslc gen --check
    """
    if watch:
        _watch(check)
    elif not _generate(check):
        raise click.exceptions.Exit(FINDINGS)


def _watch(check: bool) -> None:
    """Regenerate on every save, whatever went wrong before. Only Ctrl-C ends this."""
    from dslc.tools.watch import saves

    for _ in saves():
        outcome = "failed"
        try:
            _generate(check)
            outcome = "up to date"
        except (DslcError, OSError) as error:
            print_error(error)
        click.echo(f"{time.strftime('%X')} {outcome}; watching for changes")


def _generate(check: bool) -> bool:
    """Return whether the generated code is now up to date."""
    from dslc.project import output
    from dslc.project.generate import generate
    from dslc.project.project import Project, display_name

    project = Project.find()
    files, warnings = generate(project)
    print_diagnostics(warnings)
    if not check:
        for path, _, new in output.update(project.output, files):
            click.echo(f"{'removed' if new is None else 'wrote'} {display_name(path)}")
        return True
    changes = output.plan(project.output, files)
    for change in changes:
        _show(change, display_name(change.path))
    if changes:
        click.echo("The generated code is stale: run `dslc gen`.", err=True)
    return not changes


def _show(change: FileChange, name: str) -> None:
    from difflib import unified_diff

    if change.old is None or change.new is None:
        click.secho(f"{'missing' if change.new else 'orphan'}: {name}", bold=True)
        return
    click.secho(f"stale: {name}", bold=True)
    old, new = change.old.split("\n"), change.new.split("\n")
    lines = unified_diff(old, new, name, f"{name} (regenerated)", lineterm="")
    for line in islice(lines, _DIFF_LINES):
        click.secho(line, fg=DIFF_COLOURS.get(line[0]))
    if left := sum(1 for _ in lines):
        click.echo(f"... and {left} more lines")
