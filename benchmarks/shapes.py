"""Generic functions that grow in one direction each, as text of about `n` values."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator

_START = """\
f func(int64, int64) (int64)
b1:
v1 = InitMem <mem>
v2 = Arg <int64> [0] {x}
v3 = Arg <int64> [1] {y}
v4 = Less64 <bool> v2 v3"""
_FIRST = 10  # the first free number


def _return(value: int, memory: int = 1) -> str:
    return f"v5 = MakeResult <int64,mem> v{value} v{memory}\nRet v5"


def _values(n: int) -> Iterator[str]:
    """One block of mixed arithmetic, loads and stores."""
    rng = random.Random(0)
    memory, last = 1, 2
    for v in range(_FIRST, _FIRST + n, 5):
        op = rng.choice(("Add64", "Sub64", "Mul64", "Xor64", "And64", "Or64"))
        yield f"v{v} = Const64 <int64> [{rng.randrange(-99, 99)}]"
        yield f"v{v + 1} = Load <int64> v3 v{memory}"
        yield f"v{v + 2} = {op} <int64> v{v + 1} v{v}"
        yield f"v{v + 3} = Xor64 <int64> v{v + 2} v{last}"
        yield f"v{v + 4} = Store <mem> {{int64}} v2 v{v + 3} v{memory}"
        memory, last = v + 4, v + 3
    yield _return(last, memory)


def _blocks(n: int) -> Iterator[str]:
    """A ladder of checks, which all branch to one panic."""
    last, rungs = 2, range(_FIRST, _FIRST + n, 4)
    yield f"Plain -> b{_FIRST}"
    source = 1
    for v in rungs:
        yield f"b{v}: <- b{source}"
        yield f"v{v} = Mul64 <int64> v{last} v3"
        yield f"v{v + 1} = Xor64 <int64> v{v} v2"
        yield f"v{v + 2} = Com64 <int64> v{v + 1}"
        yield f"v{v + 3} = Neq64 <bool> v{v + 2} v{last}"
        yield f"If v{v + 3} -> b{v + 4} b2"
        source, last = v, v + 2
    yield f"b{source + 4}: <- b{source}\n{_return(last)}"
    yield f"b2: <- {' '.join(f'b{v}' for v in rungs)}\nExit v1"


def _phi_chain(n: int) -> Iterator[str]:
    """Phis of one loop, each of which is trivial only once the next is gone."""
    end = _FIRST + n
    yield "Plain -> b2\nb2: <- b1 b2"
    for v in range(_FIRST, end):
        yield f"v{v} = Phi <int64> v2 v{v + 1}"
    yield f"v{end} = Phi <int64> v2 v2"
    yield f"If v4 -> b2 b3\nb3: <- b2\n{_return(_FIRST)}"


def _operand_chain(n: int) -> Iterator[str]:
    """Each value uses the one before, and all die together at the end."""
    end = _FIRST + n
    yield f"v{_FIRST} = Sub64 <int64> v2 v3"
    for v in range(_FIRST, end):
        yield f"v{v + 1} = {('Mul64', 'Xor64')[v % 2]} <int64> v{v} v{2 + v % 2}"
    yield f"v6 = Sub64 <int64> v{end} v{end}\n{_return(6)}"


SHAPES: dict[str, Callable[[int], Iterator[str]]] = {
    "values": _values,
    "blocks": _blocks,
    "phi chain": _phi_chain,
    "operand chain": _operand_chain,
}


def text_of(shape: str, n: int) -> str:
    return "\n".join([_START, *SHAPES[shape](n), ""])
