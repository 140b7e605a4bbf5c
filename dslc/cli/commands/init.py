"""`dslc init`: start a project."""

from __future__ import annotations

import shlex
from pathlib import Path

import click


@click.command("init")
@click.option(
    "--host",
    type=click.Choice(["xdsl", "torch", "onnx"]),
    help="Write rules for this host's IR instead.",
)
@click.argument(
    "folder", type=click.Path(file_okay=False, path_type=Path), metavar="DIR"
)
def command(host: str | None, folder: Path) -> None:
    """Write a small working project, with an IR of its own, into DIR.

    Nothing is overwritten.

    \b
    Examples:
      dslc init calculator
      dslc init --host xdsl peepholes
    """
    from dslc.project.starting import start_project

    for path in start_project(folder, host):
        click.echo(f"wrote {path}")
    click.echo(f"\nNext: cd {shlex.quote(str(folder))} && make gen verify test")
