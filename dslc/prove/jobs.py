"""The units of work of `dslc verify`. Planning them imports no solver."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from dslc.model.declarations import OpDecl
from dslc.model.expressions import traits
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel, Unmodelled
from dslc.model.types import RecordType, TupleType
from dslc.project.analysis import Selection
from dslc.prove.cache import Cache
from dslc.prove.fingerprints import Fingerprints, code_digest, digest
from dslc.prove.neighbourhoods import Neighbourhoods
from dslc.prove.policy import Policy
from dslc.prove.verdicts import Outcome, Subject


class Finding(NamedTuple):
    """The numbers are places in the job's `subjects`."""

    subject: int
    outcome: Outcome
    related: tuple[int, ...] = ()


class Job(NamedTuple):
    key: str  # a digest of all that the findings depend on
    subjects: Sequence[Subject]
    run: Callable[[], list[Finding]]
    entry: str = ""  # what `run` calls


class Plan(NamedTuple):
    subjects: list[Subject]
    jobs: list[Job]


def job(
    entry: str,
    fingerprint: str,
    subjects: Sequence[Subject],
    policy: Policy,
    *args: Any,
) -> Job:
    """A job that calls `entry`, a "module.function" of this package, with policy and args.

    The function returns an outcome for the one subject, or a list of findings.
    """
    module, name = entry.split(".")

    def run() -> list[Finding]:
        found = getattr(import_module(f"dslc.prove.{module}"), name)(policy, *args)
        return [Finding(0, found)] if isinstance(found, Outcome) else list(found)

    key = digest(entry, code_digest(module), repr(policy), fingerprint)
    return Job(key, subjects, run, entry)


def plan(selection: Selection, policy: Policy, stored: Cache | None = None) -> Plan:
    targets = dict.fromkeys([*selection.targets, *(t for t, _ in selection.passes)])
    prints = {target: Fingerprints(target) for target in targets}
    jobs: list[Job] = []
    for target in selection.targets:
        jobs += _declarations(target, prints[target], policy)
    subjects = [each.subjects[0] for each in jobs]
    for target, rules in selection.passes:
        planner = _PassPlanner(target, rules, prints[target], policy)
        own = list(map(planner.subject, rules.rules))
        if rules.unmodelled:
            unsupported = list(map(_unsupported, rules.unmodelled))
            jobs += unsupported
            own += (each.subjects[0] for each in unsupported)
            places = [(r.origin.offset, r.alternative) for r in rules.rules]
            places += ((r.origin.offset, r.alternative) for r in rules.unmodelled)
            own = [own[i] for i in sorted(range(len(own)), key=places.__getitem__)]
        subjects += own
        jobs += chain.from_iterable(map(planner.rule_jobs, rules.rules))
        jobs += planner.loop_jobs(stored)
    return Plan(subjects, jobs)


class _PassPlanner:
    def __init__(
        self,
        target: TargetModel,
        rules: PassModel,
        prints: Fingerprints,
        policy: Policy,
    ) -> None:
        self.target, self.prints, self.policy = target, prints, policy
        self.chosen, self.whole = set(rules.rules), rules.whole or rules
        self.subject, self.fingerprint = cache(_rule), cache(prints.of)
        self.near = Neighbourhoods(self.whole, self.fingerprint)

    def rule_jobs(self, rule: Rule) -> Iterator[Job]:
        target, policy, own = self.target, self.policy, [self.subject(rule)]
        key = self.fingerprint(rule)
        yield job(f"{_prover(rule)}.prove_rule", key, own, policy, target, rule)

        earlier = self.near.earlier(rule)
        among = digest(key, compiler_digest(), *map(self.fingerprint, earlier))
        subjects = [*own, *map(self.subject, earlier)]
        yield job(
            "firing.search", among, subjects, policy, target, self.whole, rule, earlier
        )

        # Go's driver may reach a value before its operands.
        if not policy.go and (below := self.near.below(rule)):
            among = digest(key, *map(self.fingerprint, below))
            yield job("preemption.check", among, own, policy, rule, below)

    def loop_jobs(self, stored: Cache | None) -> Iterator[Job]:
        target, whole = self.target, self.whole
        for cycle in self.near.cycles(stored):
            if chosen := [rule for rule in cycle.rules if rule in self.chosen]:
                key = digest(whole.name, self.near.around(cycle))
                if "property" in traits(
                    *(e for r in cycle.rules for e in r.expressions())
                ):
                    key = digest(key, self.facts)
                order = [chosen[0], *whole.rules]
                subjects = list(map(self.subject, order))
                yield job(
                    "loops.search",
                    key,
                    subjects,
                    self.policy,
                    target,
                    whole,
                    cycle,
                    order,
                )

    @cached_property
    def facts(self) -> str:
        every = (each.facts.values() for each in self.target.lineage())
        return self.prints.of(*chain.from_iterable(every))


@cache
def compiler_digest() -> str:
    """Of the code that turns a rule into Python, which a firing input tests."""
    package = Path(__file__).parent.parent
    paths = (
        p for part in ("match", "emit") for p in sorted((package / part).glob("*.py"))
    )
    return digest(*(path.read_text(encoding="utf-8") for path in paths))


def _rule(rule: Rule) -> Subject:
    return Subject(rule.origin, rule.text, _clauses(rule), rule.waiver)


def _clauses(rule: Rule | Unmodelled) -> str:
    condition = f" (cond {rule.cond_text})" if rule.cond_text else ""
    return f"(match {rule.match_text}){condition} (result {rule.result_text})"


def _unsupported(rule: Unmodelled) -> Job:
    reason = rule.detail or f"nothing says what these mean: {', '.join(rule.missing)}"
    outcome = Outcome("unsupported", reason, missing=rule.missing)
    subject = Subject(rule.origin, rule.text, _clauses(rule))
    return Job(digest(repr(outcome)), [subject], lambda: [Finding(0, outcome)])


def _declarations(
    target: TargetModel, prints: Fingerprints, policy: Policy
) -> Iterator[Job]:
    for op in target.scope.ops.values():
        if op.target == target.name and op.origin and _makes_promises(op):
            subject = Subject(op.origin, f"op {op}", f"op {op}", quiet=True)
            yield job("proofs.prove_op", prints.of(op), [subject], policy, target, op)
    for name, facts in target.facts.items():
        helper = next(h for h in target.scope.helpers[name] if h.depth)
        text = f"property {name}"
        subjects = [Subject(helper.origin, text, f"the default of {text}")]
        key = prints.with_every_kind(helper)
        yield job("proofs.prove_default", key, subjects, policy, target, helper)
        for fact in facts:
            condition = f" && {fact.cond_text}" if fact.cond_text else ""
            text = f"fact {name} {fact.match_text}{condition} = {fact.result_text}"
            subjects = [Subject(fact.origin, text, text, fact.waiver)]
            key = prints.of(helper, fact)
            entry = f"{_prover(fact)}.prove_fact"
            yield job(entry, key, subjects, policy, target, helper, fact)


def _prover(rule: Rule) -> str:
    """The written order of commutative operands stands for all, unless `.Args` can tell."""
    return "positions" if "Args" in traits(*rule.expressions()) else "proofs"


def _makes_promises(op: OpDecl) -> bool:
    """Whether proofs of rules rely on something that the op's meaning must bear out."""
    first = op.instances[0]
    of = first.result.type
    parts = of.parts if isinstance(of, TupleType) else (of,)
    invariant = any(isinstance(part, RecordType) and part.invariants for part in parts)
    return (
        (op.commutative or invariant) and first.meaning is not None and not op.variadic
    )
