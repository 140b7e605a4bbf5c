"""`python -m benchmarks.corpus`."""

from __future__ import annotations

import tomllib
from pathlib import Path

import click

from benchmarks.corpus import toolchain
from benchmarks.corpus.build import build
from benchmarks.corpus.record import record

SETS = tomllib.loads(Path(__file__).with_name("sets.toml").read_text("utf-8"))
STANDARD = ("codegen", "std")


@click.command()
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.argument("packages", nargs=-1)
@click.option(
    "--set",
    "sets",
    type=click.Choice(list(SETS)),
    multiple=True,
    help="A list of packages from sets.toml, built into OUT/NAME.",
)
def main(out: Path, packages: tuple[str, ...], sets: tuple[str, ...]) -> None:
    """Build a corpus in OUT from Go PACKAGES or .go files, with the installed Go.

    With neither PACKAGES nor --set, build the standard corpus.

    \b
    Example:
      python -m benchmarks.corpus /tmp/corpus hash/crc32 math/bits
    """
    if out.exists() and any(out.iterdir()):
        raise click.UsageError(f"{out} is not empty")
    try:
        if (version := toolchain.setting("GOVERSION")) != toolchain.VERSION:
            click.echo(
                f"warning: written for {toolchain.VERSION}, not {version}", err=True
            )
        if packages:
            make(out, list(packages))
        codegen = Path(toolchain.setting("GOROOT"), "test", "codegen")
        for name in sets or (() if packages else STANDARD):
            make(
                out / name,
                [str(codegen / x) if x.endswith(".go") else x for x in SETS[name]],
            )
    except toolchain.GoError as error:
        raise click.ClickException(str(error)) from None


def make(out: Path, targets: list[str]) -> None:
    built = build(out, targets)
    host = toolchain.setting("GOHOSTOS"), toolchain.setting("GOHOSTARCH")
    if host == ("linux", "amd64"):
        click.echo(
            f"{out}: {built} functions, {record(out, targets)} with Go's outputs"
        )
    else:
        click.echo(
            f"{out}: {built} functions; recording Go's outputs needs linux/amd64"
        )


if __name__ == "__main__":
    main()
