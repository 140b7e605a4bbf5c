"""Times the language server's diagnostics after a keystroke, beside `dslc check` of the file."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import click

from benchmarks.timing import (
    DSLC,
    ROOT,
    command_time,
    cpu_time,
    print_table,
    ratio,
    verdict,
)
from dslc.syntax.files import read_source
from dslc.syntax.items import split_items
from dslc.tools.lsp.editor import Editor

GOAL = 0.1


def keystrokes(path: Path, share: float) -> Iterator[str]:
    """The file's text as the second half of one item is typed, a key at a time."""
    source = read_source(path)
    items = split_items(source)
    item = items[int(len(items) * share)]
    end = item.offset + len(item.text)
    for typed in range(item.offset + len(item.text) // 2, end + 1):
        yield source.text[:typed] + source.text[end:]


def type_into(editor: Editor, path: Path, share: float) -> list[float]:
    times = []
    for text in keystrokes(path, share):
        editor.buffers[path] = text
        times.append(cpu_time(editor.check, path, collect=True))
    return times


@click.command(help=__doc__)
@click.option("--rounds", default=5)
def main(rounds: int) -> None:
    rows = []
    for suffix in ("rules", "ops"):
        path = max(
            ROOT.glob(f"rules/*/*.{suffix}"), key=lambda p: p.stat().st_size
        ).resolve()
        check = partial(command_time, DSLC, "check", path, cwd=ROOT)
        check()  # fills its caches
        editor = Editor()
        editor.check(path)
        times: dict[str, list[float]] = {"check": [], "first": [], "later": []}
        for turn in range(rounds):  # another item each time
            first, *later = type_into(editor, path, (turn + 0.5) / rounds)
            for name, seconds in zip(
                times, (check(), first, median(later)), strict=True
            ):
                times[name].append(seconds)
        for name in ("first", "later"):
            share = ratio(times[name], times["check"])
            milliseconds = (f"{median(times[n]) * 1000:.0f}" for n in (name, "check"))
            met = f"{GOAL}: {verdict(share <= GOAL)}"
            rows.append(
                [
                    str(path.relative_to(ROOT.resolve())),
                    name,
                    *milliseconds,
                    f"{share:.3f}",
                    met,
                ]
            )
    heads = [
        "Largest file",
        "Key in an item",
        "ms",
        "`dslc check`, ms",
        "Ratio",
        "Goal",
    ]
    print_table("Diagnostics after a keystroke", heads, rows)


if __name__ == "__main__":
    main()
