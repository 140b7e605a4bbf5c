"""Fires each rule once in generated code, which a proof of the rule does not test."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from dslc.errors import DslcError
from dslc.model.expressions import traits
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.prove import shadowing
from dslc.prove.case import Infeasible
from dslc.prove.compiled import Index, Way, compiled, index_of
from dslc.prove.concrete import live_target
from dslc.prove.encoding import Match
from dslc.prove.examples import Example
from dslc.prove.jobs import Finding
from dslc.prove.laying import lay, none_fires
from dslc.prove.policy import Policy
from dslc.prove.sketches import Sketch
from dslc.prove.terms import all_of
from dslc.prove.verdicts import Outcome
from dslc.prove.witnesses import Goal, Witnesses
from dslc.ssa import arith
from dslc.ssa.driver import rewrite
from dslc.ssa.ruleset import Rewriter, RuleSet
from dslc.ssa.types import MEM, Type

_TRIES = 24
_RANDOM_RUNS = 3


class Run(NamedTuple):
    results: list[Any]
    memory: bytearray


class Fired(NamedTuple):
    """`fault` says what went wrong, if anything did."""

    fault: str = ""
    lines: tuple[tuple[str, str], ...] = ()
    compared: bool = True  # false if the interpreter cannot run both sides


def search(
    policy: Policy,
    target: TargetModel,
    rules: PassModel,
    rule: Rule,
    earlier: list[Rule],
) -> list[Finding]:
    """The job's subjects are `rule` and then `earlier`."""
    # Go's rules run in Go's generated code, so firing them in ours would show nothing.
    if fired := None if policy.go else fire(target, rules, rule, policy):
        outcome = Outcome("refuted", fired.fault, fired.lines)
        return [Finding(0, outcome)] if fired.fault else []
    if takers := shadowing.takers(target, rule, earlier, policy):
        who = "an earlier rule takes" if len(takers) == 1 else "earlier rules share"
        outcome = Outcome("shadowed", f"it can never fire: {who} all its inputs")
        return [Finding(0, outcome, tuple(1 + earlier.index(r) for r in takers))]
    return []


def inputs(
    target: TargetModel, index: Index, rule: Rule, policy: Policy
) -> Iterator[Example]:
    """Yield functions whose root should get past the earlier rules, and fire this one."""
    earlier = index.before(rule)

    def encode(whole: Match) -> Goal:
        found = lay(whole.case, Way(rule, rule.pattern), whole.root)
        if not found:
            raise Infeasible
        return Goal(all_of([found.fires, none_fires(whole.case, earlier, whole.root)]))

    # An extern may look for surroundings, which no filling of the operands provides.
    tries = _TRIES // 4 if "extern" in traits(*rule.expressions()) else _TRIES
    return Witnesses(target, policy, rule, encode, tries).search(
        Sketch.of(rule.pattern)
    )


def fire(
    target: TargetModel, rules: PassModel, rule: Rule, policy: Policy
) -> Fired | None:
    """Return None if no input was found."""
    if any(earlier.rule.text == rule.text for earlier in index_of(rules).before(rule)):
        return None  # generated code cannot tell which of the two fired
    rewriter = compiled(live_target(target), rules).rewriter(rule.pattern.op)
    for example in inputs(target, index_of(rules), rule, policy):
        if fired := try_on(example, rule, rewriter):
            return fired
    return None


def try_on(example: Example, rule: Rule, rewriter: Rewriter) -> Fired | None:
    """Rewrite the example's root, and compare runs. Return None unless `rule` fires."""
    text = str(example.function)
    old = None if _is_partly_undefined(rule) else _run(example)
    try:
        if _rewrite_root(example, rewriter) != rule.text:
            return None
    except DslcError:
        return None  # an extern cannot read a value that was made up
    if (
        old
        and (new := _run(example))
        and not _alike(example.function.results, old, new)
    ):
        lines = [
            ("" if i else "input", line) for i, line in enumerate(text.splitlines())
        ]
        lines += [("with", _listed(example.arguments)), *_sides(old, new)]
        return Fired("its generated code changes a result", tuple(lines))
    return Fired(compared=bool(old and new))


def _rewrite_root(example: Example, rewriter: Rewriter) -> str | None:
    """Fire at most one rule. The driver gives the new values their places."""
    fired: list[str | None] = []

    def once(node: Any, config: Any) -> str | None:
        if fired or node is not example.root:
            return None
        fired.append(rewriter(node, config))
        return fired[0]

    rules = RuleSet("once")
    rules.on(example.root.op)(once)
    rewrite(example.function, rules, example.target.config)
    return fired[0] if fired else None


def _is_partly_undefined(rule: Rule) -> bool:
    """The result may settle what the match leaves open, so runs may rightly differ."""
    meanings = (instance.meaning for instance in rule.pattern.op.instances)
    return "undefined" in traits(*filter(None, meanings))


def _run(example: Example) -> Run | None:
    """Return None if the function cannot be run."""
    memory = bytearray(example.memory or ())
    try:
        results = example.target.run(example.function, example.arguments, memory)
    except Exception:  # a panic, an op with no meaning, or whatever an extern raises
        return None
    # A store that is not returned is dead.
    returned = example.function.blocks[-1].args[0].args
    return Run(results, memory if any(v.type is MEM for v in returned) else bytearray())


def _alike(kinds: tuple[Type, ...], old: Run, new: Run) -> bool:
    return old.memory == new.memory and all(map(_same, kinds, old.results, new.results))


def _same(of: Type, old: Any, new: Any) -> bool:
    if of.category == "float" and arith.isnan(old, 8 * of.size):
        return arith.isnan(new, 8 * of.size)
    if of.category == "flags":  # the new ones may have more fields
        return bool(old == new[: len(old)])
    return of.category == "opaque" or bool(old == new)


def _listed(items: list[Any]) -> str:
    return ", ".join(f"{x:#x}" if type(x) is int else str(x) for x in items)


def _sides(old: Run, new: Run) -> Iterator[tuple[str, str]]:
    differing = [i for i, byte in enumerate(old.memory) if byte != new.memory[i]]
    for label, run in ("match", old), ("result", new):
        stored = [f"{at:#x}: {run.memory[at]:02x}" for at in differing]
        yield label, _listed([*run.results, *stored])
