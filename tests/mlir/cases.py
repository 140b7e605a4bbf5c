"""Each `arith` op at each of its types and attributes, and the inputs to try on it."""

import random
from itertools import permutations, product
from typing import NamedTuple

from dslc.ssa.poison import POISON

INTEGERS = ("i1", "i7", "i8", "i32", "i64")
FRACTION_BITS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}
FLOATS = tuple(FRACTION_BITS)

WRAPPING = ("addi", "subi", "muli", "shli")
SIGNED_DIVISIONS = ("divsi", "remsi", "floordivsi", "ceildivsi")
DIVISIONS = (*SIGNED_DIVISIONS, "divui", "remui", "ceildivui")
SHIFTS = ("shli", "shrsi", "shrui")
PLAIN = ("andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui")
FLOAT_BINARY = (
    "addf",
    "subf",
    "mulf",
    "divf",
    "minimumf",
    "maximumf",
    "minnumf",
    "maxnumf",
)
PREDICATES = ("eq", "ne", *(s + r for s in "su" for r in ("lt", "le", "gt", "ge")))
_RELATIONS = ("eq", "gt", "ge", "lt", "le", "ne")
FLOAT_PREDICATES = (
    "false",
    "true",
    "ord",
    "uno",
    *(s + r for s in "ou" for r in _RELATIONS),
)
FAST_MATH = (("nnan",), ("ninf",), ("nsz",), ("reassoc", "arcp", "contract", "afn"))
RANDOM_ROWS = 24


class Case(NamedTuple):
    op: str
    operands: tuple[str, ...]
    results: tuple[str, ...]
    flags: tuple[str, ...] = ()
    predicate: str = ""
    constant: int = 0  # its bits


def width(of):
    return 64 if of == "index" else int(of.lstrip("ibf"))


def infinity(of):
    return (1 << width(of) - 1) - (1 << FRACTION_BITS[of])


def magnitude(bits, of):
    return bits % (1 << width(of) - 1)


def is_nan(bits, of):
    return of in FLOATS and magnitude(bits, of) > infinity(of)


def cases():
    for of in (*INTEGERS, "index"):
        pair = of, of
        for op in dict.fromkeys((*WRAPPING, *DIVISIONS, *SHIFTS, *PLAIN)):
            yield Case(op, pair, (of,))
        if of == "index":
            continue
        for op, flags in product(WRAPPING, [("nsw",), ("nuw",), ("nsw", "nuw")]):
            yield Case(op, pair, (of,), flags)
        yield from (Case("cmpi", pair, ("i1",), predicate=p) for p in PREDICATES)
        yield Case("addui_extended", pair, (of, "i1"))
        yield Case("mului_extended", pair, pair)
        yield Case("mulsi_extended", pair, pair)
        yield Case("index_cast", (of,), ("index",))
        yield Case("index_cast", ("index",), (of,))
    for of in FLOATS:
        for flags in ((), *FAST_MATH):
            yield from (Case(op, (of, of), (of,), flags) for op in FLOAT_BINARY)
            yield Case("negf", (of,), (of,), flags)
            for predicate in ("olt", "une") if flags else FLOAT_PREDICATES:
                yield Case("cmpf", (of, of), ("i1",), flags, predicate)
    for of in (*INTEGERS, *FLOATS):
        yield Case("select", ("i1", of, of), (of,))
        yield from (Case("constant", (), (of,), constant=c) for c in boundaries(of))
    for source, to in permutations((*INTEGERS, "i16", *FLOATS), 2):
        yield from (Case(op, (source,), (to,)) for op in _conversions(source, to))


def _conversions(source, to):
    if width(source) == width(to):
        yield "bitcast"
    elif source in FLOATS and to in FLOATS:
        yield "extf" if width(source) < width(to) else "truncf"
    elif source not in FLOATS and to not in FLOATS:
        yield from ("extsi", "extui") if width(source) < width(to) else ("trunci",)
    if (source in FLOATS) != (to in FLOATS):
        yield from ("fptosi", "fptoui") if source in FLOATS else ("sitofp", "uitofp")


def _power_of_two(exponent, of):
    bias = infinity(of) >> FRACTION_BITS[of] + 1
    return min(max(bias + exponent, 0) << FRACTION_BITS[of], infinity(of))


def boundaries(of):
    sign = 1 << width(of) - 1
    if of in FLOATS:
        top, one = infinity(of), _power_of_two(0, of)
        nan = top | 1 << FRACTION_BITS[of] - 1
        return [0, sign, 1, one, sign | one, top - 1, top, sign | top, nan]
    numbers = 0, 1, 2, -1, -2, sign - 1, sign, width(of) - 1, width(of)
    return list(dict.fromkeys(n % (2 * sign) for n in numbers))


def _conversion_edges(source, to):
    """Numbers at the ends of the result's range, and at ties of its rounding."""
    sign = 1 << width(source) - 1
    if source not in FLOATS:
        shifts = range(FRACTION_BITS.get(to, 64) + 1, width(source), 5)
        edges = [
            1 << n | odd << n - FRACTION_BITS[to] - 1 for n in shifts for odd in (1, 3)
        ]
    elif to not in FLOATS:
        edges = [_power_of_two(n, source) for n in (-1, 0, width(to) - 1, width(to))]
    else:
        tie = 1 << max(FRACTION_BITS[source] - FRACTION_BITS[to] - 1, 0)
        bias = infinity(to) >> FRACTION_BITS[to] + 1
        edges = [_power_of_two(0, source) + odd * tie for odd in (1, 3)]
        edges += [_power_of_two(bias + 1, source) - tie]
        edges += [_power_of_two(-bias - FRACTION_BITS[to], source)]
    near = [(edge + step) % (2 * sign) for edge in edges for step in (-1, 0, 1)]
    return near + [n ^ sign if source in FLOATS else -n % (2 * sign) for n in near]


def _random(of, draw):
    """Any bits, or a number of moderate size, which does not simply overflow."""
    bits = draw.getrandbits(width(of))
    if draw.random() < 0.3:
        return bits
    if of in FLOATS:
        return bits & ~infinity(of) | _power_of_two(draw.randint(-3, 9), of)
    return (bits >> draw.randrange(width(of))) * draw.choice((1, -1)) % (1 << width(of))


def inputs(case):
    """Rows of bit patterns and poison."""
    draw = random.Random(repr(case))
    types = case.operands
    rows = list(product(*map(boundaries, types)))
    for _ in range(RANDOM_ROWS):
        row = [_random(of, draw) for of in types]
        if case.op in SHIFTS:
            row[1] = draw.randrange(width(types[1]))
        rows.append(tuple(row))
    if len(types) == 1:
        rows += ((edge,) for edge in _conversion_edges(types[0], case.results[0]))
    if not case.flags:
        every = product(*([POISON, 0, 1, (1 << width(of)) - 1] for of in types))
        rows += (row for row in every if POISON in row)
    return list(dict.fromkeys(rows))
