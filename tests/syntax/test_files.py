import csv

import pytest

from dslc.diagnostics import Source
from dslc.syntax.files import expansions, read_source
from dslc.syntax.items import split_items
from dslc.syntax.printer import show_rule
from tests.support import dslc, goroot, shared


def expanded(source):
    found = []
    source = Source.of("test.rules", source) if isinstance(source, str) else source
    rules = [show_rule(tree) for _, tree in expansions(split_items(source), found)]
    return rules, [(d.code, d.location.line, d.location.column) for d in found]


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("(match (A x)) (result x)", ["(A x) => x"]),
        ("(match  (A x))\n(cond   a&&b)\n(result (B x))", ["(A x) && a && b => (B x)"]),
        ("(A x)\n&& f(x) &&\n(g) =>\n@x.Block\n(B\nx)", ["(A x) && f(x) && (g) => @x.Block (B x)"]),
        ("(A x) && let y = x in\n(if y then a\n else b) || c\n=> x", ["(A x) && let y = x in (if y then a else b) || c => x"]),
        ("(A x) && if x then a\n  else b => x", ["(A x) && if x then a else b => x"]),
        ("(A x) => x\n(B y) => f(y)\n(match (C z)) (result z)", ["(A x) => x", "(B y) => f(y)", "(C z) => z"]),
        ("(Inc(8|16) p) => ((B|H) p)", ["(Inc8 p) => (B p)", "(Inc16 p) => (H p)"]),
        ("((A|B) x y) => (C <typ.Int(8|16)> (x|y))", ["(A x y) => (C <typ.Int8> x)", "(B x y) => (C <typ.Int16> y)"]),
        ("(A [(c|d)]) && (c|d) > 0 => (B {pick(m|n)})", ["(A [(c|d)]) && (c|d) > 0 => (B {pick(m|n)})"]),
        ("(A(8|16) [$(-1|7)]) => (B$1$(|U) [int$1($2)])", ["(A8 [-1]) => (B8 [int8(-1)])", "(A16 [7]) => (B16U [int16(7)])"]),
        ("(A x (B) a[0] a [0] f(x)) => {x}", ["(A x (B) a[0] a [0] f(x)) => {x}"]),
        ('(A {"a//b=>("}) => x // (comment => 世界', ['(A {"a//b=>("}) => x']),
        ("(A [a & ^b]) => (B ...)", ["(A [a & ^b]) => (B ...)"]),
        ("(A op:(B if) in then) && if == let => else", ["(A op:(B if) in then) && if == let => else"]),
        ("\ufeff(A\tx) => x\r\n\r\n(B y) => y\r", ["(A x) => x", "(B y) => y"]),
    ],
)  # fmt: skip
def test_rules_read_as_written(text, rules):
    assert expanded(text) == (rules, [])


@pytest.mark.parametrize(
    ("broken", "mistake"),
    [
        ("(A (B x) => x", ("unclosed", 2, 1)),
        ("(A x) => (B\n  (C x)", ("unclosed", 2, 10)),
        ("(match (A x)\n(result x)", ("unclosed", 2, 1)),
        ("(match (A x))\n(cond f(x)\n(result x)", ("unclosed", 3, 1)),
        ("(A [c) => x", ("unclosed", 2, 4)),
        ("(A x)) => x", ("unbalanced", 2, 6)),
        ("(A x)", ("unfinished", 2, 1)),
        ("(A x) =>", ("unfinished", 2, 1)),
        ("(A x) && c", ("unfinished", 2, 1)),
        ("(match (A x))", ("unfinished", 2, 1)),
        ("(A x) => x y", ("trailing-text", 2, 12)),
        ("(A x) => (B x) (C x)", ("trailing-text", 2, 16)),
        ("(match (A x)) (result x x)", ("trailing-text", 2, 25)),
        ("(A \x1b[1mx) => x", ("syntax", 2, 4)),
        ("(Ld(|U) x) => x", ("syntax", 2, 5)),
        ("((A|B) x) => ((C|D|E) x)", ("alternation", 2, 15)),
    ],
)
@pytest.mark.parametrize("after", ["(Z z) => z", "(match (Z z)) (result z)"])
def test_a_mistake_hides_no_other_rule(broken, mistake, after):
    rules, found = expanded(f"(Y y) => y\n{broken}\n{after}\n")
    assert (rules, found) == (["(Y y) => y", "(Z z) => z"], [mistake])


def test_expand_needs_no_ops(tmp_path):
    (tmp_path / "a.rules").write_text("(match (Up(1|2) x)) (result (Down$1 x))")
    done = dslc("expand", "a.rules", cwd=tmp_path)
    assert done.stdout == "(Up1 x) => (Down1 x)\n(Up2 x) => (Down2 x)\n"


def test_go_rule_files_expand_to_their_counts():
    folder = goroot() / "src/cmd/compile/internal/ssa/_gen"
    with shared("go-rule-counts.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert len(rows) == 25
    for row in rows:
        source = read_source(folder / row["file"])
        rules, found = expanded(source)
        counts = len(split_items(source)), len(rules), found
        assert counts == (int(row["source_rules"]), int(row["expanded_rules"]), [])
