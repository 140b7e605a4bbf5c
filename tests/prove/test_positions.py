import json

import pytest

from tests.support import dslc


@pytest.mark.parametrize(
    ("rule", "verdict"),
    [
        ("(Neg64 n:(Add64 _ (Const64 [0]))) => (Neg64 n.Args[0])", "refuted"),
        ("(Neg64 n:(Sub64 _ (Const64 [0]))) => (Neg64 n.Args[0])", "proved"),
        ("(Add64 x (Const64 [0])) && v.Args[0] == x => v.Args[0]", "proved"),
    ],
)
def test_args_sees_the_real_order_of_commutative_operands(tmp_path, rule, verdict):
    (tmp_path / "my.rules").write_text(rule)
    done = dslc("verify", "--json", "--target", "generic", "my.rules", cwd=tmp_path)
    assert json.loads(done.stdout)["verdict"] == verdict
