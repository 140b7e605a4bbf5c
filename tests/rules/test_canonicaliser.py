"""The canonicaliser for `arith`: how much it removes, and that values stay.

The evaluator here shares nothing with the ops' declared meanings. None stands for poison.
"""

import importlib.util
import operator
import random

import pytest

import dslc
from tests import support

support.need(importlib.util.find_spec("xdsl"), "needs the extra `xdsl`")

from xdsl.context import Context  # noqa: E402
from xdsl.dialects import arith, builtin, func  # noqa: E402
from xdsl.parser import Parser  # noqa: E402

ARITH = dslc.load_target("arith")
NO_FLAGS = arith.IntegerOverflowAttr("none")
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


class UndefinedBehaviour(Exception):
    pass


def quotient(x, y):
    return abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1)


BINARY = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "div": quotient,
    "rem": lambda x, y: x - quotient(x, y) * y,
    "min": min,
    "max": max,
}


def parse(text):
    context = Context()
    for dialect in (arith.Arith, builtin.Builtin, func.Func):
        context.load_dialect(dialect)
    return Parser(context, text).parse_module()


def signed(number, bits):
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def apply(op, operands):
    name = op.name.removeprefix("arith.")
    if name == "constant":
        return op.value.value.data
    if name == "select":
        return None if operands[0] is None else operands[1 if operands[0] else 2]
    kind, bits = name[:3].removesuffix("i"), op.operands[0].type.bitwidth
    if kind in ("div", "rem") and not operands[1]:
        raise UndefinedBehaviour
    negates = name in ("divsi", "remsi") and signed(operands[1], bits) == -1
    if negates and operands[0] in (None, 1 << bits - 1):
        raise UndefinedBehaviour
    if None in operands or (kind in ("shl", "shr") and operands[1] >= bits):
        return None
    with_signs = [signed(each, bits) for each in operands]
    if name == "cmpi":
        predicate = PREDICATES[op.predicate.value.data]
        test = getattr(operator, predicate[-2:])
        return test(*(with_signs if predicate[0] == "s" else operands))
    read = with_signs if name.endswith("si") else operands
    if len(read) == 1:
        return read[0]
    flags = {flag.value for flag in getattr(op, "overflow_flags", NO_FLAGS).data}
    if "nuw" in flags and not 0 <= BINARY[kind](*operands) < 1 << bits:
        return None
    if "nsw" in flags and (exact := BINARY[kind](*with_signs)) != signed(exact, bits):
        return None
    return BINARY[kind](*read)


def run(function, arguments):
    values = dict(zip(function.args, arguments, strict=True))
    *ops, end = function.body.ops
    for op in ops:
        number, (result,) = apply(op, [values[x] for x in op.operands]), op.results
        values[result] = number and number % (1 << result.type.bitwidth)
    return [values[each] for each in end.operands]


def draw(rng, bits, constants):
    near = rng.choice([0, 1 << bits - 1, *constants]) + rng.randint(-1, 1)
    number = rng.choice([near, near, rng.getrandbits(bits), rng.randrange(bits)])
    return number % (1 << bits)


def size(module):
    return sum(
        bool(op.results) and not isinstance(op, arith.ConstantOp)
        for op in module.walk()
    )


def optimized(text, runs=20):
    """The module after the pipeline, checked against the original wherever that is defined."""
    before, rng = parse(text), random.Random(0)
    after = before.clone()
    ARITH.optimize(after)
    after.verify()
    for old, new in zip(before.ops, after.ops, strict=True):
        constants = [apply(op, []) for op in old.body.ops if not op.operands]
        for _ in range(runs):
            arguments = [draw(rng, x.type.bitwidth, constants) for x in old.args]
            try:
                expected = run(old, arguments)
            except UndefinedBehaviour:
                continue
            for wanted, found in zip(expected, run(new, arguments), strict=True):
                assert wanted in (None, found), f"{arguments}\n{old}\n{new}"
    return after


def test_the_shared_functions_shrink_and_keep_their_values():
    text = support.shared("arith/functions.mlir").read_text(encoding="utf-8")
    assert size(optimized(text)) <= 1850


def random_function(rng, name, bits):
    of, lines, numbers, tests = f"i{bits}", [], ["%x", "%y"], ["%t"]
    names = "addi subi muli andi ori xori shli shrui shrsi divui remui minsi maxui"
    for i in range(8):
        lines.append(
            f"%c{i} = arith.constant {signed(draw(rng, bits, []), bits)} : {of}"
        )
        x, y = rng.choice(numbers[-3:]), rng.choice([*numbers, *[f"%c{i}"] * 3])
        x, y = rng.choice([(x, y), (x, y), (y, x)])
        op = rng.choice([*names.split(), *["cmpi", "select"] * 3])
        if op == "cmpi":
            lines.append(f"%{i} = arith.cmpi {rng.choice(PREDICATES)}, {x}, {y} : {of}")
        elif op == "select":
            lines.append(f"%{i} = arith.select {tests[-1]}, {x}, {y} : {of}")
        else:
            flags = ["", "overflow<nsw>", "overflow<nuw>"]
            flag = rng.choice(flags) if op in ("addi", "subi", "muli") else ""
            lines.append(f"%{i} = arith.{op} {x}, {y} {flag} : {of}")
        (tests if op == "cmpi" else numbers).append(f"%{i}")
    lines.append(f"func.return {numbers[-1]}, {tests[-1]} : {of}, i1")
    head = f"func.func @{name}(%x: {of}, %y: {of}, %t: i1) -> ({of}, i1)"
    return "\n".join([head, "{", *lines, "}"])


@pytest.mark.parametrize("bits", [1, 3, 8, 33, 64])
def test_random_functions_keep_their_values_and_never_grow(bits):
    rng = random.Random(bits)
    text = "\n".join(random_function(rng, f"f{i}", bits) for i in range(20))
    for old, new in zip(parse(text).ops, optimized(text).ops, strict=True):
        assert size(new) <= size(old)


@pytest.mark.parametrize(
    "op", ["addi", "subi", "muli", "andi", "ori", "xori", "select %t,"]
)
def test_an_op_on_widened_operands_is_narrowed(op):
    text = f"""func.func @f(%x: i8, %y: i8, %t: i1) -> i8 {{
        %0 = arith.extsi %x : i8 to i32
        %1 = arith.extui %y : i8 to i32
        %2 = arith.{op} %0, %1 : i32
        %3 = arith.trunci %2 : i32 to i8
        func.return %3 : i8
    }}"""
    assert size(optimized(text)) == 1


@pytest.mark.parametrize(
    "constant, body, left",
    [
        ("0.1", "%r = arith.mulf %c, %c : f32", "arith.constant 0.0100000007 : f32"),
        ("0.0", "%r = arith.divf %c, %c : f32", "arith.constant 0x7fc00000 : f32"),
        ("-0.0", "%r = arith.addf %c, %x : f32", "return %x"),
        ("0.0", "%r = arith.addf %x, %c : f32", "arith.addf %x, %c"),
        ("0.0", "%r = arith.addf %x, %c fastmath<nsz> : f32", "return %x"),
        ("0.0", "%r = arith.mulf %x, %c : f32", "arith.mulf %x, %c"),
        ("1.0", "%0 = arith.negf %x : f32 %r = arith.subf %c, %0 fastmath<nnan> : f32", "arith.addf %c, %x fastmath<nnan>"),
    ],
)  # fmt: skip
def test_floats_are_simplified_only_where_that_is_exact(constant, body, left):
    module = parse(f"""func.func @f(%x: f32) -> f32 {{
        %c = arith.constant {constant} : f32  {body}  func.return %r : f32
    }}""")
    ARITH.optimize(module)
    module.verify()
    assert left in str(module)
