"""`dslc ops`: write an op table from a host's own definitions."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import click

from dslc.errors import DslcError


@click.command("ops")
@click.option("--host", type=click.Choice(["xdsl", "torch", "onnx"]), required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="FILE.ops",
    help="Write a new file, not to standard output.",
)
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
def command(host: str, output: Path | None, names: tuple[str, ...]) -> None:
    """Declare a host's ops, without meanings.

    For xDSL, a NAME is a dialect, or module:DIALECT for your own. For torch, it is an op,
    the start of the names of several, or a .pt2 file for the ops in it. For ONNX, it is a
    domain, an op or an .onnx file.

    \b
    Examples:
      dslc ops --host xdsl math -o rules/math.ops
      dslc ops --host torch aten.add aten.relu.default model.pt2
      dslc ops --host onnx ai.onnx com.microsoft.BiasGelu -o rules/onnx.ops
    """
    from dslc.project.atomic import replace_files
    from dslc.tools.optables import op_table

    if output and os.path.lexists(output):  # it may have been given meanings since
        raise DslcError(f"{output} exists; remove it, or name a new file")
    sys.path.append(str(Path.cwd()))  # for a user's own dialect
    text = op_table(host, names)
    if output:
        replace_files({output: text})
    else:
        click.echo(text.encode(), nl=False)
