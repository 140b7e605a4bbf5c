"""Breaks bundled rules, and counts how many `dslc verify` mends.

    python -m benchmarks.mends conditions|slips [COUNT [SEED]] [--tuning]

Rules are split in two by a hash of their text. The search was tuned on one half, and
figures come from the other.
"""

from __future__ import annotations

import sys
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from random import Random
from statistics import median
from time import process_time

from dslc.model import types
from dslc.model.expressions import Var, walk
from dslc.model.rules import Rule
from dslc.project.analysis import bundled
from dslc.project.workers import spread
from dslc.prove import matching
from dslc.prove.case import Case, explore
from dslc.prove.proofs import Failure
from dslc.smt.tactics.ladder import solve
from dslc.smt.terms import all_of, negate
from dslc.syntax import tree
from dslc.syntax.parser import parse_text
from dslc.verify.mends.judge import Judge
from dslc.verify.mends.runner import SECONDS_A_RULE
from dslc.verify.mends.search import mends


def subject(judge: Judge) -> Rule:
    assert isinstance(judge.old, Rule)
    return judge.old


def without_condition(judge: Judge, _: Random) -> str | None:
    rule = subject(judge)
    tests = (condition.test for condition in rule.conditions if not condition.implicit)
    read = {e.type for e in walk(*tests) if isinstance(e, Var)}
    if not read or read & {types.VALUE, types.BLOCK, types.TYPE}:
        return None
    return f"{rule.match_text} => {rule.result_text}"


def with_slip(judge: Judge, random: Random) -> str | None:
    """Change an op, a name, a number or an operator of the result to any other of its sort."""
    text = subject(judge).text
    rule = parse_text(text)
    assert isinstance(rule, tree.Rule)
    names = [n.text for n in tree.walk(rule.pattern) if isinstance(n, tree.Name)]
    for _ in range(200):
        match part := random.choice(tree.walk(rule.result)):
            case tree.Node():
                ops = judge.scope.ops | judge.scope.blocks
                home = ops[part.op.text].target
                span, new = part.op.span, random.choice(
                    [n for n, op in ops.items() if op.target == home]
                )
            case tree.Name() if part.text in names:
                span, new = part.span, random.choice(names)
            case tree.Number() if part.text.isdigit():
                n = int(part.text)
                span, new = part.span, str(random.choice([n + 1, abs(n - 1), 2 * n]))
            case tree.Binary():
                span = part.left.span[1], part.right.span[0]
                new = random.choice(["+", "-", "&", "|", "^", "*", "<<", ">>"])
            case _:
                continue
        if (slipped := text[: span[0]] + new + text[span[1] :]) != text and judge.draft(
            slipped
        ):
            return slipped
    return None


def fires_wherever(judge: Judge, mend: Rule, original: Rule) -> bool:
    def lost(case: Case) -> bool:
        case.inlines = True
        found = matching.match(case, original)
        fires, _ = matching.conditions(case, mend, found.bindings)
        return not solve(case, all_of([found.fires, negate(fires)])).impossible

    return not any(explore(judge.target, lost))


def broken_rules(kind: str, seed: int, tuning: bool) -> Iterator[tuple[Judge, Rule]]:
    """Yield a judge for each broken rule that is refuted, in its pass, and the original."""
    random = Random(seed)
    pool = [
        (target, rules, rule)
        for target in map(bundled, ("generic", "ARM64", "PPC64"))
        for rules in target.passes.values()
        for rule in rules.rules
        if not rule.waiver and zlib.crc32(rule.origin.text.encode()) % 2 != tuning
        if rule.cond_text or kind == "slips"
    ]
    random.shuffle(pool)
    for target, rules, rule in pool:
        judge = Judge(target, rules, rule)
        text = (with_slip if kind == "slips" else without_condition)(judge, random)
        if (
            text
            and (draft := judge.draft(text))
            and isinstance(judge.prove(draft.rule), Failure)
        ):
            members = tuple(draft.rule if r is rule else r for r in rules.rules)
            yield Judge(target, replace(rules, rules=members), draft.rule), rule


def timed_mends(judge: Judge) -> tuple[list[str], float]:
    start, found = process_time(), []
    for text in mends(judge.target, judge.rules, subject(judge), SECONDS_A_RULE - 1):
        found += [text] * (process_time() - start < SECONDS_A_RULE)
    return found, process_time() - start


def main(kind: str, count: str = "100", seed: str = "0", *, tuning: bool) -> None:
    times, firsts, anywhere = [], 0, 0
    for _, (judge, original) in zip(
        range(int(count)), broken_rules(kind, int(seed), tuning), strict=False
    ):
        ((_, result),) = spread(
            [partial(timed_mends, judge)], [0], 1, 2 * SECONDS_A_RULE
        )
        found, seconds = result if len(result) == 2 else ([], SECONDS_A_RULE)
        rules = [draft.rule for text in found if (draft := judge.draft(text))]
        if kind == "slips":
            good = [rule.text == original.text for rule in rules]
        else:
            good = [fires_wherever(judge, rule, original) for rule in rules]
        times.append(seconds)
        firsts, anywhere = firsts + any(good[:1]), anywhere + any(good)
        if tuning:
            print(
                f"{'ok  ' if any(good[:1]) else 'MISS'} {seconds:.1f} {original.text[:150]}"
            )
            print("    from  ", subject(judge).result_text)
            for rule in rules:
                print(
                    "          ",
                    (
                        rule.result_text
                        if rule.cond_text == subject(judge).cond_text
                        else rule.cond_text
                    ),
                )
    print(
        f"{kind}: of {len(times)}, {firsts} by the first mend and {anywhere} by any; median {median(times):.2f} s of CPU"
    )


if __name__ == "__main__":
    main(*(a for a in sys.argv[1:] if a != "--tuning"), tuning="--tuning" in sys.argv)
