"""The meanings of `arith`, run by the interpreter, against MLIR 21."""

import importlib.util
import shutil

import pytest

from dslc import load_target
from dslc.errors import InvariantError
from dslc.project.live import LiveTarget
from dslc.ssa import arith, types
from dslc.ssa.poison import POISON
from tests.mlir import oracle
from tests.mlir.cases import (
    FLOATS,
    FRACTION_BITS,
    cases,
    inputs,
    is_nan,
    magnitude,
    width,
)
from tests.support import ROOT, model_of, need

CASES = list(cases())
OPS = sorted({case.op for case in CASES})
KEEP_NAN_BITS = "constant", "select", "bitcast", "negf"


@pytest.fixture(scope="module")
def answers():
    """By case, each row with an outcome that MLIR gives, and the tool that gave it."""
    need(all(map(shutil.which, oracle.TOOLS)), "needs MLIR 21 on PATH")
    need(
        "version 21." in oracle.tool("mlir-opt", "--version"),
        "needs version 21 of MLIR",
    )
    module = oracle.functions(CASES)
    folded = oracle.fold(module, {case: inputs(case) for case in CASES})
    defined = {
        case: [
            row
            for row, outcome in rows.items()
            if outcome != oracle.UNDEFINED and POISON not in (*row, *outcome)
        ]
        for case, rows in folded.items()
    }
    return {"opt": folded, "mlir-runner": oracle.run(module, defined)}


def type_named(target, of):
    name = {"i": "int", "f": "float", "b": "bfloat"}[of[0]] + str(width(of))
    return target.definition.types[of if of == "index" else name]


def function_of(target, case):
    params, results = (
        [type_named(target, of) for of in each]
        for each in (case.operands, case.results)
    )
    build = target.builder("f", params, results)
    args = [build.arg(i) for i in range(len(params))]
    op, payloads = target.ops[f"arith.{case.op}"], {}
    if case.op == "constant" and case.results[0] in FLOATS:
        number = arith.decode(case.constant, types.float_format(results[0]))
        op, payloads = "arith.constant.float", {"auxint": arith.encode(number, 64)}
    elif case.op == "constant":
        payloads = {"auxint": arith.wrap(case.constant, results[0].bits)}
    elif case.op == "cmpi":
        payloads = {"aux": case.predicate}
    elif op.aux:
        given = dict.fromkeys(case.flags, True) | (
            {"predicate": case.predicate} if case.predicate else {}
        )
        payloads = {"aux": op.aux.record(**op.aux.defaults | given)}
    if len(results) == 1:
        build.ret(build.value(op, results[0], *args, **payloads))
    else:
        pair = build.value(op, types.tuple_of(*results), *args)
        build.ret(
            *(build.value(f"Select{i}", of, pair) for i, of in enumerate(results))
        )
    return build.finish()


def interpret(target, function, row):
    try:
        return target.run(function, row)
    except InvariantError:
        return oracle.UNDEFINED


def agree(case, row, ours, theirs):
    if ours == theirs:
        return True
    if oracle.UNDEFINED in (ours, theirs) or POISON in (*ours, *theirs):
        return False
    x, y, of = ours[0], theirs[0], case.results[0]
    if is_nan(x, of) and is_nan(y, of):
        return case.op not in KEEP_NAN_BITS
    return (
        of in FLOATS
        and magnitude(x, of) == magnitude(y, of)
        and sign_is_free(case, row, x)
    )


def sign_is_free(case, row, result):
    zeros = [magnitude(x, case.operands[0]) == 0 for x in (*row, result)]
    if "nsz" in case.flags and (zeros[-1] or (case.op == "divf" and zeros[1])):
        return True
    return case.op in ("minnumf", "maxnumf") and all(zeros)


def is_excused(case, row, ours, tool):
    """Whether LLVM is known to give something other than what MLIR's op means."""
    if POISON in row:  # the folder may give a number for poison, and for these it does
        picks = case.op in ("minimumf", "maximumf", "minnumf", "maxnumf")
        return ours == [POISON] and (picks or case.predicate in ("true", "false"))
    # MLIR ignores any one NaN; LLVM only a quiet one.
    if case.op in ("minnumf", "maxnumf"):
        of = case.results[0]
        return any(is_nan(x, of) and not x >> FRACTION_BITS[of] - 1 & 1 for x in row)
    # Compiled code rounds twice, by way of an f32. The folder does not.
    to_bf16 = case.op in ("sitofp", "uitofp") and case.results == ("bf16",)
    return tool == "mlir-runner" and to_bf16 and width(case.operands[0]) > 24


def differences(target, answers, op):
    for case in (case for case in CASES if case.op == op):
        function = function_of(target, case)
        for row in answers["opt"][case]:
            ours = interpret(target, function, row)
            for tool, outcomes in answers.items():
                theirs = outcomes[case].get(row)
                if theirs and not (
                    agree(case, row, ours, theirs) or is_excused(case, row, ours, tool)
                ):
                    yield f"{case} on {row}: dslc gives {ours}, and {tool} {theirs}"


@pytest.mark.parametrize("op", OPS)
def test_an_op_agrees_with_mlir(answers, op):
    assert list(differences(load_target("arith"), answers, op))[:5] == []


def test_each_case_is_run(answers):
    idle = [case for case in CASES if not answers["mlir-runner"][case]]
    assert idle == []


# Each breaks one op: its value, its poison either way, or its undefined behaviour.
BREAKS = {
    "addi": ("nuw && unsigned(x+y) < unsigned(x)", "false"),
    "subi": ("nsw && subWraps(x, y)", "subWraps(x, y)"),
    "floordivsi": ("  = floordiv(x, y)\n", "  = x / y\n"),
    "remsi": (" && (y != -1 || x != lowest(y))  = x % y", "  = x % y"),
    "shrui": ("y > T(width(T)-1)", "y > T(width(T))"),
    "cmpi": ("p == ule then unsigned(x) <= unsigned(y)", "p == ule then x <= y"),
    "select": ("anyfloat  lazy", "anyfloat"),
    "minimumf": ("x == y && signbit(x)", "x == y && signbit(y)"),
    "negf": ("x, x, -x)", "x, x, 0-x)"),
    "cmpf": (
        "if excluded(nnan, ninf, x) || excluded(nnan, ninf, y) then",
        "if excluded(nnan, ninf, x) then",
    ),
    "fptosi": ("whole < half(width(U))", "whole <= half(width(U))"),
}


def test_a_broken_meaning_is_found(answers):
    text = "".join(path.read_text("utf-8") for path in ROOT.glob("rules/arith/*.ops"))
    for right, wrong in BREAKS.values():
        assert text.count(right) == 1, right
        text = text.replace(right, wrong)
    broken = LiveTarget(model_of(text)).target()
    assert {op for op in OPS if any(differences(broken, answers, op))} == set(BREAKS)


def declared_ops():
    return {name for name in load_target("arith").ops if name.startswith("arith.")}


def test_every_op_has_cases():
    assert declared_ops() == {f"arith.{op}" for op in (*OPS, "constant.float")}


def test_no_op_of_xdsl_is_missing():
    need(importlib.util.find_spec("xdsl"), "needs xdsl")
    from xdsl.dialects.arith import Arith

    assert {op.name for op in Arith.operations} == declared_ops() - {
        "arith.constant.float"
    }
