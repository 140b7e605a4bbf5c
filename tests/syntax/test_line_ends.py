"""Nothing that an editor shows on a line of its own hides in the comment above it."""

import pytest

import dslc
from dslc.diagnostics import Source
from dslc.errors import CompileError
from dslc.syntax.format.formatter import format_source
from tests.tools.toy import FOLD, OPS, TARGETS, Toy, times

pytestmark = pytest.mark.parametrize("end", "\u2028\u2029\x85\v\f\r", ids=ascii)


def commented(text, end):
    return "".join(f"{line} // it's \"so{end}" for line in text.splitlines())


def test_rules_and_ops_give_the_same_code(tmp_path, end):
    def generated(toy):
        assert toy.run("gen").exit_code == 0
        return {p.name: p.read_text("utf-8") for p in toy.root.glob("generated/*/*.py")}

    clean, saved = Toy(tmp_path / "clean"), Toy(tmp_path / "saved")
    saved.write("rules/toy.ops", commented(OPS, end))
    saved.write("rules/fold.rules", commented(FOLD, end))
    assert generated(saved) == generated(clean)


def test_a_function_reads_the_same(end):
    text = times(3).replace("Num", "Const64").replace("Mul", "Mul64")
    assert str(dslc.load_target("generic").parse(commented(text, end))) == text


def test_the_formatter_keeps_the_rule(end):
    source = Source.of("a.rules", f"// Why.{end}(Not  x) => x")
    assert format_source(source) == "// Why.\n(Not x) => x\n"


def test_a_mistake_is_shown_on_its_own_line(end):
    with pytest.raises(CompileError) as caught:
        dslc.compile_rules(text=f"\f\n// Why.{end}(Nto x) => x")
    assert caught.value.diagnostics[0].location[1:] == (3, 2, 3, "(Nto x) => x")


def test_strings_and_toml_keep_them(tmp_path, end):
    inside = "//" + end.strip("\r")
    toy = Toy(tmp_path)
    toy.write("rules/toy.ops", OPS + "op (Tag {s:string} x:int64) int64 = x\n")
    toy.write("rules/late.rules", f'(Tag {{"a{inside}b"}} x) => x\n')
    if end > "\x7f":  # TOML allows no control character in a comment
        toy.write("rules/targets.toml", f"# One{end}comment\n{TARGETS}")
    toy.write(
        "f.ssa",
        times(1).replace("Mul <int64> v2 v3", f"Tag <int64> {{'a{inside}b'}} v2"),
    )
    assert toy.run("gen").exit_code == 0
    for path in tmp_path.glob("generated/*/*.py"):
        compile(path.read_bytes(), path, "exec")
    assert "MakeResult <int64,mem> v2 v1" in toy.run("opt --target toy f.ssa").stdout
