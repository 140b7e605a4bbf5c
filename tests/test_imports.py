"""The layers of dslc/, and which way their imports point."""

import ast
import re
import subprocess
import sys

import pytest

from dslc.project.analysis import bundled
from tests.support import ROOT

# Each may import those before it. The modules beside the packages are shared by all.
LAYERS = ["ssa", "syntax", "model", "match", "emit", "project", "prove", "tools", "cli"]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_package_is_a_layer():
    packages = {path.parent.name for path in (ROOT / "dslc").glob("*/__init__.py")}
    assert packages == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    above = {*LAYERS[LAYERS.index(layer) + 1 :], "generated"}
    wrong = [
        f"{path.name}: {name}"
        for path in (ROOT / "dslc" / layer).rglob("*.py")
        for name in imported(path)
        if name.startswith("dslc.") and name.split(".")[1] in above
    ]
    assert wrong == []


def test_running_a_target_loads_no_compiler():
    program = """if 1:
        import sys, dslc
        target = dslc.load_target("PPC64")
        f = target.parse("f func() ()\\nb1:\\nv1 = InitMem <mem>\\nv2 = MakeResult <mem> v1\\nRet v2")
        target.optimize(f), target.check(f), target.run(f, [])
        print(*sys.modules)
    """
    loaded = set(
        subprocess.check_output([sys.executable, "-c", program], text=True).split()
    )
    assert "dslc.generated.PPC64.ops" in loaded
    assert not loaded & {"lark", "jinja2", "black", "z3", "dslc.syntax", "dslc.model"}


def test_the_compiler_names_no_op_of_a_target():
    """Only examples in help texts and messages may, and those are within longer strings."""
    names = {"ARM64", "PPC64"}
    for target in (bundled(name, passes=False) for name in sorted(names)):
        names |= {op.name for each in target.lineage() for op in each.own_ops()}
    # A width may be put behind a family's name, as in f"Const{bits}".
    names |= {re.sub(r"(?<=[a-z])\d+$", "", name) for name in names}
    found = [
        f"{path.name}: {node.value}"
        for path in (ROOT / "dslc").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert found == []
