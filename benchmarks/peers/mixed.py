"""A second workload: ops of one to three operands, deep patterns, and helper calls.

Graphs are as in workload.py. The left sides of the rules are data, from which graphs are
drawn, results are checked and tinygrad's patterns are made. mixed.rules has the whole rules.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from benchmarks.peers import workload
from benchmarks.peers.workload import COMMUTATIVE, FOLD, PARAMETERS, Graph, Node, wrap

# An op and its operands, a literal, or a name: `c` and `d` are constants, and `p` a bool.
Pattern: TypeAlias = "tuple[Any, ...] | int | str"
CONSTANTS = ("c", "d")
MEANINGS: workload.Meanings = FOLD | {
    "neg": lambda x: wrap(-x),
    "com": lambda x: ~x,
    "shl": lambda x, n: wrap(x << n),
    "less": lambda x, y: x < y,
    "select": lambda x, y, p: x if p else y,
}


def is_power_of_two(c: int) -> bool:
    return c > 0 and c & c - 1 == 0


def is_count(n: int) -> bool:
    return 0 <= n < 64


def is_32_bit(n: int) -> bool:
    return -(1 << 31) <= n < 1 << 31


def keeps_all_from(mask: int, n: int) -> bool:
    return mask | (1 << n) - 1 == -1


LEFT_SIDES: dict[str, Pattern] = {
    "double negation": ("neg", ("neg", "x")),
    "double complement": ("com", ("com", "x")),
    "negated difference": ("neg", ("sub", "x", "y")),
    "de Morgan": ("com", ("and", ("com", "x"), ("com", "y"))),
    "two's complement": ("add", ("com", "x"), 1),
    "negative term": ("add", "x", ("neg", "y")),
    "common factor": ("add", ("mul", "x", "c"), ("mul", "x", "d")),
    "minus negative": ("sub", "x", ("neg", "y")),
    "cancellation": ("sub", ("add", "x", "y"), "y"),
    "power of two": ("mul", "x", "c"),
    "two shifts": ("shl", ("shl", "x", "c"), "d"),
    "needless mask": ("and", ("shl", "x", "c"), "d"),
    "both halves": ("or", ("and", "x", "y"), ("and", "x", ("com", "y"))),
    "masked merge": ("xor", ("and", ("xor", "x", "y"), "z"), "x"),
    "mirrored": ("less", ("com", "x"), ("com", "y")),
    "same arms": ("select", "x", "x", "p"),
    "same test": ("select", ("select", "x", "y", "p"), "z", "p"),
    "negated arms": ("select", ("neg", "x"), ("neg", "y"), "p"),
    "implied test": (
        "select", ("select", "y", "z", ("less", "x", "d")), "w", ("less", "x", "c"),
    ),
}  # fmt: skip
CONDITIONS: dict[str, Callable[..., bool]] = {
    "common factor": lambda c, d: is_32_bit(wrap(c + d)),
    "power of two": is_power_of_two,
    "two shifts": lambda c, d: is_count(c + d),
    "needless mask": lambda c, d: keeps_all_from(d, c),
    "implied test": lambda c, d: c <= d,
}
_PLAIN: list[Pattern] = [
    *[(op, "x", "y") for op in FOLD],
    ("neg", "x"), ("com", "x"), ("shl", "x", "c"), ("select", "x", "y", "p"),
]  # fmt: skip


def generate(n: int, seed: int = 0, redex: float = 0.4) -> Graph:
    """About n nodes. `redex` is the chance that a step plants a rule's left side."""
    rng = random.Random(seed)
    index: dict[Node, int] = {}
    pool: list[int] = []
    fresh: list[int] = []  # those of the pool that have no user yet

    def node(op: str, *args: int, payload: int = 0) -> int:
        return index.setdefault(Node(op, args, payload), len(index))

    def operand() -> int:
        if fresh and rng.random() < 0.6:
            return fresh.pop(rng.randrange(max(0, len(fresh) - 8), len(fresh)))
        if pool and rng.random() < 0.6:
            return rng.choice(pool[-64:])
        return node("arg", payload=rng.randrange(PARAMETERS))

    def leaf(name: str, is_count: bool) -> int:
        if name == "p":
            return node("less", operand(), operand())
        if name not in CONSTANTS:
            return operand()
        bit = rng.randrange(1, 40)
        others = 1 << bit, -1 << bit, rng.getrandbits(20) + 2
        return node("const", payload=bit if is_count else rng.choice(others))

    def plant(pattern: Pattern, bound: dict[str, int], is_count: bool = False) -> int:
        if isinstance(pattern, int):
            return node("const", payload=pattern)
        if isinstance(pattern, str):
            if pattern not in bound:
                bound[pattern] = leaf(pattern, is_count)
            return bound[pattern]
        op, *parts = pattern
        args = [plant(p, bound, op == "shl" and at == 1) for at, p in enumerate(parts)]
        if op in COMMUTATIVE:
            rng.shuffle(args)
        return node(op, *args)

    while len(index) < n - 1:
        shapes = list(LEFT_SIDES.values()) if rng.random() < redex else _PLAIN
        shape = rng.choice(shapes)
        if isinstance(shape, tuple) and shape[0] == "less":
            shape = ("select", "z", "w", shape)
        pool.append(value := plant(shape, {}))
        fresh.append(value)
    used = {arg for each in index for arg in each.args}
    return [*index, Node("ret", tuple(i for i in range(len(index)) if i not in used))]


def redexes(graph: Graph) -> int:
    """How many nodes some rule matches; 0 means the graph is at the fixpoint."""

    def match(
        pattern: Pattern, at: int, bound: dict[str, int]
    ) -> Iterator[dict[str, int]]:
        op, args, payload = graph[at]
        if isinstance(pattern, int):
            yield from [bound] if (op, payload) == ("const", pattern) else []
        elif isinstance(pattern, str):
            if (op == "const" or pattern not in CONSTANTS) and bound.get(
                pattern, at
            ) == at:
                yield bound | {pattern: at}
        elif op == pattern[0]:
            for order in (args, args[::-1])[: 1 + (op in COMMUTATIVE)]:
                ways = [bound]
                for part, arg in zip(pattern[1:], order, strict=True):
                    ways = [more for way in ways for more in match(part, arg, way)]
                yield from ways

    def holds(rule: str, bound: dict[str, int]) -> bool:
        numbers = [graph[bound[name]].payload for name in CONSTANTS if name in bound]
        return rule not in CONDITIONS or CONDITIONS[rule](*numbers)

    return sum(
        any(
            holds(rule, way)
            for rule, left in LEFT_SIDES.items()
            for way in match(left, at, {})
        )
        for at in range(len(graph) - 1)
    )


def check(before: Graph, after: Graph) -> None:
    workload.check(before, after, MEANINGS, redexes)
