import pytest

from tests.project.fuzz_sources import READERS, fuzz


@pytest.mark.parametrize("reader", READERS)
def test_a_slice(reader, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    outcomes = fuzz(reader, 600)
    assert min(outcomes["accepted"], outcomes["rejected"]) > 60
