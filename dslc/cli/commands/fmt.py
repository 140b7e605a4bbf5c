"""`dslc fmt`: lay rules and declarations out canonically."""

from __future__ import annotations

from os.path import commonprefix
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dslc.cli.arguments import FILE_OR_STDIN
from dslc.cli.printing import FINDINGS, print_diagnostics
from dslc.errors import CompileError

if TYPE_CHECKING:
    from dslc.syntax.format.formatter import Spelling

_SUFFIXES = (".rules", ".ops")
_STDIN = Path("-")


@click.command("fmt")
@click.option(
    "--check", is_flag=True, help="Write nothing, and name what would change."
)
@click.option(
    "--spelling",
    type=click.Choice(["clauses", "arrow"]),
    help="Convert every rule to (match ...) clauses, or to Go's =>.",
)
@click.argument("paths", nargs=-1, type=FILE_OR_STDIN, metavar="[FILE]...")
def command(check: bool, spelling: Spelling | None, paths: tuple[Path, ...]) -> None:
    """Format FILEs in place, or all of the project's. A folder stands for its .rules and
    .ops files, and `-` formats standard input to standard output.

    \b
    Example:
      dslc fmt --check
    """
    from dslc.project.analysis import preparse
    from dslc.project.atomic import replace_files
    from dslc.project.project import display_name
    from dslc.syntax.files import read_source
    from dslc.syntax.format.formatter import format_source

    changed: dict[Path, str] = {}
    failed = False
    for path in _files(paths):
        name = "<stdin>" if path == _STDIN else display_name(path)
        try:
            source = read_source(Path("/dev/stdin") if path == _STDIN else path, name)
            preparse(path, source)
            text = format_source(source, spelling)
        except CompileError as error:
            print_diagnostics(error.diagnostics)
            failed = True
            continue
        if path == _STDIN and not check:
            click.echo(text.encode(), nl=False)
        elif text != source.text and check:
            line = commonprefix([text, source.text]).count("\n") + 1  # noqa: RUF071
            click.echo(f"{name}:{line}: not formatted; run `dslc fmt`")
            failed = True
        elif text != source.text:
            changed[path] = text
    replace_files(changed)
    for path in changed:
        click.echo(f"formatted {display_name(path)}")
    if failed:
        raise click.exceptions.Exit(FINDINGS)


def _files(paths: tuple[Path, ...]) -> list[Path]:
    from dslc.project.project import Project

    if not paths:
        return [path for path in Project.find().files() if path.suffix != ".toml"]
    files: list[Path] = []
    for path in paths:
        if path.is_dir():
            inside = (p for p in path.rglob("*") if p.suffix in _SUFFIXES)
            files += sorted(filter(Path.is_file, inside))
        else:
            files.append(path)
    return list({path.resolve(): path for path in files}.values())
