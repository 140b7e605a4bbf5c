import pytest

from dslc.errors import CompileError
from tests.support import model_of

HELPER = "func put(m mem, p ptr) mem = store(m, p, p)\n"


@pytest.mark.parametrize(
    "meaning",
    [
        "(load(ptr, m, p), store(m, p, p))",
        "let after = put(m, p) in (load(ptr, after, p), after)",
        "if p == 0 then (0, m) else (1, put(put(m, p), p))",
        "(0, if p == 0 then panic else put(m, p))",
    ],
)
def test_memory_that_only_moves_on(meaning):
    op = model_of(f"{HELPER}op (A p:ptr m:mem) (ptr, mem) = {meaning}").scope.ops["A"]
    assert op.instances[0].meaning


@pytest.mark.parametrize(
    "meaning",
    [
        "(0, store(put(m, p), p, load(ptr, m, p)))",
        "let after = put(m, p) in (load(ptr, m, p), after)",
        "(load(ptr, put(m, p), p), m)",
        "let after = if p == 0 then m else put(m, p) in (0, put(m, p))",
    ],
)
def test_an_earlier_memory_is_refused(meaning):
    with pytest.raises(CompileError, match="stale-memory"):
        model_of(f"{HELPER}op (A p:ptr m:mem) (ptr, mem) = {meaning}")
