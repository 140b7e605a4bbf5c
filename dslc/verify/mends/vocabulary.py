"""Lists the simple tests that a condition could make of a rule's payloads.

Each form, such as `a + b` or a helper's call, is checked and encoded once, as any rule's
expression is, and then computed on all the examples at a time.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, islice, permutations, product
from typing import Any, NamedTuple

import numpy as np
import z3

from dslc.check.expressions.checker import IN_RULE, Checker
from dslc.check.scope import AlreadyReported, Scope
from dslc.model import types
from dslc.model.declarations import Helper
from dslc.model.generics import generics_in, type_at
from dslc.model.types import (
    BOOL,
    INT64,
    ExprType,
    FloatType,
    GenericInt,
    IntType,
    RecordType,
)
from dslc.prove import values
from dslc.prove.evaluation import evaluate
from dslc.smt.terms import negate
from dslc.smt.vectors import Vector, vector
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake
from dslc.syntax.parser import parse_text
from dslc.verify.mends.examples import Columns, Examples, Terms, scalars

_UNARY = {
    "-{}": 1, "^{}": 1.2, "{}+1": 1.2, "{}-1": 1.2, "uint{bits}({})": 0.7, "int{bits}({})": 0.9,
    "int64({})": 0.3, "uint64({})": 1, "clz({})": 1.5, "ctz({})": 1.5, "popcount({})": 1.5,
    "{}&1": 1.2, "{}&3": 1.2, "{}&7": 1.2, "{}&15": 1.2, "{}&31": 1.2, "{}&63": 1.2, "{}&127": 1.2,
    "int8({})": 1.2, "int16({})": 1.2, "int32({})": 1.2, "uint32({})": 1.3,
    "{0}&({0}-1)": 2.5, "{0}&({0}+1)": 2.5,
}  # fmt: skip
_OF_FLOATS = {
    "isnan({})": 0.5,
    "floatbits({})>>{top}": 2,
    "{} > 0": 1,
    "{} < 0": 1,
    "{} != 0": 1,
}
# A literal or a fixed type would make a condition true of some widths only.
_OF_ANY_WIDTH = {form: cost for form, cost in _UNARY.items() if not re.search("int|&[0-9]", form)} | {
    "unsigned({})": 0.5, "width({})": 0.5,
    "uint64(unsigned({0})) < uint64(width({0}))": 2,
}  # fmt: skip
_FORMS = {IntType: _UNARY, GenericInt: _OF_ANY_WIDTH, FloatType: _OF_FLOATS}
_SYMMETRIC = {"{}+{}": 0.5, "{}&{}": 0.7, "{}|{}": 0.7, "{}^{}": 1}
_ORDERED = {"{}-{}": 0.6, "{}&^{}": 1, "{}>>{}&1": 1.5, "{}%{}": 1.5, "ctz({})+clz({})": 2.5}  # fmt: skip
_ROUND = -1, 0, 1, 2, 8, 16, 32, 64
_ARGUMENTS = 0, 8, 16, 32, 64, 1, 2, 3, 4, 0xFF, 0xFFFF, 0xFFFF_FFFF
_MOST_CALLS, _MOST_PAIRED, _COSTLIEST_PAIR = 40, 9, 4.9


class Phrase(NamedTuple):
    """An expression, with its value at each example."""

    text: str
    type: ExprType
    cost: float  # how hard it is to read
    values: tuple[Vector, ...]  # one for each scalar of its type
    safe: Vector | None = None  # where it does not panic, if it ever does


class Tests(NamedTuple):
    """Some tests, with a row of `holds` for each."""

    texts: Sequence[str]
    costs: Sequence[float]
    holds: Vector
    safe: Vector | None


class _Form(NamedTuple):
    type: ExprType
    holes: list[int]
    terms: Terms  # whether it is safe, and its scalars


class Vocabulary:
    def __init__(
        self,
        scope: Scope,
        examples: Examples,
        written: Iterable[str],
        helpers: dict[Helper, float],
        constants: Sequence[int],
    ) -> None:
        """`written` has the rule's own expressions, and `helpers` what each call costs."""
        self.scope, self.examples, self.helpers = scope, examples, helpers
        self.written, self.constants = list(written), sorted({*_ROUND, *constants})
        self._is_generic = any(map(any, map(generics_in, examples.payloads.values())))
        if self._is_generic:
            self.constants = sorted({-1, 0, 1, *constants})
        self._form = cache(self._encode)
        self._columns: Columns = {}
        self._rows = 0

    def tests(self, columns: Columns, right: int) -> Iterator[Tests]:
        """The first `right` rows of `columns` are the examples that a condition should admit."""
        self._columns, self._rows = columns, len(next(iter(columns.values())))
        phrases = self._phrases()
        numbers = [
            (p, _numbers(self._concrete(p.type), *p.values))
            for p in phrases
            if isinstance(p.type, IntType)
        ]
        for phrase in phrases:
            if phrase.type is BOOL:
                text, (holds,) = phrase.text, phrase.values
                texts = text, (
                    f"!({text})" if " " in text.partition("(")[0] else f"!{text}"
                )
                costs = phrase.cost, phrase.cost + 0.3
                yield Tests(texts, costs, np.stack([holds, ~holds]), phrase.safe)
        yield from (self._against_constants(*number, right) for number in numbers)
        for at, (a, x) in enumerate(numbers):
            for b, y in numbers[at + 1 :]:
                if a.cost + b.cost > _COSTLIEST_PAIR:
                    break
                if a.type is b.type:
                    yield _against(a, b, x, y)

    def _phrases(self) -> list[Phrase]:
        """Return phrases that all differ in value, the cheapest first."""
        whole = [*filter(None, (self._apply(n, 1) for n in self.examples.payloads))]
        leaves = _distinct([*whole, *self._fields(whole, 0)])
        own = _distinct([*leaves, *(self._apply(text, 1.6) for text in self.written)])
        numbers = [p for p in leaves if isinstance(p.type, IntType)]
        called = _distinct(self._calls(leaves, False))
        derived: list[Phrase | None] = []
        for phrase in own:
            forms = _FORMS.get(type(phrase.type), {})
            bits = getattr(phrase.type, "bits", 0)
            for form, cost in forms.items():
                if (
                    phrase.cost == 1
                    or "int" in form
                    or "nan" in form
                    or "signed" in form
                ):
                    sized = form.replace("{bits}", str(bits)).replace(
                        "{top}", str(bits - 1)
                    )
                    derived.append(self._apply(sized, cost, phrase))
        if self._is_generic:
            numbers += (p for p in derived if p and p.text.startswith("unsigned"))
        elif len({number.type for number in numbers}) > 1 or self.written:
            numbers += filter(None, [self._apply("int64({})", 0.3, n) for n in numbers])
        # A helper of a record, such as where a field ends, is as good as one of its fields.
        records = tuple(f"({p.text})" for p in whole if isinstance(p.type, RecordType))
        numbers += (p for p in called if p.type is INT64 and p.text.endswith(records))
        numbers = _distinct(numbers)[:_MOST_PAIRED]
        for forms, pairs in (_SYMMETRIC, combinations), (_ORDERED, permutations):
            for (form, cost), pair in product(forms.items(), pairs(numbers, 2)):
                derived.append(self._apply(form, cost, *pair))
        # A helper that gives a record only unpacks its argument.
        unpacked = [p for p in called if isinstance(p.type, RecordType)]
        found = _distinct([*own, *derived, *unpacked, *self._fields(unpacked, 0.1)])
        # One helper's answer would suit another only by accident.
        return _distinct([*found, *called, *self._calls(found, True)])

    def _fields(self, records: list[Phrase], cost: float) -> Iterator[Phrase | None]:
        for phrase in records:
            for field in getattr(phrase.type, "fields", ()):
                yield self._apply(f"{{}}.{field}", cost, phrase)

    def _calls(self, phrases: list[Phrase], tests: bool) -> Iterator[Phrase | None]:
        """Call the helpers that give a bool, or else the others."""
        for helper, cost in self.helpers.items():
            if (helper.result.type is BOOL) != tests:
                continue
            params = helper.params[: len(helper.params) - helper.widths]
            if len(params) > (3 if tests else 1):
                continue
            choices = [
                [
                    p
                    for p in phrases
                    if _suits(p, param.type)
                    and p.cost
                    <= (1.7 if len(params) > 1 and isinstance(p.type, IntType) else 3)
                ]
                for param in params
            ]
            if len(params) > 1 and isinstance(last := params[-1].type, IntType):
                choices[-1] += (
                    Phrase(
                        _spelled(n), last, 0.98, (vector([n] * self._rows, last.bits),)
                    )
                    for n in _ARGUMENTS
                    if last.bits and n <= last.max
                )
            form = f"{helper.name}({', '.join(['{}'] * len(params))})"
            for args in islice(product(*choices), _MOST_CALLS):
                computed = any(arg.cost > 1.5 for arg in args)
                yield self._apply(form, cost + computed, *args)

    def _apply(self, form: str, cost: float, *args: Phrase) -> Phrase | None:
        """Return None if it is ill-typed, or reads more than the examples hold."""
        encoded = self._form(form, tuple(arg.type for arg in args))
        if not encoded:
            return None
        given = (value for arg in args for value in arg.values)
        columns = self._columns | dict(zip(encoded.holes, given, strict=True))
        if not encoded.terms.variables.keys() <= columns.keys():
            return None
        safe, *found = encoded.terms.on(columns, self._rows)
        bare = form.endswith("({})") or ", " in form
        texts = (a.text if bare or _is_tight(a.text) else f"({a.text})" for a in args)
        return Phrase(
            form.format(*texts) if args else form,
            encoded.type,
            cost + sum(arg.cost for arg in args),
            tuple(found),
            _all_safe(None if safe.all() else safe, *(arg.safe for arg in args)),
        )

    def _encode(self, form: str, of: tuple[ExprType, ...]) -> _Form | None:
        claim = self.examples.claim
        holes = {f"_hole{i}": each for i, each in enumerate(of)}
        checker = Checker(self.scope, self.examples.payloads | holes, IN_RULE)
        try:
            expr = checker.concrete(_parsed(form.format(*holes) if of else form))
        except (Mistake, AlreadyReported):
            return None
        terms = {
            name: values.arbitrary(claim.case, self._concrete(t))
            for name, t in holes.items()
        }
        found = evaluate(claim.case, expr, claim.bindings | terms)
        parts = scalars(found.value)
        if not all(z3.is_bv(part) or z3.is_bool(part) for part in parts):
            return None
        encoded = Terms(negate(found.panicked), *parts)
        if self.examples.terms.program and not encoded.program:
            return None  # there are too many examples to take one by one
        ids = [each.get_id() for each in scalars(tuple(terms.values()))]
        return _Form(expr.type, ids, encoded)

    def _concrete(self, of: ExprType) -> ExprType:
        """The type at the widths of the examples."""
        claim = self.examples.claim
        widths = {each.width for each in generics_in(of)}
        return type_at(
            of,
            {
                w: evaluate(claim.case, w, claim.bindings).value.as_long()
                for w in widths
            },
        )

    def _against_constants(self, phrase: Phrase, numbers: Vector, right: int) -> Tests:
        of = self._concrete(phrase.type)
        assert isinstance(of, IntType)
        low, high = int(numbers[:right].min()), int(numbers[:right].max())
        found = (
            {low: 1.5, high + 1: 1.5} | dict.fromkeys(self.constants, 1.0) | {0: 0.8}
        )
        bounds = {
            k: cost
            for k, cost in found.items()
            if of.min <= k <= of.max
            and low - 1 <= k <= high + 1
            and (cost < 1.5 or (_is_round(k) and not self._is_generic))
        }
        column = np.array(list(bounds), numbers.dtype).reshape(-1, 1)
        same, less = numbers == column, numbers < column
        texts = [f"{phrase.text} {r} {_spelled(k)}" for r in _RELATIONS for k in bounds]
        costs = [
            phrase.cost + c + more
            for more in _RELATIONS.values()
            for c in bounds.values()
        ]
        return Tests(texts, costs, np.concatenate(_related(same, less)), phrase.safe)


_RELATIONS = {"==": 0.4, "!=": 0.45, "<": 0.5, ">=": 0.52, ">": 0.55, "<=": 0.6}


def _related(same: Vector, less: Vector) -> list[Vector]:
    at_most = same | less
    return [same, ~same, less, ~less, ~at_most, at_most]


def _against(a: Phrase, b: Phrase, x: Vector, y: Vector) -> Tests:
    texts = [f"{a.text} {relation} {b.text}" for relation in _RELATIONS]
    costs = [a.cost + b.cost + more for more in _RELATIONS.values()]
    return Tests(
        texts, costs, np.array(_related(x == y, x < y)), _all_safe(a.safe, b.safe)
    )


def _numbers(of: ExprType, bits: Vector) -> Vector:
    """Read bits as a type does."""
    assert isinstance(of, IntType)
    if not of.signed:
        return bits
    if of.bits == 8 * bits.itemsize and not bits.dtype.hasobject:
        return bits.view(f"i{bits.itemsize}")
    raised: Vector = (bits ^ -of.min).astype(object if of.bits > 64 else np.int64)
    return raised + of.min


def _all_safe(*each: Vector | None) -> Vector | None:
    known = [safe for safe in each if safe is not None]
    return np.logical_and.reduce(known) if known else None


def _suits(phrase: Phrase, wanted: ExprType) -> bool:
    is_generic = isinstance(wanted, IntType) and not wanted.bits
    return types.assignable(phrase.type, wanted) or (
        is_generic and isinstance(phrase.type, IntType)
    )


def _distinct(phrases: Iterable[Phrase | None]) -> list[Phrase]:
    found: dict[Any, Phrase] = {}
    for phrase in sorted(filter(None, phrases), key=lambda each: each.cost):
        found.setdefault((phrase.type, *(v.tobytes() for v in phrase.values)), phrase)
    return list(found.values())


def _is_round(n: int) -> bool:
    return abs(n) <= 65 or abs(n).bit_count() == 1


def _spelled(n: int) -> str:
    return str(n) if abs(n) <= 128 else hex(n)


@cache
def _parsed(expression: str) -> tree.Expr:
    constant = parse_text(f"const _ = {expression}")
    assert isinstance(constant, tree.Constant)
    return constant.body


def _is_tight(text: str) -> bool:
    """Whether it needs no parentheses as an operand."""
    return isinstance(_parsed(text), tree.Name | tree.Select | tree.Call | tree.Number)
