"""The warning about a rule that repeats a costly op."""

import pytest

from tests import support

OPS = """
op (Times x:int64 y:int64) int64  costly  = x * y
op (TimesPlus x:int64 y:int64 z:int64) int64  costly  = x*y + z
op (Plus x:int64 y:int64) int64 = x + y
op (Minus x:int64 y:int64) int64 = x - y
op (Negate x:int64) int64 = -x
"""
FUSED = "(TimesPlus x y z)"


@pytest.mark.parametrize(
    "rule, hint",
    [
        (f"(Plus (Times x y) z) => {FUSED}", "as in `m:(Times …)`"),
        (f"(Plus m:(Times x y) z) && m != z => {FUSED}", "add `m.Uses == 1`"),
        (f"(Plus m:(Times x y) z) && m.Uses == 1 => {FUSED}", None),
        (f"(Minus z (Negate m:(Times x y))) && m.Uses == 1 => {FUSED}", "m:(Negate …)"),
        (f"(Minus z n:(Negate m:(Times x y))) && m.Uses+n.Uses == 2 => {FUSED}", None),
        ("(Minus z (Negate m:(Times _ _))) => (Plus z m)", None),
        ("(Times (Negate x) (Negate y)) => (Times x y)", None),
    ],
)
def test_a_rule_that_may_repeat_a_costly_op_gets_a_warning(tmp_path, rule, hint):
    files = {
        "pyproject.toml": '[tool.dslc]\nrules = "."\n',
        "targets.toml": '[t]\nops = ["t.ops"]\npasses.p = ["p.rules"]\n',
        "t.ops": OPS,
        "p.rules": rule,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    done = support.dslc("check", cwd=tmp_path)
    said = done.stdout + done.stderr
    assert done.returncode == 0, said
    assert said.count("warning[recomputed]") == bool(hint)
    assert not hint or hint in said
