"""The layers of dslc/, and which way their imports point."""

import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter

import pytest

from dslc.project.analysis import bundled
from tests.support import ROOT

MOST_MODULES = 16
# Each package, and all that it may import. The modules beside them are shared by all.
FRONT = {"ssa", "syntax", "model", "check"}
BUILD = {*FRONT, "match", "emit", "go", "project", "hosts"}
MAY_IMPORT = {
    "ssa": set(),
    "hosts": {"ssa"},
    "syntax": set(),
    "model": {"ssa"},
    "check": {*FRONT, "match"},
    "match": {"ssa", "model"},
    "emit": {*FRONT, "match"},
    "smt": {"ssa", "model"},
    "prove": {"ssa", "model", "match", "smt"},
    "project": BUILD - {"go"},
    "go": BUILD,
    "verify": {*BUILD, "smt", "prove"},
    "tools": {*BUILD, "verify", "smt", "prove"},
    "cli": {*BUILD, "verify", "tools"},
}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(
        ".__init__"
    ): path
    for path in sorted((ROOT / "dslc").rglob("*.py"))
}


def imports_in(node):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "imports are absolute"
        for alias in node.names:
            whole = f"{node.module}.{alias.name}"
            yield whole if whole in MODULES else node.module
    children = ast.iter_child_nodes(node)
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        children = node.orelse
    for child in children:
        yield from imports_in(child)


def imported(module):
    """The modules of dslc that one imports, within functions too, but not for types."""
    tree = ast.parse(MODULES[module].read_text("utf-8"))
    return {name for name in imports_in(tree) if name.split(".")[0] == "dslc"}


def package_of(module):
    return module.partition(".")[2].partition(".")[0]


def loaded_by(program):
    command = [sys.executable, "-c", f"{program}\nimport sys; print(*sys.modules)"]
    return set(subprocess.check_output(command, text=True).split())


def test_no_folder_has_too_many_modules():
    sizes = Counter(path.parent for path in MODULES.values())
    assert {folder: n for folder, n in sizes.items() if n > MOST_MODULES} == {}


def test_every_package_has_its_place_in_one_order():
    packages = {path.parent.name for path in (ROOT / "dslc").glob("*/__init__.py")}
    assert packages == set(MAY_IMPORT)
    TopologicalSorter({k: below - {k} for k, below in MAY_IMPORT.items()}).prepare()


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    barred = {*MAY_IMPORT, "generated"} - MAY_IMPORT[package] - {package}
    wrong = [
        f"{module}: {name}"
        for module in MODULES
        if package_of(module) == package
        for name in imported(module)
        if package_of(name) in barred
    ]
    assert wrong == []


def test_no_files_import_each_other_in_a_circle():
    graph = {module: imported(module) for module in MODULES}
    TopologicalSorter(graph).prepare()  # its error names the files of a cycle


def test_the_trusted_part_loads_no_emitter_project_checker_or_search():
    trusted = [module for module in MODULES if package_of(module) in ("smt", "prove")]
    loaded = loaded_by(f"import {', '.join(trusted)}")
    packages = {package_of(name) for name in loaded & MODULES.keys()}
    assert packages & MAY_IMPORT.keys() == {"prove", *MAY_IMPORT["prove"]}


def test_running_a_target_loads_no_compiler():
    program = """if 1:
        import dslc
        target = dslc.load_target("PPC64")
        f = target.parse("f func() ()\\nb1:\\nv1 = InitMem <mem>\\nv2 = MakeResult <mem> v1\\nRet v2")
        target.optimize(f), target.check(f), target.run(f, [])
    """
    loaded = loaded_by(program.rstrip())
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
        # ONNX's own `Add` is none of these.
        if not path.is_relative_to(ROOT / "dslc/hosts/onnx")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert found == []
