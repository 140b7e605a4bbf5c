"""`dslc check`: static errors and warnings."""

from __future__ import annotations

import json
from pathlib import Path

import click

from dslc.cli.printing import (
    FINDINGS,
    annotate_diagnostics,
    github_option,
    print_diagnostics,
)
from dslc.diagnostics import count, errors_in
from dslc.errors import CompileError


@click.command("check")
@click.option(
    "--target", metavar="T", help="Take each FILE as a pass over this target's ops."
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON record a finding."
)
@github_option
@click.argument("files", nargs=-1, type=click.Path(path_type=Path), metavar="[FILE]...")
def command(
    target: str | None, as_json: bool, github: bool, files: tuple[Path, ...]
) -> None:
    """Report static errors and warnings, in FILEs or in the whole project.

    \b
    Example:
      dslc check --target ARM64 my.rules
    """
    from dslc.project.analysis import Selection, select

    try:
        selection = select(files, target)
    except CompileError as error:  # in the config
        selection = Selection([], [], list(error.diagnostics))
    found = selection.diagnostics
    errors = len(errors_in(found))
    if as_json:
        for code, message, place, hint, severity in found:
            record = {"file": place.file, "line": place.line, "column": place.column}
            record |= {
                "severity": severity,
                "code": code,
                "message": message,
                "hint": hint,
            }
            click.echo(json.dumps(record))
    else:
        print_diagnostics(found)
        rules = sum(len(each.rules) for _, each in selection.passes)
        totals = count(errors, "error"), count(len(found) - errors, "warning")
        click.echo(f"{count(rules, 'rule')} checked: {', '.join(totals)}")
    if github:
        annotate_diagnostics(found)
    if errors:
        raise click.exceptions.Exit(FINDINGS)
