import random

import pytest

from dslc.check.analyze import analyze_ops, analyze_pass
from dslc.diagnostics import Source
from dslc.project.analysis import in_order
from dslc.tools.lsp.incremental import OpsChecker, PassChecker
from tests.tools.toy import FOLD, LATE, OPS

MORE_OPS = """\
const limit = 8
func isSum(o Op) bool = o == OpAdd
func isSmall(n int64) bool = n < limit && isPowerOfTwo(n)
op (Scale [n:int64] x:int64) int64  requires isSmall(n)  = x * n
property low(x Value) (n int64)  depth 2  ensures n >= 0  = 0
fact low (Shl [n] _) = n
fact low (Num [c]) = ctz(c)
"""
MORE_RULES = (
    "func twice(n int64) int64 = 2 * n\n(Scale [n] x) && twice(n) > low(x) => x\n"
)


def edits(seed, original):
    """An author types, deletes, copies and moves lines, and now and then undoes it all."""
    draw = random.Random(seed)
    lines = original.split("\n")
    for _ in range(40):
        at = draw.randrange(len(lines))
        line = lines[at]
        cut = draw.randrange(len(line) + 1)
        lines[at : at + 1] = draw.choice(
            [
                [],
                ["", line],
                [line, line],
                [line[:cut] + line[cut + 1 :]],
                [line[:cut]],
                [line.replace(" ", "  ", 1)],
            ]
        )
        yield "\n".join(lines)
        if draw.random() < 0.5:
            lines = original.split("\n")
            yield original


def places(found):
    return [(each.location[:3], each.code) for each in in_order(found)]


@pytest.mark.parametrize("seed", range(12))
def test_declarations_get_the_findings_of_a_whole_check(seed):
    checker = OpsChecker("toy")
    for text in edits(seed, OPS + MORE_OPS):
        sources, expected = [Source("toy.ops", text)], []
        whole = analyze_ops("toy", None, sources, expected)
        model, found = checker.check(None, sources)
        assert places(found) == places(expected), text
        assert model.scope.ops.keys() == whole.scope.ops.keys()


@pytest.mark.parametrize("seed", range(6))
def test_rules_get_the_findings_of_a_whole_check(seed):
    scope = analyze_ops("toy", None, [Source("toy.ops", OPS + MORE_OPS)], []).scope
    checker = PassChecker()
    for text in edits(seed, FOLD + MORE_RULES):
        sources, expected = [Source("a.rules", text), Source("b.rules", LATE)], []
        analyze_pass("fold", scope, sources, expected)
        assert in_order(checker.check(scope, sources)[1]) == in_order(expected), text
