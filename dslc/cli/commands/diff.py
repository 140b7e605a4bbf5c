"""`dslc diff`: what changed since a git revision, rule by rule."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dslc.cli.arguments import function_files
from dslc.cli.printing import DIFF_COLOURS

if TYPE_CHECKING:
    from dslc.tools.diff.changes import Change, Section
    from dslc.tools.diff.effects import Effect, Effects
    from dslc.tools.diff.review import Review

_KINDS = ("added", "removed", "changed", "reordered")


@click.command("diff")
@click.option(
    "--target", metavar="T", help="Only this target, and those that it extends."
)
@click.option(
    "--corpus",
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR",
    help="Also rewrite the .ssa files, or a host's own, here with both versions.",
)
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.argument("revision", default="HEAD", metavar="[REV]")
def command(
    target: str | None, corpus: Path | None, markdown: bool, revision: str
) -> None:
    """Show the expanded rules that were added, removed, changed or reordered since REV,
    which is HEAD unless given.

    \b
    Example:
      dslc diff main --corpus functions/ --markdown
    """
    from dslc.project.project import Project
    from dslc.tools.diff.review import review

    project = Project.find()
    if corpus and not any(config.host for config in project.targets.values()):
        function_files([corpus])  # which says if there are none
    found = review(project, revision, target, corpus)
    paragraphs = list((_markdown if markdown else _text)(found))
    tally: Counter[str] = Counter(
        c.kind for section in found.sections for c in section.changes
    )
    totals = ", ".join(f"{tally[kind]} {kind}" for kind in _KINDS if tally[kind])
    since = _code(revision) if markdown else revision
    summary = [*found.notes, f"Since {since}: {totals or 'no rule differs'}."]
    click.echo("\n\n".join(summary + paragraphs if markdown else paragraphs + summary))


def _text(review: Review) -> Iterator[str]:
    for section in review.sections:
        lines = (
            click.style(line, DIFF_COLOURS.get(line[0]))
            for line in _lines(section, review)
        )
        yield "\n".join(
            [click.style(f"{section.target}, {section.title}", bold=True), *lines]
        )
    for effects in review.effects:
        rows = [_row(effect) for effect in effects.changed]
        width = max((len(row[0]) for row in rows), default=0)
        table = (
            f"  {file:{width}}  {old:>5} -> {new:<5} {note}"
            for file, old, new, note in rows
        )
        yield "\n".join([click.style(_heading(effects), bold=True), *table])


def _markdown(review: Review) -> Iterator[str]:
    for section in review.sections:
        body = "\n".join(_lines(section, review))
        fence = _ticks(body, 3)
        yield f"### {section.target}, {section.title}\n\n{fence}diff\n{body}\n{fence}"
    for effects in review.effects:
        yield f"**{_heading(effects)}**"
        rows = [
            [_code(file), old, new, _code(note)]
            for file, old, new, note in map(_row, effects.changed)
        ]
        head = [["Function", "Before", "After", "Change"], ["---", "--:", "--:", "---"]]
        cells = ((cell.replace("|", r"\|") for cell in row) for row in head + rows)
        if rows:
            yield "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _ticks(text: str, least: int) -> str:
    """Return more backticks than any run of them in `text`."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks, space = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{' '.join(text.splitlines())}{space}{ticks}"


def _lines(section: Section, review: Review) -> Iterator[str]:
    last = ""
    for change in section.changes:
        entry = change.new or change.old
        assert entry
        place = review.place(entry)
        heading = f"@@ {change.kind}{' ' * bool(place)}{place} @@"
        if heading != last:  # a family has one
            yield (last := heading)
        yield from _change(change, review)


def _change(change: Change, review: Review) -> Iterator[str]:
    signs = ("", " ") if change.kind == "reordered" else ("-", "+")
    for sign, entry in zip(signs, (change.old, change.new), strict=True):
        if sign and entry:
            yield from (f"{sign} {line}" for line in entry.text.split("\n"))
    for word, others in (("before", change.overtakes), ("after", change.falls_behind)):
        for other in others:
            yield f"    now {word} {review.place(other)}  {' '.join(other.text.split())}"


def _heading(effects: Effects) -> str:
    target, changed, compared, skipped, old, new = effects
    others = f" ({skipped} more are not functions of {target})" * bool(skipped)
    return (
        f"{target}: the output of {len(changed)} of {compared} functions changed{others}; "
        f"total size {old} -> {new}"
    )


def _row(effect: Effect) -> tuple[str, str, str, str]:
    file, old, new = effect
    if old.size is not None and new.size is not None:
        note = f"{new.size - old.size:+}" if new.size != old.size else "same size"
    else:
        note = new.text if new.size is None else "mended"
    before, after = (
        "fails" if each.size is None else str(each.size) for each in (old, new)
    )
    return file, before, after, note
