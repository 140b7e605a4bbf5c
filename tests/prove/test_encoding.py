"""The encoding and the interpreter give every expression the same value."""

from functools import partial
from itertools import islice

import pytest
import z3

from dslc.errors import InvariantError, Panic
from dslc.model import types
from dslc.project.analysis import bundled
from dslc.prove.case import Case
from dslc.prove.evaluation import any_value, evaluate
from dslc.smt.solver import is_true_in, value_in
from dslc.smt.solver import model_of as assignment
from dslc.smt.tactics.sampling import samples
from dslc.verify.counterexample.concrete import Concrete
from dslc.verify.counterexample.minimize import like_the_interpreter
from dslc.verify.counterexample.replay import _same
from tests.support import model_of

MOST_SAMPLES = 1000
INTEGERS = "int1 uint7 int8 uint8 int32 uint32 int64 uint64 int128 uint128"
FLOATS = "float16", "bfloat16", "float32", "float64"
OPERATORS = "+ - * / % & | ^ &^ << >>"
COMPARISONS = "< <= > >= == !="


def expressions():
    for t in INTEGERS.split():
        params = f"x {t}, y {t}"
        yield from ((params, t, f"x {op} y") for op in OPERATORS.split())
        yield from ((params, "bool", f"x {op} y") for op in COMPARISONS.split())
        swap = ["bswap(x)"] * (t not in ("int1", "uint7"))
        for body in "-x", "^x", *swap, "bitrev(x)":
            yield params, t, body
        for f in "min", "max", "floordiv", "floormod":
            yield params, t, f"{f}(x, y)"
        yield from ((params, "int64", f"{f}(x)") for f in ("clz", "ctz", "popcount"))
        for count in "int8", "uint64":
            for body in "x << n", "x >> n", "rotl(x, n)":
                yield f"x {t}, n {count}", t, body
        for other in "int16", "uint64", "bigint", *FLOATS:
            yield params, other, f"{other}(x)"
    big = "bigint(x)", "bigint(y)"
    for op in OPERATORS.split()[:-2]:
        yield "x int64, y uint8", "bigint", f" {op} ".join(big)
    yield "x int64, y uint8", "bigint", "(-bigint(x) << (y&127)) >> (y>>2)"
    yield "x int64, y uint8", "bigint", "if x < 0 then min(bigint(x), -7) else ^bigint(y)"
    for t in FLOATS:
        params = f"x {t}, y {t}, z {t}"
        yield from ((params, t, f"-x {op} y") for op in "+-*/")
        yield from ((params, "bool", f"x {op} y") for op in COMPARISONS.split())
        for f in ("sqrt", "floor", "ceil", "trunc", "round", "roundeven", "abs"):
            yield params, t, f"{f}(x)"
        yield params, t, "fma(-x, y, z)"
        yield params, "bool", "isnan(x)"
        for other in "int8", "int32", "uint32", "int64", "uint64":
            yield params, other, f"{other}(x)"
        yield params, "int1", "int1(x)"
        for other in FLOATS:  # from bits that are often a NaN with a payload
            given = f"bitcast({t}, n | (n&1) * (0x7ff8 << (width({t}(0)) - 16)))"
            yield "n uint64", "uint64", f"bitcast(uint64, -{other}({given}))"
    for first in "uint8", "int32", "uint64":
        for second in "uint16", "uint64":
            stored = "store(store(m, uint64(p&15), x), 9, old)"
            body = f"(load({second}, after, uint64(q&15)), after)"
            body = f"let after = if p < 0 then {stored} else m in {body}"
            body = f"let old = load({second}, m, 7) in {body}"
            yield f"m mem, p int8, q int8, x {first}", f"({second}, mem)", body


def models(case, types_of, bindings):
    """Boundary values, with all that is left open as the interpreter has it."""
    usual = [(wish.arg(1), wish.arg(0)) for wish in like_the_interpreter(case)]
    usual = [pair if pair[0].decl().name()[0] in "Nu" else pair[::-1] for pair in usual]
    for name, of in types_of.items():
        if of is types.SYM:  # the interpreter has an address only for nil
            usual.append((bindings[name], bindings[name].sort().cast(0)))
    for option, term in case.options.items():
        default = case.target.scope.options[option].default.value
        usual.append((term, term.sort().cast(default)))
    fixed = {term.get_id() for term, _ in usual}
    free = [variable for variable in case.inputs if variable.get_id() not in fixed]
    for sample in samples(case):
        yield assignment([(each, value_in(sample, each)) for each in free] + usual)


def check_on_samples(target, expr, types_of, wanted):
    """Compare `wanted` values, and each panic that is met on the way."""
    case = Case(target)
    bindings = {name: any_value(case, of, name) for name, of in types_of.items()}
    found = evaluate(case, expr, bindings)
    stops = z3.Or(found.panicked, z3.Not(found.valid))
    for model in islice(models(case, types_of, bindings), MOST_SAMPLES):
        concrete = Concrete(case, model)
        if any(concrete.number(each.address) >= 1 << 62 for each in found.accesses):
            continue  # no Python object is that long
        given = {n: concrete.value(of, bindings[n]) for n, of in types_of.items()}
        run = partial(concrete.live.evaluate, expr, given, concrete.target.config)
        if is_true_in(model, stops):
            with pytest.raises((Panic, InvariantError, ZeroDivisionError, ValueError)):
                run()
            continue
        predicted = concrete.value(expr.type, found.value)
        assert _same(expr.type, predicted, run()), given
        if not (wanted := wanted - 1):
            return
    pytest.fail(f"{wanted} more values were to be compared")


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
        payloads = list(filter(None, (op.auxint, op.aux)))
        for instance in op.instances if op.target == name else ():
            if instance.meaning:
                named = {n.name: n.type for n in (*payloads, *instance.operands)}
                print(op, named)
                check_on_samples(target, instance.meaning, named, 3)
