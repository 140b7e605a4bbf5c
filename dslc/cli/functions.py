"""What the commands that take an SSA function share: its target, and reading it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from dslc.errors import CompileError

if TYPE_CHECKING:
    from dslc.ssa.ir import Function
    from dslc.ssa.target import Target

_F = TypeVar("_F", bound=Callable[..., Any])
FUNCTION_FILE = click.Path(allow_dash=True, path_type=Path, readable=False)


def target_options(command: _F) -> _F:
    """Add `--target` and `--option`, as the parameters `target_name` and `options`."""
    command = click.option(
        "--option",
        "options",
        multiple=True,
        metavar="K=V",
        help="Set an option of the target. May be repeated.",
    )(command)
    return click.option(
        "--target",
        "target_name",
        required=True,
        metavar="T",
        help="A bundled target, or one of this project.",
    )(command)


def find_target(name: str, options: Iterable[str]) -> Target:
    from dslc.ssa.target import bundled_definition

    settings = {}
    for option in options:
        key, equals, value = option.partition("=")
        if not equals:
            raise click.BadParameter(f"`{option}` is not K=V", param_hint="--option")
        settings[key.strip()] = value.strip()
    if definition := bundled_definition(name):
        return definition.load(**settings)

    from dslc.project.project import load_project_target  # loads the compiler

    return load_project_target(name, **settings)


def read_function(path: Path, target: Target) -> Function:
    """Read and check a function; `-` is standard input."""
    from dslc.diagnostics import Source
    from dslc.ssa.errors import InvalidFunction
    from dslc.ssa.text import parser

    if str(path) == "-":
        source = Source.read(Path("/dev/stdin"), parser.MAX_BYTES, "<stdin>")
    else:
        source = Source.read(path, parser.MAX_BYTES)
    func = parser.parse(source, target.definition)
    try:
        target.check(func)
    except InvalidFunction as error:
        raise CompileError(parser.locate(error.faults, source)) from None
    return func
