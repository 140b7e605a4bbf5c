"""Runs `dslc verify` on a saved file, in a process of its own, for the language server."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dslc.diagnostics import Source, count
from dslc.errors import DslcError
from dslc.tools.lsp.incremental import items_of
from dslc.verify.verdicts import VERDICTS


class ItemVerdict(NamedTuple):
    """The worst among an item's expansions."""

    name: str
    message: str


async def verify(source: Source, target: str | None) -> dict[str, ItemVerdict]:
    """Return verdicts by the text of their item, so that they follow it through edits."""
    path = Path(source.name)
    options = ["--json", *(["--target", target] if target else [])]
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "dslc", "verify", *options, source.name),
        cwd=path.parent,
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
        start_new_session=True,
    )
    try:
        output, errors = await process.communicate()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)  # its workers too
        await process.wait()
        raise
    if process.returncode not in (0, 1):
        raise DslcError(errors.decode(errors="replace").strip().rpartition("\n")[2])
    by_line: dict[int, list[dict[str, Any]]] = {}
    for record in map(json.loads, output.splitlines()):
        if (path.parent / record["file"]).resolve() == path:
            by_line.setdefault(record["line"], []).append(record)
    judged = (item for item in items_of(source) if item.line in by_line)
    return {item.text: _worst(by_line[item.line]) for item in judged}


def _worst(records: list[dict[str, Any]]) -> ItemVerdict:
    worst = min(records, key=lambda record: VERDICTS.index(record["verdict"]))
    name = worst["verdict"]
    lines = [f"{name}: {worst['reason']}" if "reason" in worst else name]
    if len(records) > 1:
        alike = sum(record["verdict"] == name for record in records)
        example = f", such as {worst['rule']}" * (name != "proved")
        lines.append(f"{alike} of {count(len(records), 'alternative')}{example}")
    lines += (f"{label}  {text}" for label, text in worst.get("example", ()))
    lines += (f"see {place}" for place in worst.get("related", ()))
    return ItemVerdict(name, "\n".join([*lines, *worst.get("warnings", ())]))
