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
    TARGETS,
    command_time,
    cpu_time,
    print_table,
    ratio,
    verdict,
)
from dslc.syntax.files import read_source
from dslc.syntax.items import Item, split_items
from dslc.tools.lsp.editor import Editor

GOAL = 0.1
# A kind of file, and how the items that are typed into begin.
SUBJECTS = (
    ("rules", ""),
    ("ops", ""),
    ("rules", "func"),
    ("ops", "func"),
    ("ops", "fact"),
)


def choose_file(suffix: str, keyword: str) -> Path:
    """The largest file, or the one with the most such items."""

    def size(path: Path) -> int:
        return len(items_in(path, keyword)) if keyword else path.stat().st_size

    paths = sorted(ROOT.glob(f"rules/*/*.{suffix}"))
    return max((p for p in paths if p.parent.name in TARGETS), key=size).resolve()


def items_in(path: Path, keyword: str) -> list[Item]:
    items = split_items(read_source(path))
    return [item for item in items if item.text.startswith(keyword)]


def keystrokes(path: Path, keyword: str, share: float) -> Iterator[str]:
    """The file's text as the second half of one item is typed, a key at a time."""
    source, items = read_source(path), items_in(path, keyword)
    item = items[int(len(items) * share)]
    end = item.offset + len(item.text)
    for typed in range(item.offset + len(item.text) // 2, end + 1):
        yield source.text[:typed] + source.text[end:]


def type_into(editor: Editor, path: Path, keyword: str, share: float) -> list[float]:
    times = []
    for text in keystrokes(path, keyword, share):
        editor.buffers[path] = text
        times.append(cpu_time(editor.check, path, collect=True))
    return times


@click.command(help=__doc__)
@click.option("--rounds", default=5)
def main(rounds: int) -> None:
    rows = []
    for suffix, keyword in SUBJECTS:
        path = choose_file(suffix, keyword)
        check = partial(command_time, DSLC, "check", path, cwd=ROOT)
        check()  # fills its caches
        editor = Editor()
        editor.check(path)
        times: dict[str, list[float]] = {"check": [], "first": [], "later": []}
        for turn in range(rounds):  # another item each time
            first, *later = type_into(editor, path, keyword, (turn + 0.5) / rounds)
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
                    f"{name}, in {f'a `{keyword}`' if keyword else 'any item'}",
                    *milliseconds,
                    f"{share:.3f}",
                    met,
                ]
            )
    heads = [
        "File",
        "Key",
        "ms",
        "`dslc check`, ms",
        "Ratio",
        "Goal",
    ]
    print_table("Diagnostics after a keystroke", heads, rows)


if __name__ == "__main__":
    main()
