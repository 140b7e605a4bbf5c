import pytest

from tests.verify.searches import findings, lines_with

AND = "(And64 x (Const64 [c]))"

# Rules, and for each one that is shadowed, the lines that take its inputs.
CASES = {
    "a weaker condition": (f"{AND} && c > 0 => x\n{AND} && c > 9 => x", {2: [1]}),
    "a stronger condition": (f"{AND} && c > 9 => x\n{AND} && c > 0 => x", {}),
    "a constant": (
        f"{AND} && isPowerOfTwo(c) => x\n(And64 (Const64 [8]) y) => y",
        {2: [1]},
    ),
    "two rules share them": (
        f"{AND} && c > 0 => x\n{AND} && c == 7 => x\n{AND} && c <= 0 => x\n{AND} => x",
        {2: [1], 4: [1, 3]},
    ),
    "one input is left": (f"{AND} && c > 0 => x\n{AND} && c < 0 => x\n{AND} => x", {}),
    "both values of a bool": (
        "(Not (ConstBool [true])) => (ConstBool [false])\n"
        "(Not (ConstBool [false])) => (ConstBool [true])\n"
        "(Not (ConstBool [c])) => (ConstBool [!c])",
        {3: [1, 2]},
    ),
    "the other ordering": (
        "(Or64 (Const64 [c]) y:(Const64 [d])) && c <= d => y\n(Or64 x:(Const64) (Const64)) => x",
        {2: [1]},
    ),
    "operands that may differ": (
        "(Sub64 x x) => x\n(Sub64 x y) && x.Type == y.Type => x",
        {},
    ),
    "an operand that may be anything": (
        f"{AND} => x\n(And64 x y) && x.Uses > 0 => x",
        {},
    ),
    "an operand's op": (
        "(Neg64 x) && x.Op != Const64 => x\n(Neg64 x:(Com64 _)) => x\n(Neg64 x) => x",
        {2: [1]},
    ),
    "uses": (
        "(Neg64 x) && x.Uses == 1 => x\n(Neg64 x) && x.Uses > 1 => x\n(Neg64 x:(Com64 _)) => x",
        {3: [1, 2]},
    ),
    "types": (
        "(Load <t> p m) && t.Size() < 8 => (Load p m)\n"
        "(Load <t> p m) && t.Size() == 4 => (Load p m)\n"
        "(Load <t> p m) && t.IsFloat() => (Load p m)",
        {2: [1]},
    ),
    "one width of many": (
        "(Store _ x m) && x.Type.Size() < 8 => m\n(Store _ _ m) => m",
        {},
    ),
    "a repeat": (f"{AND} && c == -1 => x\n{AND} && c == -1 => x", {2: [1]}),
    "a property": (
        "(Neg64 x) && knownZeros(x)&1 != 0 => x\n"
        "(Neg64 x) && knownZeros(x)&3 == 3 => x\n"
        "(Neg64 x) && knownZeros(x)&2 != 0 => x",
        {2: [1]},
    ),
    "blocks": (
        "(If (ConstBool [c]) yes no) && c => (First yes no)\n"
        "(If (ConstBool [true]) yes no) => (First yes no)",
        {2: [1]},
    ),
    "further operands": ("(Phi x:(Neg64 _) _) => x\n(Phi x:(Neg64 _) ___) => x", {}),
    "operands by position": (
        "(And64 x:(Neg64 _) _) && v.Args[0] == x => x\n(And64 x:(Neg64 _) _) => x",
        {},
    ),
    "a rule that can never fire by itself": (
        f"{AND} && c > 0 => x\n{AND} && c != c => x",
        {},
    ),
}


@pytest.mark.parametrize(("rules", "expected"), CASES.values(), ids=CASES)
def test_a_rule_is_shadowed_only_if_no_input_is_left(rules, expected):
    assert lines_with("shadowed", rules) == expected


def test_every_value_of_an_option_counts():
    rules = "(NEG x) && config.power >= 9 => x\n(NEG x) && config.power < {} => x\n(NEG x) => x"
    assert lines_with("shadowed", rules.format(9), "PPC64") == {3: [1, 2]}
    assert lines_with("shadowed", rules.format(8), "PPC64") == {}


def test_the_range_of_an_immediate_counts():
    rules = "(SLLconst [n] x) && n < 64 => x\n(SLLconst x) => x"
    assert lines_with("shadowed", rules, "ARM64") == {2: [1]}


def test_a_rule_that_may_find_no_block_for_its_load_shadows_nothing():
    first = "(Add64 (Load p m) q) => (Load q m)"
    assert lines_with("shadowed", f"{first}\n(Add64 x:(Load _ _) _) => x") == {}


def warnings(rules, target):
    found = findings(rules, target)
    return {line: o.reason for line, o, _ in found if o.verdict == "proved"}


def test_an_operand_that_the_pass_always_rewrites_is_warned_of():
    found = warnings(
        "(Add64 (Mul64 x y) a) => (MADD a x y)\n(Mul64 ...) => (MUL ...)", "ARM64"
    )
    assert list(found) == [1]
    assert "`Mul64`" in found[1]
    assert "(Mul64 ...) => (MUL ...)" in found[1]


@pytest.mark.parametrize(
    ("waiting", "warned"),
    [
        ("(Neg64 (Com64 (Sub64 x (Const64 [3])))) => x", True),
        ("(Neg64 (Sub64 x y)) => (Sub64 y x)", False),
        ("(Phi x (Sub64 _ (Const64))) => x", False),
    ],
)
def test_only_a_shape_that_cannot_remain_is_warned_of(waiting, warned):
    canonical = "(Sub64 x (Const64 <t> [c])) => (Add64 x (Const64 <t> [-c]))"
    assert bool(warnings(f"{canonical}\n{waiting}", "generic")) == warned
