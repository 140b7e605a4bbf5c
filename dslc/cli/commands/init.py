"""`dslc init`: start a project."""

from __future__ import annotations

import shlex
from pathlib import Path

import click


@click.command("init")
@click.argument(
    "folder", type=click.Path(file_okay=False, path_type=Path), metavar="DIR"
)
def command(folder: Path) -> None:
    """Write a small working project, with an IR of its own, into DIR.

    Nothing is overwritten.

    \b
    Example:
      dslc init calculator
    """
    from dslc.project.starting import start_project

    for path in start_project(folder):
        click.echo(f"wrote {path}")
    click.echo(f"\nNext: cd {shlex.quote(str(folder))} && make gen verify test")
