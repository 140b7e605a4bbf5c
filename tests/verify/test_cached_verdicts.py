"""Whatever is edited, cached verdicts are those that a run with no cache gives."""

import os
import random
import sys

import pytest

from dslc.cache import Cache
from dslc.project.analysis import select
from dslc.verify import runner
from dslc.verify.jobs import plan
from dslc.verify.sources import module_digest

# Each «one|other» is an edit, and changes a verdict whatever the others are.
FILES = {
    "pyproject.toml": '[tool.dslc]\nrules = "."',
    "targets.toml": """
[base]
ops = ["base.ops"]
[t]
extends = "base"
ops = ["t.ops"]
passes.p = ["earlier.rules", "my.rules"]
""",
    "base.ops": """
op (K <int64> [c:int64]) int64 = c
op (Even x:int64) int64 = x << 1
op (Low x:int64) int64 = x & 1
op (Top x:int64) int64 = x >> 63
property zeros(x Value) (m uint64)  depth 2  ensures contents(x)&m == 0  = 0
fact zeros (Even _) = «1|3»
property ones(x Value) (m uint64)  depth 2  ensures ^contents(x)&m == 0  = 0
fact ones (K [c]) = uint64(c) & «^uint64(0)|1»
""",
    "t.ops": """
const unit = «1|2»
option level int64 in «1, 2|1, 2, 3» = 1
flags Order { eq bool, lt bool }  invariant !(eq && lt)
op (Compare x:int64 y:int64) Order = Order{x == y, x «<|<=» y}
op (Both f:Order) bool = f.eq && f.lt
op (No) bool = false
op (Flip x:int64) int64 = «^x|x + 1»
op (Times x:int64 y:int64) int64 = x * y
op (Sign x:int64) int64 = if x < 0 then -1 else 1
op (Same x:int64) int64 = x
op (Abs x:int64) int64 = max(x, -x)
op (Up x:int64) int64 = x + 1
op (Down x:int64) int64 = x - 1
func isUnit(n int64) bool = n == unit
func next(n int64) (r int64)  ensures r == n + 1  = n + «1|2»
extern func pays(n int64) (r bool)  ensures true  = "costs.model:pays"
extern func helps(n int64) (r bool)  ensures true  = "costs.model:helps"
""",
    "costs/__init__.py": "",
    "costs/model.py": """
from .tables import WEIGHT
def pays(n): return «True|False»
def helps(n): return 1 // WEIGHT > 0
""",
    "costs/tables.py": "WEIGHT = «1|0»",
    "earlier.rules": """
(Sign (K [c])) && c < «0|-1» => (K [-1])
(Abs (K [c])) && c «>|!=» 0 => (K [max(c, -c)])
""",
    "my.rules": """
(Flip (Flip x)) => x
(Times x (K [c])) && isUnit(c) => x
(Even (K [c])) => (K [if config.level < 3 then 2*c else 0])
(Both _) => (No)
(Low x) && zeros(x)&1 == 1 => (K [0])
(Top x) && ones(x)>>63 == 1 => (K [-1])
(Up (K [c])) => (K [next(c)])
(Down (K [c])) && pays(c) => (K [c-1])
(Same (K [c])) && helps(c) => (K [c])
(Sign (K)) => (K [1])
(Abs (K [c])) && c < 0 => (K [-c])
""",
}


def write(folder, edited):
    """Return the number of edits that there are."""
    count = 0
    for name, template in FILES.items():
        text, *choices = template.split("«")
        for choice in choices:
            options, rest = choice.split("»")
            text += options.split("|")[count in edited] + rest
            count += 1
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return count


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return tmp_path


def verdicts(folder, cache):
    work = plan(select([folder / "my.rules"], None), 1, cache)
    return [
        # A counterexample is any one of many.
        (r.subject.place, r.outcome._replace(example=()), [s.place for s in r.related])
        for r in runner.run(work, cache, 1)
    ]


def test_cached_verdicts_equal_uncached_ones(folder):
    cache, edited = Cache(folder / "cache"), set()
    edits = range(write(folder, edited))
    order = random.Random(0).sample(edits, len(edits))
    seen = [verdicts(folder, cache)]
    assert {outcome[:2] for _, outcome, _ in seen[0]} == {("proved", "")}
    for edit in order:
        edited.add(edit)
        write(folder, edited)
        seen.append(verdicts(folder, None))
        assert seen[-1] != seen[-2], f"edit {edit} tests nothing"
        assert verdicts(folder, cache) == seen[-1], f"after edit {edit}"
    # And back, from an empty cache, since a stale failure is as wrong as a stale proof.
    cache = Cache(folder / "another")
    for edit in order[::-1]:
        assert verdicts(folder, cache) == seen.pop(), f"before undoing edit {edit}"
        edited.remove(edit)
        write(folder, edited)
    assert [verdicts(folder, cache)] == seen


@pytest.mark.parametrize(
    ("statement", "edited"),
    [
        ("import top", "top.py"),
        ("from . import sibling", "pack/sibling.py"),
        ("", "pack/__init__.py"),
        ("def late():\n  from pack.sibling import name", "pack/sibling.py"),
        ("from bare.folder.leaf import name", "bare/folder/leaf.py"),
        ("import through", "top.py"),
    ],
)
def test_what_an_extern_imports_is_digested_but_not_run(folder, statement, edited):
    names = "top", "other", "pack/__init__", "pack/sibling", "bare/folder/leaf"
    files = dict.fromkeys(names, "raise SystemExit")
    files |= {"through": "import top, through", "pack/main": statement}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.py").write_text(text)
    before = module_digest("pack.main")
    (folder / "other.py").write_text("")
    assert module_digest("pack.main") == before
    (folder / edited).write_text("not Python (")
    assert module_digest("pack.main") != before


def test_installing_a_library_again_counts_as_an_edit(tmp_path, monkeypatch):
    (library := tmp_path / "site-packages" / "library.py").parent.mkdir()
    library.write_text("from library_core import *")
    monkeypatch.syspath_prepend(library.parent)
    before = module_digest("library")
    os.utime(library, (0, 0))
    assert module_digest("library") != before
