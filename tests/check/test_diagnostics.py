"""Each file in fail/ stands beside what `dslc check --target ARM64` says of it."""

import json
from pathlib import Path

import pytest

from dslc.project.analysis import select
from tests.support import dslc

FAIL = Path(__file__).with_name("fail")
CASES = sorted(path.name for path in FAIL.iterdir() if path.suffix != ".txt")


@pytest.mark.parametrize("name", CASES)
def test_messages(name, monkeypatch):
    monkeypatch.chdir(FAIL)
    found = select([Path(name)], "ARM64").diagnostics
    expected = (FAIL / name).with_suffix(".txt").read_text("utf-8")
    assert "".join(f"{diagnostic.render()}\n\n" for diagnostic in found) == expected
    assert all(diagnostic.hint for diagnostic in found)


@pytest.mark.parametrize(
    ("text", "status", "records"),
    [
        (b"(Sub64 x x) => (Const64 [0])", 0, []),
        (b"\n(Sub64 x y) => x", 0, [(2, 10, "warning", "unused")]),
        (b"(Sub64 x x) => y\n(Nge64 x) => x", 1, [(1, 16, "error", "unbound"), (2, 2, "error", "unknown-op")]),
        (b"// caf\xe9\n", 1, [(1, 7, "error", "encoding")]),
    ],
)  # fmt: skip
def test_json_and_exit_status(tmp_path, text, status, records):
    (tmp_path / "my.rules").write_bytes(text)
    done = dslc("check", "--target", "generic", "--json", "my.rules", cwd=tmp_path)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert [
        (r["line"], r["column"], r["severity"], r["code"]) for r in found
    ] == records
    assert all(record["file"] == "my.rules" and record["message"] for record in found)
    assert done.returncode == status


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--target", "generic", "absent.rules"], "cannot read absent.rules"),
        (["--target", "arm64", "my.rules"], "did you mean `ARM64`?"),
        (["my.rules"], "`--target`"),
        ([], "`dslc init DIR`"),
    ],
)
def test_could_not_run(tmp_path, args, message):
    (tmp_path / "my.rules").touch()
    done = dslc("check", *args, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
