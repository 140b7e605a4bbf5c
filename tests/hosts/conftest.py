import sys

import pytest

from tests.support import ROOT
from tests.test_docs import BLOCK


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Write files into a folder that is the working one, and can be imported from."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def write(files):
        files = {"pyproject.toml": '[tool.dslc]\nrules = "."\n', **files}
        for name, text in files.items():
            (tmp_path / name).write_text(text, "utf-8")
        return tmp_path

    yield write
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def python_project(project):
    """The project of docs/hosts.md that binds `ast`."""
    page = (ROOT / "docs/hosts.md").read_text("utf-8")
    section = page.partition("## Your own trees")[2].partition("\n## ")[0]
    blocks = BLOCK.findall(section)
    return project({name: text for _, action, name, text in blocks if action})
