"""`dslc gen --watch`: regenerate on every save, whatever went wrong the time before."""

from __future__ import annotations

import time
from collections.abc import Callable

import click

from dslc.cli import print_error
from dslc.cli.printing import print_diagnostics
from dslc.errors import CompileError, DslcError
from dslc.tools.watch import saves


def watch(regenerate: Callable[[], object]) -> None:
    """Only Ctrl-C ends this."""
    for _ in saves():
        outcome = "failed"
        try:
            regenerate()
            outcome = "up to date"
        except CompileError as error:
            print_diagnostics(error.diagnostics)
        except (DslcError, OSError) as error:
            print_error(error)
        click.echo(f"{time.strftime('%X')} {outcome}; watching for changes")
