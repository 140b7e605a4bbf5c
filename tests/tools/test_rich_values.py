"""The tools on dotted ops, any width, poison, named attributes and lists."""

import importlib.util

import pytest

from dslc.diagnostics import Source
from dslc.tools.lsp import symbols
from tests.support import ROOT, model_of, need

OPS = """\
op (my.perm {perm:[]int64, scale:bfloat16 = 1.5} x:int64) int64  = x + len(perm)
op (my.sum xs:int64...) int64  = len(xs)
"""
FUNCTION = """\
f func(int7, int64) (int7, int64)
  b1:
    v1 = Arg <int7> [0]
    v2 = arith.constant <int7> [-5]
    v3 = arith.addi <int7> {nsw=true} v1 v2
    v4 = Arg <int64> [1]
    v5 = my.perm <int64> {perm=[1,0]} v4
    v6 = my.sum <int64> v5 v4
    v7 = MakeResult <int7,int64> v3 v6
    Ret v7
"""
ADD = "(arith.addi x k:(arith.constant [c]))"


@pytest.fixture
def rich(toy):
    """With the ops of `arith` as its own, so that it runs on dslc's IR."""
    arith = (path.read_text("utf-8") for path in ROOT.glob("rules/arith/*.ops"))
    toy.write("rules/toy.ops", "".join([OPS, *arith]))
    toy.write("rules/late.rules", "")
    toy.write("rules/fold.rules", "")
    toy.write("f.ssa", FUNCTION)
    return toy


@pytest.mark.parametrize(
    ("value", "rule", "reason"),
    [
        ("v3", "(arith.addi {nuw: true} x _)", "the pattern requires that `nuw` of `arith.addi` is true, but it is false"),
        ("v3", "(arith.addi {nsw: s} x _) && !s", "`!s` is false: s = true"),
        ("v3", "(arith.addi {f} x _) && f.nuw", "`f.nuw` is false: f = {nsw: true, nuw: false}"),
        ("v3", "(arith.addi! k:(arith.constant) x)", "`v1 = Arg <int7> [0]` is not arith.constant"),
        ("v2", "(arith.constant [3])", "the pattern requires that the auxint of `arith.constant` is 3, but it is -5"),
        ("v3", f"{ADD} && c == 200", "a guard requires that its constants fit: 8 bits or more; it finds int7"),
        ("v3", f"{ADD} && unsigned(c) < 9", "`unsigned(c) < 9` is false: unsigned(c) = 123, c = -5"),
        ("v3", f"{ADD} && addWraps(c, c+1)", "`addWraps(c, c+1)` is false: c = -5, c+1 = -4"),
        ("v3", f"{ADD} && c == width(x)", "`c == width(x)` is false: c = -5, width(x) = 7, x = v1"),
        ("v5", "(my.perm {perm: [0, 1]} x)", "the pattern requires that `perm` of `my.perm` is [0, 1], but it is [1, 0]"),
        ("v5", "(my.perm {scale: s} x) && s == 2", "`s == 2` is false: s = 1.5"),
        ("v5", "(my.perm {perm: p} x) && all([i > 0 for i in p])", "`all([i > 0 for i in p])` is false: [i > 0 for i in p] = [true, false], perm = [1, 0]"),
        ("v6", "(my.sum x xs...) && len(xs) > 3", "`len(xs) > 3` is false: len(xs) = 1"),
    ],
)  # fmt: skip
def test_explain_gives_the_actual_values(rich, value, rule, reason):
    result = "x" if " x" in rule else "(arith.constant [0])"
    rich.write("rules/fold.rules", f"{rule} => {result}\n")
    output = rich.run(f"explain f.ssa {value}").stdout
    assert reason in map(str.strip, output.splitlines()), output


def test_explain_reads_attributes_and_widths_from_mlir(toy):
    need(importlib.util.find_spec("xdsl"), "needs xdsl")
    toy.write(
        "rules/targets.toml",
        '[toy]\nextends = "arith"\npipeline = ["fold"]\n[toy.passes]\nfold = "fold.rules"\n',
    )
    toy.write(
        "rules/fold.rules",
        f"(arith.addi {{nuw: true}} x _) => x\n{ADD} && c == 200 => x\n{ADD} && c > 0 => x\n"
        f"{ADD} && k.Uses > 1 => x\n",
    )
    toy.write(
        "f.mlir",
        """func.func @f(%x: i7) -> i7 {
      %c = arith.constant -5 : i7
      %sum = arith.addi %x, %c overflow<nsw> : i7
      return %sum : i7
    }""",
    )
    output = toy.run("explain f.mlir %sum --all").stdout
    assert "`nuw` of `arith.addi` is true, but it is false" in output
    assert "8 bits or more; it finds int7" in output
    assert "`c > 0` is false: c = -5" in output
    assert "k.Uses = 1, k = %c\n" in output
    for constant, of, why in (
        ("{mine} -5", "i7", "the host cannot describe its attributes"),
        ("-5", "i128", "its types or its number of operands do not fit"),
    ):
        toy.write("f.mlir", f"%c = arith.constant {constant} : {of}")
        assert f"describes it: {why}" in toy.run("explain f.mlir %c").stdout


def test_run_takes_and_gives_poison(rich):
    assert rich.run("run --target toy f.ssa 1 1").stdout.split() == ["-4", "2"]
    for first in "poison", "64":
        assert rich.run(f"run --target toy f.ssa {first} 1").stdout.split() == [
            "poison",
            "2",
        ]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("fold.rules", "addi!", "addi"),
        ("fold.rules", "nsw:", "nuw:"),
        ("toy.ops", "1.5", "2.5"),
    ],
)
def test_diff_sees_order_attributes_and_defaults(rich, name, old, new):
    rich.write(
        "rules/fold.rules", "(arith.addi! {nsw: true} x (arith.constant [0])) => x\n"
    )
    rich.commit()
    rich.edit(f"rules/{name}", old, new)
    output = rich.run("diff").stdout
    assert old in output and new in output and output.endswith("1 changed.\n")


@pytest.fixture(scope="module")
def cursor():
    scope = model_of(OPS, extends="arith").scope
    return lambda text: (
        Source("a.rules", text.replace("‸", "")),
        text.index("‸"),
        scope,
    )


@pytest.mark.parametrize(
    ("text", "described", "defined"),
    [
        ("(m‸y.perm x) => x", "op (my.perm ", "my.perm"),
        ("(my.su‸m x) => x", "op (my.sum ", "my.sum"),
        ("(my.(perm|s‸um) x) => x", "op (my.sum ", "my.sum"),
        ("(my.su‸m x", "op (my.sum ", "my.sum"),
        ("(my.perm {sc‸ale: 2} x) => x", "scale:bfloat16 = 1.5", "scale"),
        ("(arith.cmpi {pre‸dicate: slt} x x) => x", "op (arith.cmpi ", "predicate"),
        ("(arith.cmpi {predicate: u‸lt} x x) => x", "ult, ule", None),
        ("(my.sum xs...) && l‸en(xs) > 1 => xs[0]", "len(x) // built in", None),
    ],
)
def test_hover_and_definition(cursor, text, described, defined):
    (symbol,) = symbols.symbols_at(*cursor(text))
    assert described in symbols.describe(symbol)
    if defined:
        place = symbols.name_location(symbol, symbol.origin)
        line = symbol.origin.source.text.splitlines()[place.line - 1]
        assert line[place.column - 1 :].startswith(defined)


@pytest.mark.parametrize("name", ["al‸l", "add‸Wraps"])
def test_a_variable_is_not_the_function_of_its_name(cursor, name):
    assert symbols.symbols_at(*cursor(f"(my.perm {{{name}}} x) => x")) == []


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        ("(match (‸", "arith.addi", "width"),
        ("(match (arith.‸", "addi", "Uses"),
        ("(match (my.sum (arith.constant.f‸", "float", "addi"),
        ("(match (arith.addi! {‸", "nsw", "width"),
        ("(match (my.perm {perm: [1, 0], s‸", "scale", "perm"),
        ("(match (my.perm {perm: [1, ‸", "len", "scale"),
        ("(match (arith.cmpi {predicate: ‸", "slt", "predicate"),
        ("(my.sum x) && ‸", "floordiv", "match"),
        ("(my.sum x) && x.Op == arith.‸", "addi", "Uses"),
        ("(match (arith.(addi|su‸", "subi", "arith.subi"),
    ],
)
def test_completion(cursor, text, wanted, unwanted):
    labels = [each.label for each in symbols.completions(*cursor(text))]
    assert wanted in labels and unwanted not in labels
