"""released/ has the files of a project as commit 9802282 wrote them. Never edit them."""

import shutil
from pathlib import Path

from tests.support import dslc


def test_a_released_project_with_opaque_types_still_compiles(tmp_path):
    shutil.copytree(Path(__file__).with_name("released"), tmp_path / "rules")
    (tmp_path / "pyproject.toml").write_text('[tool.dslc]\nrules = "rules"\n')
    done = dslc("gen", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "(FusedConv" in (tmp_path / "generated/graph/fuse.py").read_text()
