"""`dslc run`: interpret a function."""

from __future__ import annotations

from pathlib import Path

import click

from dslc.cli import arguments
from dslc.cli.printing import FINDINGS
from dslc.errors import DslcError, Panic

_MAX_MEMORY = 1 << 30


# Unknown options pass as arguments, so that a negative number needs no `--`.
@click.command("run", context_settings={"ignore_unknown_options": True})
@arguments.required_target
@arguments.target_settings
@click.option(
    "--memory",
    type=click.IntRange(0, _MAX_MEMORY),
    default=1 << 16,
    show_default=True,
    metavar="BYTES",
    help="How much zeroed memory pointers index.",
)
@click.option("--steps", type=click.IntRange(1), metavar="N", help="The step limit.")
@click.option("--bits", is_flag=True, help="Take and print unsigned bit patterns.")
@click.argument("file", type=arguments.FILE_OR_STDIN, metavar="FILE.ssa")
@click.argument("words", nargs=-1, metavar="ARG...")
def command(
    target_name: str,
    options: dict[str, str],
    memory: int,
    steps: int | None,
    bits: bool,
    file: Path,
    words: tuple[str, ...],
) -> None:
    """Interpret a function, and print each result on a line.

    Arguments and results are written by their types: -3, 0xff, true, 1.5.
    A panic has exit status 1.

    \b
    Example:
      dslc run --target generic abs.ssa -7
    """
    from dslc.ssa.target import MAX_STEPS
    from dslc.ssa.text.arguments import format_result, parse_argument

    for word in (str(file), *words):
        if word.startswith("--"):
            raise click.NoSuchOption(word)
    target = arguments.load_target(target_name, options)
    func = arguments.read_function(file, target)
    if len(words) != len(func.params):
        wanted = ", ".join(map(str, func.params))
        raise DslcError(f"{func.name} takes ({wanted}), but got {len(words)} arguments")
    pairs = zip(words, func.params, strict=True)
    inputs = [parse_argument(text, of, bits) for text, of in pairs]
    try:
        results = target.run(func, inputs, bytearray(memory), steps or MAX_STEPS)
    except Panic as panic:
        click.echo(f"{click.style('panic', 'red', bold=True)}: {panic}", err=True)
        raise click.exceptions.Exit(FINDINGS) from None
    for result, of in zip(results, func.results, strict=True):
        click.echo(format_result(result, of, bits))
