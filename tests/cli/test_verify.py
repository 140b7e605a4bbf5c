import json

import pytest

from tests.support import dslc

RULES = """\
extern func guess(n int64) int64 = "no.such.module:guess"

(match  (Sub(32|64) x x))
(result (Const$1 [0]))

(match (Neg64 (Const64 [c]))) (result (Const64 [guess(c)])) (waive "it is measured")
"""
WRONG = '(match (Xor64 x x)) (result x) (waive "trust me")\n'


@pytest.fixture
def verify(tmp_path):
    def run(text, *options, **env):
        (tmp_path / "my.rules").write_text(text, encoding="utf-8")
        env |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path)}
        arguments = "verify", "--target", "generic", *options, "my.rules"
        return dslc(*arguments, cwd=tmp_path, env=env)

    return run


def test_json_has_a_record_for_each_expanded_rule(verify):
    done = verify(RULES, "--json")
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(r["file"], r["line"], r["verdict"]) for r in records] == [
        ("my.rules", 3, "proved"),
        ("my.rules", 3, "proved"),
        ("my.rules", 6, "waived"),
    ]
    assert records[1]["rule"] == "(Sub64 x x) => (Const64 [0])"
    assert done.returncode == 0


def test_an_undecided_rule_needs_a_waiver(verify):
    done = verify(RULES.replace(' (waive "it is measured")', ""))
    assert done.returncode == 1
    assert "unsupported: my.rules:6" in done.stdout
    assert "missing: guess (1 rule)" in done.stdout


def test_a_refuted_rule_cannot_be_waived_and_is_annotated(verify):
    done = verify(WRONG, "--github")
    assert done.returncode == 1
    assert "refuted: my.rules:1" in done.stdout
    (annotation,) = (line for line in done.stdout.splitlines() if line[:2] == "::")
    assert annotation.startswith("::error file=my.rules,line=1,col=1,title=refuted::")
    assert "%0Awith    x = 1%0A" in annotation


def test_a_static_error_fails_the_run_and_hides_no_verdict(verify):
    done = verify("(Nope x) => x\n" + RULES)
    assert done.returncode == 1
    assert "unknown-op" in done.stderr
    assert "2 proved" in done.stdout


def test_z3_is_needed_only_for_what_the_cache_lacks(verify, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("""
import sys

class Refuse:
    def find_spec(self, name, *_):
        if name.startswith("z3."):
            raise ImportError(name)

sys.meta_path.insert(0, Refuse())
""")
    without = {"PYTHONPATH": str(tmp_path)}
    done = verify(RULES, **without)
    assert done.returncode == 2
    assert "pip install z3-solver" in done.stderr
    first = verify(RULES)
    assert verify(RULES, **without).stdout == first.stdout
    assert verify(RULES, "--no-cache", **without).returncode == 2


@pytest.mark.parametrize("shard", ["0/2", "3/2", "half"])
def test_a_bad_shard_is_explained(verify, shard):
    done = verify(RULES, "--shard", shard)
    assert done.returncode == 2
    assert "I/N" in done.stderr


def test_the_summary_counts_rules_that_never_fired(verify):
    assert "never fired: 1 rule (my.rules:6)\n" in verify(RULES).stdout
    records = map(json.loads, verify(RULES, "--json").stdout.splitlines())
    assert [record.get("fired") for record in records] == [None, None, False]


def test_the_summary_names_the_rules_before_a_fallback(verify):
    done = verify(
        "(Eq8 (Const8 [c]) (Const8 [c])) => (ConstBool [true])\n"
        "(Eq8 (Const8) (Const8)) => (ConstBool [false])\n"
    )
    assert done.stdout.splitlines() == [
        "fallback: my.rules:2 is right only after my.rules:1",
        "2 rules: 2 proved",
    ]


def test_a_projects_externs_run_from_any_folder(tmp_path):
    files = {
        "pyproject.toml": '[tool.dslc]\nrules = "r"',
        "costs.py": "def pays(n): raise KeyError('no such cost')",
        "r/targets.toml": '[t]\nextends = "generic"\npasses.p = ["my.rules"]',
        "r/my.rules": 'extern func pays(n int8) bool  ensures true  = "costs:pays"\n'
        "(Neg8 (Const8 [c])) && pays(c) => (Const8 [-c])",
    }
    (tmp_path / "r").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = dslc("verify", "--no-cache", "my.rules", cwd=tmp_path / "r")
    assert done.returncode == 1
    assert "its generated code crashes" in done.stdout
    assert "no such cost" in done.stdout


def test_a_refuted_rule_gets_its_mends(verify):
    wrong = "(Neg64 (Sub64 x y)) => (Sub64 x y)\n(Com64 (Com64 x)) => x\n"
    mend = "(Neg64 (Sub64 x y)) => (Sub64 y x)"
    done = verify(wrong)
    assert f"mends: my.rules:1\n  {mend}\n" in done.stdout
    assert done.returncode == 1
    records = map(json.loads, verify(wrong, "--json").stdout.splitlines())
    assert [record.get("mends") for record in records] == [[mend], None]
    assert "mends" not in verify(wrong, "--no-mends").stdout
