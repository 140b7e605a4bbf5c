"""Fires each rule once in generated code, which a proof of the rule does not test."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from dslc.errors import DslcError, InvariantError, Panic
from dslc.match.index import Ordering, RuleIndex, index_of
from dslc.match.reference import first_match
from dslc.model.declarations import Helper
from dslc.model.expressions import traits
from dslc.model.rules import Rule
from dslc.model.structural import COPY, PHI
from dslc.model.targets import PassModel, TargetModel
from dslc.prove.case import Infeasible
from dslc.prove.matching import Match
from dslc.prove.nodes import any_poison
from dslc.prove.symbolic_match import any_fires, match_at
from dslc.smt.terms import all_of, negate
from dslc.ssa import arith
from dslc.ssa.errors import InvalidFunction
from dslc.ssa.poison import POISON
from dslc.ssa.rewrite.driver import rewrite
from dslc.ssa.ruleset import Rewriter, RuleSet
from dslc.ssa.support import RuleError, extern
from dslc.ssa.types import MEM, Type, float_format
from dslc.verify import shadowing
from dslc.verify.compiled import compiled
from dslc.verify.counterexample.concrete import live_target
from dslc.verify.dependencies import Dependencies
from dslc.verify.hosted import absence, fault_on_host, is_left_to_host
from dslc.verify.inputs.examples import Example
from dslc.verify.inputs.search import Goal, InputSearch
from dslc.verify.inputs.term_graph import TermGraph
from dslc.verify.verdicts import Finding, Outcome

_TRIES = 24
# A function that is built from a model may differ from it in these.
_INEXACT = {"property", "Op", "Args", "AuxInt", "Block", "Uses", "floatbits"}


class Run(NamedTuple):
    results: list[Any]
    memory: bytearray


class Fired(NamedTuple):
    """`fault` says what went wrong, if anything did."""

    fault: str = ""
    lines: tuple[tuple[str, str], ...] = ()
    compared: bool = True  # false if the interpreter cannot run both sides


def search(
    target: TargetModel, rules: PassModel, rule: Rule, earlier: list[Rule], effort: int
) -> list[Finding]:
    """The job's subjects are `rule` and then `earlier`."""
    runs_here = target.scope.dialect.runs_here and not is_left_to_host(target, rule)
    if runs_here and (fired := fire(target, rules, rule, effort)):
        if fired.fault:
            return [Finding(0, Outcome("refuted", fired.fault, fired.lines))]
        unfired = Outcome("proved", trusted=absence(target))
        return [Finding(0, unfired)] if unfired.trusted else []
    if found := shadowing.shadowing_rules(target, rule, earlier, effort):
        who = "an earlier rule takes" if len(found) == 1 else "earlier rules share"
        outcome = Outcome("shadowed", f"it can never fire: {who} all its inputs")
        return [Finding(0, outcome, tuple(1 + earlier.index(r) for r in found))]
    return [Finding(0, Outcome("proved", never_fired=runs_here))]


def inputs(
    target: TargetModel, index: RuleIndex, rule: Rule, effort: int
) -> Iterator[Example]:
    """Yield functions whose root should get past the earlier rules, and fire this one."""
    earlier = index.before(rule)

    def encode(whole: Match) -> Goal:
        found = match_at(whole.case, Ordering(rule, rule.pattern), whole.root)
        if not found:
            raise Infeasible
        shadowed = any_fires(whole.case, earlier, whole.root)
        soft = negate(whole.root.panics), negate(any_poison(whole.root.poison))
        return Goal(all_of([found.fires, negate(shadowed)]), soft)

    # An extern may look for surroundings, which no filling of the operands provides.
    tries = _TRIES // 4 if rule.uses("extern") else _TRIES
    return InputSearch(target, effort, rule, encode, tries).search(
        TermGraph.of(rule.pattern)
    )


def fire(
    target: TargetModel, rules: PassModel, rule: Rule, effort: int
) -> Fired | None:
    """Return None if no input was found."""
    earlier = list(dict.fromkeys(each.rule for each in index_of(rules).before(rule)))
    if any(other.text == rule.text for other in earlier):
        return None  # generated code cannot tell which of the two fired
    rewriter = compiled(live_target(target), rules).rewriter(rule.pattern.op)
    for example in inputs(target, index_of(rules), rule, effort):
        trial = Trial(target, rule, earlier, example)
        if fired := trial.run(rewriter):
            return fired if fired.fault else trial.repeat_on_host(rules) or fired
    return None


class Trial:
    """One firing of a rule's generated code, judged by the checker and the interpreter."""

    def __init__(
        self, target: TargetModel, rule: Rule, earlier: Sequence[Rule], example: Example
    ) -> None:
        self.target, self.rule, self.earlier = target, rule, earlier
        self.example, self.text = example, str(example.function)
        self.fired: str | None = None  # the text of the rule that did
        self.must_fire = False

    def run(self, rewriter: Rewriter) -> Fired | None:
        """Return None if the rule does not fire, and had no need to."""
        example = self.example
        if self.malformation():
            return None
        try:
            old = _run(example)
        except Exception:  # a panic, an op with no meaning, or an extern's own
            old = None
        try:
            self.rewrite_root(rewriter)
        except Exception as error:
            if self.is_own_crash(error):
                return self.fault("its generated code crashes", error)
            return None
        if self.fired != self.rule.text:
            fault = "its generated code does not fire on an input that it matches"
            return self.fault(fault) if self.must_fire else None
        if malformed := self.malformation():
            return self.fault("its generated code builds ill-formed SSA", malformed)
        return self.compare(old) if old else Fired(compared=False)

    def repeat_on_host(self, rules: PassModel) -> Fired | None:
        """Return the fault, if the rule acts otherwise on the objects of the target's host."""
        target, example = self.target, self.example
        if not target.host:
            return None
        sides = example.target.parse(self.text), repr(example.root), example.function
        if not (
            found := fault_on_host(
                target, rules, self.rule, *sides, example.target.config
            )
        ):
            return None
        fault = self.fault(f"its generated code {found[0]} on {target.host}")
        return fault._replace(lines=(*fault.lines, *_labelled("there", found[1])))

    def compare(self, old: Run) -> Fired:
        try:
            new = _run(self.example)
        except Exception as error:
            if self.is_beyond_interpreter(error):
                return Fired(compared=False)
            return self.fault("the function crashes after its rewrite", error)
        if self.rule.pattern.op.uses("undefined"):  # which the result may settle
            return Fired(compared=False)
        if _alike(self.example.function.results, old, new):
            return Fired()
        fault = self.fault("its generated code changes a result")
        return fault._replace(lines=(*fault.lines, *_sides(old, new)))

    def fault(self, reason: str, error: Exception | None = None) -> Fired:
        lines = [*_labelled("input", self.text)]
        if arguments := _listed(self.example.arguments):
            lines.append(("with", arguments))
        if error:
            name = "" if isinstance(error, DslcError) else f"{type(error).__name__}: "
            lines += _labelled("error", f"{name}{error}")
        return Fired(reason, tuple(lines))

    def malformation(self) -> InvalidFunction | None:
        try:
            self.example.target.check(self.example.function)
        except InvalidFunction as error:
            return error
        return None

    def rewrite_root(self, rewriter: Rewriter) -> None:
        """Fire at most one rule. The driver gives the new values their places."""
        example, waiting = self.example, [self.example.root]

        def once(node: Any, config: Any) -> str | None:
            if node not in waiting:
                return None
            waiting.clear()
            self.must_fire = self.comes_first()
            self.fired = rewriter(node, config)
            if self.fired not in [rule.text for rule in self.earlier]:
                self.must_fire |= self.surely_matches()
            return self.fired

        rules = RuleSet("once")
        rules.on(example.root.op)(once)
        rewrite(example.function, rules, example.target.config)

    def comes_first(self) -> bool:
        """Whether the reference matcher picks the rule, with real properties and externs."""
        config = self.example.target.config
        evaluate = partial(live_target(self.target).evaluate, config=config)
        try:
            found = first_match([*self.earlier, self.rule], self.example.root, evaluate)
        except Exception:  # the generated code will meet it too, and name the rule
            return False
        return bool(found and found.rule is self.rule)

    def surely_matches(self) -> bool:
        """Whether the solver's word is enough, which owes nothing to the emitter."""
        rule = self.rule
        # The driver may remove a copy or a phi before any rule sees it.
        forwarded = any(part.op in (COPY, PHI) for part in rule.pattern.walk())
        inexact = forwarded or rule.homes() or rule.uses(*_INEXACT)
        return self.example.exact and not inexact

    def is_own_crash(self, error: Exception) -> bool:
        """Another rule's crash is reported when that rule is fired."""
        if isinstance(error, RuleError) and not str(error).endswith(self.rule.text):
            return False
        return not self.excuses_externs()

    def is_beyond_interpreter(self, error: Exception) -> bool:
        """Whether a run may have stopped for want of a meaning, an address or an extern."""
        built = (build.op for build in self.rule.builds() if build.op.target)
        meanings = [instance.meaning for op in built for instance in op.instances]
        if isinstance(error, Panic | InvariantError):
            return False
        needs = traits(*filter(None, meanings))
        return None in meanings or "address" in needs or self.excuses_externs()

    def excuses_externs(self) -> bool:
        """Whether the rule reaches an extern that is absent, or is given a stand-in."""
        used = Dependencies(self.target).of(self.rule)
        paths = [h.extern for h in used if isinstance(h, Helper) and h.extern]
        try:
            return bool(list(map(extern, paths))) and self.example.invented
        except Exception:  # importing a module may raise anything
            return True


def _labelled(label: str, text: str) -> Iterator[tuple[str, str]]:
    return (("" if i else label, line) for i, line in enumerate(text.splitlines()))


def _run(example: Example) -> Run:
    memory = bytearray(example.memory or ())
    results = example.target.run(example.function, example.arguments, memory)
    # A store that is not returned is dead.
    returned = example.function.blocks[-1].args[0].args
    return Run(results, memory if any(v.type is MEM for v in returned) else bytearray())


def _alike(kinds: tuple[Type, ...], old: Run, new: Run) -> bool:
    return old.memory == new.memory and all(map(_same, kinds, old.results, new.results))


def _same(of: Type, old: Any, new: Any) -> bool:
    if old is POISON or new is POISON:
        return old is POISON
    if of.category == "float" and arith.isnan(old, float_format(of)):
        return arith.isnan(new, float_format(of))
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
