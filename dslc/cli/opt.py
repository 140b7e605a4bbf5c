"""`dslc opt`: rewrite a function and print it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from dslc.cli import FINDINGS
from dslc.cli.functions import FUNCTION_FILE, find_target, read_function, target_options

if TYPE_CHECKING:
    from dslc.ssa.target import Pass, Target


@click.command("opt")
@target_options
@click.option("--passes", metavar="A,B", help="Run these passes, not the pipeline.")
@click.option(
    "--rules",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Run only this file; with --passes, it is a pass named by its stem.",
)
@click.option("--check", is_flag=True, help="Check the function after every pass.")
@click.argument("file", type=FUNCTION_FILE, metavar="FILE.ssa")
def command(
    target_name: str,
    options: tuple[str, ...],
    passes: str | None,
    rules: Path | None,
    check: bool,
    file: Path,
) -> None:
    """Rewrite a function and print it.

    \b
    Examples:
      dslc opt --target ARM64 abs.ssa
      dslc opt --target PPC64 --option power=8 abs.ssa
      dslc opt --target generic --rules my.rules --passes my,cse abs.ssa
    """
    from dslc.ssa.errors import InvalidFunction, RewriteLoop

    target = find_target(target_name, options)
    steps = choose_passes(target, passes, rules)
    func = read_function(file, target)

    def check_after(name: str, _: object) -> None:
        try:
            target.check(func)
        except InvalidFunction as error:
            heading = f"after pass `{name}`, {func.name} is not well-formed"
            raise InvalidFunction(heading, error.faults) from None

    try:
        target.optimize(func, steps, on_pass=check_after if check else None)
    except (InvalidFunction, RewriteLoop) as error:
        click.echo(f"{click.style('error', 'red', bold=True)}: {error}", err=True)
        raise click.exceptions.Exit(FINDINGS) from None
    click.echo(str(func).encode(), nl=False)  # UTF-8, as it was read, in any locale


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

    from dslc.build.adhoc import compile_rules

    own = compile_rules(rules, target=target)
    if passes is None:
        return [own]
    return target.plan([own if name == rules.stem else name for name in names])
