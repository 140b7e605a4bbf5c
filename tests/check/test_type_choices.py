"""`where T: int64 | uint64` means the same to the checker, the interpreter and the prover."""

import pytest

from dslc.errors import CompileError
from dslc.project.live import LiveTarget
from dslc.ssa.errors import InvalidFunction
from tests.prove.proving import outcome
from tests.support import dslc, model_of

OPS = """
type word = int8 | uint8 | int64 | uint64
op (Num <int64> [n:int64]) int64 = n
op (Truth [t:bool]) bool = t
op (Plus <int64> x:int64 y:int64) int64 = x + y
op (Minus <int64> x:int64) int64 = -x
op (Lt x:T y:T) bool  where T: word  = x < y
op (Gt x:T y:T) bool  where T: word  = x > y
op (Half x:T) T  where T: word  = x >> 1
op (Top) T  where T: word  = ^T(0) >> 1
op (Negative {T} x:int64) bool  where T: int64 | uint64  = T(x) < 0
block (Below x:T y:T) -> 2  where T: word  = x < y
"""
ONES = 2**64 - 1


def function(of, result, *values, rules="", extends=None):
    """v1 and v2 are arguments, `values` are v3 onwards, and the last is returned."""
    target = LiveTarget(model_of(OPS, rules, extends)).target()
    lines = [f"Arg <{of}> [0]", f"Arg <{of}> [1]", *values]
    lines.append(f"MakeResult <{result}> v{len(lines)}")
    body = "".join(f"v{i} = {line}\n" for i, line in enumerate(lines, 1))
    func = target.parse(f"f func({of}, {of}) ({result})\nb1:\n{body}Ret v{len(lines)}")
    target.check(func)
    return target, func


@pytest.mark.parametrize("extends", [None, "ARM64"])
@pytest.mark.parametrize(
    "of, result, value, wanted",
    [
        ("int64", "bool", "Lt <bool> v1 v2", 1),
        ("uint64", "bool", "Lt <bool> v1 v2", 0),
        ("ptr", "bool", "Lt <bool> v1 v2", 0),
        ("int8", "bool", "Lt <bool> v1 v2", 1),
        ("uint8", "bool", "Lt <bool> v1 v2", 0),
        ("int8", "int8", "Half <int8> v1", 0xFF),
        ("uint8", "uint8", "Half <uint8> v1", 0x7F),
        ("int64", "uint8", "Top <uint8>", 0x7F),
        ("uint64", "bool", "Negative <bool> {int64} v1", 1),
        ("int64", "bool", "Negative <bool> {uint64} v1", 0),
    ],
)
def test_the_types_choose_the_meaning(of, result, value, wanted, extends):
    target, func = function(of, result, value, extends=extends)
    assert target.run(func, [ONES, 1]) == [wanted]


@pytest.mark.parametrize("extends", [None, "ARM64"])
def test_the_checker_refuses_mixed_signs(extends):
    with pytest.raises(InvalidFunction, match=r"Lt needs .*signed int64, but"):
        function(
            "uint64", "bool", "Num <int64> [1]", "Lt <bool> v1 v3", extends=extends
        )


@pytest.mark.parametrize(
    "rules, values",
    [
        ("(Plus x (Num [0])) => x", ["Num <int64> [0]", "Plus <uint64> v1 v3"]),
        ("(Plus x x) => (Minus <typ.Int64> (Minus x))", ["Top <int8>", "Plus <uint64> v1 v1"]),
        ("", ["Top <int8>", "Copy <uint64> v1"]),
        ("", ["Plus <int64> v1 v1", "Plus <uint64> v1 v1"]),
    ],
    ids=["replaced", "retyped", "copy", "cse"],
)  # fmt: skip
def test_passes_keep_the_sign_that_a_user_reads(rules, values):
    compare = "Num <uint64> [1]", "Lt <bool> v4 v5"
    target, func = function("int64", "bool", *values, *compare, rules=rules)
    target.optimize(func, ["cse", "rules", "cse", "deadcode"])
    target.check(func)
    assert target.run(func, [ONES, 1]) == [0]
    assert ("Plus" in str(func)) == (rules == "" and "Plus" in values[1])


@pytest.mark.parametrize(
    "rule, verdict",
    [
        ("(Gt x y) => (Lt y x)", "proved"),
        ("(Gt x y) => (Lt x y)", "refuted"),
        ("(Lt x (Num [0])) => (Truth [false])", "refuted"),
        ("(Lt x (Num [0])) && !x.Type.IsSigned() => (Truth [false])", "proved"),
        ("(Lt x (Num [0])) && x.Type.IsSigned() => (Negative {typ.Int64} x)", "proved"),
        ("(Lt x (Num [0])) => (Negative {x.Type} x)", "proved"),
        ("(Lt x (Num [0])) => (Negative {typ.Int64} x)", "refuted"),
        ("(Lt (Plus x (Num [0])) y) => (Lt x y)", "refuted"),
        ("(Lt (Plus <t> x (Num [0])) y) && x.Type == t => (Lt x y)", "proved"),
        ("(Plus x (Num [0])) => x", "proved"),
        ("(Half <t> (Num [c])) && t.IsSigned() => (Num [c>>1])", "proved"),
        ("(Half (Num [c])) => (Num [c>>1])", "refuted"),
        (
            "(Below x (Num [0]) yes no) && !x.Type.IsSigned() => (First no yes)",
            "proved",
        ),
    ],
)
def test_proofs_know_the_sign(rule, verdict):
    assert outcome(rule, OPS).verdict == verdict


def test_a_right_rule_passes_the_whole_of_verify(tmp_path):
    (tmp_path / "t.ops").write_text(OPS)
    (tmp_path / "t.rules").write_text("(Gt x y) => (Lt y x)\n(Plus x (Num [0])) => x\n")
    done = dslc(
        "verify", "--jobs=1", "--target=generic", "t.ops", "t.rules", cwd=tmp_path
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "ops",
    [
        "op (Cut x:int64) int64  where T: int8 | int16  = int64(T(x))",
        "register reg uint64\nop (Neg x:T) bool  where T: reg | int32  = x < 0",
        "flags A { p bool }\nflags B { q bool, p bool }\nop (P f:T) bool  where T: A | B  = f.p",
    ],
)
def test_choices_that_no_type_tells_apart_are_refused(ops):
    with pytest.raises(CompileError, match="types do not tell whether `T` is"):
        model_of(ops)


def test_two_names_of_one_type_are_no_conflict():
    model = model_of("op (Zero x:T) bool  where T: uint64 | ptr  = x == 0")
    assert not LiveTarget(model).definition.types_matter
