"""Runs `dslc verify` on a saved file, in a process of its own, for the language server."""

from __future__ import annotations

import asyncio
import json
import os
import re
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dslc.diagnostics import Source, count
from dslc.errors import DslcError
from dslc.syntax.alternation import expand
from dslc.syntax.format.formatter import format_item
from dslc.syntax.items import Item
from dslc.syntax.printer import show_rule
from dslc.syntax.tree import STRING_OR_COMMENT, Rule
from dslc.tools.lsp.incremental import items_of
from dslc.verify.verdicts import VERDICTS


class Fix(NamedTuple):
    title: str
    text: str  # for the whole item


class ItemVerdict(NamedTuple):
    """The worst among an item's expansions."""

    name: str
    message: str
    fixes: tuple[Fix, ...] = ()


async def verify(
    source: Source, target: str | None, mends: bool
) -> dict[str, ItemVerdict]:
    """Return verdicts by the text of their item, so that they follow it through edits."""
    path = Path(source.name)
    options = ["--json", *(["--target", target] if target else [])]
    options += [] if mends else ["--no-mends"]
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
    return {
        item.text: _worst(by_line[item.line])._replace(
            fixes=_fixes(item, by_line[item.line])
        )
        for item in judged
    }


def _fixes(item: Item, records: list[dict[str, Any]]) -> tuple[Fix, ...]:
    mends = {r["rule"]: r["mends"] for r in records if r.get("mends")}
    family = [r for r in expand(item.parse()) if isinstance(r, Rule)] if mends else []
    if len(family) < 2:
        texts = (text for each in mends.values() for text in each)
        return tuple(Fix(f"Mend: {' '.join(text.split())}", text) for text in texts)
    # Alternatives may each need another mend, and some need none.
    rules = [mends.get(show_rule(r), [format_item(r)])[0] for r in family]
    comments = [c for c in re.findall(STRING_OR_COMMENT, item.text) if c[0] == "/"]
    title = f"Write out the family, and mend {count(len(mends), 'alternative')}"
    return (Fix(title, "\n".join([*comments, *rules])),)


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
