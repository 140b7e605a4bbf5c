"""`dslc expand`: each expanded rule on one line."""

from __future__ import annotations

from pathlib import Path

import click

from dslc.errors import CompileError


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def command(file: Path) -> None:
    """Print each expanded rule of FILE on one line, in the arrow spelling.

    \b
    Example:
      dslc expand my.rules
    """
    from dslc.diagnostics import Diagnostic
    from dslc.syntax.files import expansions, read_source
    from dslc.syntax.items import split_items
    from dslc.syntax.printer import show_rule
    from dslc.syntax.tree import Rule

    diagnostics: list[Diagnostic] = []
    for _, tree in expansions(split_items(read_source(file)), diagnostics):
        if isinstance(tree, Rule):
            click.echo(show_rule(tree))
    if diagnostics:
        raise CompileError(diagnostics)
