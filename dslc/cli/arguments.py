"""The arguments that commands share, and the targets, passes and functions they name."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dslc.errors import CompileError, DslcError

if TYPE_CHECKING:
    from dslc.project.project import TargetConfig
    from dslc.ssa.ir import Function
    from dslc.ssa.target import Pass, Target
    from dslc.tools.pipeline import Pipeline

FILE_OR_STDIN = click.Path(allow_dash=True, path_type=Path, readable=False)


def _settings(_: object, __: object, options: Iterable[str]) -> dict[str, str]:
    settings = {}
    for option in options:
        key, equals, value = option.partition("=")
        if not equals:
            raise click.BadParameter(f"`{option}` is not K=V", param_hint="--option")
        settings[key.strip()] = value.strip()
    return settings


required_target = click.option(
    "--target",
    "target_name",
    required=True,
    metavar="T",
    help="A bundled target, or one of this project.",
)
optional_target = click.option(
    "--target",
    "target_name",
    metavar="T",
    help="A target.  [default: the project's first, or else the bundled base]",
)
target_settings = click.option(
    "--option",
    "options",
    multiple=True,
    callback=_settings,
    metavar="K=V",
    help="Set an option of the target. May be repeated.",
)
passes_option = click.option(
    "--passes", metavar="A,B", help="Run these passes, not the pipeline."
)
function_paths = click.argument(
    "paths", nargs=-1, required=True, type=FILE_OR_STDIN, metavar="PATH..."
)
rules_option = click.option(
    "--rules",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Run only this file; with --passes, it is a pass named by its stem.",
)


def pipeline_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that choose a target and its passes."""
    return optional_target(target_settings(passes_option(command)))


def load_target(name: str, options: dict[str, str]) -> Target:
    """Load a bundled target, or compile one of the project's so that it is never stale."""
    from dslc.ssa.target import bundled_definition

    if definition := bundled_definition(name):
        return definition.load(**options)

    from dslc.project.live import load_config  # the compiler
    from dslc.project.project import find_target

    return load_config(find_target(name)).load(**options)


def read_input(path: Path, target: Target) -> Any:
    """Read and check what the target's passes rewrite: a function, or its host's IR."""
    from dslc.hosts.target import HostTarget

    if isinstance(target, HostTarget):
        return target.read(Path("/dev/stdin") if str(path) == "-" else path)
    return read_function(path, target)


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


def choose_passes(
    target: Target, passes: str | None, rules: Path | None
) -> list[str | Pass] | None:
    """Return what `--passes` and `--rules` ask for; None is the whole pipeline."""
    names = [name.strip() for name in (passes or "").split(",") if name.strip()]
    if rules is None:
        return None if passes is None else target.plan(names)
    if passes is not None and rules.stem not in names:
        message = f"it must name `{rules.stem}`, or {rules} would not run"
        raise click.BadParameter(message, param_hint="--passes")

    from dslc.project.adhoc import compile_rules

    own = compile_rules(rules, target=target)
    if passes is None:
        return [own]
    return target.plan([own if name == rules.stem else name for name in names])


def load_pipeline(
    config: TargetConfig,
    options: dict[str, str],
    passes: str | None,
    rules: Path | None,
) -> Pipeline:
    """Load the target as `load_target` does, with the rules behind the chosen passes."""
    from dslc.project.analysis import Analysis
    from dslc.project.live import load_config
    from dslc.tools.pipeline import Pipeline

    analysis = Analysis()
    target = load_config(config, analysis).load(**options)
    steps = choose_passes(target, passes, rules)
    return Pipeline(config, analysis, target, steps, rules)


def function_files(paths: Iterable[Path], target: Target | None = None) -> list[Path]:
    """Replace each folder with the files below it that `target` reads."""
    from dslc.tools.pipeline import files_in, suffixes_of

    suffixes = suffixes_of(target)
    files: list[Path] = []
    for path in paths:
        found = files_in(path, suffixes)
        if not found:
            raise DslcError(f"{path} has no {' or '.join(suffixes)} files")
        files += found
    return list(dict.fromkeys(files))
