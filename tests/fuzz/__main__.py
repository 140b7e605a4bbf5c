"""`python -m tests.fuzz`."""

import time
from collections import Counter, defaultdict

import click

from dslc.project.analysis import bundled
from tests.fuzz import check
from tests.fuzz.generator import generate
from tests.fuzz.patterns import TARGETS
from tests.fuzz.shrink import shrink


def report(route, case, error):
    """Shrink a case while it fails in the same way, and explain it."""

    def fails(smaller):
        found = check.failure(route, smaller.text, check.prepare(smaller))
        return type(found) is type(error)

    click.echo(check.explain(route, shrink(case, fails)) + "\n")


def report_unfired(fired):
    """List each rule, as it is written, of which no expansion fired."""
    written = defaultdict(list)
    for target in TARGETS:
        for each in bundled(target).passes.values():
            for rule in each.rules:
                written[rule.place].append(rule.text)
    idle = {place: texts for place, texts in written.items() if fired.isdisjoint(texts)}
    for place, texts in idle.items():
        click.echo(f"{place}: {texts[0]}")
    click.echo(f"{len(written) - len(idle)} of {len(written)} rules fired")


@click.command()
@click.argument("first", type=click.IntRange(0), default=0)
@click.argument("count", type=click.IntRange(1), default=1000)
@click.option(
    "--target", "only", type=click.Choice(["ARM64", "PPC64"]), help="Default: both."
)
@click.option(
    "--limit", default=5, show_default=True, help="Stop after so many failures."
)
@click.option("--show", is_flag=True, help="Print each function.")
@click.option("--rules", is_flag=True, help="List the rules that never fire; slower.")
def main(first, count, only, limit, show, rules):
    """Check COUNT random functions, with seeds from FIRST on, before and after all passes.

    \b
    Example:
      python -m tests.fuzz 0 100000
    """
    start, tally, fired = time.process_time(), Counter(), set()
    on_rule = (lambda firing: fired.add(firing.rule)) if rules else None
    for seed in range(first, first + count):
        case = generate(seed)
        if show:
            click.echo(case.text)
        trials = check.prepare(case)
        tally.update(
            functions=1,
            inputs=len(case.inputs),
            compared=len(trials),
            values=case.text.count(" = "),
        )
        for route in check.routes(seed):
            if only not in (None, route.target.name):
                continue
            if error := check.failure(route, case.text, trials, on_rule):
                tally["failures"] += 1
                click.echo(f"==== seed {seed}, {route}")
                report(route, case, error)
                break
        if tally["failures"] >= limit:
            break
    click.echo(
        f"{tally['functions']} functions of {tally['values'] / tally['functions']:.0f} values on average,"
        f" {tally['compared']} of {tally['inputs']} inputs defined and compared,"
        f" {tally['failures']} failures, {time.process_time() - start:.0f} s of CPU"
    )
    if rules:
        report_unfired(fired)
    raise SystemExit(bool(tally["failures"]))


if __name__ == "__main__":
    main()
