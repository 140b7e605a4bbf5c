"""`dslc opt`: rewrite a function and print it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dslc.cli import arguments
from dslc.cli.printing import FINDINGS, print_error
from dslc.errors import DslcError

if TYPE_CHECKING:
    from dslc.ssa.ir import Function
    from dslc.ssa.rewrite.observe import Firing
    from dslc.ssa.target import Pass, Target
    from dslc.tools.pipeline import Pipeline


def _not_a_source(_: object, __: object, path: Path | None) -> Path | None:
    if path and path.suffix in (".ssa", ".rules", ".ops"):
        raise click.BadParameter(f"the page would overwrite {path}; name an .html file")
    return path


@click.command("opt")
@arguments.required_target
@arguments.target_settings
@arguments.passes_option
@arguments.rules_option
@click.option("--check", is_flag=True, help="Check the function after every pass.")
@click.option("--trace", is_flag=True, help="Print each firing to standard error.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    callback=_not_a_source,
    metavar="OUT",
    help="Write a page that shows the function after each pass.",
)
@click.argument("file", type=arguments.FILE_OR_STDIN, metavar="FILE.ssa")
def command(
    target_name: str,
    options: dict[str, str],
    passes: str | None,
    rules: Path | None,
    check: bool,
    trace: bool,
    html: Path | None,
    file: Path,
) -> None:
    """Rewrite a function and print it.

    \b
    Examples:
      dslc opt --target ARM64 --trace --html abs.html abs.ssa
      dslc opt --target PPC64 --option power=8 abs.ssa
      dslc opt --target generic --rules my.rules --passes my,cse abs.ssa
    """
    from dslc.ssa.errors import InvalidFunction, RewriteLoop

    target = arguments.load_target(target_name, options)
    steps = arguments.choose_passes(target, passes, rules)
    func = arguments.read_function(file, target)

    def after_pass(name: str, _: object) -> None:
        try:
            if check:
                target.check(func)
        except InvalidFunction as error:
            heading = f"after pass `{name}`, {func.name} is not well-formed"
            raise InvalidFunction(heading, error.faults) from None

    try:
        if trace or html:
            _observe(_pipeline(target, steps, rules), func, after_pass, trace, html)
        else:
            target.optimize(func, steps, on_pass=after_pass)
    except (InvalidFunction, RewriteLoop) as error:
        print_error(error)
        raise click.exceptions.Exit(FINDINGS) from None
    click.echo(str(func).encode(), nl=False)  # UTF-8, as it was read, in any locale


def _pipeline(
    target: Target, steps: list[str | Pass] | None, rules: Path | None
) -> Pipeline:
    """Pair the code that runs without an observer with the rules behind it."""
    from dslc.project import project
    from dslc.project.analysis import Analysis
    from dslc.tools.pipeline import Pipeline

    config = project.Project.bundled().targets.get(target.name)
    return Pipeline(
        config or project.find_target(target.name), Analysis(), target, steps, rules
    )


def _observe(
    pipeline: Pipeline,
    func: Function,
    after_pass: Callable[[str, Function], None],
    trace: bool,
    html: Path | None,
) -> None:
    from dslc.tools.html import Page

    page = Page(func, pipeline.target.name)
    done = 0

    def on_rule(step: Pass, firing: Firing) -> None:
        place = pipeline.place(step, firing.rule)
        if trace:
            _trace(firing, place)
        if html:
            page.add_firing(firing, place)

    def on_pass(name: str, _: object) -> None:
        nonlocal done
        after_pass(name, func)
        done += 1
        if html:
            page.add_column(name, func)

    try:
        pipeline.run(func, on_rule, on_pass)
    except DslcError as error:
        if html:  # it is of most use now
            failed = pipeline.steps[done]
            page.add_column(f"{getattr(failed, 'name', failed)} (failed)", func)
            _write(html, page.render(str(error)))
        raise
    if html:
        _write(html, page.render())


def _trace(firing: Firing, place: str) -> None:
    from dslc.ssa.ir import Block
    from dslc.ssa.text.printer import format_node

    label = f"{firing.node}: " * isinstance(firing.node, Block)
    after = (*map(format_node, firing.new), label + firing.after)
    lines = [
        f"{click.style(f'{firing.pass_name}  {place}', bold=True)}  {firing.rule}",
        click.style(f"  - {label}{firing.before}", "red"),
        *(click.style(f"  + {line}", "green") for line in after),
    ]
    click.echo("\n".join(lines), err=True)


def _write(path: Path, text: str) -> None:
    from dslc.project.atomic import replace_files

    if path.exists() and not path.is_file():  # such as /dev/stdout, which must stay
        path.write_bytes(text.encode())
    else:
        replace_files({path: text})
