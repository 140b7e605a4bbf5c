import random
import re

import pytest

from dslc.diagnostics import Source
from dslc.errors import CompileError
from dslc.syntax import tree
from dslc.syntax.format import formatter
from dslc.syntax.format.formatter import format_source
from dslc.syntax.items import split_items
from tests.support import ROOT, goroot


def fmt(text, spelling=None):
    return format_source(Source.of("test.rules", text), spelling)


def tokens(text):
    """What the text says, found with no help from the parser."""
    dense = re.sub(r'("(?:\\.|[^"\\\n])*")|//.*|\s+', r"\1", text)
    return re.sub(r",(?=[])}])", "", dense)


def comments(text):
    found = re.findall(r'"(?:\\.|[^"\\\n])*"|(//.*)', text)
    return [comment.rstrip() for comment in found if comment]


def kinds(text):
    items = split_items(Source.of("", text))
    return [[type(node) for node in tree.walk(item.parse())] for item in items]


def assert_kept(text):
    result = fmt(text)
    assert tokens(result) == tokens(text)
    assert comments(result) == comments(text)
    assert kinds(result) == kinds(text)
    assert fmt(result) == result
    return result


LONG = "aVeryLongHelperName(first, second, third)"
LAYOUTS = {
    "family": """\
(match (Add x (Const [0])))                (result x)
(match (Mul x (Const [c]))) (cond c&1 > 0) (result (Shift [c+1] x))
(match (Neg (Neg x)))                      (result x)
""",
    "arrows": """\
(Add x (Const [0])) => x
(Neg (Neg x))       => @x.Block (Copy x)
""",
    "a misfit stands apart": """\
(match (A x))   (result x)
(match (AnOpWithAVeryLongNameIndeed (AndAnotherJustAsLong x y) z)) (result x)
(match (Bee x)) (result x)
""",
    "comments line up": """\
// Ünïcödé 文字

(match (A x)) (result x)     // one
(match (B x)) (result (C x)) // two
""",
    "long clauses": f"""\
(match  (Store {{t}} p x m))
(cond   {LONG} && {LONG} &&
        {LONG})
(result (Store {{t}}
          (Offset [{LONG}] p)
          (Add (Const [{LONG}]) (Const [{LONG}]))
          m))
(waive  "too hard")
""",
    "long arrow": f"""\
(Store {{t}} p x m)
  && {LONG} && {LONG}
  => (Offset [{LONG}] p)
""",
    "comments inside": """\
(match  (Add x // any value
          (Const [c])))
// Zero is folded elsewhere.
(cond   c > 0 && // positive
        c < 9)
(result x) // done
""",
    "ops": """\
op (Add x:reg y:reg) reg  commutative  asm "add // {x}"  = x + y
op (Neg x:reg) reg                     asm "neg {x}"     = -x
block (Test x:reg) -> 2                asm "b {x}"       = x != 0
""",
    "long op": f"""\
op (Load <int64> [off:int32?] {{sym:Sym?}} p:reg m:mem) reg  faults
  requires {LONG} && {LONG}
  = {LONG}
""",
    "written order and rest operands": f"""\
(match  (my.add! {{nsw: true, perm: [1, 0]}}
          (my.concat xs...)
          (Const [{LONG}])
          (Const [{LONG}])))
(result (my.concat xs...))
""",
    "many attributes": """\
op (my.conv {strides:[]int64 = [1, 1], dilations:[]int64 = [1, 1], pads:[]int64 = [0, 0, 0, 0], group:int64 = 1,
    padding:Padding = explicit} x:Tensor w:Tensor bias:Tensor?) Tensor
op (my.add {nsw:bool = false, // signed
    nuw:bool = false} x:T y:T) T  where T: anyint
  = x + y
""",
    "long attributes and lists": f"""\
(match  (A
          {{first: a, // why
           second: b}} x))
(cond   all([{LONG} > 0 for i in range({LONG})
             if i != 0]))
(result (A
          {{first: [{LONG}, {LONG}],
           second: {LONG}}} x))
""",
    "helpers": """\
func pick(a, b int64) int64 =
  let c = a * b in
  if c == 0 then a
  else if c == 1 then b
  else c
extern func rank(s Shape) (r int64)  ensures r >= 0  = "tensor.helpers:rank"
option power int64 in 8, 9, 10 = 9
enum Activation { Identity, Relu }
""",
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_layout(text):
    assert fmt(text) == text
    assert fmt(re.sub(r'("[^"]*"|//.*)| +', lambda m: m[1] or " \t", text)) == text


def test_paragraphs_stay_and_blank_lines_collapse():
    text = "\ufeff\r\n\r\n(A x)=>x\r\n\r\n\r\n  // note  \r\n(B x)=>x\r\n\r\n"
    assert fmt(text) == "(A x) => x\n\n// note\n(B x) => x\n"
    assert fmt(" \n") == ""


def test_spelling_converts_both_ways():
    arrow = '(A x) && x.Uses == 1 => @x.Block (B x) (waive "why") // note\n'
    clauses = '(match (A x)) (cond x.Uses == 1) (result @x.Block (B x)) (waive "why") // note\n'
    assert fmt(arrow, "clauses") == clauses
    assert fmt(clauses, "arrow") == arrow


def test_a_keyword_never_starts_a_continuation_line():
    assert_kept("func f(flags int64) int64 = let y = 1 in flags + y\n")


def test_refuses_a_layout_that_says_something_else(monkeypatch):
    monkeypatch.setattr(
        formatter, "align", lambda rows, gap: ["(A x) => y"] * len(rows)
    )
    with pytest.raises(CompileError, match="would change"):
        fmt("(A x) =>  x\n")


class Author:
    """Writes random items. `~` is a space that may be a line break or a comment."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def some(self, make, separator, most=4):
        return separator.join(make() for _ in range(self.random.randint(1, most)))

    def name(self):
        return self.pick("x", "mask", "aRatherLongName", "größe", "uint$1", "flags")

    def expr(self, depth):
        form = self.random.random()
        if depth and form < 0.1:
            return "if ~{} ~then ~{} ~else ~{}".format(
                *[self.expr(depth - 1) for _ in "abc"]
            )
        if depth and form < 0.2:
            return f"let y = ~{self.expr(depth - 1)} in ~{self.expr(depth - 1)}"
        rest = range(self.pick(0, 0, 1, 2, 4) if depth else 0)
        links = (
            f" ~{self.pick(*tree.PRECEDENCE)} ~{self.operand(depth)}" for _ in rest
        )
        return self.operand(depth) + "".join(links)

    def operand(self, depth):
        if not depth or self.random.random() < 0.5:
            return self.pick(
                self.name(), "0x1e", "1.5e+3", '"a // b"', "-1", "^x", "x.Uses"
            )
        inner = self.some(lambda: self.expr(depth - 1), ", ~", 3)
        shape = self.pick(
            "(~{}~)",
            "!({})",
            "f(~{})",
            "g({}).lsb",
            "T{{{}}}",
            "T{{k: ~{}}}",
            "[~{}~]",
            "[{},][0]",
            "[~f({0}) ~for i in ~[{0}]]",
            "[i ~for i in [] ~if ~({})~]",
        )
        return shape.format(inner)

    def node(self, depth):
        def item():
            if depth and self.random.random() < 0.5:
                return self.pick("", "n:") + self.node(depth - 1)
            payload = self.pick(
                "[~{}]", "{{{}~}}", "{{~a: ~{0}, ~flags: {0},}}"
            ).format(self.expr(self.pick(0, 1, 2)))
            return self.pick(
                self.name(),
                "_",
                "<typ.Int64>",
                "x.Args[0]",
                "xs...",
                "f(xs, ~1)...",
                payload,
            )

        op = self.pick("Add", "Mul(32|64)", "(A|B)const", "a.b", "a.(b|c)") + self.pick(
            "", "!"
        )
        return f"({op} ~{self.some(item, ' ~')}~)"

    def item(self):
        match, result, test = self.node(2), self.node(2), self.expr(2)
        body = f"= ({self.expr(2)})"
        return self.pick(
            f"(match ~{match})~(cond ~{test}) ~(result {result}~)",
            f'(match {match}) ~(result @x.Block {result}) ~(waive "why")',
            f"{match} ~&& ({test}) ~=> ~{result}",
            f"{self.node(0)} => x",
            f'op (A ~[n:int64?] ~x:T...) T ~where T: a | b ~faults ~requires ({test}) ~asm "a" ~{body}',
            f"func f(~{self.some(lambda: 'a, ~b int64', ', ~', 12)}) bool ~{body}",
            f"op (a.b {{~{self.some(lambda: 'flags:[]bool = ~[true, ~false]', ', ~', 9)}}} ~x:T? ~y:T?) T ~lazy ~permits a || b ~{body}",
            f"func f(a []int64, ~b [][]T) []T ~where T: anyint ~{body}",
            f"fact zeros {match} ~&& ({test}) ~{body}",
            f"const c int64 ~{body}",
            f"enum E {{ ~{self.some(lambda: 'SomeMember', ', ~', 20)} ~}}",
            f"flags F extends G {{ ~eq bool, ~lt bool }} ~invariant ({test})",
        )

    def file(self):
        return "".join(self.item() + self.pick("\n", "\n\n") for _ in range(5))


@pytest.mark.parametrize("seed", range(60))
def test_random_files_keep_rules_and_comments_whatever_their_spacing(seed):
    author = Author(seed)
    draft = author.file()
    plain = assert_kept(draft.replace("~", ""))
    spaced = re.sub("~", lambda _: author.pick("", "\t", "\n   "), draft)
    assert fmt(spaced) == plain
    assert fmt(fmt(plain, "arrow"), "clauses") == fmt(plain, "clauses")

    def gap(found):
        note = f'// "{found.start()} => (\n  '
        return author.pick(*[""] * 20, note, f"\n{note}", note * 2)

    assert_kept(re.sub("~", gap, draft))


def test_bundled_files_keep_rules_and_comments():
    paths = [*ROOT.glob("rules/*/*.rules"), *ROOT.glob("rules/*/*.ops")]
    assert paths
    for path in paths:
        assert_kept(path.read_text("utf-8"))


def test_go_files_keep_rules_and_comments():
    paths = list(goroot().glob("src/cmd/compile/internal/ssa/_gen/*.rules"))
    assert len(paths) == 25
    for path in paths:
        assert_kept(path.read_text("utf-8"))
