"""`dslc verify --since`, FILE:LINE, and findings that are printed early."""

import json
import subprocess

import pytest

from dslc.project.analysis import select
from dslc.verify import runner
from dslc.verify.jobs import plan
from tests.go.trees import append, commit, edit
from tests.support import dslc

FILES = {
    "pyproject.toml": '[tool.dslc]\nrules = "rules"\noutput = "generated"\n',
    "rules/targets.toml": '[toy]\nops = ["toy.ops"]\npasses = { opt = ["a.rules", "b.rules"] }\npipeline = ["opt"]\n',
    "rules/toy.ops": """\
op (Num [c:int8]) int8 = c
op (Sum x:int8 y:int8) int8 = x + y
op (Flip x:int8) int8 = -x
func isZero(c int8) bool = c == 0
""",
    "rules/a.rules": """\
(match (Sum x (Num [c])))
(cond isZero(c))
(result x)
(match (Flip (Num [c]))) (result (Num [c]))
""",
    "rules/b.rules": "(match (Flip (Flip x))) (result x)\n",
}


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "rules").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    commit(tmp_path)
    return tmp_path


def verify(toy, *args):
    done = dslc("verify", "--no-cache", "-j1", "--json", *args, cwd=toy)
    assert "Traceback" not in done.stderr
    records = map(json.loads, done.stdout.splitlines())
    return done.returncode, [(r["file"][6:], r["line"], r["verdict"]) for r in records]


def test_an_old_finding_passes_even_in_another_file(toy):
    assert verify(toy)[0] == 1
    assert verify(toy, "--since", "HEAD") == (0, [])
    wrong = FILES["rules/a.rules"].splitlines()[-1]
    edit(toy / "rules/a.rules", wrong, "")
    append(toy / "rules/b.rules", wrong)
    assert verify(toy, "--since", "HEAD")[0] == 0


def test_a_helper_is_followed(toy):
    edit(toy / "rules/toy.ops", "c == 0", "c <= 0")
    for files in ([], ["rules/a.rules"]):
        assert verify(toy, "--since", "HEAD", *files) == (
            1,
            [("a.rules", 1, "refuted")],
        )


def test_an_old_finding_passes_though_what_it_uses_has_changed(toy):
    edit(toy / "rules/toy.ops", "= -x", "= 0 - x")
    assert verify(toy, "--since", "HEAD") == (0, [("b.rules", 1, "proved")])


def test_an_old_finding_fails_if_it_gets_worse(toy):
    edit(toy / "rules/toy.ops", "c == 0", "c == 0 || c == 1")
    commit(toy)
    edit(toy / "rules/toy.ops", "c == 0 || c == 1", "c == 1")
    assert verify(toy, "--since", "HEAD") == (0, [])
    edit(toy / "rules/toy.ops", "c == 1", "c >= 1")
    assert verify(toy, "--since", "HEAD") == (1, [("a.rules", 1, "refuted")])


def test_a_new_loop_fails_and_an_old_one_does_not(toy):
    append(toy / "rules/b.rules", "(match (Sum x y)) (result (Sum y x))\n")
    assert verify(toy, "--since", "HEAD") == (1, [("b.rules", 2, "loop")])
    commit(toy)
    assert verify(toy, "--since", "HEAD") == (0, [])


def test_a_new_file_and_a_new_error(toy):
    (toy / "rules/c.rules").write_text(FILES["rules/a.rules"].splitlines()[-1])
    alone = "--since", "HEAD", "--target", "toy", "rules/c.rules"
    assert verify(toy, *alone) == (1, [("c.rules", 1, "refuted")])
    append(toy / "rules/b.rules", "(match (Flop x)) (result x)\n")
    assert verify(toy, "--since", "HEAD") == (1, [])


def test_a_line_picks_its_rule(toy):
    assert verify(toy, "rules/a.rules:2") == (0, [("a.rules", 1, "proved")])
    both = [("a.rules", 4, "refuted"), ("b.rules", 1, "proved")]
    assert verify(toy, "rules/a.rules:4", "rules/b.rules") == (1, both)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["rules/a.rules:9"], "has no rule at line 9"),
        (["--since", "nowhere"], "git knows no revision `nowhere`"),
        (["--goroot", "."], "is for `--go`"),
    ],
)
def test_bad_arguments(toy, args, message):
    done = dslc("verify", *args, cwd=toy)
    assert done.returncode == 2 and message in done.stderr


def test_a_finding_is_told_before_later_jobs_end(toy):
    events = []

    def progress(results, _):
        for result in results:
            events.append("job")
            yield result

    work = plan(select([toy / "rules/a.rules", toy / "rules/b.rules"], None))
    runner.run(
        work, None, 1, progress, reached=lambda r: events.append(r.outcome.verdict)
    )
    assert "job" in events[events.index("refuted") :]


TWICE = "op (Twice x:int8) int8 = x + x\n"


def test_passes_that_are_joined_may_loop(toy):
    append(toy / "rules/toy.ops", TWICE)
    (toy / "rules/a.rules").write_text("(Sum x x) => (Twice x)\n")
    (toy / "rules/b.rules").write_text("(Twice x) => (Sum x x)\n")
    edit(toy / "rules/targets.toml", '"a.rules", ', '"a.rules"], late = [')
    commit(toy)
    (toy / "rules/targets.toml").write_text(FILES["rules/targets.toml"])
    loops = [("a.rules", 1, "loop"), ("b.rules", 1, "loop")]
    assert verify(toy, "--since", "HEAD") == (1, loops)


def test_a_helper_of_a_fact_may_start_a_loop(toy):
    append(
        toy / "rules/toy.ops",
        f"{TWICE}const on = false\nproperty odd(x Value) bool depth 1 = false\n"
        "fact odd (Flip _) = on\n",
    )
    (toy / "rules/a.rules").write_text("(Sum x x) && odd(x) => (Twice x)\n")
    (toy / "rules/b.rules").write_text("(Twice n:(Flip _)) => (Sum n n)\n")
    commit(toy)
    edit(toy / "rules/toy.ops", "on = false", "on = true")
    status, found = verify(toy, "--since", "HEAD")
    assert status == 1 and ("a.rules", 1, "loop") in found


def test_a_finding_of_another_target_excuses_none(toy):
    right = FILES["rules/toy.ops"]
    wrong = right.replace("= -x", "= x + 1")
    (toy / "rules/other.ops").write_text(wrong)
    append(
        toy / "rules/targets.toml",
        '[other]\nops = ["other.ops"]\npasses.opt = ["b.rules"]',
    )
    commit(toy)
    (toy / "rules/other.ops").write_text(right)
    (toy / "rules/toy.ops").write_text(wrong)
    status, found = verify(toy, "--since", "HEAD")
    assert status == 1 and ("b.rules", 1, "refuted") in found


@pytest.mark.parametrize("folder, was_there", [("src", True), (".", False)])
def test_an_extern_is_followed_wherever_python_finds_it(
    toy, monkeypatch, folder, was_there
):
    monkeypatch.setenv("PYTHONPATH", str(toy / "src"))
    (toy / "src").mkdir()
    (toy / "rules/b.rules").write_text(
        'extern func ok(c int8) bool = "asks:ok"\n(Sum (Num [0]) n:(Num [c])) && ok(c) => n\n'
    )
    if was_there:
        (toy / folder / "asks.py").write_text("def ok(c): return True\n")
    commit(toy)
    (toy / folder / "asks.py").write_text("def ok(c): return 1 // 0\n")
    assert verify(toy, "--since", "HEAD") == (1, [("b.rules", 2, "refuted")])


def test_only_rules_count_as_unchanged(toy):
    edit(toy / "rules/toy.ops", "int8 = x + y", "int8 commutative = x + y")
    commit(toy)
    assert "3 unchanged" in dslc("verify", "--since", "HEAD", cwd=toy).stdout


def test_a_shallow_clone_is_told_to_fetch(toy):
    append(toy / "rules/b.rules", "// more")
    commit(toy)
    clone = ["git", "clone", "-q", "--depth=1", toy.as_uri(), "clone"]
    subprocess.run(clone, cwd=toy, check=True)
    done = dslc("verify", "--since", "HEAD~1", cwd=toy / "clone")
    assert done.returncode == 2 and "git fetch --unshallow" in done.stderr
