"""Pairs each rule with what it was at a revision. None of this needs z3."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from dslc.model import types
from dslc.model.expressions import Expr, Var, walk
from dslc.model.rules import Rule
from dslc.verify.jobs import PassPlanner, Plan
from dslc.verify.verdicts import Subject


class Step(NamedTuple):
    """One of a rule's expressions. `old` is None if it is as it was."""

    new: Expr
    old: Expr | None
    is_condition: bool


class Version(NamedTuple):
    """A rule, as it is or as it was."""

    planner: PassPlanner
    rule: Rule

    @property
    def key(self) -> str:
        return self.planner.key_of(self.rule)

    def earlier(self) -> list[Version]:
        rules = self.planner.related.earlier(self.rule)
        return [Version(self.planner, rule) for rule in rules]

    def reached(self) -> set[str]:
        """The keys of what it runs and its proof does not read, such as facts."""
        return set(self.planner.declared.executed(self.rule))

    def expressions(self) -> list[Expr]:
        rule = self.rule
        demanded = (demand.test for demand in rule.demands)
        return [*rule.expressions(), *filter(None, [rule.block]), *demanded]

    def cost(self) -> tuple[bool, int]:
        """What makes a refutation slow: a division, and earlier rules that may excuse it."""
        operators = {getattr(e, "operator", "") for e in walk(*self.rule.expressions())}
        return not operators.isdisjoint("/%"), len(self.earlier())

    def setting(self) -> object:
        """All that its proof reads, but for its own expressions."""
        rule, declared = self.rule, self.planner.declared
        options = self.planner.target.scope.options.values()
        return (
            declared.keys.of(*(part.op for part in rule.parts())),
            declared.keys.of(*(option.values for option in options)),
            {premise.key for premise in declared.premises(rule)},
            [demand.text for demand in rule.demands],
        )


def versions(work: Plan) -> dict[Subject, Version]:
    return {
        planner.subject(rule): Version(planner, rule)
        for planner in work.passes
        for rule in planner.whole.rules
    }


def steps(new: Version, old: Version) -> tuple[list[Step], str] | None:
    """The expressions that differ, with the conditions on numbers that lead to them, and a key.

    Rules that differ only in their ops have the same key. None if the two do not line up.
    """
    mine, theirs = new.expressions(), old.expressions()
    if len(mine) != len(theirs):
        return None
    conditions = {id(condition.test) for condition in new.rule.conditions}
    found, keys = [], []
    for now, then in zip(mine, theirs, strict=True):
        pair = new.planner.declared.keys.of(now), old.planner.declared.keys.of(then)
        step = Step(now, then if pair[0] != pair[1] else None, id(now) in conditions)
        if step.old or (step.is_condition and not _reads_values(now)):
            found.append(step)
            keys.append((*pair, step.is_condition))
    return found, repr(keys)


def _reads_values(expr: Expr) -> bool:
    return any(isinstance(e, Var) and e.type is types.VALUE for e in walk(expr))


def fingerprints(work: Plan) -> dict[Subject, Hashable]:
    """For each subject, its text and the keys of all that its verdict depends on, but loops."""
    keys: dict[Subject, set[str]] = {subject: set() for subject in work.subjects}
    for job in work.jobs:
        keys[job.subjects[0]].update(each.key for each in (job, *job.premises([])))
    return {
        subject: (subject.text, subject.waiver, frozenset(keys[subject]))
        for subject in keys
    }


def pair_off(
    new: dict[Subject, Hashable], old: dict[Subject, Hashable]
) -> Iterator[tuple[Subject, Subject]]:
    """Take out of both, and yield, the subjects whose values are equal."""
    # A rule that has stayed in its file is paired first, and then one that has moved.
    places: list[Callable[[Subject], str]] = [_file_name, lambda _: ""]
    for place in places:
        unpaired = defaultdict(list)
        for subject in reversed(old):
            unpaired[old[subject], place(subject)].append(subject)
        for subject in list(new):
            if twins := unpaired[new[subject], place(subject)]:
                del old[twin := twins.pop()], new[subject]
                yield subject, twin


def _file_name(subject: Subject) -> str:
    return PurePath(subject.origin.source.name).name
