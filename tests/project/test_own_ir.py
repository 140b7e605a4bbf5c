"""Projects with ops, types and Python helpers of their own."""

import importlib
import json
import subprocess
import sys

import pytest

import dslc as api
from tests.support import dslc

OPS = """\
type Text
type Style
op (Literal {text:string}) Text = asText(text)
op (Styled [indent:(int8, bool)] {style:Style} x:Text) Text
op (Join parts:Text...) Text = join(parts)
op (Split x:Text) (Text, Text, float64) = split(x)

extern func asText(s string) Text = "own_helpers:identity"
extern func join(parts Text...) Text = "own_helpers:join"
extern func split(x Text) (Text, Text, float64) = "own_helpers:split"
extern func isPlain(style Style) bool = "own_helpers:is_plain"
extern func half(x float64) float64 = "own_helpers:half"
extern func small(n int64) (r bool)  ensures !r || n == 0  = "own_helpers:small"
"""
RULES = """\
(match (Styled {s} x)) (cond isPlain(s) && half(3) == 1.5) (result x)
(match (Join x)) (result x)
(match (Join (Literal {""}) (Literal {""}) ___)) (cond false) (result (Literal {""})) (waive "an example")
"""
HELPERS = """\
from pathlib import Path
Path("imported").touch()
identity = lambda s: s
join = "".join
split = lambda s: (s[:1], s[1:], 0)
is_plain = lambda style: not style.bold
half = lambda x: x / 2
small = lambda n: n == 0
"""


@pytest.fixture
def own(project, monkeypatch):
    for name, text in {"toy.ops": OPS, "toy.rules": RULES}.items():
        path = project / "rules" / name
        path.write_text(f"{path.read_text()}\n{text}")
    (project / "own_helpers.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(project)
    yield project
    for name in [n for n in sys.modules if n.startswith(("generated", "own_helpers"))]:
        del sys.modules[name]


def load(name):
    assert dslc("gen").returncode == 0
    importlib.invalidate_caches()
    return importlib.import_module(f"generated.{name}").load()


class Style:
    def __init__(self, bold):
        self.bold = bold


def styled(target, style):
    build = target.builder("f", ["Text"], ["Text"])
    build.ret(build.value("Styled", "Text", build.arg(0), auxint=(-1, True), aux=style))
    return build.finish()


def test_static_commands_never_import_externs(own):
    assert [dslc(command).returncode for command in ("fmt", "check", "gen")] == [
        0,
        0,
        0,
    ]
    assert not (own / "imported").exists()


def test_any_hashable_object_is_a_payload(own):
    target = load("toy")
    assert type(target) is type(api.load_target("generic"))
    for bold in (True, False):
        f = styled(target, Style(bold))
        target.optimize(f, ["simplify", "cse"])
        assert ("Styled" in str(f)) == bold


def test_extern_meanings_with_variadic_operands_and_tuple_results(own):
    target = load("toy")
    f = target.parse("""f func(Text) (Text)
      b1:
        v1 = Arg <Text> [0]
        v2 = Split <Text,Text,float64> v1
        v3 = Select0 <Text> v2
        v4 = SelectN <Text> [1] v2
        v5 = Literal <Text> {"-"}
        v6 = Join <Text> v4 v5 v3
        v7 = MakeResult <Text> v6
        Ret v7""")
    target.check(f)
    assert target.run(f, ["abc"]) == ["bc-a"]


def test_an_exception_in_an_extern_names_the_rule(own):
    target = load("toy")
    with pytest.raises(
        api.DslcError, match=r"in the rule \(Styled \{s\} x\) &&"
    ) as caught:
        target.optimize(styled(target, "no style"))
    assert isinstance(caught.value.__cause__, AttributeError)


def test_an_extern_is_unsupported_without_a_contract(own):
    (own / "two.rules").write_text(
        "(Plus x (Num [c])) && small(c) => x\n(Times x (Num [1])) && half(1) > 0 => x\n"
    )
    done = dslc("verify", "--json", "--target", "toy", "two.rules")
    verdicts = [json.loads(line)["verdict"] for line in done.stdout.splitlines()]
    assert verdicts == ["proved", "unsupported"]


@pytest.mark.parametrize("by_name", [True, False])
def test_compile_rules_on_a_target_of_the_project(own, by_name):
    target = "toy" if by_name else load("toy")
    unstyle = api.compile_rules(text="(Styled x) => x", target=target)
    f = styled(unstyle.target, Style(True))
    unstyle(f)
    assert "Styled" not in str(f)
    with pytest.raises(api.CompileError, match="did you mean `Styled`"):
        api.compile_rules(text="(Styeld x) => x", target=target)


def test_compile_rules_by_name_shares_the_ops_of_an_imported_package(own):
    f = styled(load("toy"), Style(True))
    api.compile_rules(text="(Styled x) => x", target="toy")(f)
    assert "Styled" not in str(f)


def test_extending_a_bundled_target_over_several_files(own):
    files = {
        "targets.toml": '[mine]\nextends = "PPC64"\nops = ["a.ops", "b.ops"]\n'
        'passes.my-pass = ["a.rules", "b.rules"]\n',
        "a.ops": "op (TRIPLE x:reg) reg = triple(x)",
        "b.ops": "func triple(x uint64) uint64 = 3 * x",
        "a.rules": "(MULLDconst [c] x) && c == three && config.power > 8 => (TRIPLE x)",
        "b.rules": "const three = 3",
    }
    for name, text in files.items():
        (own / "rules" / name).write_text(text)
    text = "f func(int64) (int64)\nb1:\nv1 = Arg <int64> [0]\nv2 = MULLDconst <int64> [3] v1\n"
    (own / "f.ssa").write_text(f"{text}v3 = MakeResult <int64> v2\nRet v3")
    assert (
        "TRIPLE"
        in dslc("opt", "--target", "mine", "--passes", "my-pass", "f.ssa").stdout
    )
    target = load("mine")
    assert target.pipeline == (*api.load_target("PPC64").pipeline, "my-pass")
    f = api.load_target("PPC64").parse((own / "f.ssa").read_text())
    target.optimize(f, ["my-pass"])
    assert ("TRIPLE" in str(f), target.run(f, [5])) == (True, [15])


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "Makefile").write_text("mine")
    done = dslc("init", tmp_path)
    assert (done.returncode, "Makefile" in done.stderr) == (2, True)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [
        ("Makefile", "mine")
    ]


def test_init_writes_a_formatted_project(tmp_path):
    assert dslc("init", tmp_path / "new").returncode == 0
    assert dslc("fmt", "--check", cwd=tmp_path / "new").returncode == 0


def test_github_annotations(project):
    subprocess.run(["git", "init", "-q", project.parent], check=True)
    (project / "a,b.rules").write_text("\n(Plus x y%) => x")
    done = dslc("check", "--github", "--target", "toy", "a,b.rules")
    mark = "::error file=a project/a%2Cb.rules,line=2,col=10,title=syntax::unexpected `%25`%0A"
    assert mark in done.stdout
