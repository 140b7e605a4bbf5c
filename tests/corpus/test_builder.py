"""`python -m benchmarks.corpus` rebuilds the corpus from an installed Go."""

import platform

import pytest
from click.testing import CliRunner

from benchmarks.corpus.__main__ import SETS, STANDARD, main
from benchmarks.corpus.index import ARCHES, entries
from tests.support import goroot, shared


@pytest.mark.parametrize("source", ["hash/adler32", "rotate.go"])
def test_rebuilds_the_same_functions_and_counts(tmp_path, source):
    corpus, root = shared("corpus"), goroot()
    is_file = source.endswith(".go")
    argument = str(root / "test" / "codegen" / source) if is_file else source
    result = CliRunner().invoke(main, [str(tmp_path), argument], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    records = (platform.system(), platform.machine()) == ("Linux", "x86_64")

    def contents(folder, target):
        return [
            (e.name, e.text(), e.go_rules, e.go_full, records and e.recorded())
            for e in entries(folder, target)
            if e.name.startswith("file/rotate." if is_file else f"{source}.")
        ]

    for target in ARCHES:
        assert contents(tmp_path, target) == contents(corpus, target) != []


def test_the_standard_sets_cover_the_corpus():
    listed = [source for name in STANDARD for source in SETS[name]]
    prefixes = tuple(f"file/{s[:-2]}" if s.endswith(".go") else f"{s}." for s in listed)
    assert all(e.name.startswith(prefixes) for e in entries(shared("corpus"), "PPC64"))


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "index.tsv").write_text("mine")
    result = CliRunner().invoke(main, [str(tmp_path), "hash/adler32"])
    assert result.exit_code == 2 and "is not empty" in result.output
    assert (tmp_path / "index.tsv").read_text() == "mine"


def test_a_missing_go_is_explained(tmp_path):
    result = CliRunner().invoke(
        main, [str(tmp_path / "out")], env={"PATH": str(tmp_path)}
    )
    assert result.exit_code == 1 and "`go` is not on PATH" in result.output
