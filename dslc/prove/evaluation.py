"""Typed expressions as terms."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import z3

from dslc.model import types
from dslc.model.declarations import Helper, has_contract
from dslc.model.expressions import (
    Binary,
    Builtin,
    Call,
    Comprehension,
    Const,
    Construct,
    Convert,
    Expr,
    Field,
    If,
    Let,
    Option,
    Unary,
    Var,
    traits,
)
from dslc.model.generics import expression_at, helper_at, open_widths
from dslc.model.types import ExprType, FloatType, IntType, RecordType
from dslc.prove import nodes, values
from dslc.prove.builtins import builtin
from dslc.prove.case import Case, Evaluation
from dslc.prove.nodes import Access, ExternCall, Node
from dslc.prove.slots import slots_of
from dslc.smt import floats, integers, unbounded
from dslc.smt.terms import (
    FALSE,
    TRUE,
    Formula,
    Term,
    all_of,
    any_of,
    decide,
    implies,
    negate,
    resize,
)

Bindings = dict[str, Term]
Path = tuple[Formula, ...]  # the tests that lead to a subexpression


class PanicPath(NamedTuple):
    when: Formula
    cause: str


class Evaluated(NamedTuple):
    value: Term
    panics: list[PanicPath]
    valid: Formula  # each bool that it loads is 0 or 1
    accesses: tuple[Access, ...]
    calls: tuple[ExternCall, ...]
    poison: Formula = FALSE  # it reaches `poison`

    @property
    def panicked(self) -> Formula:
        return any_of(panic.when for panic in self.panics)


def evaluate(
    case: Case,
    expr: Expr,
    bindings: Bindings,
    reached: Formula = TRUE,
    effect: str = "",
    unread: Collection[int] = (),
) -> Evaluated:
    """Return an expression's value, and how it may panic if it is `reached`.

    `effect` names the effect that this is the meaning of, if it is one.
    `unread` has the IDs of flags whose effect may be left unknown.
    """
    evaluator = Evaluator(case, effect, unread)
    if slots_of(case.target).is_generic and not isinstance(expr, Var):
        widths = {
            w: evaluator.value(w, bindings, ()).as_long() for w in open_widths(expr)
        }
        expr = expression_at(expr, widths) if widths else expr
    value = evaluator.value(expr, bindings, (reached,))
    effects = tuple(evaluator.accesses), tuple(evaluator.calls)
    valid, poison = all_of(evaluator.valid), any_of(evaluator.poisons)
    found = Evaluated(value, evaluator.panics, valid, *effects, poison)
    # The interpreter is little-endian, so it cannot replay a swapped access.
    if not (isinstance(expr, Var | Const) or evaluator.swaps_bytes):
        stops = any_of([found.panicked, negate(valid), poison])
        case.evaluations.append(Evaluation(expr, bindings, value, reached, stops))
    return found


def holds(case: Case, tests: Sequence[Expr], bindings: Bindings) -> Formula:
    """Whether every test is true, and none panics or reads poison."""
    outcomes = [evaluate(case, test, bindings) for test in tests]
    return all_of(
        f for o in outcomes for f in (o.value, negate(o.panicked), negate(o.poison))
    )


def well_formed(case: Case, of: ExprType, value: Term) -> Formula:
    """Whether the records in `value` keep their invariants."""
    if (parts := values.part_types(of, value)) is None:
        return TRUE
    found = [well_formed(case, *pair) for pair in zip(parts, value, strict=False)]
    if isinstance(of, RecordType):
        fields = dict(zip(of.fields, value, strict=False))
        found.append(holds(case, of.invariants, fields))
    return all_of(found)


def any_value(case: Case, of: ExprType, name: str = "") -> Term:
    """A term that may be any well-formed value of its type."""
    value = values.arbitrary(case, of, name)
    case.assume(well_formed(case, of, value))
    return value


def located(case: Case, of: ExprType, term: Term) -> Iterator[Node | None]:
    """Yield the values within a term. A block stands for a value in it, if one is known."""
    if (fields := values.part_types(of, term)) is not None:
        for pair in zip(fields, term, strict=False):
            yield from located(case, *pair)
    elif of is types.VALUE:
        yield term
    elif of is types.BLOCK:
        yield nodes.in_block(case, term)


class Evaluator:
    def __init__(
        self, case: Case, effect: str = "", unread: Collection[int] = ()
    ) -> None:
        self.case, self.effect, self.unread = case, effect, unread
        self.poisons: list[Formula] = []
        self.panics: list[PanicPath] = []
        self.valid: list[Formula] = []
        self.swaps_bytes = False
        self.within: list[Helper] = []  # the calls that are being evaluated
        self.accesses: list[Access] = []
        self.calls: list[ExternCall] = []

    def panic(self, path: Path, when: Formula, cause: str) -> None:
        if (when := decide(when)) is not FALSE:
            goes_on = map(negate, self.poisons)
            self.panics.append(PanicPath(all_of([*path, *goes_on, when]), cause))

    def value(self, expr: Expr, env: Bindings, path: Path) -> Term:
        case = self.case
        match expr:
            case Var():
                return env[expr.name]
            case Const():
                return values.constant(case, expr.type, expr.value)
            case Binary(operator="&&" | "||"):
                left = self.value(expr.left, env, path)
                goes_on = left if expr.operator == "&&" else negate(left)
                if goes_on is FALSE:
                    return left
                if goes_on is left and self.may_skip(left, expr.right):
                    case.is_abstract = True
                    return case.boolean()
                right = self.value(expr.right, env, (*path, goes_on))
                return (all_of if expr.operator == "&&" else any_of)([left, right])
            case Binary():
                left = self.value(expr.left, env, path)
                right = self.value(expr.right, env, path)
                return self.binary(expr, left, right, path)
            case Convert():
                operand = self.value(expr.operand, env, path)
                return self.convert(expr.operand.type, expr.type, operand)
            case Unary():
                operand = self.value(expr.operand, env, path)
                if expr.operator == "!":
                    return negate(operand)
                if isinstance(expr.type, FloatType):
                    return floats.negative(operand)
                return integers.unary(expr.type, expr.operator, operand)
            case If():
                test = self.value(expr.test, env, path)
                if not case.dialect.runs_here:  # a branch not taken may have no model
                    test = decide(test)
                if test is TRUE or test is FALSE:
                    taken = expr.then if test is TRUE else expr.otherwise
                    return self.value(taken, env, path)
                if isinstance(expr.then, Builtin) and expr.then.name == "poison":
                    self.poisons.append(all_of([*path, test]))  # its bits do not matter
                    return self.value(expr.otherwise, env, (*path, negate(test)))
                then = self.value(expr.then, env, (*path, test))
                otherwise = self.value(expr.otherwise, env, (*path, negate(test)))
                return values.choose(case, expr.type, test, then, otherwise)
            case Let():
                named = self.value(expr.value, env, path)
                return self.value(expr.body, env | {expr.name: named}, path)
            case Field():
                return self.value(expr.operand, env, path)[expr.index]
            case Option():
                return self.option(expr)
            case Comprehension():
                items = []
                for item in self.value(expr.source, env, path):
                    inner = env | {expr.name: item}
                    if case.branch(self.value(expr.test, inner, path)):
                        items.append(self.value(expr.body, inner, path))
                return tuple(items)
        args = [self.value(arg, env, path) for arg in expr.args]
        if isinstance(expr, Construct):
            return tuple(args)
        if isinstance(expr, Call):
            helper = expr.helper
            if helper.widths:
                helper = helper_at(
                    helper, tuple(w.as_long() for w in args[-helper.widths :])
                )
            return self.call(helper, args, path)
        return builtin(self, expr, args, path)

    def may_skip(self, flag: Formula, guarded: Expr) -> bool:
        """Whether any bool may stand for `flag && guarded`: overflow tests are costly."""
        if not (self.unread and flag.get_id() in self.unread):
            return False
        return traits(guarded).isdisjoint(("poison", "undefined", "extern"))

    def option(self, expr: Option) -> Term:
        case = self.case
        if expr.name not in case.options:
            declared = case.target.scope.options[expr.name]
            value = case.options[expr.name] = values.arbitrary(case, expr.type)
            choices = (choice.value for choice in declared.values)
            is_value = partial(values.is_constant, case, expr.type, value)
            case.assume(any_of(map(is_value, choices)))
        return case.options[expr.name]

    def binary(self, expr: Binary, left: Term, right: Term, path: Path) -> Term:
        name, of = expr.operator, expr.left.type
        if name in ("==", "!="):
            if types.assignable(of, expr.right.type):
                of = expr.right.type
            same = values.equal(self.case, of, left, right, exact=False)
            return same if name == "==" else negate(same)
        if isinstance(of, FloatType):
            operate = floats.compare if expr.type is types.BOOL else floats.arithmetic
            return operate(name, left, right)
        if isinstance(of, types.ListType):
            return left + right
        if not types.is_integer(of):
            return self.unmodelled(f"`{name}` on a {of}", expr.type)
        if name in ("/", "%"):
            self.panic(path, right == 0, "it divides by zero")
        if unbounded.is_unbounded(left, right):
            return self.on_unbounded(name, left, right, expr.type)
        if name in ("<<", ">>"):
            if integers.is_signed(expr.right.type):
                self.panic(path, right < 0, "a shift count is negative")
            if name == "<<" and of is types.BIGINT:
                most = integers.LONGEST_SHIFT
                near = z3.ULE(resize(right, right.size() + 8), most)
                reason = f"it may shift a bigint by more than {most}"
                self.case.limits.append((implies(all_of(path), near), reason))
            return integers.shift(of, name, left, right)
        return integers.binary(of, name, left, right)

    def on_unbounded(self, name: str, left: Term, right: Term, of: ExprType) -> Term:
        found = unbounded.binary(name, left, right)
        what = f"`{name}` on a bigint of any size"
        return self.unmodelled(what, of) if found is None else found

    def convert(self, source: ExprType, wanted: ExprType, x: Term) -> Term:
        if source is wanted:
            return x
        if source is types.BOOL:
            return nodes.bool_bits(x, wanted.bits if isinstance(wanted, IntType) else 2)
        if isinstance(wanted, FloatType):
            if isinstance(source, FloatType):
                return floats.convert(x, wanted.format)
            if unbounded.is_unbounded(x):
                return self.unmodelled("a bigint of any size as a float", wanted)
            return floats.from_integer(x, integers.is_signed(source), wanted.format)
        if not isinstance(source, FloatType):
            return integers.convert(source, wanted, x)
        if isinstance(wanted, IntType):
            return floats.to_integer(x, wanted)
        return self.unmodelled("a float as a bigint", wanted)

    def unmodelled(self, name: str, of: ExprType) -> Term:
        self.case.missing.add(name)
        return values.arbitrary(self.case, of)

    def any_value(self, of: ExprType) -> Term:
        return any_value(self.case, of)

    def all_hold(self, tests: Sequence[Expr], env: Bindings, path: Path) -> Formula:
        found: list[Formula] = []
        for test in tests:
            found.append(self.value(test, env, (*path, *found)))
        return all_of(found)

    def call(self, helper: Helper, args: list[Term], path: Path) -> Term:
        case = self.case
        env = {param.name: arg for param, arg in zip(helper.params, args, strict=True)}
        allowed = self.all_hold(helper.requires, env, path)
        self.panic(path, negate(allowed), f"it breaks what `{helper.name}` requires")
        path = (*path, allowed)
        if helper.body and (
            not has_contract(helper) or (case.inlines and not helper.depth)
        ):
            self.within.append(helper)
            result = self.value(helper.body, env, path)
            self.within.pop()
            return result
        if helper.extern:
            no_panic = (negate(panic.when) for panic in self.panics)
            self.calls.append(ExternCall(helper, args, all_of([*path, *no_panic])))
        if helper.depth and (said := case.exact_answer(helper, args[0])) is not None:
            return said
        return self.by_contract(helper, env, path)

    def by_contract(self, helper: Helper, env: Bindings, path: Path) -> Term:
        """Call a helper of which only its `ensures` is known."""
        case, of = self.case, helper.result.type
        params, args = [param.type for param in helper.params], list(env.values())
        given = [
            n for pair in zip(params, args, strict=True) for n in located(case, *pair)
        ]
        moments = {node.moment if node else nodes.UNRELATED for node in given}
        moment = nodes.UNRELATED if len(moments) > 1 else next(iter(moments), nodes.NOW)

        needed = tuple(each for node in given if node for each in node.given or [node])

        def make() -> Term:
            count = len(case.nodes)
            made = any_value(case, of, helper.name)
            for node in case.nodes[count:]:
                node.moment, node.given = moment, needed
                node.may_be_root = any(each.may_be_root for each in needed)
            return made

        # Within an effect, an extern may give another answer each time.
        once = helper.extern and self.effect
        key = (helper, self.effect, len(self.calls)) if once else helper
        result = values.apply(case, key, params, args, of, make)
        about_contents = "contents" in traits(*helper.ensures)
        if (helper.depth or about_contents) and not self.shares_registers(helper):
            case.missing.add(f"`{helper.name}` on a target with other registers")
        elif helper.extern and helper.ensures:
            case.trusted.add(f"what `{helper.name}` ensures")
        elif helper.extern:
            case.missing.add(helper.name)
        for test in helper.ensures:
            at_run_time = "contents" in traits(test)
            if at_run_time and not moment.happened:
                continue
            contract = Evaluator(case)
            kept = contract.value(test, env | {helper.result.name: result}, path)
            no_panic = (negate(panic.when) for panic in contract.panics)
            if at_run_time:
                # The root has yet to run, and what it holds counts only if it does not panic.
                ran = [negate(node.panics) for node in needed if node.may_be_root]
                ran += (negate(nodes.any_poison(n.poison)) for n in given if n)
                case.assume_after(
                    needed, implies(all_of([*path, *no_panic, *ran]), kept)
                )
            else:
                case.assume(implies(all_of([*path, *no_panic]), kept))
        return result

    def shares_registers(self, helper: Helper) -> bool:
        """Whether `contents` means here what it did where the facts were proved."""
        here = self.case.target
        declaring = next((t for t in here.lineage() if t.name == helper.target), here)
        return slots_of(here).registers == slots_of(declaring).registers
