import difflib
import os
import re
import shutil
import subprocess
import sys

import black
import pytest

from dslc.errors import CompileError
from dslc.project import workers
from dslc.project.generate import generate
from dslc.project.project import Project
from tests.support import ROOT, dslc

GENERATED = sorted(
    p.relative_to(ROOT).as_posix() for p in (ROOT / "generated").rglob("*.py")
)


def append(path, text):
    path.write_text(path.read_text() + text)


def sections(text):
    """A module's functions by name, each with its parts, and the rest under ""."""
    head, *functions = text.split("\n\n\n")
    found = {"": head}
    for function in functions:
        name = re.search(r"def (\w+)", function)[1].partition("_with_")[0]
        found[name] = found.get(name, "") + function.strip()
    return found


def test_the_committed_code_is_current():
    done = dslc("gen", "--check", cwd=ROOT)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("name", GENERATED)
def test_black_leaves_generated_code_unchanged(name):
    text = (ROOT / name).read_text("utf-8")
    formatted = black.format_str(text, mode=black.Mode())
    assert list(difflib.unified_diff(text.split("\n"), formatted.split("\n"))) == []


def test_generated_code_rewrites(project):
    assert dslc("gen").returncode == 0
    program = """if 1:
        import sys
        from generated import toy
        target = toy.load()
        f = target.parse('''f func(int64) (int64)
          b1:
            v1 = InitMem <mem>
            v2 = Arg <int64> [0] {x}
            v3 = Num <int64> [1]
            v4 = Times <int64> v3 v2
            v5 = MakeResult <int64,mem> v4 v1
            Ret v5''')
        target.optimize(f)
        print("Times" in str(f), target.run(f, [7]), {"lark", "jinja2", "black", "z3"} & set(sys.modules))
    """
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True)
        == "False [7] set()\n"
    )


def test_edits_make_quiet_diffs_in_the_bundled_rules(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "rules", tmp_path / "rules")
    (tmp_path / "pyproject.toml").write_text("[tool.dslc]\n")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    project = Project.find(tmp_path)
    before, _ = generate(project)
    target = project.targets["ARM64"]
    path = target.passes["lower"][0]
    for each in (path, target.ops[0]):
        each.write_text(f"// A remark, 注释.\n\n{each.read_text('utf-8')}", "utf-8")
    assert generate(project)[0] == before
    path.write_text(
        f"(SUB (RBIT x) (REV x)) && x.Uses > 99 => (RBITW x)\n{path.read_text('utf-8')}",
        "utf-8",
    )
    after, _ = generate(project)
    (changed,) = (path for path in after if after[path] != before[path])
    old, new = sections(before[changed]), sections(after[changed])
    assert {name for name in new if new[name] != old[name]} - {""} == {"rewrite_SUB"}


def test_a_new_root_adds_a_section_and_imports(project, snapshot):
    dslc("gen")
    old = sections(snapshot()["toy/simplify.py"].decode())
    append(project / "rules/toy.rules", "(Minus (Minus x)) => x\n")
    assert dslc("gen").stdout == "wrote generated/toy/simplify.py\n"
    new = sections(snapshot()["toy/simplify.py"].decode())
    assert {name for name in new if new[name] != old.get(name)} == {"", "rewrite_Minus"}
    assert new[""].replace("Minus, ", "") == old[""]


def test_check_names_what_is_stale_and_writes_nothing(project, snapshot):
    assert "missing: generated/toy/ops.py" in dslc("gen", "--check").stdout
    assert not (project / "generated").exists()
    dslc("gen")
    before = snapshot()
    append(project / "rules/toy.rules", "(Times _ z:(Num [0])) => z\n")
    done = dslc("gen", "--check")
    assert (done.returncode, snapshot()) == (1, before)
    assert "stale: generated/toy/simplify.py" in done.stdout
    assert '+        rule = "(Times _ z:(Num [0])) => z"' in done.stdout


def test_an_error_changes_nothing_and_a_warning_is_repeated(project, snapshot):
    append(project / "rules/toy.rules", "(Times x (Num [0])) => (Num [0])\n")
    for _ in range(2):
        done = dslc("gen")
        assert (done.returncode, "`x` is never used" in done.stderr) == (0, True)
    before = snapshot()
    append(project / "rules/toy.ops", "op (Extra) int64\n")
    append(project / "rules/toy.rules", "(Minus x) => y\n")
    done = dslc("gen")
    assert (done.returncode, snapshot()) == (1, before)
    assert "rules/toy.rules:5:14" in done.stderr


def test_only_changed_files_are_touched(project):
    dslc("gen")
    times = {p: p.stat().st_mtime_ns for p in (project / "generated").rglob("*.py")}
    assert dslc("gen").stdout == ""
    assert times == {path: path.stat().st_mtime_ns for path in times}


def test_own_orphans_go_and_other_files_stay(project, snapshot):
    dslc("gen")
    (project / "generated/toy/notes.py").write_text("mine = 1\n")
    targets = project / "rules/targets.toml"
    targets.write_text(targets.read_text().replace("simplify", "fold"))
    assert "orphan: generated/toy/simplify.py" in dslc("gen", "--check").stdout
    dslc("gen")
    assert {"toy/fold.py", "toy/notes.py", "toy/simplify.py"} & set(snapshot()) == {
        "toy/fold.py",
        "toy/notes.py",
    }
    targets.write_text(targets.read_text().replace("fold", "notes"))
    before = snapshot()
    done = dslc("gen")
    assert (done.returncode, snapshot()) == (2, before)
    assert "did not write generated/toy/notes.py" in done.stderr


def test_a_merge_conflict_is_regenerated_away(project, snapshot):
    dslc("gen")
    before = snapshot()
    for name in ("toy/simplify.py", "toy/__init__.py"):
        path = project / "generated" / name
        path.write_text(f"<<<<<<< ours\n{path.read_text()}=======\n>>>>>>> theirs\n")
    assert (dslc("gen").returncode, snapshot()) == (0, before)


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("pyproject.toml", "]\n", "]\nouput = 'x'\n", "pyproject.toml:2:1.*did you mean `output`"),
        ("pyproject.toml", "]\n", "]\noutput = '.'\n", "holds the project's sources"),
        ("pyproject.toml", "]\n", "]\nrules = 3\n", "`tool.dslc.rules`: this must be a string"),
        ("rules/targets.toml", "ops =", "opps =", "targets.toml:2:1.*did you mean `ops`"),
        ("rules/targets.toml", "toy.rules", "toy.rule", "targets.toml:5:14.*did you mean `toy.rules`"),
        ("rules/targets.toml", "ops =", "extends = 'ARM46'\nops =", "did you mean `ARM64`"),
        ("rules/targets.toml", "ops =", "extends = 'toy'\nops =", "extends itself"),
        ("rules/targets.toml", "ops =", "pipeline = ['simplfy']\nops =", ":2:14.*did you mean `simplify`"),
        ("rules/targets.toml", "simplify", "ops", "`toy.passes.ops`: this name is taken"),
        ("rules/targets.toml", "[toy]", "[toy", "not valid TOML.*targets.toml:1:5"),
    ],
)  # fmt: skip
def test_config_mistakes_name_the_key(project, file, old, new, expected):
    (project / file).write_text((project / file).read_text().replace(old, new, 1))
    done = dslc("gen")
    assert done.returncode == 1
    assert re.search(expected, done.stderr, re.DOTALL), done.stderr


def test_an_emptied_config_removes_nothing(project, snapshot):
    dslc("gen")
    before = snapshot()
    (project / "rules/targets.toml").write_text("")
    done = dslc("gen")
    assert (done.returncode, "there is no target" in done.stderr, snapshot()) == (
        1,
        True,
        before,
    )


def test_another_layout_is_not_stale_and_is_kept(project, snapshot):
    assert dslc("gen").returncode == 0
    path = project / "generated/toy/simplify.py"
    narrow = black.format_str(path.read_text(), mode=black.Mode(line_length=30))
    assert narrow != path.read_text()
    path.write_text(narrow)
    before = snapshot()
    assert dslc("gen", "--check").returncode == dslc("gen").returncode == 0
    assert snapshot() == before
    # Brackets and indents can carry meaning.
    for old, new in ("\n    ", "\n"), ("(Plus x (Num [0]))", "(Plus x Num [0])"):
        path.write_text(narrow.replace(old, new))
        assert dslc("gen", "--check").returncode == 1


def test_an_invisible_character_in_the_config_is_named(project):
    (project / "pyproject.toml").write_text(
        '[tool.dslc]\nrules\xa0= "rules"\n', "utf-8"
    )
    assert "invisible character U+00A0" in dslc("check").stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_several_processes_make_and_report_what_one_does(project, monkeypatch):
    def outcome(processes):
        monkeypatch.setenv("XDG_CACHE_HOME", str(project / f"cache{processes}"))
        monkeypatch.setattr(workers, "cores", lambda: processes)
        try:
            return generate(Project.find())
        except CompileError as error:
            return error.diagnostics

    def spread(*args, **options):
        forked.extend(results := list(real(*args, **options)))
        return results

    forked, real = [], workers.spread
    monkeypatch.setattr(workers, "spread", spread)
    monkeypatch.setattr("dslc.project.generate._CHARACTERS_PER_PROCESS", 1)
    monkeypatch.setattr("threading.active_count", lambda: 1)
    assert outcome(1) == outcome(2)
    assert forked and all(result.texts for _, result in forked)
    for path in [*project.rglob("*.ops"), *project.rglob("*.rules")]:
        append(path, "(Nothing x) => x\n")
    assert outcome(1) == outcome(2) and len(outcome(2)) > 1
