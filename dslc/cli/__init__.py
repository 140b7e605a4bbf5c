"""The command line: arguments and printing only."""

from __future__ import annotations

import gc
import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from dslc import limits
from dslc.errors import CompileError, DslcError

COMMANDS = {
    "gen": "Write the project's generated code.",
    "check": "Report static errors and warnings.",
    "verify": "Prove rules, and find loops and shadowing.",
    "expand": "Print each expanded rule on one line.",
    "opt": "Rewrite a function and print it.",
    "run": "Interpret a function.",
    "explain": "Say why rules do or do not fire on a value.",
    "coverage": "Count each rule's firings over a set of functions.",
    "suggest": "Find rules that would make functions cheaper.",
    "diff": "Show what changed since a git revision, rule by rule.",
    "fmt": "Lay rules and declarations out canonically.",
    "init": "Start a project with an IR of its own, or on a host.",
    "ops": "Write an op table from a host's own definitions.",
    "lsp": "Run the language server.",
}
COULD_NOT_RUN, INTERRUPTED = 2, 130


class _Commands(click.Group):
    """Imports only the command that runs, and turns errors into exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"dslc.cli.commands.{cmd_name}").command
        return command

    def format_commands(
        self, ctx: click.Context, formatter: click.HelpFormatter
    ) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        if os.environ.get("NO_COLOR"):
            ctx.color = False
        sys.setrecursionlimit(max(sys.getrecursionlimit(), limits.PYTHON_FRAMES))
        try:
            return super().invoke(ctx)
        except (DslcError, OSError) as error:
            from dslc.cli.printing import FINDINGS, print_error

            print_error(error)
            ctx.exit(FINDINGS if isinstance(error, CompileError) else COULD_NOT_RUN)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dslc")
@click.version_option(
    sys.executable,
    "--python",
    message="%(version)s",
    help="Show the Python that has dslc, and exit.",
)
def cli() -> None:
    """Compile, prove and run rewrite rules.

    \b
    Example:
      dslc verify --target ARM64 my.rules

    Exit status: 0 fine, 1 findings, 2 could not run.
    """


def main() -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # a closed pipe ends us quietly
    if os.path.expanduser("~") == "~":  # noqa: PTH111 - as in a container
        os.environ["HOME"] = os.devnull  # black and the caches insist on having one
    # The compiler makes millions of objects and next to no garbage.
    gc.set_threshold(1_000_000)
    cli(prog_name="dslc")
