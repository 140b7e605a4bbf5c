"""The units of work of `dslc verify`. Planning them imports no solver."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Any, NamedTuple

from dslc.build.analysis import Selection
from dslc.model.declarations import OpDecl
from dslc.model.rules import Rule
from dslc.model.targets import TargetModel
from dslc.model.types import RecordType, TupleType
from dslc.prove.fingerprints import Fingerprints, code_digest, digest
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
    return Job(key, subjects, run)


def plan(selection: Selection, policy: Policy) -> Plan:
    targets = dict.fromkeys([*selection.targets, *(t for t, _ in selection.passes)])
    prints = {target: Fingerprints(target) for target in targets}
    jobs: list[Job] = []
    for target in selection.targets:
        jobs += _declarations(target, prints[target], policy)
    for target, rules in selection.passes:
        for rule in rules.rules:
            key = prints[target].of(rule)
            jobs.append(
                job("proofs.prove_rule", key, [_rule(rule)], policy, target, rule)
            )
    return Plan([each.subjects[0] for each in jobs], jobs)


def _rule(rule: Rule) -> Subject:
    condition = f" (cond {rule.cond_text})" if rule.cond_text else ""
    clauses = f"(match {rule.match_text}){condition} (result {rule.result_text})"
    return Subject(rule.origin, rule.text, clauses, rule.waiver)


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
            yield job("proofs.prove_fact", key, subjects, policy, target, helper, fact)


def _makes_promises(op: OpDecl) -> bool:
    """Whether proofs of rules rely on something that the op's meaning must bear out."""
    first = op.instances[0]
    of = first.result.type
    parts = of.parts if isinstance(of, TupleType) else (of,)
    invariant = any(isinstance(part, RecordType) and part.invariants for part in parts)
    return (
        (op.commutative or invariant) and first.meaning is not None and not op.variadic
    )
