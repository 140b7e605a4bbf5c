import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import dslc, need


@pytest.mark.parametrize("host", ["xdsl", "torch", "onnx"])
def test_a_new_project_passes_with_dslc_as_a_tool(host, tmp_path):
    """As after `pipx install`, no Python on the PATH has dslc."""
    need(importlib.util.find_spec(host), f"needs the extra `{host}`")
    steps = dslc("init", "--host", host, "new", cwd=tmp_path).stdout.split("&& make")[1]
    (tmp_path / "dslc").symlink_to(Path(sys.executable).with_name("dslc"))
    env = {k: v for k, v in os.environ.items() if not k.startswith("MAKE")}
    done = subprocess.run(
        [shutil.which("make"), *steps.split()],
        cwd=tmp_path / "new",
        env=env | {"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Ran 1 test" in done.stderr, (
        done.stdout + done.stderr
    )
    assert dslc("fmt", "--check", cwd=tmp_path / "new").returncode == 0
