"""Functions for the rules that look beyond their operands, which the solver cannot make.

If a new rule of that sort fires nowhere, add a function here.
"""

from itertools import product

import dslc
from tests.rules import sketch
from tests.rules.test_generic_guards import CASES

COUNTDOWN = """
countdown func(int64) (bool)
  b1:
    v1 = Arg <int64> [0]
    v2 = Const64 <int64> [-1]
    v3 = Const64 <int64> [0]
    v4 = Add64 <int64> v1 v2
    Plain -> b2
  b2: <- b1 b3
    v5 = Phi <int64> v4 v8
    v6 = Leq64 <bool> v3 v5
    If v6 -> b3 b4
  b3: <- b2
    v7 = {compare} <bool> v5 v1
    v8 = Add64 <int64> v5 v2
    If v7 -> b2 b4
  b4: <- b2 b3
    v9 = MakeResult <bool> v6
    Ret v9
"""

DIVISION = """
division func(int{bits}) (int{bits})
  b1:
    v1 = Arg <int{bits}> [0]
    v2 = Const{bits} <int{bits}> [{mask}]
    v3 = And{bits} <int{bits}> v1 v2
    v4 = Const{bits} <int{bits}> [{divisor}]
    v5 = {op} <int{bits}> v3 v4
    v6 = MakeResult <int{bits}> v5
    Ret v6
"""

SHARED_AND_TESTED = """
tested func(int64, int64) (int64)
  b1:
    v1 = Arg <int64> [0]
    v2 = Arg <int64> [1]
    v3 = {value}
    v4 = CMPconst <flags> [0] v3
    EQ v4 -> b2 b3
  b2: <- b1
    v5 = MakeResult <int64> v2
    Ret v5
  b3: <- b1
    v6 = MakeResult <int64> v3
    Ret v6
"""
RECORDED = [
    *(
        f"{op} <int64> v1 v2"
        for op in ("ADD", "SUB", "AND", "ANDN", "OR", "NOR", "XOR", "MULHDU")
    ),
    *(f"{op} <int64> v1" for op in ("NEG", "CNTLZD")),
    "ADDconst <int64> [5] v1",
    "RotateMask <int64> [0] {0xf0} v1",
    "RotateMask <int64> [3] {0xffffff} v1",
    "RotateMask <int64> [3] {0xffffff0000000000} v1",
]


def behind_stores(count):
    """A load of what was stored before `count` stores to other addresses."""
    memory = "(Store p x m)"
    for number in range(1, count + 1):
        memory = f"(Store (Add64 p {8 * number}) y {memory})"
    return f"(Load p {memory})"


def two_copies(bits, upwards):
    """Adjacent pieces of memory, copied one by one."""
    places = [("p", "r"), (f"(Add64 p {bits // 8})", f"(Add64 r {bits // 8})")]
    memory = "m"
    for to, source in places if upwards else places[::-1]:
        memory = f"(Store:int{bits} {to} (Load:int{bits} {source} m) {memory})"
    return memory


def divisions():
    """The solver is slow to find a divisor for each kind of multiplier, if it does."""
    for bits in 8, 16, 32, 64:
        for divisor in 3, 5, 7, 8, 14, 15, 100, -3, -8, -(1 << bits - 1):
            for op in f"Div{bits}", f"Div{bits}u", f"Mod{bits}", f"Mod{bits}u":
                yield DIVISION.format(op=op, bits=bits, divisor=divisor, mask=-1)
    yield DIVISION.format(op="Div64u", bits=64, divisor=7, mask=0xFFFF)


def generic():
    yield from map(sketch.generic().parse, divisions())
    for bits, sign, test, divisor in product(
        (8, 16, 32, 64), ("", "u"), ("Eq", "Neq"), (6, 8)
    ):
        yield sketch.build(f"({test}{bits} (Mod{bits}{sign} x {divisor}) 0)")
    for text, given, _ in CASES:
        yield sketch.build(text, given)
    for test in "c", "!c":
        yield sketch.build("x", [test, test])
    for compare in "Less64U", "Leq64U":
        yield sketch.generic().parse(COUNTDOWN.format(compare=compare))
    for count in range(5):
        yield sketch.build(behind_stores(count))
    for bits in 8, 16, 32:
        for upwards in True, False:
            yield sketch.build(two_copies(bits, upwards))


def ppc64():
    for value in RECORDED:
        yield dslc.load_target("PPC64").parse(SHARED_AND_TESTED.format(value=value))


def functions(target):
    return {"generic": generic, "PPC64": ppc64}.get(target, tuple)()
