"""What tests share: outside inputs, and short ways to compile and to run commands."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from dslc.check.analyze import analyze_ops, analyze_pass
from dslc.check.expressions.checker import IN_HELPER, Checker
from dslc.diagnostics import Source, errors_in
from dslc.errors import CompileError
from dslc.project.analysis import bundled
from dslc.syntax.parser import parse_text

ROOT = Path(__file__).parent.parent

EVERYTHING = bool(os.environ.get("DSLC_TEST_EVERYTHING"))  # as in CI


def need(present, reason):
    """Skip without an outside input, except in CI, where nothing may be missing."""
    if present:
        return
    if EVERYTHING:
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def check_expression(text, scope, variables):
    """Type an expression that stands in no file."""
    return Checker(scope, dict(variables), IN_HELPER).concrete(parse_text(text, "expr"))


def tracked(*patterns):
    """The files that git tracks, as paths from the top of the checkout."""
    need((ROOT / ".git").exists(), "needs a git checkout")
    command = ["git", "ls-files", "-z", *patterns]
    names = subprocess.check_output(command, cwd=ROOT, encoding="utf-8").split("\0")
    return [name for name in names if (ROOT / name).is_file()]


def shared(name):
    path = ROOT.parent / "shared" / name
    need(path.exists(), f"needs ../shared/{name}")
    return path


def goroot():
    need(shutil.which("go"), "needs Go 1.26.3 on PATH")
    command = ["go", "env", "GOVERSION", "GOROOT"]
    version, root = subprocess.check_output(command, text=True).splitlines()
    need(version == "go1.26.3", f"needs Go 1.26.3, not {version}")
    return Path(root)


def model_of(ops_text="", rules_text="", extends=None, dialect=None):
    """A target named "test" with one pass, "rules". `extends` names a bundled target."""
    found = []
    base = bundled(extends, passes=False) if extends else None
    model = analyze_ops("test", base, [Source("test.ops", ops_text)], found)
    model.scope.dialect = dialect or model.scope.dialect
    rules = analyze_pass(
        "rules", model.scope, [Source("test.rules", rules_text)], found
    )
    if errors_in(found):
        raise CompileError(found)
    return replace(model, passes={"rules": rules}, pipeline=("rules",))


def dslc(*args, cwd=None, env=None, **options):
    """Run the command line in a process of its own."""
    command = [sys.executable, "-m", "dslc", *map(str, args)]
    inherited = {k: v for k, v in os.environ.items() if k != "GITHUB_ACTIONS"}
    env = inherited | (env or {})
    return subprocess.run(
        command, cwd=cwd, env=env, capture_output=True, encoding="utf-8", **options
    )
