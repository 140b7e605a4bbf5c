"""The encoding and the interpreter give every expression the same value."""

from itertools import islice

import pytest

from dslc.project.analysis import bundled
from dslc.prove.case import Case
from dslc.prove.concrete import Concrete
from dslc.prove.evaluation import any_value, evaluate
from dslc.prove.policy import Policy
from dslc.prove.replay import replay
from dslc.prove.sampling import samples
from dslc.prove.shrinking import like_the_interpreter
from dslc.prove.solver import model_of as assignment
from dslc.prove.solver import value_in
from tests.support import model_of

INTEGERS = "int8 uint8 int32 uint32 int64 uint64 int128 uint128"
OPERATORS = "+ - * / % & | ^ &^ << >>"
COMPARISONS = "< <= > >= == !="


def expressions():
    for t in INTEGERS.split():
        params = f"x {t}, y {t}"
        yield from ((params, t, f"x {op} y") for op in OPERATORS.split())
        yield from ((params, "bool", f"x {op} y") for op in COMPARISONS.split())
        for body in "-x", "^x", "min(x, y)", "max(x, y)", "bswap(x)", "bitrev(x)":
            yield params, t, body
        yield from ((params, "int64", f"{f}(x)") for f in ("clz", "ctz", "popcount"))
        for count in "int8", "uint64":
            for body in "x << n", "x >> n", "rotl(x, n)":
                yield f"x {t}, n {count}", t, body
        for other in "int16", "uint64", "bigint", "float32", "float64":
            yield params, other, f"{other}(x)"
    big = "bigint(x)", "bigint(y)"
    for op in OPERATORS.split()[:-2]:
        yield "x int64, y uint8", "bigint", f" {op} ".join(big)
    yield "x int64, y uint8", "bigint", "(-bigint(x) << (y&127)) >> (y>>2)"
    yield "x int64, y uint8", "bigint", "if x < 0 then min(bigint(x), -7) else ^bigint(y)"
    for t in "float32", "float64":
        params = f"x {t}, y {t}, z {t}"
        yield from ((params, t, f"-x {op} y") for op in "+-*/")
        yield from ((params, "bool", f"x {op} y") for op in COMPARISONS.split())
        for f in ("sqrt", "floor", "ceil", "trunc", "round", "roundeven", "abs"):
            yield params, t, f"{f}(x)"
        yield params, t, "fma(-x, y, z)"
        yield params, "bool", "isnan(x)"
        for other in "int8", "int32", "uint32", "int64", "uint64":
            yield params, other, f"{other}(x)"
        yield params, "uint32", "floatbits(float32(x))"
        yield params, "uint64", "floatbits(-float64(x))"
    for first in "uint8", "int32", "uint64":
        for second in "uint16", "uint64":
            stored = "store(store(m, uint64(p&15), x), 9, old)"
            body = f"(load({second}, after, uint64(q&15)), after)"
            body = f"let after = if p < 0 then {stored} else m in {body}"
            body = f"let old = load({second}, m, 7) in {body}"
            yield f"m mem, p int8, q int8, x {first}", f"({second}, mem)", body


def check_on_samples(target, expr, types, tries):
    case = Case(target, Policy())
    bindings = {name: any_value(case, of, name) for name, of in types.items()}
    evaluate(case, expr, bindings)
    usual = [(wish.arg(1), wish.arg(0)) for wish in like_the_interpreter(case)]
    usual = [pair if pair[0].decl().name()[0] in "Nu" else pair[::-1] for pair in usual]
    for sample in islice(samples(case), tries):
        drawn = [(variable, value_in(sample, variable)) for variable in case.inputs]
        for option, term in case.options.items():
            drawn.append(
                (term, term.sort().cast(target.scope.options[option].default.value))
            )
        model = assignment(drawn + usual)
        assert replay(Concrete(case, model)) is None, model


def test_every_operator_and_built_in():
    listed = list(expressions())
    text = "\n".join(
        f"func f{i}({p}) {t} = {body}" for i, (p, t, body) in enumerate(listed)
    )
    target = model_of(text)
    for i, described in enumerate(listed):
        (helper,) = target.scope.helpers[f"f{i}"]
        print(described)
        check_on_samples(
            target, helper.body, {p.name: p.type for p in helper.params}, 15
        )


@pytest.mark.parametrize("name", ["generic", "ARM64", "PPC64"])
def test_every_bundled_meaning(name):
    target = bundled(name, passes=False)
    for op in (*target.scope.ops.values(), *target.scope.blocks.values()):
        instance = op.instances[0]
        if op.target == name and instance.meaning:
            payloads = filter(None, (op.auxint, op.aux))
            types = {each.name: each.type for each in (*payloads, *instance.operands)}
            print(op)
            check_on_samples(target, instance.meaning, types, 3)
