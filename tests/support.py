"""What tests share: outside inputs, and short ways to compile and to run commands."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def need(present, reason):
    """Skip without an outside input, except in CI, where nothing may be missing."""
    if present:
        return
    if os.environ.get("DSLC_TEST_EVERYTHING"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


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
