"""The units of work of `dslc verify`. Planning them imports no solver."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from itertools import chain
from typing import Any, NamedTuple

from dslc.cache import Cache, code_digest, digest
from dslc.model.declarations import Helper, OpDecl, has_contract
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel, Unmodelled
from dslc.project.analysis import Selection
from dslc.verify.cache_keys import CacheKeys
from dslc.verify.dependencies import (
    Attributes,
    Default,
    Dependencies,
    Dependency,
    NamedOp,
    PropertyFact,
    flags_made_by,
    may_panic,
)
from dslc.verify.related_rules import RelatedRules
from dslc.verify.verdicts import Finding, Outcome, Subject


@dataclass(frozen=True, slots=True, eq=False)
class Job:
    key: str  # a digest of all that the findings depend on
    subjects: Sequence[Subject]
    run: Callable[[], list[Finding]]
    entry: str = ""  # what `run` calls
    # Given its findings, the jobs that prove what they assume.
    premises: Callable[[list[Finding]], Iterable[Job]] = lambda _: ()
    # A job to try if this one refutes. Its findings, if it has any, replace those.
    retry: Callable[[], Job | None] = lambda: None

    @property
    def seeks_loops(self) -> bool:
        """Such a job may have a finding on any of its subjects; another, only on the first."""
        return self.entry.startswith("loops.")


class Plan(NamedTuple):
    subjects: list[Subject]
    jobs: list[Job]
    passes: Sequence[PassPlanner] = ()


def job(
    entry: str, key: str, subjects: Sequence[Subject], *args: Any, effort: int
) -> Job:
    """A job that calls `entry`, a "module:function" of this package, which may load z3.

    The function returns an outcome for the one subject, or a list of findings.
    """
    module, name = entry.split(":")

    def run() -> list[Finding]:
        function = getattr(import_module(f"dslc.verify.{module}"), name)
        found = function(*args, effort=effort)
        return [Finding(0, found)] if isinstance(found, Outcome) else list(found)

    return Job(digest(entry, code_digest(), str(effort), key), subjects, run, entry)


def plan(
    selection: Selection,
    effort: int = 1,
    stored: Cache | None = None,
    loops: bool = True,
) -> Plan:
    @cache
    def planner_of(target: TargetModel) -> _TargetPlanner:
        base = planner_of(target.base) if target.base else None
        return _TargetPlanner(target, base, effort)

    jobs = [j for target in selection.targets for j in planner_of(target).own_jobs()]
    for target, rules in selection.passes:
        jobs += filter(None, map(planner_of(target).proof, rules.helpers))
    subjects = [each.subjects[0] for each in jobs]
    passes = []
    for target, rules in selection.passes:
        passes.append(planner := PassPlanner(planner_of(target), rules))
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
        jobs += planner.loop_jobs(stored) if loops else ()
    return Plan(subjects, jobs, passes)


class _TargetPlanner:
    """Makes the jobs that prove a target's facts, defaults, contracts and attributes."""

    def __init__(
        self, target: TargetModel, base: _TargetPlanner | None, effort: int
    ) -> None:
        self.target, self.base = target, base
        self.job = partial(job, effort=effort)
        self.keys, self.dependencies = CacheKeys(target), Dependencies(target)
        self.proof, self.facts = cache(self._proof), cache(self._digest_facts)

    def own_jobs(self) -> Iterator[Job]:
        target, scope = self.target, self.target.scope
        ops = (op for op in scope.ops.values() if op.target == target.name)
        own: list[Dependency] = list(map(Attributes, ops))
        for helper in scope.symbols.values():
            if helper.target == target.name and helper.depth:
                facts = target.facts[helper.name]
                own += [
                    Default(helper),
                    *(PropertyFact(helper, fact) for fact in facts),
                ]
            elif helper.target == target.name:
                own.append(helper)
        return filter(None, map(self.proof, own))

    def premises(self, user: Rule | Dependency) -> Iterator[Job]:
        return filter(None, map(self.proof, self.dependencies.of(user)))

    def _proof(self, claim: Dependency) -> Job | None:
        """Return None if it promises nothing. It is proved where it is declared."""
        match claim:
            case Attributes(op) if not self._inherits(op):
                found = self._op_job(op)
            case PropertyFact(helper, fact) if not self._inherits(helper):
                found = self._fact_job(helper, fact)
            case Default(helper) if not self._inherits(helper):
                found = self._contract_job(helper)
            case Helper(depth=None) if not self._inherits(claim):
                found = self._contract_job(claim)
            case _:
                return self.base.proof(claim) if self.base else None
        return found and replace(found, premises=lambda _: self.premises(claim))

    def _inherits(self, declared: OpDecl | Helper) -> bool:
        return bool(self.base) and declared.target not in (None, self.target.name)

    def _op_job(self, op: OpDecl) -> Job | None:
        if not (op.origin and (op.commutative or flags_made_by(op) or may_panic(op))):
            return None
        subject = Subject(op.origin, f"op {op}", f"op {op}", quiet=True)
        if op.instances[0].meaning is None:
            trusted = f"the attributes of `{op}`, which has no meaning"
            return _settled(subject, Outcome("proved", trusted=(trusted,)))
        key = self.keys.of(op)
        return self.job("outcomes:prove_op", key, [subject], self.target, op)

    def _contract_job(self, helper: Helper) -> Job | None:
        """For a func's body, or a property's default."""
        if helper.depth:
            text = f"property {helper.name}"
            subject = Subject(helper.origin, text, f"the default of {text}")
        elif helper.body and has_contract(helper):
            text = f"func {helper.name}"
            subject = Subject(helper.origin, text, text, quiet=True)
        else:
            return None
        key = self.keys.with_every_kind(helper)
        return self.job("outcomes:prove_contract", key, [subject], self.target, helper)

    def _fact_job(self, helper: Helper, fact: Rule) -> Job:
        condition = f" && {fact.cond_text}" if fact.cond_text else ""
        text = f"fact {helper.name} {fact.match_text}{condition} = {fact.result_text}"
        subjects = [Subject(fact.origin, text, text, fact.waiver)]
        entry, key = "outcomes:prove_rule", self.keys.of(helper, fact)
        return self.job(entry, key, subjects, self.target, fact, helper)

    def executed(self, rule: Rule) -> Iterator[str]:
        """Digest what a run of the rule reaches, and its proof does not."""
        for each in self.dependencies.of(rule):
            if isinstance(each, NamedOp):
                yield self.keys.of(each.op)
            elif isinstance(each, Helper) and each.depth:
                yield self.facts(each.name)

    def _digest_facts(self, name: str) -> str:
        return self.keys.of(*(t.facts.get(name, ()) for t in self.target.lineage()))


class PassPlanner:
    def __init__(self, declared: _TargetPlanner, rules: PassModel) -> None:
        self.declared = declared
        self.target, self.job = declared.target, declared.job
        self.runs_here = self.target.scope.dialect.runs_here
        self.chosen, self.whole = set(rules.rules), rules.whole or rules
        self.subject, self.proof = cache(_rule), cache(self._proof)
        # A proof reads a rule's text alone. A search also runs its facts.
        self.key_of = cache(declared.keys.of)
        self.executed = cache(
            lambda rule: digest(self.key_of(rule), *declared.executed(rule))
        )
        self.related = RelatedRules(self.whole, self.executed)

    def _proof(self, rule: Rule) -> Job:
        entry, own = "outcomes:prove_rule", [self.subject(rule)]
        if self.target.host and rule.lacks_meanings:
            args = self.target, self.whole, rule
            found = self.job("hosted:prove_or_test", self.executed(rule), own, *args)
            return replace(found, premises=lambda _: self.declared.premises(rule))
        return replace(
            self.job(entry, self.key_of(rule), own, self.target, rule),
            premises=lambda _: self.declared.premises(rule),
            retry=lambda: self._fallback_job(rule),
        )

    def _fallback_job(self, rule: Rule) -> Job | None:
        if not (earlier := self.related.earlier(rule)):
            return None
        rules = [rule, *earlier]

        def premises(findings: list[Finding]) -> Iterator[Job]:
            yield from self.declared.premises(rule)
            yield from (self.proof(rules[i]) for f in findings for i in f.related)

        key = digest(*map(self.key_of, rules))
        subjects, args = list(map(self.subject, rules)), (self.target, rule, earlier)
        found = self.job("outcomes:prove_fallback", key, subjects, *args)
        return replace(found, premises=premises)

    def rule_jobs(self, rule: Rule) -> Iterator[Job]:
        target, own = self.target, [self.subject(rule)]
        yield self.proof(rule)

        earlier = self.related.earlier(rule)
        key = digest(*map(self.executed, [rule, *self.related.rivals(rule)]))
        subjects = [*own, *map(self.subject, earlier)]
        yield self.job(
            "firing:search", key, subjects, target, self.whole, rule, earlier
        )

        # Another driver may reach a value before its operands.
        if self.runs_here and (below := self.related.below(rule)):
            key = digest(*map(self.key_of, [rule, *below]))
            yield self.job("preemption:check", key, own, rule, below)

    def loop_jobs(self, stored: Cache | None) -> Iterator[Job]:
        target, whole = self.target, self.whole
        for cycle in self.related.cycles(stored):
            if chosen := [rule for rule in cycle.rules if rule in self.chosen]:
                key = digest(whole.name, self.related.around(cycle))
                order = [chosen[0], *whole.rules]
                subjects = list(map(self.subject, order))
                args = target, whole, cycle, order
                yield self.job("loops.search:search", key, subjects, *args)


def _rule(rule: Rule) -> Subject:
    return Subject(rule.origin, rule.text, _clauses(rule), rule.waiver)


def _clauses(rule: Rule | Unmodelled) -> str:
    condition = f" (cond {rule.cond_text})" if rule.cond_text else ""
    return f"(match {rule.match_text}){condition} (result {rule.result_text})"


def _unsupported(rule: Unmodelled) -> Job:
    reason = rule.detail or f"nothing says what these mean: {', '.join(rule.missing)}"
    outcome = Outcome("unsupported", reason, missing=rule.missing, changed=rule.changed)
    return _settled(Subject(rule.origin, rule.text, _clauses(rule)), outcome)


def _settled(subject: Subject, outcome: Outcome) -> Job:
    return Job(digest(repr(outcome)), [subject], lambda: [Finding(0, outcome)])
