"""What must be shown of a rule or a fact, in one case."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import z3

from dslc.model import types
from dslc.model.declarations import Helper, OpDecl
from dslc.model.expressions import Builtin, Const, Expr, Var, traits, walk
from dslc.model.rules import ROOT_VALUE, Build, Operand, Pattern, Rule
from dslc.model.types import ExprType
from dslc.prove import matching, rewriting, structure, values
from dslc.prove.case import Case
from dslc.prove.evaluation import (
    Bindings,
    any_value,
    evaluate,
    holds,
    located,
    well_formed,
)
from dslc.prove.matching import Match
from dslc.prove.nodes import NOW, Node, any_poison, part_poison
from dslc.prove.operations import BRANCH, IllTyped, read, unknown_value
from dslc.prove.rewriting import Violation
from dslc.prove.slots import slots_of
from dslc.smt.floats import Float
from dslc.smt.terms import (
    FALSE,
    TRUE,
    Formula,
    Term,
    all_of,
    any_of,
    disjuncts,
    negate,
    number,
    resize,
    subterms,
)


class Shown(NamedTuple):
    """A line of a counterexample."""

    label: str
    type: ExprType
    term: Term
    poison: Term = FALSE


class Obligation(NamedTuple):
    """`fails` must be impossible."""

    fails: Formula
    fault: str
    premise: Formula = TRUE  # a part of `fails`
    shown: tuple[Shown, ...] = ()
    after: Collection[Node] | None = None  # see `Violation`
    settles: tuple[Term, ...] = ()  # it is enough that some values of these avoid it


@dataclass(eq=False)
class Claim:
    """A rule or a fact in one case. Where it `applies`, no obligation may fail."""

    case: Case
    applies: Formula
    subject: Match | Helper  # whose variables a counterexample shows
    bindings: Bindings
    obligations: list[Obligation] = field(default_factory=list)
    defined: Formula = TRUE  # the match has a value, so a test there shows something

    def forbid(self, when: Formula, fault: str, *shown: Shown, **how: Any) -> None:
        if when is not FALSE:
            fails = all_of([self.applies, when])
            self.obligations.append(
                Obligation(fails, fault, self.applies, shown, **how)
            )


def _start(found: Match) -> Claim:
    claim = Claim(found.case, found.fires, found, found.bindings)
    for panic in found.panics:
        fault = f"the condition panics: {panic.cause}"
        claim.obligations.append(Obligation(panic.when, fault, after=()))
    return claim


def of_rule(case: Case, rule: Rule, merge: bool = True) -> Claim:
    case.spills = rule.spills and case.choose([False, True])
    if rule.root_typed and not case.spills:
        case.narrows = case.choose([False, True])
    return _of_match(matching.match(case, rule, merge))


def of_op(case: Case, op: OpDecl) -> Claim:
    """The claim that an op keeps its result's invariants, and commutes if it says so."""
    assert op.origin
    auxint, aux = (Var(p.type, p.name) if p else None for p in (op.auxint, op.aux))
    names = [slot.name for slot in op.instances[0].operands]
    if op.optional:
        names = names[: op.required + case.choose(range(op.optional + 1))]
    elif op.variadic:
        # If a meaning only passes the list on whole, longer ones show nothing new.
        last = names.pop()
        count = case.length() if op.reads_lists else case.choose(range(3))
        count += max(0, 2 * op.commutative - len(names))
        names += (f"{last}{i + 1}" for i in range(count))
    pattern = Pattern(op, ROOT_VALUE, None, auxint, aux, tuple(map(Operand, names)))
    if op.commutative:
        names[:2] = names[1::-1]
    swapped = Build(op, None, auxint, aux, tuple(Var(types.VALUE, n) for n in names))
    found = matching.match(case, Rule(pattern, (), swapped, "", "", "", op.origin))
    claim = _of_match(found, swaps_only=True) if op.commutative else _start(found)
    fault = "it is marked commutative, but swapping its operands matters"
    claim.obligations = [each._replace(fault=fault) for each in claim.obligations]
    if op.is_pure and case.dialect.runs_here:
        fault = "its meaning can panic: rule that out with `requires`, or write `panic` there"
        claim.forbid(found.root.panics, fault)
    of = found.root.slot.type
    value, _ = read(case, found.root, found.root.slot, "")
    broken = negate(any_of([found.root.panics, well_formed(case, of, value)]))
    claim.forbid(broken, "its meaning breaks an invariant", Shown("result", of, value))
    return claim


def _of_match(found: Match, swaps_only: bool = False) -> Claim:
    case, rule = found.case, found.rule
    claim = _start(found)
    if found.fires is FALSE:
        return claim
    made = rewriting.rewrite(case, found)

    def forbid(faults: Iterable[Violation]) -> None:
        for when, text, node, after in faults:
            payloads = node.payloads if node else ()
            shown = (Shown(f"new {p.name}", p.type, term) for p, term in payloads)
            claim.forbid(when, text, *shown, after=after)

    forbid(made.faults)
    for node in made.builds:
        for name, flag in node.permits.items():
            gains = all_of([flag, negate(found.root.permits.get(name, FALSE))])
            claim.forbid(
                gains, f"the new `{node.op}` has `{name}`, and the root has not"
            )
    for demand in rule.demands:
        kept = holds(case, [demand.test], found.bindings)
        forbid([Violation(negate(kept), demand.text)])
    if made.root:
        panics = any_of(node.panics for node in made.builds if node.moment.happened)
        old = found.root.panics
        claim.forbid(all_of([panics, negate(old)]), "only the result panics")
        claim.forbid(all_of([old, negate(panics)]), "only the match panics")
        try:
            _compare(claim, rule, found.root, made.root)
            if not swaps_only:
                forbid(structure.faults(found, made))
        except IllTyped as error:
            forbid([Violation(TRUE, str(error))])
    return claim


def _compare(claim: Claim, rule: Rule, old: Node, new: Node) -> None:
    case, of = claim.case, old.slot.type
    if old.slot is BRANCH or new.slot is BRANCH:
        if old.slot is not new.slot:
            raise IllTyped("the block ends in another way")
        of, before = types.BOOL, old.stored
        after = negate(new.stored) if rule.swaps_successors else new.stored
        fault = "the two sides go different ways (true is the match's first successor)"
    else:
        before, _ = read(case, old, old.slot, "")
        after, sound = read(case, new, old.slot, f"`{old.op}` is")
        whole = Shown("result", types.VALUE, new)
        claim.forbid(negate(sound), f"the result is no {old.slot.kind}", whole)
        fault = "the two sides differ"
        if case.narrows or (case.dialect.narrow_roots and _tests_its_type(rule, old)):
            within = z3.LShR(number(-1, 64), 64 - 8 * old.type.size())
            before, after = before & within, after & within
        if isinstance(of, types.RecordType) and (ghosts := case.dialect.ghost_fields):
            fields = zip(of.fields, before, after, strict=False)
            after = tuple(x if name in ghosts else y for name, x, y in fields)
    sides = Shown("match", of, before, old.poison), Shown(
        "result", of, after, new.poison
    )
    parts = list(_by_poison(of, (before, old.poison), (after, new.poison)))
    claim.defined = negate(any_of([old.panics, any_poison(old.poison)]))
    gains = any_of(_gains_poison(*poisons) for _, _, poisons in parts)
    claim.forbid(
        all_of([negate(old.panics), gains]), "only the result is poison", *sides
    )
    agree = all_of(
        any_of([poisons[0], values.may_become(case, part, *terms)])
        for part, terms, poisons in parts
    )
    if old.undefined:
        kept = all_of([negate(old.panics), agree])
        choices = _settlings(old, new, before, after)
        agree = any_of([agree, *(z3.substitute(kept, *pairs) for pairs in choices)])
    # An `undefined` that decides whether the root panics is not settled.
    settles = old.undefined if old.panics is FALSE else ()
    differ = all_of([negate(old.panics), negate(agree)])
    claim.forbid(differ, fault, *sides, settles=settles)


_Pair = tuple[Term, Term]


def _by_poison(
    of: ExprType, old: _Pair, new: _Pair
) -> Iterator[tuple[ExprType, _Pair, _Pair]]:
    """Split two values, each with its poison, into the parts that are poison as a whole."""
    if not (isinstance(of, types.TupleType) and tuple in (type(old[1]), type(new[1]))):
        yield of, (old[0], new[0]), (any_poison(old[1]), any_poison(new[1]))
        return
    for i, part in enumerate(of.parts):
        sides = ((value[i], part_poison(poison, i)) for value, poison in (old, new))
        yield from _by_poison(part, *sides)


def _gains_poison(old: Formula, new: Formula) -> Formula:
    known = disjuncts(old)
    causes = [cause for key, cause in disjuncts(new).items() if key not in known]
    return all_of([negate(old), any_of(causes)])


def _tests_its_type(rule: Rule, root: Node) -> bool:
    """Whether the rule tests the type of a root that is an integer register."""
    if not (root.slot.kind.register and isinstance(root.slot.type, types.IntType)):
        return False
    root_type = Builtin(types.TYPE, "Type", (Var(types.VALUE, ROOT_VALUE),))
    own = rule.pattern.type, root_type
    tested = walk(*rule.tests())
    return isinstance(rule.pattern.type, Const) or any(expr in own for expr in tested)


def _settlings(
    old: Node, new: Node, before: Term, after: Term
) -> Iterator[list[tuple[Term, Term]]]:
    """Yield values for what the root leaves undefined, which the result may settle.

    Any choice is sound. An operand's is never settled, since others may read it too.
    """
    same = zip(old.undefined, new.undefined, strict=False)
    yield [(own, other) for own, other in same if own.sort() == other.sort()]
    low, high = [], []
    for own in old.undefined:
        for mine, theirs in _scalars(before, after):
            if not any(term.eq(own) for term in subterms(mine)):
                continue
            if z3.is_bv(own) and z3.is_bv(theirs):
                spare = max(0, theirs.size() - own.size())
                low.append((own, resize(theirs, own.size())))
                high.append((own, resize(z3.LShR(theirs, spare), own.size())))
            elif z3.is_bool(own) and z3.is_bool(theirs):
                low.append((own, theirs))
                high.append((own, theirs))
            break
    yield from (low, high)


def _scalars(first: Term, second: Term) -> Iterator[tuple[Term, Term]]:
    if isinstance(first, tuple):
        for pair in zip(first, second, strict=False):
            yield from _scalars(*pair)
    elif isinstance(first, Float):
        yield first.bits, second.bits
    elif z3.is_expr(first):
        yield first, second


def of_fact(case: Case, helper: Helper, fact: Rule) -> Claim:
    found = matching.match(case, fact, merge=True)
    claim = _start(found)
    case.assume_after([found.root], negate(found.root.panics))
    case.assume_after([found.root], negate(any_poison(found.root.poison)))
    assert not isinstance(fact.result, Build)
    env = {helper.params[0].name: found.root}
    _require_ensures(claim, helper, env, fact.result, found.bindings)
    return claim


def of_contract(case: Case, helper: Helper) -> Claim:
    """The claim that a func's body, or a property's default, keeps its `ensures`."""
    env = {param.name: _any_argument(case, param) for param in helper.params}
    claim = Claim(case, TRUE, helper, env)
    given = (n for p in helper.params for n in located(case, p.type, env[p.name]) if n)
    for node in given:
        case.assume_after([node], negate(any_poison(node.poison)))
    assert helper.body
    _require_ensures(claim, helper, env, helper.body, env)
    return claim


def _any_argument(case: Case, param: Var) -> Term:
    if param.type is types.VALUE:
        return unknown_value(case, param.name, case.choose(slots_of(case.target).all))
    return any_value(case, param.type, param.name)


def _require_ensures(
    claim: Claim, helper: Helper, env: Bindings, body: Expr, bindings: Bindings
) -> None:
    """`env` has the helper's arguments, and `bindings` the variables of `body`."""
    case, result = claim.case, helper.result
    case.assume(holds(case, helper.requires, env))
    found = evaluate(case, body, bindings, claim.applies)
    for panic in found.panics:
        fault = f"the value panics: {panic.cause}"
        claim.forbid(panic.when, fault, after=())
    if any(
        n is None or n.moment != NOW for n in located(case, result.type, found.value)
    ):
        case.unsafe.add("an answer that names an operand of a `Phi`")
    shown = [Shown("match", p.type, env[p.name]) for p in helper.params if helper.depth]
    shown.append(Shown(result.name.lstrip("%"), result.type, found.value))
    fault = f"it breaks what `{helper.name}` ensures"
    for static in (True, False):
        tests = [t for t in helper.ensures if static != ("contents" in traits(t))]
        kept = [holds(case, tests, env | {result.name: found.value})]
        kept += [well_formed(case, result.type, found.value)] * static
        claim.forbid(negate(all_of(kept)), fault, *shown, after=() if static else None)
