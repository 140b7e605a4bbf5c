"""`dslc lsp`: the language server."""

from __future__ import annotations

from importlib.util import find_spec

import click

from dslc.errors import DslcError


@click.command("lsp")
@click.option(
    "--target",
    metavar="T",
    help="The target of files that no project lists.  [default: the best fit]",
)
# Editors add this one.
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)
def command(target: str | None) -> None:
    """Serve an editor over standard input and output.

    \b
    Example, as an editor's server command:
      dslc lsp --target ARM64
    """
    if find_spec("pygls") is None:
        raise DslcError("the language server needs pygls: `pip install pygls`")

    from dslc.tools.lsp.server import Server

    Server(target).start_io()
