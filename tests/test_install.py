"""dslc as users get it: installed in a clean environment, away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile

import pytest

from dslc.cli import COMMANDS
from tests.hosts.onnx_models import parse
from tests.support import ROOT, need, tracked

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
NEGATION = """\
f func(int64) (int64)
b1:
v1 = Arg <int64> [0]
v2 = Neg64 <int64> v1
v3 = MakeResult <int64> v2
Ret v3
"""
PLUS_ZERO = """func.func @f(%x: i7) -> i7 {
  %zero = arith.constant 0 : i7
  %sum = arith.addi %x, %zero : i7
  func.return %sum : i7
}
"""
# Commands in a new project, each with a part of what it prints.
USES = {
    "gen": "",
    "gen --check": "",
    "check": "",
    "fmt --check": "",
    "expand rules/simplify.rules": "(Sub x x) => (Num [0])",
    "opt --target calc example.ssa": "Shl",
    "opt --target calc example.ssa --html page.html": "",
    "opt --target ARM64 f.ssa": "NEG",
    "opt --target PPC64 f.ssa": "NEG",
    "run --target calc example.ssa 5 1": "40",
    "explain --target calc example.ssa v5": "(Sub x x)",
    "coverage --target calc example.ssa": "simplify",
    "diff": "no rule differs",
}
USES_OF_EXTRAS = {
    "verify": {
        "verify --no-cache": "5 proved",
        "suggest --target ARM64 f.ssa": "0 rules for ARM64",
        "verify --no-cache --target ARM64 my.rules": "1 proved",
    },
    "go": {"verify --no-cache --go --target ARM64 my.rules": "1 proved"},
    "lsp": {"lsp": "hoverProvider"},
    "xdsl": {
        "opt --target arith f.mlir": "return %x",
        "ops --host xdsl math": "math.sqrt",
    },
    "torch": {"ops --host torch aten.relu.default": "op (aten.relu.default"},
    "onnx": {
        "ops --host onnx Relu": "op (Relu",
        "opt --target onnx m.onnx": "Neg",
    },
}
NEGATED = "(float[2] x) => (float[2] r) {r = Neg(x)}"
NEEDED = {"verify": "z3-solver", "lsp": "pygls"}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from an sdist of the tracked files, as they are now."""
    folder = tmp_path_factory.mktemp("wheel")
    source = folder / "source"
    for name in tracked():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    (source / "dslc/ssa/__pycache__").mkdir()
    (source / "dslc/ssa/__pycache__/stale.pyc").touch()
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source)
    (built,) = folder.glob("*.whl")
    return built


def test_the_wheel_has_every_file_of_the_product(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    mapped = (f"dslc/{name}" for name in tracked("generated", "rules"))
    assert names == {*tracked("dslc"), *mapped}


def test_nothing_says_to_install_dslc_by_name():
    """The name on PyPI is someone else's."""
    by_name = re.compile(r"""(install|add)( -\S+)* ["']?dslc\b(?!\S* @)""")
    texts = tracked("*.py", "*.md", "*.yml", "*.in", "*.js", "*.json")
    assert [n for n in texts if by_name.search((ROOT / n).read_text("utf-8"))] == []


def test_every_command_and_extra_has_a_use():
    uses = [*USES, *(use for each in USES_OF_EXTRAS.values() for use in each)]
    assert {"init", *(use.split()[0] for use in uses)} == set(COMMANDS)
    assert set(USES_OF_EXTRAS) == set(PROJECT["optional-dependencies"])


def lsp_session():
    start = {"id": 1, "method": "initialize", "params": {"capabilities": {}}}
    messages = start, {"id": 2, "method": "shutdown"}, {"method": "exit"}
    bodies = (json.dumps({"jsonrpc": "2.0", **message}) for message in messages)
    return "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)


class Installation:
    """A clean environment with dslc, and a project that `dslc init` made."""

    def __init__(self, folder, url):
        reason = "installs packages; set DSLC_TEST_EVERYTHING=1"
        need(os.environ.get("DSLC_TEST_EVERYTHING"), reason)
        self.scripts, project = folder / "env" / "bin", folder / "with a space"
        run(sys.executable, "-m", "venv", self.scripts.parent)
        self.install(url)
        run(self.scripts / "dslc", "init", project)
        (project / "f.ssa").write_text(NEGATION)
        (project / "m.onnx").write_bytes(parse(NEGATED).SerializeToString())
        (project / "f.mlir").write_text(PLUS_ZERO)
        (project / "my.rules").write_text("(NEG (NEG x)) => x\n")
        path = f"{self.scripts}{os.pathsep}{os.environ['PATH']}"
        self.there = {"cwd": project, "env": os.environ | {"PATH": path}}

    def install(self, requirement):
        pins = "-c", ROOT / "requirements.lock"
        run(self.scripts / "pip", "install", "--quiet", *pins, requirement)

    def use(self, uses):
        for words, wanted in uses.items():
            typed = lsp_session() if words == "lsp" else ""
            assert wanted in run("dslc", *words.split(), input=typed, **self.there)


def test_every_command_and_extra_runs_from_the_wheel(tmp_path, wheel):
    installed = Installation(tmp_path, wheel)
    there = installed.there
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for words in "init", "add .", "commit -m start":
        run("git", *author, *words.split(), **there)
    installed.use(USES)
    for command, package in NEEDED.items():
        done = subprocess.run(
            ["dslc", command], capture_output=True, text=True, **there
        )
        assert done.returncode == 2
        assert f"pip install {package}" in done.stderr
    for extra, uses in USES_OF_EXTRAS.items():
        if extra == "torch":  # it is too large to install twice
            (packages,) = tmp_path.glob("env/lib/*/site-packages")
            (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        installed.install(f"dslc[{extra}] @ {wheel.as_uri()}")
        installed.use(uses)
    run("make", "test", **there)


def test_it_installs_from_git(tmp_path):
    installed = Installation(tmp_path, f"git+{ROOT.as_uri()}")
    installed.use({"gen": "", "opt --target ARM64 f.ssa": "NEG"})
