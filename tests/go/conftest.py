import sys

import pytest

from dslc import limits
from tests.support import goroot


@pytest.fixture
def go():
    """Go's tree. The command allows as deep a stack."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), limits.PYTHON_FRAMES))
    return goroot()
