import random

import pytest

from dslc.check.analyze import analyze_ops, analyze_pass
from dslc.diagnostics import Source
from dslc.project.analysis import in_order
from dslc.tools.lsp.editor import Editor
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
MORE_RULES = """\
const factor = 2
func twice(n int64) int64 = factor * n
func twice(n int32) int32 = n + n
func isSmall(n int32) bool = n < 4
func isLarge(n int64) bool = twice(n) > limit && !isSmall(int32(n))
(Scale [n] x) && twice(n) > low(x) => x
(Scale [n] x) && isLarge(n) => x
(Scale [n] x) && isLarge(n) && isSmall(n) => x
"""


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


@pytest.mark.parametrize("seed", range(16))
def test_declarations_get_the_findings_of_a_whole_check(seed):
    checker = OpsChecker("toy")
    for text in edits(seed, OPS + MORE_OPS):
        sources, expected = [Source("toy.ops", text)], []
        whole = analyze_ops("toy", None, sources, expected)
        model, found = checker.check(None, sources)
        assert places(found) == places(expected), text
        assert model.scope.ops.keys() == whole.scope.ops.keys()
        assert len(model.scope.symbols) == len(whole.scope.symbols)
        assert model.scope.constants.keys() == whole.scope.constants.keys()


@pytest.mark.parametrize("seed", range(12))
def test_rules_get_the_findings_of_a_whole_check(seed):
    scope = analyze_ops("toy", None, [Source("toy.ops", OPS + MORE_OPS)], []).scope
    checker = PassChecker()
    for text in edits(seed, FOLD + MORE_RULES):
        sources, expected = [Source("a.rules", text), Source("b.rules", LATE)], []
        analyze_pass("fold", scope, sources, expected)
        assert in_order(checker.check(scope, sources)[1]) == in_order(expected), text


def test_an_edit_to_a_helper_checks_only_its_users_again():
    def check(ops, rules):
        scope = declarations.check(None, [Source("toy.ops", ops)])[0].scope
        return scope, passes.check(scope, [Source("a.rules", rules)])[0]

    declarations, passes = OpsChecker("toy"), PassChecker()
    ops, rules = OPS + MORE_OPS, FOLD + MORE_RULES
    _, before = check(ops, rules)
    kept, edited = MORE_RULES.split("\n")[5:7]
    old, after = check(ops, rules.replace("> limit", ">= limit"))
    assert after.memo[kept] is before.memo[kept]
    assert after.memo[edited] is not before.memo[edited]

    new, _ = check(ops.replace("n < limit", "n <= limit").replace("ctz", "clz"), rules)
    assert new.ops["Add"] is old.ops["Add"]
    assert new.ops["Scale"] is not old.ops["Scale"]


def test_the_editor_knows_what_a_host_lacks(tmp_path):
    path = tmp_path / "my.rules"
    path.write_text("(arith.addi x y) && x.ID < y.ID => (arith.addi y x)\n")
    found = Editor("arith").check(path).diagnostics
    assert [each.message for each in found] == [
        "this target runs on a host, which has no `.ID`"
    ]
