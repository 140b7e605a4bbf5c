"""No test is left out of a run because of its file's name or folder."""

import re
import subprocess
import sys

from tests.support import ROOT, tracked

# Prints the modules that pytest finds, and saves the time of importing them.
LIST_MODULES = """
import pytest

class Listing:
    def pytest_make_collect_report(self, collector):
        if isinstance(collector, pytest.Module):
            print("found", collector.nodeid)
            return pytest.CollectReport(collector.nodeid, "passed", None, [])

pytest.main(["--collect-only", "-s", "-p", "no:cacheprovider"], [Listing()])
"""


def test_every_tracked_test_file_is_collected():
    command = [sys.executable, "-c", LIST_MODULES]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    with_tests = {
        name
        for name in tracked("*.py", ":!:*generated/*", ":!:dslc/*")
        if re.search(
            r"(?m)^((async )?def test|class Test)", (ROOT / name).read_text("utf-8")
        )
    }
    assert set(re.findall(r"found (\S+\.py)", output)) == with_tests
