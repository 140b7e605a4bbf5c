"""Division by constants, through the whole generic pipeline."""

from random import Random

import pytest

from dslc.project.analysis import bundled
from dslc.project.live import LiveTarget
from dslc.ssa import arith
from tests.support import ROOT, model_of


@pytest.fixture(scope="module")
def generic():
    return LiveTarget(bundled("generic")).target()


def divisors(random, bits):
    top = 1 << bits - 1
    chosen = [*range(2, 15), 100, top - 1, top, top + 1, 3 << bits - 4]
    chosen += [random.getrandbits(random.randint(2, bits)) | 2 for _ in range(6)]
    return {sign * c % (1 << bits) for c in chosen for sign in (1, -1)} - {0}


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
@pytest.mark.parametrize("sign", ["", "u"])
def test_no_division_is_left_and_the_results_are_exact(generic, bits, sign):
    random, of = Random(bits), f"{sign}int{bits}"
    wrap = getattr(arith, of)
    for c in map(wrap, sorted(divisors(random, bits))):
        build = generic.builder("f", [of], [of, "bool", "bool"])
        x = build.arg(0)
        divisor, zero = (
            build.value(f"Const{bits}", of, auxint=getattr(arith, f"int{bits}")(n))
            for n in (c, 0)
        )
        quotient = build.value(f"Div{bits}{sign}", of, x, divisor)
        rest, other = (build.value(f"Mod{bits}{sign}", of, x, divisor) for _ in "ab")
        tests = (f"Eq{bits}", rest), (f"Neq{bits}", other)
        build.ret(quotient, *(build.value(op, "bool", r, zero) for op, r in tests))
        function = build.finish()
        generic.optimize(function, ["divisibility", "division", "simplify", "deadcode"])
        assert not [v for v in function.values() if v.op.name[:3] in ("Div", "Mod")]

        top = 1 << bits - 1
        near = [
            0,
            top // c * c,
            -top // c * c,
            2 * top // c * c,
            top,
            random.getrandbits(bits) // c * c,
        ]
        for n in {wrap(base + step) for base in near for step in (-1, 0, 1, c, -c)}:
            wanted = arith.quotient(n, c) % (1 << bits), n % c == 0, n % c != 0
            assert tuple(generic.run(function, [n])) == wanted, (n, c)


# The 64-bit rules, made narrow enough to try in full. An inverse modulo 2^64 is one modulo 2^8.
NARROWED = {
    "64U": "8U", "Eq64": "Eq8", "Mod64": "Mod8", "Const64": "Const8", "Left64": "Left8",
    "Mul64": "Mul8", "Add64": "Add8", "[int64(": "[int8(", "-ctz(c)&63": "int8(-ctz(c)&7)",
    "^uint64(0)": "255", "uint64(c)": "zeroExtend(c)",
    "multiplesEachWay(magnitude(c))": "(127/magnitude(c))",
}  # fmt: skip


@pytest.mark.parametrize(("number", "sign"), [(0, "u"), (1, "")])
def test_a_waived_rule_holds_for_every_input_at_8_bits(number, sign):
    text = (ROOT / "rules/generic/divisibility.rules").read_text(encoding="utf-8")
    rule = [part for part in text.split("\n\n") if "(waive" in part][number]
    for wide, narrow in NARROWED.items():
        rule = rule.replace(wide, narrow)
    target = LiveTarget(model_of("", rule, extends="generic")).target()
    of = f"{sign}int8"
    every = list(map(getattr(arith, of), range(256)))
    for c in (c for c in every if abs(c).bit_count() > 1):
        build = target.builder("f", [of], ["bool"])
        divisor, zero = (
            build.value("Const8", of, auxint=arith.int8(n)) for n in (c, 0)
        )
        rest = build.value(f"Mod8{sign}", of, build.arg(0), divisor)
        build.ret(test := build.value("Eq8", "bool", rest, zero))
        function = build.finish()
        target.optimize(function)
        assert test.op.name == "Leq8U"
        assert [target.run(function, [x]) for x in every] == [
            [x % c == 0] for x in every
        ]
