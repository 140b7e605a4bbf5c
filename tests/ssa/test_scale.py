import pytest

import dslc
from benchmarks.shapes import SHAPES, text_of


@pytest.mark.parametrize("shape", SHAPES)
def test_nothing_recurses_on_the_size_of_a_function(shape):
    arm64 = dslc.load_target("ARM64")
    func = arm64.parse(text_of(shape, 6000))
    arm64.check(func)
    expected = arm64.run(func.copy(), [11, 3], bytearray(32))
    arm64.optimize(func)
    arm64.check(func := arm64.parse(str(func)))
    assert arm64.run(func, [11, 3], bytearray(32)) == expected
