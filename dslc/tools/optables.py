"""Writes an `.ops` file from a host's own definitions."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Sequence

from dslc.check.analyze import analyze_ops
from dslc.diagnostics import Diagnostic, Source, errors_in
from dslc.hosts.target import import_for
from dslc.syntax.format.formatter import format_source


def op_table(host: str, names: Sequence[str]) -> str:
    """What dslc cannot declare becomes a comment that says why."""
    command = " ".join(shlex.join(["dslc", "ops", "--host", host, *names]).split())
    lines = textwrap.wrap(f"Written by `{command}`.", 120, break_on_hyphens=False)
    lines = [f"// {line}" for line in lines]
    lines += ["// Give an op a meaning to prove its rules.", ""]
    lines += import_for(host, f"dslc.hosts.{host}.tables:declarations")(names)
    while True:
        source, found = Source("table.ops", "\n".join([*lines, ""])), list[Diagnostic]()
        analyze_ops("table", None, [source], found)
        errors = {error.location.line - 1: error for error in errors_in(found)}
        if not errors:
            return format_source(source)
        for i, error in errors.items():
            lines[i] = (
                f"// {lines[i].split()[1].lstrip('(')} is left out: {error.message}."
            )
