"""Copies of Go's package `ssa` for tests to edit."""

import shutil
import subprocess
from pathlib import Path

from dslc.go.selection import select_go
from dslc.verify import runner
from dslc.verify.jobs import plan

SSA = Path("src/cmd/compile/internal/ssa")


def copy_tree(goroot, folder):
    """Return the copy's `ssa`. It lacks generated code and tests, which dslc does not read."""
    skipped = shutil.ignore_patterns(
        "rewrite?*.go", "opGen.go", "*_test.go", "testdata", "vendor"
    )
    shutil.copytree(goroot / SSA, folder / SSA, ignore=skipped)
    return folder / SSA


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


def append(path, text):
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def select_draft(folder, stem, text, *extra):
    path = Path(folder, f"{stem}.rules")
    path.write_text(text)
    return select_go([path, *extra])


def judge(folder, stem, text, *extra):
    """The code of each error, and then each rule's outcome."""
    selection = select_draft(folder, stem, text, *extra)
    records = runner.run(plan(selection), workers=1)
    return [d.code for d in selection.diagnostics], [r.outcome for r in records]


def commit(folder):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for args in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "state"]):
        subprocess.run(["git", *args], cwd=folder, check=True)
