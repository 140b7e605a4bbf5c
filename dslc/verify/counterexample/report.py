"""Decides whether a failure is a real counterexample, and writes its values."""

from __future__ import annotations

from collections.abc import Iterator

import z3

from dslc.model import types
from dslc.model.declarations import Helper, PayloadDecl
from dslc.model.expressions import Var, variables
from dslc.model.rules import Pattern
from dslc.model.types import ExprType, RecordType
from dslc.prove import values
from dslc.prove.evaluation import Bindings
from dslc.prove.nodes import Node, part_poison
from dslc.prove.obligations import Claim, Obligation, Shown
from dslc.prove.proofs import Failure
from dslc.smt import memory
from dslc.smt.floats import Float
from dslc.smt.solver import is_true_in, value_in
from dslc.smt.tactics.ladder import holds_for_all, solve
from dslc.smt.terms import FALSE, Bits, Term, all_of
from dslc.ssa import arith
from dslc.verify.counterexample.concrete import Concrete
from dslc.verify.counterexample.externs import confirm, weak_externs
from dslc.verify.counterexample.flags import as_compare
from dslc.verify.counterexample.minimize import minimize
from dslc.verify.counterexample.replay import replay
from dslc.verify.verdicts import Outcome

_LARGEST_DECIMAL = 1 << 16


def refute(failure: Failure) -> Outcome:
    """A failure is `unknown` unless a real function can show it."""
    claim, case, obligation, model = failure
    goal = all_of([obligation.fails, *case.realizable])
    if not is_true_in(model, goal):
        if (found := solve(case, goal).model) is None:
            reason = "it depends on the op, or the identity, of a value that its pattern leaves open"
            return Outcome("unknown", reason)
        model = found
    plain = minimize(case, goal, model)
    if not obligation.settles or holds_for_all(case, goal, plain, obligation.settles):
        model = plain
    confirmed = confirm(case, goal, model)
    concrete = Concrete(case, model if confirmed is None else confirmed)
    mismatch = None if confirmed is None else replay(concrete)
    lines = tuple(_lines(concrete, claim, obligation))
    if confirmed is None:
        names = ", ".join(f"`{helper.name}`" for helper in weak_externs(case))
        reason = (
            f"{obligation.fault}, as far as the `ensures` of {names} tells; "
            "no real answer was found that shows it, so make the contract stronger"
        )
        return Outcome("unknown", reason, lines)
    if mismatch:
        reason = (
            f"a fault in dslc: the solver predicts {mismatch.predicted!r} "
            f"where the interpreter computes {mismatch.computed!r}"
        )
        return Outcome("unknown", reason, lines, cacheable=False)
    fault = obligation.fault
    if not is_true_in(confirmed, all_of(claim.case.assumptions)):
        dead = ", in code that never runs but is rewritten all the same"
        fault += ", in the earlier block that it goes to" if obligation.after else dead
    return Outcome("refuted", fault, lines)


def _lines(
    concrete: Concrete, claim: Claim, obligation: Obligation
) -> Iterator[tuple[str, str]]:
    if given := list(_given(concrete, claim)):
        yield "with", ", ".join(given)
    for shown in obligation.shown:
        if shown.type is types.MEM:
            yield shown.label, _differences(concrete, shown, obligation.shown)
        else:
            yield shown.label, show(
                concrete, shown.type, shown.term, True, shown.poison
            )


def _given(concrete: Concrete, claim: Claim) -> Iterator[str]:
    case = claim.case
    yield from _widths(claim)
    for name, of, term, _ in _variables(claim):
        yield f"{name} = {show(concrete, of, term)}"
    if not isinstance(claim.subject, Helper):
        yield from _unnamed(concrete, claim.subject.rule.pattern, claim.bindings)
    for name, value in concrete.options.items():
        yield f"config.{name} = {value}"
    if case.spills and not isinstance(claim.subject, Helper):
        for name in sorted(claim.subject.rule.spilled):
            held = concrete.type(claim.bindings[name].type)
            yield f"{name} spilled and loaded again as {held}"
    if case.narrows and not isinstance(claim.subject, Helper):
        held = concrete.type(claim.subject.root.type)
        for build in claim.subject.rule.root_typed:
            yield f"the new {build.op} keeps only the bits of its type, {held}"
    for node in case.nodes:
        if (uses := concrete.attribute(node, "Uses", 1)) != 1:
            yield f"{_name(node)}.Uses = {uses}"
        for term in node.left_open:
            chosen = show(concrete, types.ANY if z3.is_bv(term) else types.BOOL, term)
            yield f"`undefined` in {_name(node)} = {chosen}"
        if node.op and node.junk is not None and concrete.number(node.junk):
            yield f"{concrete.number(node.junk):#x} above the bits of {_name(node)}"
    for helper, calls in case.calls.items():
        if isinstance(helper, Helper):
            for args, result in calls:
                pairs = zip(helper.params, args, strict=True)
                shown = ", ".join(
                    _name(arg) if isinstance(arg, Node) else show(concrete, p.type, arg)
                    for p, arg in pairs
                )
                value = show(concrete, helper.result.type, result)
                yield f"{helper.name}({shown}) = {value}"


def _widths(claim: Claim) -> Iterator[str]:
    for width, bits in claim.case.widths.items():
        (name,) = variables(width)
        several = len(claim.case.widths) > 1
        yield (
            f"width({_name(claim.bindings[name])}) = {bits}"
            if several
            else f"width = {bits}"
        )


def _variables(claim: Claim) -> Iterator[Shown]:
    subject, bindings = claim.subject, claim.bindings
    if isinstance(subject, Helper):
        yield from (Shown(p.name, p.type, bindings[p.name]) for p in subject.params)
        return
    pattern = subject.rule.pattern
    named = {
        name: types.VALUE
        for name, term in bindings.items()
        if isinstance(term, Node) and _is_input(term) and name.isidentifier()
    }
    written = (each for each in pattern.expressions() if isinstance(each, Var))
    named |= {each.name: each.type for each in written if each.name[0] != "%"}
    yield from (Shown(name, of, bindings[name]) for name, of in named.items())


def _is_input(node: Node) -> bool:
    return node.op is None or node.op.name in ("Arg", "InitMem")


def _unnamed(concrete: Concrete, pattern: Pattern, bindings: Bindings) -> Iterator[str]:
    """The operands and payloads that the author left out, which may be the fault."""
    for part in pattern.walk():
        node = bindings[part.name]
        if not isinstance(node, Node):  # a block's name stands for the block
            continue
        for declared, term in node.payloads:
            written = part.auxint if declared is part.op.auxint else part.aux
            if written and not (isinstance(written, Var) and written.name[0] == "%"):
                continue
            if declared.named:
                for name, text in _unlike_defaults(concrete, declared, term):
                    yield f"`{name}` of {_name(node)} = {text}"
            elif not written:
                text = show(concrete, declared.type, term)
                yield f"{part.op}'s {declared.name.lstrip('%')} = {text}"
        for number, arg in enumerate(node.args, start=1):
            if arg.op is None and not arg.name.isidentifier():
                text = show(concrete, types.VALUE, arg)
                yield f"_ (operand {number} of {part.op}) = {text}"


def _unlike_defaults(
    concrete: Concrete, declared: PayloadDecl, attributes: Term
) -> Iterator[tuple[str, str]]:
    assert isinstance(declared.type, RecordType)
    defaults = dict(declared.defaults)
    for (name, of), term in zip(declared.type.fields.items(), attributes, strict=True):
        usual = name in defaults and concrete.live.evaluate(defaults[name], {})
        if name not in defaults or concrete.value(of, term) != usual:
            yield name, show(concrete, of, term)


def _name(node: Node) -> str:
    return (
        node.name if node.name.isidentifier() else f"({node.op} …)" if node.op else "_"
    )


def show(
    concrete: Concrete,
    of: ExprType,
    term: Term,
    both: bool = False,
    poison: Term = FALSE,
) -> str:
    """Write a value. With `both`, a number comes in decimal and in hexadecimal."""
    if isinstance(term, Node):
        return show(concrete, term.slot.type, term.stored, both, term.poison)
    if not isinstance(poison, tuple) and is_true_in(concrete.model, poison):
        return "poison"
    if isinstance(term, Float):
        return _float(concrete.number(term.bits), term.format, both)
    if of is types.BIGINT:
        return str(concrete.value(of, term))
    if isinstance(term, memory.Memory):
        return _bytes(concrete.memory(term))
    # In a register, even a bool is a whole word.
    if z3.is_bv(term) and (types.is_integer(of) or of in (types.BOOL, types.ANY)):
        return _integer(concrete, term, both)
    target = concrete.case.target
    if (
        isinstance(of, RecordType)
        and of.is_flags
        and not target.scope.dialect.runs_here
    ) and (compare := as_compare(target, of, concrete.value(of, term))):
        return compare
    if (fields := values.part_types(of, term)) is not None:
        parts = [
            show(concrete, field, part, False, part_poison(poison, i))
            for i, (field, part) in enumerate(zip(fields, term, strict=False))
        ]
        if isinstance(of, types.ListType):
            return f"[{', '.join(parts)}]"
        if isinstance(of, RecordType):
            named = (
                f"{name}: {part}" for name, part in zip(of.fields, parts, strict=True)
            )
            return f"{'' if of.is_attributes else of}{{{', '.join(named)}}}"
        return f"({', '.join(parts)})"
    value = concrete.value(of, term)
    if of is types.BLOCK:
        return f"b{concrete.number(term)}"
    if of is types.BOOL:
        return str(value).lower()
    return (
        "nil" if value is None else f'"{value}"' if of is types.STRING else str(value)
    )


def _integer(concrete: Concrete, term: Bits, both: bool) -> str:
    value = value_in(concrete.model, term)
    signed, pattern = value.as_signed_long(), value.as_long()
    if abs(signed) > _LARGEST_DECIMAL:
        return f"{pattern:#x}"
    return f"{signed}  ({pattern:#x})" if both and not 0 <= signed < 10 else str(signed)


def _float(bits: int, width: int, both: bool) -> str:
    if arith.isnan(bits, width):
        return f"NaN({bits:#x})"
    value = arith.decode(bits, width)
    text = f"{value:.9g}" if width < 64 else repr(value)
    text += ".0" * text.lstrip("-").isdigit()
    return f"{text}  ({bits:#x})" if both else text


def _bytes(found: dict[int, int]) -> str:
    """Runs of bytes, each after its address."""
    runs: list[str] = []
    for at, byte in sorted(found.items()):
        if at - 1 not in found:
            runs.append(f"{at:#x}:")
        runs[-1] += f" {byte:02x}"
    return f"{{{', '.join(runs)}}}"


def _differences(concrete: Concrete, own: Shown, sides: tuple[Shown, ...]) -> str:
    """One side's memory, where any side stores."""
    bytes_of = [concrete.memory(side.term) for side in sides if side.type is types.MEM]
    mine = concrete.memory(own.term)
    places = {at for found in bytes_of for at in found}
    differing = (at for at in places if len({m.get(at, 0) for m in bytes_of}) > 1)
    return _bytes({at: mine.get(at, 0) for at in differing})
