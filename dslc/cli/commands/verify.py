"""`dslc verify`: proofs, loops and shadowing."""

from __future__ import annotations

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from textwrap import dedent, indent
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
    from dslc.verify.verdicts import Report, Subject, Verdict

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
@click.option(
    "--since",
    metavar="REVISION",
    help="Report only findings that this git revision lacks.",
)
@click.option(
    "--keep-going",
    is_flag=True,
    help="With --go and --since, judge every rule of a broken helper.",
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
@click.option(
    "--no-mends", is_flag=True, help="Do not search for a refuted rule's mends."
)
@github_option
@click.argument(
    "files", nargs=-1, type=click.Path(path_type=Path), metavar="[FILE[:LINE]]..."
)
def command(
    target: str | None,
    go: bool,
    goroot: Path | None,
    since: str | None,
    keep_going: bool,
    as_json: bool,
    no_cache: bool,
    jobs: int | None,
    shard: tuple[int, int],
    effort: int,
    no_mends: bool,
    github: bool,
    files: tuple[Path, ...],
) -> None:
    """Prove the rules in FILEs, or in the whole project, and find loops and shadowing.

    \b
    Examples:
      dslc verify --target ARM64 my.rules
      dslc verify --since main
      dslc verify --go go/src/cmd/compile/internal/ssa/_gen/ARM64.rules
    """
    from dslc.cache import Cache
    from dslc.diagnostics import errors_in
    from dslc.go.selection import GoInputs
    from dslc.project.inputs import ProjectInputs
    from dslc.project.lines import Lines
    from dslc.verify import runner
    from dslc.verify.jobs import plan
    from dslc.verify.mends.runner import with_mends
    from dslc.verify.since.findings import Since
    from dslc.verify.verdicts import fails

    if goroot and not go:
        raise click.UsageError("`--goroot` is for `--go`")
    lines = Lines(files)
    inputs = (
        GoInputs(lines.files, target, goroot)
        if go
        else ProjectInputs(lines.files, target)
    )
    selection = lines.narrow(inputs.present())
    cache = None if no_cache else Cache()
    run = partial(
        runner.run, cache=cache, workers=jobs, seconds=effort * runner.SECONDS_A_JOB
    )
    with ExitStack() as stack:
        past = stack.enter_context(inputs.at(since)) if since is not None else None
        diagnostics = (
            past.lacks(selection.diagnostics) if past else selection.diagnostics
        )
        print_diagnostics(diagnostics)
        whole = plan(selection, effort, cache, loops=not past)
        whole = runner.part(whole, [s for s in whole.subjects if s.origin in lines])
        changes = Since(whole, past, effort, run, cache) if past else None
        work = runner.shard(changes.plan if changes else whole, *shard)

        def failed(record: Report) -> bool:
            return fails(record.outcome.verdict, waivable=not go or bool(changes))

        printed: set[tuple[Subject, Verdict]] = set()

        def print_finding(record: Report) -> None:
            finding = record.subject, record.outcome.verdict
            if not (as_json or finding in printed) and failed(record):
                printed.add(finding)
                _clear_progress()
                click.echo(_finding(record, waivable=not go))

        def judge(reached: Callable[[Report], None]) -> list[Report]:
            return run(work, progress=_with_progress, reached=reached)

        if changes:
            records = changes.judge(judge, print_finding, hurries=go and not keep_going)
        else:
            records = judge(print_finding)
        for record in records:
            print_finding(record)
    if not (no_mends or (go and changes)):
        records = with_mends(selection, records, cache, jobs)
    failures = list(filter(failed, records))
    unchecked = past.unchecked if past else ()  # these keep no rule from being tried
    errors = len(errors_in(diagnostics)) - len(unchecked)
    if changes and not as_json:
        left_out = sum(
            not s.quiet for s in {*whole.subjects} - {*changes.plan.subjects}
        )
        click.echo(f"since {since}: {left_out:,} unchanged, and left out")
        old = {r.subject.place: r.outcome.verdict for r in changes.old}
        for place, verdict in old.items():
            click.echo(f"{verdict} then too: {place}, and no worse")
    if changes and changes.unjudged:
        stop = f"stopped: {changes.unjudged:,} more use what has changed; --keep-going judges them"
        click.echo(stop, err=as_json)
    for line in (
        map(_as_json, records) if as_json else _summary(records, failures, errors)
    ):
        click.echo(line)
    if github:
        annotate_diagnostics(diagnostics)
        _annotate(records, failures, waivable=not go)
    if errors or unchecked or failures:
        raise click.exceptions.Exit(FINDINGS)


def _clear_progress() -> None:
    if sys.stderr.isatty():
        click.echo("\r\x1b[K", nl=False, err=True)


def _with_progress(results: Iterable[T], count: int) -> Iterator[T]:
    hidden = not (count and sys.stderr.isatty())
    with click.progressbar(
        results, count, "Proving", hidden, show_pos=True, file=sys.stderr
    ) as bar:
        yield from bar


def _annotate(records: list[Report], failures: list[Report], waivable: bool) -> None:
    for record in records:
        place = record.subject.origin.source.name, record.subject.origin.line
        for warning in record.warnings:
            annotate("warning", *place, "dslc verify", warning)
        if record in failures:
            message = click.unstyle(_finding(record, waivable)).partition("\n")[2]
            annotate("error", *place, record.outcome.verdict, dedent(message).rstrip())


def _as_json(record: Report) -> str:
    subject, outcome = record.subject, record.outcome
    details = {
        "reason": outcome.reason if outcome.verdict != "proved" else "",
        "example": [list(line) for line in outcome.example],
        "related": [other.place for other in record.related],
        "missing": outcome.missing,
        "changed": outcome.changed,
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
            **({} if record.mends is None else {"mends": record.mends}),
            **({"fired": False} if outcome.never_fired else {}),
        }
    )


def _summary(
    records: list[Report], failures: list[Report], errors: int
) -> Iterator[str]:
    from dslc.diagnostics import count
    from dslc.verify.verdicts import VERDICTS

    for record in records:
        subject = record.subject
        if record.mends:
            heading = click.style("mends", "green", bold=True)
            mends = indent("\n".join(record.mends), "  ")
            yield f"{heading}: {subject.place}\n{mends}\n"
        for warning in record.warnings:
            heading = click.style("warning", "yellow", bold=True)
            yield f"{heading}: {subject.place}\n  {subject.clauses}\n  {warning}\n"
    failed = {record.subject for record in failures}
    passed = [record for record in records if record.subject not in failed]
    excused = (
        (r.outcome.verdict, r.subject.place, r.outcome.reason)
        for r in passed
        if r.outcome.verdict not in ("proved", "unsupported")
    )
    for (verdict, place, reason), rules in Counter(excused).items():
        yield f"{verdict}: {place} ({count(rules, 'rule')}): {reason}"
    fallbacks = (r for r in records if r.outcome.verdict == "proved" and r.related)
    yield from dict.fromkeys(map(_fallback, fallbacks))
    for name, rules in sorted(
        Counter(t for r in records for t in r.outcome.trusted).items()
    ):
        yield f"trusted: {name} ({count(rules, 'rule')})"
    blocked = [r for r in records if r.outcome.verdict == "unsupported"]
    for cause, rules in Counter(c for r in blocked for c in r.outcome.changed).items():
        yield f"changed: {cause} ({count(rules, 'rule')})"
    missing = Counter(name for r in blocked for name in r.outcome.missing)
    for name, rules in missing.most_common(_MOST_MISSING):
        yield f"missing: {name} ({count(rules, 'rule')})"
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


def _finding(record: Report, waivable: bool) -> str:
    from dslc.verify.verdicts import fails

    subject, outcome = record.subject, record.outcome
    undecided = outcome.verdict in ("unknown", "unsupported")
    heading = click.style(outcome.verdict, "yellow" if undecided else "red", bold=True)
    related = "needs" if undecided else "rule"
    rows = [
        *outcome.example,
        *((related, f"{s.place}  {s.clauses}") for s in record.related),
    ]
    if not (waivable or fails(outcome.verdict, waivable)):
        rows.append(("note", "a change passes only if it is proved"))
    elif undecided and record.waivable:
        rows.append(
            (
                "help",
                (
                    'raise --effort, simplify it, or excuse it with (waive "reason")'
                    if outcome.verdict == "unknown"
                    else 'simplify it, or excuse it with (waive "reason")'
                ),
            )
        )
    elif subject.waiver and not undecided:
        rows.append(("note", "a waiver excuses only a rule that cannot be decided"))
    rows += (("mend", mend) for mend in record.mends or ())
    width = max((len(label) for label, _ in rows), default=0)
    lines = [f"{heading}: {subject.place}", subject.clauses, outcome.reason]
    lines += (f"{label:{max(width, 6)}}  {text}" for label, text in rows)
    return "\n  ".join(lines) + "\n"
