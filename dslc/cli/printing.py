"""Prints errors, diagnostics and annotations."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import click

from dslc.diagnostics import Diagnostic
from dslc.errors import CompileError

FINDINGS = 1  # the exit status
DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_COLOURS = {"error": "red", "warning": "yellow"}
_IN_MESSAGE = {ord(c): f"%{ord(c):02X}" for c in "%\r\n"}
_IN_FIELD = {ord(c): f"%{ord(c):02X}" for c in "%\r\n:,"}

github_option = click.option(
    "--github", is_flag=True, help="Also print annotations for GitHub Actions."
)


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for found in diagnostics:
        accent = partial(click.style, fg=_COLOURS[found.severity], bold=True)
        click.echo(found.render(accent) + "\n", err=True)


def print_error(cause: object) -> None:
    if isinstance(cause, CompileError):
        print_diagnostics(cause.diagnostics)
    else:
        click.echo(f"{click.style('error', 'red', bold=True)}: {cause}", err=True)


def annotate(
    severity: str, file: str, line: int, title: str, message: str, column: int = 1
) -> None:
    """Print a GitHub Actions command, which marks a line of a pull request."""
    path = Path(file).absolute()
    top = next((folder for folder in path.parents if (folder / ".git").exists()), None)
    name = path.relative_to(top).as_posix() if top else file
    place = {"file": name, "line": line, "col": column, "title": title}
    fields = ",".join(
        f"{key}={str(v).translate(_IN_FIELD)}" for key, v in place.items()
    )
    click.echo(f"::{severity} {fields}::{message.translate(_IN_MESSAGE)}")


def annotate_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for code, message, place, hint, severity in diagnostics:
        annotate(
            severity, place.file, place.line, code, f"{message}\n{hint}", place.column
        )
