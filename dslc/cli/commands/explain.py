"""`dslc explain`: why rules do or do not fire on a value."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dslc.cli import arguments
from dslc.errors import DslcError

if TYPE_CHECKING:
    from dslc.tools.explain.follow import Explanation, Visit

_NEAREST = 3
_COLOURS = {"fires": "green", "beaten": "yellow", "misses": "red"}


def _node_name(text: str) -> str:
    if not (found := re.fullmatch(r"([vb]?)(\d{1,18}):?", text)):
        raise click.BadParameter(
            "name a value or a block, such as v4 or b2", param_hint="VALUE"
        )
    return f"{found[1] or 'v'}{int(found[2])}"


@click.command("explain")
@arguments.pipeline_options
@arguments.rules_option
@click.option(
    "--rule", metavar="FILE:LINE", help="Ask about this rule, or file, alone."
)
@click.option("--pass", "pass_name", metavar="P", help="Ask about this pass alone.")
@click.option("--all", "everything", is_flag=True, help="Show every miss.")
@click.argument("file", type=arguments.FILE_OR_STDIN, metavar="FILE")
@click.argument("value")
def command(
    target_name: str | None,
    options: dict[str, str],
    passes: str | None,
    rules: Path | None,
    rule: str | None,
    pass_name: str | None,
    everything: bool,
    file: Path,
    value: str,
) -> None:
    """Follow VALUE through the passes, and say which rules fire on it and why others do not.

    VALUE is a value or a block of the function, or a value that a rule makes. In a
    host's file it has the host's name, such as %3 or @main:%3 in MLIR.

    \b
    Examples:
      dslc explain --target ARM64 abs.ssa v5
      dslc explain --target ARM64 abs.ssa v5 --rule my.rules:12
    """
    from dslc.project.project import choose_target
    from dslc.tools.explain.follow import Follower
    from dslc.tools.explain.hosted import HostFollower

    path, line = _place(rule) if rule is not None else (None, None)
    config = choose_target(target_name, path)
    if path and not (rules and path.resolve() == rules.resolve()):
        if listed := config.rules_file(path):
            path = listed
        else:
            rules = rules or path
    pipeline = arguments.load_pipeline(config, options, passes, rules)
    asked = pipeline.rules_at(path, line) if path else set()
    if pass_name and pass_name not in (names := [p.name for p in pipeline.passes]):
        raise DslcError(f"no pass `{pass_name}` runs; these do: {', '.join(names)}")
    value = value if config.host else _node_name(value)
    func = arguments.read_input(file, pipeline.target)
    trace = (HostFollower if config.host else Follower)(
        pipeline, func, value, asked
    ).run()

    click.secho(trace.start or f"{value} is made by a rule.", bold=True)
    answered = False
    for visit in trace.visits:
        wanted = [
            outcome
            for outcome in visit.outcomes
            if pass_name in (None, visit.pass_name)
            and (not asked or outcome.rule in asked)
        ]
        answered |= bool(wanted)
        if wanted or visit.after:
            click.echo("\n".join(_show(visit, wanted, everything)))
    click.echo(f"\n{trace.end}")
    if not answered:
        which = f"of `{rule or pass_name}` " if rule or pass_name else ""
        click.echo(f"No rule {which}is ever tried on it.")
    if rules and passes is None and not any(visit.after for visit in trace.visits):
        both = f"--passes {config.name},{rules.stem}"
        click.echo(
            f"{rules} ran alone. To run it after the target's passes, add `{both}`."
        )


def _place(text: str) -> tuple[Path, int | None]:
    found = re.fullmatch(r"(.+?)(?::(\d{1,9}))?(?::\d+)?:?", text, re.DOTALL)
    if not found:
        raise click.BadParameter("write it as FILE:LINE", param_hint="--rule")
    return Path(found[1]), int(found[2]) if found[2] else None


def _show(
    visit: Visit, wanted: Collection[Explanation], everything: bool
) -> Iterator[str]:
    """Yield the lines for a visit. The rule that fires is shown even if not wanted."""
    yield f"\n{click.style(f'In {visit.pass_name}:', bold=True)} {visit.before}"
    if visit.after:
        yield from _outcome(visit.outcomes[0])
        yield from (
            f"{'':10}{click.style(f'+ {line}', 'green')}" for line in visit.after
        )
    # Of a family, only the nearest alternative is shown.
    others = [o for o in wanted if o.verdict != "fires"]
    nearest = {o.rule.origin: o for o in reversed(others)}
    others = [o for o in others if everything or nearest[o.rule.origin] is o]
    beaten = sum(outcome.verdict == "beaten" for outcome in others)
    shown = others if everything else others[: beaten + _NEAREST]
    for outcome in shown:
        yield from _outcome(outcome)
    if left := len(others) - len(shown):
        yield f"  and {left} more that miss by more (--all)"


def _outcome(outcome: Explanation) -> Iterator[str]:
    rule, verdict, reason = outcome
    yield f"  {click.style(f'{verdict:6}', _COLOURS[verdict])}  {rule.place}  {rule.text}"
    if reason:
        yield f"{'':10}{reason}"
