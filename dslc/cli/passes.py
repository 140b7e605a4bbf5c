"""What the commands that run passes share: choosing them, and loading their rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from dslc.errors import DslcError

if TYPE_CHECKING:
    from dslc.project.project import TargetConfig
    from dslc.ssa.target import Pass, Target
    from dslc.tools.pipeline import Pipeline

_F = TypeVar("_F", bound=Callable[..., Any])


def pass_options(command: _F) -> _F:
    """Add `--passes` and `--rules`."""
    command = click.option(
        "--rules",
        type=click.Path(path_type=Path, readable=False),
        metavar="FILE",
        help="Run only this file; with --passes, it is a pass named by its stem.",
    )(command)
    text = "Run these passes, not the pipeline."
    return click.option("--passes", metavar="A,B", help=text)(command)


def pipeline_options(command: _F) -> _F:
    """Add what `choose_target` and `load_pipeline` take."""
    text = "Set an option of the target."
    option = click.option(
        "--option", "options", multiple=True, metavar="K=V", help=text
    )
    text = "A target.  [default: the project's first, or else the bundled base]"
    target = click.option("--target", "target_name", metavar="T", help=text)
    return target(option(pass_options(command)))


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


def choose_target(name: str | None, file: Path | None = None) -> TargetConfig:
    """Without a name: the one whose passes have `file`, else the project's first, else the base."""
    from dslc.project.project import Project, find_target

    if name:
        return find_target(name)
    project = Project.search(Path.cwd())
    own = list(project.targets.values()) if project else []
    known = [*own, *Project.bundled().targets.values()]
    listing = (config for config in known if file and listed_file(config, file))
    return next(listing, (own or known)[0])


def listed_file(config: TargetConfig, file: Path) -> Path | None:
    """The rules file of the target that `file` is, or that ends with it."""
    paths = [p for each in config.lineage() for ps in each.passes.values() for p in ps]
    if file.exists():
        return next((path for path in paths if path.samefile(file)), None)
    ends = (p for p in reversed(paths) if p.parts[-len(file.parts) :] == file.parts)
    return next(ends, None)


def load_pipeline(
    config: TargetConfig, options: Iterable[str], passes: str | None, rules: Path | None
) -> Pipeline:
    """A project's own target is compiled from its sources, so it is never stale."""
    from dslc.project.analysis import Analysis
    from dslc.project.live import load_config
    from dslc.tools.pipeline import Pipeline

    analysis = Analysis()
    settings = {k.strip(): v.strip() for k, _, v in (o.partition("=") for o in options)}
    target = load_config(config, analysis).load(**settings)
    return Pipeline(
        config, analysis, target, choose_passes(target, passes, rules), rules
    )


def function_files(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for the .ssa files below it."""
    files: list[Path] = []
    for path in paths:
        found = sorted(path.rglob("*.ssa")) if path.is_dir() else [path]
        if not found:
            raise DslcError(f"{path} has no .ssa files")
        files += found
    return list(dict.fromkeys(files))
