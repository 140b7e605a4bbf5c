"""The payloads that a cheaper form may have, as expressions over a fragment's own."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, islice, permutations, product
from typing import Any, NamedTuple

from dslc.model import types
from dslc.model.types import EnumType, ExprType, IntType, RecordType
from dslc.tools.suggest.fragments import Fragment
from dslc.tools.suggest.instructions import spelled

_NAMES = "c", "d", "e", "k", "n", "m", "i", "j", "p", "q", "r", "s"
_MOST_SPELLINGS, _MOST_RECORDS = 6, 400

# The first few of each are tried in forms of several ops, and all in those of one.
_UNARY: dict[str, Callable[[int], int]] = {
    "-{a}": lambda a: -a,
    "^{a}": lambda a: ~a,
    "{a}-1": lambda a: a - 1,
    "{a}+1": lambda a: a + 1,
    "{T}(ctz({a}))": lambda a: (a & -a).bit_length() - 1,
    "64-{a}": lambda a: 64 - a,
    "32-{a}": lambda a: 32 - a,
    "{a}&63": lambda a: a & 63,
    "{a}&31": lambda a: a & 31,
    "{T}(popcount({a}))": lambda a: (a % (1 << 64)).bit_count(),
    "{T}(1)<<uint64({a})": lambda a: 1 << a % 128,
    "{T}(1)<<uint64({a})-1": lambda a: (1 << a % 128) - 1,
}
_BINARY: dict[str, Callable[[int, int], int]] = {
    "{a}+{b}": lambda a, b: a + b,
    "{a}-{b}": lambda a, b: a - b,
    "{a}&{b}": lambda a, b: a & b,
    "{a}|{b}": lambda a, b: a | b,
    "{a}^{b}": lambda a, b: a ^ b,
    "{a}*{b}": lambda a, b: a * b,
    "{a}<<uint64({b})": lambda a, b: a << b % 128,
    "{a}>>uint64({b})": lambda a, b: a >> b % 128,
    "{a}&^{b}": lambda a, b: a & ~b,
}
_FIRST_UNARY, _FIRST_BINARY = 2, 6


class Constant(NamedTuple):
    value: Any
    # Over the names of the fragment's payloads, the best first.
    spellings: tuple[str, ...]


class Named(NamedTuple):
    name: str
    type: ExprType
    value: Any


def payload_names(fragment: Fragment) -> list[list[Named]]:
    """Name each part's payloads. Equal ones of one type are told apart all the same."""
    names = iter(_NAMES)
    return [
        [
            Named(next(names), p.type, v)
            for p, v in zip(part.instruction.payloads, own, strict=True)
        ]
        for part, own in zip(fragment.shape, fragment.payloads, strict=True)
    ]


def _at_any_width(text: str) -> str:
    """Write an expression with no type of a fixed width."""
    text = re.sub(r"int\d+\((1|(?:ctz|popcount)\(.*\))\)", r"\1", text)
    return re.sub(r"int\d+\(", "resize(", text.replace("uint64(", "unsigned("))


class Constants:
    def __init__(
        self,
        fragment: Fragment,
        literals: Iterable[int],
        ops: Iterable[str],
        many: bool,
    ) -> None:
        self.named = [each for part in payload_names(fragment) for each in part]
        for name, of, value in self.named:  # which grows meanwhile
            if isinstance(of, RecordType):
                fields = zip(of.fields.items(), value, strict=True)
                self.named += (Named(f"{name}.{f}", t, v) for (f, t), v in fields)
        self.literals, self.ops, self.many = list(literals), list(ops), many
        self.is_generic = any(part.instruction.op.is_generic for part in fragment.shape)
        self._known: dict[ExprType, list[Constant]] = {}

    def of(self, wanted: ExprType) -> list[Constant]:
        if wanted not in self._known:
            found: dict[Any, list[str]] = {}
            own = (
                (getattr(n.value, "name", n.value), n.name)
                for n in self.named
                if n.type is wanted
            )
            for value, text in (*own, *self._derived(wanted)):
                found.setdefault(value, []).append(text)
            self._known[wanted] = [
                Constant(value, tuple(dict.fromkeys(texts))[:_MOST_SPELLINGS])
                for value, texts in found.items()
            ]
        return self._known[wanted]

    def _derived(self, of: ExprType) -> Iterator[tuple[Any, str]]:
        if isinstance(of, IntType):
            for value, text in self._integers(of):
                wrapped = (value - of.min) % (1 << of.bits) + of.min
                text = _at_any_width(text) if self.is_generic else text
                yield wrapped, text or spelled(of, wrapped)
        elif isinstance(of, RecordType):
            # A record's numbers are places and sizes, and so small.
            fields = (
                [
                    c
                    for c in self.of(t)
                    if not isinstance(t, IntType) or 0 <= c.value <= 64
                ]
                for t in of.fields.values()
            )
            for each in islice(product(*fields), _MOST_RECORDS):
                for texts in islice(product(*(c.spellings for c in each)), 4):
                    yield tuple(
                        c.value for c in each
                    ), f"{of.name}{{{', '.join(texts)}}}"
        elif of is types.BOOL:
            yield from self._comparisons()
            yield from ((False, "false"), (True, "true"))
        else:
            yield from (
                (name, name)
                for name in (of.members if isinstance(of, EnumType) else self.ops)
            )

    def _comparisons(self) -> Iterator[tuple[bool, str]]:
        for (a, of, x), (b, other, y) in combinations(self.named, 2):
            if of is other and isinstance(of, IntType):
                u, size = f"uint{of.bits}", 1 << of.bits
                yield from ((x == y, f"{a} == {b}"), (x != y, f"{a} != {b}"))
                yield from ((x < y, f"{a} < {b}"), (x <= y, f"{a} <= {b}"))
                yield x % size < y % size, f"{u}({a}) < {u}({b})"
                yield x % size <= y % size, f"{u}({a}) <= {u}({b})"

    def _integers(self, of: IntType) -> Iterator[tuple[int, str]]:
        """An empty text stands for a literal."""
        own = [
            (n.value, n.name if n.type is of else f"{of}({n.name})")
            for n in self.named
            if isinstance(n.type, IntType)
        ]
        yield from own
        yield from ((n, "") for n in (0, 1, -1))
        for form, binary in islice(
            _BINARY.items(), None if self.many else _FIRST_BINARY
        ):
            for (a, first), (b, second) in permutations(own[:4], 2):
                if first < second or form[3] not in "+&|^*" or "&^" in form:
                    yield binary(a, b), form.format(a=first, b=second)
        for form, unary in islice(_UNARY.items(), None if self.many else _FIRST_UNARY):
            yield from ((unary(a), form.format(a=text, T=of)) for a, text in own)
        yield from ((n, "") for n in (*self.literals, *(8, 16, 32, 31, 63) * self.many))
