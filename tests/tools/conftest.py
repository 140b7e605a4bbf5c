import pytest

from tests.tools.toy import Toy


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path / "my project")
