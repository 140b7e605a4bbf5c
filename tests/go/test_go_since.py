"""`dslc verify --go --since`, in a copy of Go's tree."""

import pytest

from tests.go.trees import append, commit, copy_tree, edit
from tests.support import dslc

RULES = """\
(MUL x (MOVDconst [c])) && isPowerOfTwo(c) => (SLLconst [log64(c)] x)
(MVN (NEG x)) => x
(SUB p q) && isSamePtr(p, q) => (MOVDconst [0])
"""


@pytest.fixture
def ssa(go, tmp_path):
    found = copy_tree(go, tmp_path)
    (found / "_gen/ARM64.rules").write_text(RULES)
    commit(tmp_path)
    return found


def since(ssa):
    done = dslc(
        "verify",
        "--go",
        "--no-cache",
        "-j1",
        "--since",
        "HEAD",
        "_gen/ARM64.rules",
        cwd=ssa,
    )
    headings = [line for line in done.stdout.splitlines() if ": _gen" in line]
    return done.returncode, headings


def test_old_findings_pass_wherever_they_move(ssa):
    assert since(ssa) == (0, [])
    edit(ssa / "_gen/ARM64.rules", "(MUL", "// More.\n(MVN (MVN x)) => x\n(MUL")
    # It has a new rule for the same op before it, so it is judged again.
    old = "refuted then too: _gen/ARM64.rules:4, though what it uses has changed"
    assert since(ssa) == (0, [old])
    append(ssa / "_gen/ARM64.rules", "(NEG (MVN x)) => x\n")
    assert since(ssa) == (1, ["refuted: _gen/ARM64.rules:6", old])


def test_helpers_and_contracts_are_followed(ssa):
    edit(ssa / "rewrite.go", "bits.Len64(n)) - 1", "bits.Len64(n)) - 2")
    edit(ssa / "rewrite.go", "return p1.Aux == p2.Aux", "return p1.Aux != p2.Aux")
    assert since(ssa) == (
        1,
        ["refuted: _gen/ARM64.rules:1", "unsupported: _gen/ARM64.rules:3"],
    )
