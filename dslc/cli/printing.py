"""How commands show diagnostics."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import click

from dslc.diagnostics import Diagnostic

_COLOURS = {"error": "red", "warning": "yellow"}


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for found in diagnostics:
        accent = partial(click.style, fg=_COLOURS[found.severity], bold=True)
        click.echo(found.render(accent) + "\n", err=True)
