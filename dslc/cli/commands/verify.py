"""`dslc verify`: proofs, loops and shadowing."""

from __future__ import annotations

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from textwrap import dedent
from typing import TYPE_CHECKING, TypeVar

import click

from dslc.cli.printing import (
    FINDINGS,
    annotate,
    annotate_diagnostics,
    github_option,
    print_diagnostics,
)

if TYPE_CHECKING:
    from dslc.verify.verdicts import Report, Verdict

T = TypeVar("T")

_MOST_MISSING, _MOST_UNFIRED = 20, 3


def _shard(_: object, __: object, text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise click.BadParameter("write it as I/N, with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


@click.command("verify")
@click.option(
    "--target", metavar="T", help="Take each FILE as a pass over this target's ops."
)
@click.option(
    "--go", is_flag=True, help="Each FILE is one of the Go compiler's rule files."
)
@click.option(
    "--goroot",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The Go tree for a FILE that lies in none.  [default: that of `go`]",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON record a rule.")
@click.option("--no-cache", is_flag=True, help="Neither read nor keep verdicts.")
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Use N processes.  [default: one a core]",
)
@click.option(
    "--shard",
    default="1/1",
    metavar="I/N",
    callback=_shard,
    help="Take the Ith of N equal shares.",
)
@click.option(
    "--effort",
    type=click.IntRange(1, 60),
    default=1,
    metavar="N",
    help="Let the solver do N times the usual work.",
)
@github_option
@click.argument("files", nargs=-1, type=click.Path(path_type=Path), metavar="[FILE]...")
def command(
    target: str | None,
    go: bool,
    goroot: Path | None,
    as_json: bool,
    no_cache: bool,
    jobs: int | None,
    shard: tuple[int, int],
    effort: int,
    github: bool,
    files: tuple[Path, ...],
) -> None:
    """Prove the rules in FILEs, or in the whole project, and find loops and shadowing.

    \b
    Examples:
      dslc verify --target ARM64 my.rules
      dslc verify --go go/src/cmd/compile/internal/ssa/_gen/ARM64.rules
    """
    from dslc.diagnostics import errors_in
    from dslc.go.selection import select_go
    from dslc.project.analysis import select
    from dslc.project.cache import Cache
    from dslc.verify import runner
    from dslc.verify.jobs import plan
    from dslc.verify.verdicts import fails

    selection = select_go(files, target, goroot) if go else select(files, target)
    print_diagnostics(selection.diagnostics)
    if not go:
        _expose_externs(files[0].resolve().parent if files and not target else Path())
    cache = None if no_cache else Cache()
    failed = partial(fails, waivable=not go)
    work = runner.shard(plan(selection, effort, cache), *shard)
    seconds = effort * runner.SECONDS_A_JOB
    records = runner.run(work, cache, jobs, _with_progress, seconds)
    errors = len(errors_in(selection.diagnostics))
    lines = map(_as_json, records) if as_json else _report(records, errors, failed)
    for line in lines:
        click.echo(line)
    if github:
        annotate_diagnostics(selection.diagnostics)
        _annotate(records, failed)
    if errors or any(failed(r.outcome.verdict) for r in records):
        raise click.exceptions.Exit(FINDINGS)


def _expose_externs(folder: Path) -> None:
    """Let Python import the externs of the project around `folder`, if there is one."""
    from dslc.project.project import Project

    if project := Project.search(folder):
        sys.path.append(str(project.root))


def _with_progress(results: Iterable[T], count: int) -> Iterator[T]:
    hidden = not (count and sys.stderr.isatty())
    with click.progressbar(
        results, count, "Proving", hidden, show_pos=True, file=sys.stderr
    ) as bar:
        yield from bar


def _annotate(records: list[Report], failed: Callable[[Verdict], bool]) -> None:
    for record in records:
        place = record.subject.origin.source.name, record.subject.origin.line
        for warning in record.warnings:
            annotate("warning", *place, "dslc verify", warning)
        if failed(record.outcome.verdict):
            message = click.unstyle(_finding(record)).partition("\n")[2]
            annotate("error", *place, record.outcome.verdict, dedent(message).rstrip())


def _as_json(record: Report) -> str:
    subject, outcome = record.subject, record.outcome
    details = {
        "reason": outcome.reason if outcome.verdict != "proved" else "",
        "example": [list(line) for line in outcome.example],
        "related": [other.place for other in record.related],
        "missing": outcome.missing,
        "trusted": outcome.trusted,
        "warnings": record.warnings,
    }
    return json.dumps(
        {
            "file": subject.origin.source.name,
            "line": subject.origin.line,
            "rule": subject.text,
            "verdict": outcome.verdict,
            **{key: value for key, value in details.items() if value},
            **({"fired": False} if outcome.never_fired else {}),
        }
    )


def _report(
    records: list[Report], errors: int, failed: Callable[[Verdict], bool]
) -> Iterator[str]:
    from dslc.diagnostics import count
    from dslc.verify.verdicts import VERDICTS

    for record in records:
        subject = record.subject
        for warning in record.warnings:
            heading = click.style("warning", "yellow", bold=True)
            yield f"{heading}: {subject.place}\n  {subject.clauses}\n  {warning}\n"
        if failed(record.outcome.verdict):
            yield _finding(record)
    excused = (
        (r.outcome.verdict, r.subject.place, r.outcome.reason)
        for r in records
        if r.outcome.verdict not in ("proved", "unsupported")
        and not failed(r.outcome.verdict)
    )
    for (verdict, place, reason), rules in Counter(excused).items():
        yield f"{verdict}: {place} ({count(rules, 'rule')}): {reason}"
    fallbacks = (r for r in records if r.outcome.verdict == "proved" and r.related)
    yield from dict.fromkeys(map(_fallback, fallbacks))
    for name, rules in sorted(
        Counter(t for r in records for t in r.outcome.trusted).items()
    ):
        yield f"trusted: {name} ({count(rules, 'rule')})"
    blocked = (r for r in records if r.outcome.verdict == "unsupported")
    missing = Counter(name for r in blocked for name in r.outcome.missing)
    for name, rules in missing.most_common(_MOST_MISSING):
        yield f"missing: {name} ({count(rules, 'rule')})"
    passed = (r for r in records if not failed(r.outcome.verdict))
    if unfired := [r.subject.place for r in passed if r.outcome.never_fired]:
        places = ", ".join(list(dict.fromkeys(unfired))[:_MOST_UNFIRED])
        more = ", ..." * (len(set(unfired)) > _MOST_UNFIRED)
        yield f"never fired: {count(len(unfired), 'rule')} ({places}{more})"
    tally = Counter(record.outcome.verdict for record in records)
    totals = [
        f"{tally[v]:,} {v}" for v in reversed(VERDICTS) if tally[v] or v == "proved"
    ]
    skipped = (
        f"; {count(errors, 'error')} kept others from being tried" if errors else ""
    )
    yield f"{count(len(records), 'rule')}: {', '.join(totals)}{skipped}"


def _fallback(record: Report) -> str:
    places = ", ".join(dict.fromkeys(other.place for other in record.related))
    return f"fallback: {record.subject.place} is right only after {places}"


def _finding(record: Report) -> str:
    subject, outcome = record.subject, record.outcome
    undecided = outcome.verdict in ("unknown", "unsupported")
    heading = click.style(outcome.verdict, "yellow" if undecided else "red", bold=True)
    related = "needs" if undecided else "rule"
    rows = [
        *outcome.example,
        *((related, f"{s.place}  {s.clauses}") for s in record.related),
    ]
    if undecided and record.waivable:
        rows.append(("help", 'simplify it, or excuse it with (waive "reason")'))
    elif subject.waiver and not undecided:
        rows.append(("note", "a waiver excuses only a rule that cannot be decided"))
    width = max((len(label) for label, _ in rows), default=0)
    lines = [f"{heading}: {subject.place}", subject.clauses, outcome.reason]
    lines += (f"{label:{max(width, 6)}}  {text}" for label, text in rows)
    return "\n  ".join(lines) + "\n"
