"""`dslc opt`: rewrite a function and print it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dslc.cli import arguments
from dslc.cli.printing import FINDINGS, print_error
from dslc.errors import DslcError

if TYPE_CHECKING:
    from dslc.hosts.host import Contents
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
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="OUT",
    help="Write the result to this file, not to standard output.",
)
@click.argument("file", type=arguments.FILE_OR_STDIN, metavar="FILE")
def command(
    target_name: str,
    options: dict[str, str],
    passes: str | None,
    rules: Path | None,
    check: bool,
    trace: bool,
    html: Path | None,
    output: Path | None,
    file: Path,
) -> None:
    """Rewrite a function, or a file of the target's host, and print it.

    \b
    Examples:
      dslc opt --target ARM64 --trace --html abs.html abs.ssa
      dslc opt --target PPC64 --option power=8 abs.ssa
      dslc opt --target generic --rules my.rules --passes my,cse abs.ssa
      dslc opt --target arith kernels.mlir -o simpler.mlir
      dslc opt --target onnx model.onnx -o smaller.onnx
    """
    from dslc.hosts.target import HostTarget
    from dslc.ssa.errors import InvalidFunction, RewriteLoop

    target = arguments.load_target(target_name, options)
    steps = arguments.choose_passes(target, passes, rules)
    host = target.host if isinstance(target, HostTarget) else None
    if html and host:
        raise DslcError(
            f"`--html` draws only dslc's own IR; use `--trace` with {target.name}"
        )
    func = arguments.read_input(file, target)

    def after_pass(name: str, func: Any) -> None:
        try:
            if check:
                target.check(func)
        except InvalidFunction as error:
            heading = f"after pass `{name}`, {func.name} is not well-formed"
            raise InvalidFunction(heading, error.faults) from None
        except DslcError as error:  # a host's own words
            raise InvalidFunction(f"after pass `{name}`, {error}", ()) from None

    try:
        if host and trace:
            pipeline = _pipeline(target, steps, rules)
            func = pipeline.run(func, partial(_trace_host, pipeline), after_pass)
        elif isinstance(target, HostTarget):
            func = target.optimize(func, steps, on_pass=after_pass)
        elif trace or html:
            _observe(_pipeline(target, steps, rules), func, after_pass, trace, html)
        else:
            target.optimize(func, steps, on_pass=after_pass)
    except (InvalidFunction, RewriteLoop) as error:
        print_error(error)
        raise click.exceptions.Exit(FINDINGS) from None
    if output:
        _write(host.files(func, output) if host else {output: str(func)})
    elif host and not host.is_binary:
        click.echo(host.write(func), nl=False)
    else:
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
            _write({html: page.render(str(error))})
        raise
    if html:
        _write({html: page.render()})


def _trace(firing: Firing, place: str) -> None:
    from dslc.ssa.ir import Block
    from dslc.ssa.text.printer import format_node

    label = f"{firing.node}: " * isinstance(firing.node, Block)
    after = (*map(format_node, firing.new), label + firing.after)
    _print_firing(firing, place, label + firing.before, after)


def _trace_host(pipeline: Pipeline, step: Pass, firing: Firing) -> None:
    place = pipeline.place(step, firing.rule)
    _print_firing(firing, place, firing.before, firing.after.splitlines())


def _print_firing(
    firing: Firing, place: str, before: str, after: Iterable[str]
) -> None:
    lines = [
        f"{click.style(f'{firing.pass_name}  {place}', bold=True)}  {firing.rule}",
        click.style(f"  - {before}", "red"),
        *(click.style(f"  + {line}", "green") for line in after),
    ]
    click.echo("\n".join(lines), err=True)


def _write(files: Mapping[Path, str | Contents]) -> None:
    from dslc.project.atomic import replace_files, write_file

    (path, contents), *others = files.items()
    if others or path.is_file() or not path.exists():
        replace_files(files)
    else:  # such as /dev/stdout, which must stay
        write_file(path, contents)
