import os
import subprocess
from importlib.util import find_spec

import pytest

from tests.support import need
from tests.tools.toy import FOLD, Toy, times

FIRST, SECOND, THIRD, FOURTH = FOLD.splitlines(keepends=True)[:4]


@pytest.fixture(autouse=True)
def committed(toy):
    toy.commit()


def diff(toy, words=""):
    result = toy.run(f"diff {words}")
    assert result.exit_code == 0, result.output
    return result.stdout


def test_layout_comments_spelling_and_families_are_no_change(toy):
    toy.edit(
        "rules/late.rules",
        "(match (Sh(l|r) [0] x))",
        "// Apart.\n(Shr [0] x) => x\n(match (Shl [0] x))",
    )
    toy.run("fmt --spelling arrow")
    assert diff(toy) == "Since HEAD: no rule differs.\n"


def test_added_removed_and_changed(toy):
    toy.edit(
        "rules/fold.rules",
        "(match (Sub x x))  ",
        "(match (Less x x)) (result (Not (Less x (Num [0]))))\n//",
    )
    toy.edit(
        "rules/late.rules",
        "[0] x))           (result x)",
        "[n] x)) (cond n == 0) (result x)",
    )
    toy.edit("rules/fold.rules", " && k.Uses == 1", " && k.Uses < 3")
    output = diff(toy)
    assert "@@ added rules/fold.rules:10 @@\n+ (Less x x) =>" in output
    assert "@@ removed rules/fold.rules:10 @@\n- (Sub x x) => (Num [0])\n" in output
    assert "@@ changed rules/fold.rules:6 @@\n- (Mul x k:" in output
    assert """toy, pass late
@@ changed rules/late.rules:2 @@
- (Shl [0] x) => x
+ (Shl [n] x) && n == 0 => x
- (Shr [0] x) => x
+ (Shr [n] x) && n == 0 => x
""" in output
    assert output.endswith("Since HEAD: 1 added, 1 removed, 3 changed.\n")


def test_order_counts_only_where_patterns_overlap(toy):
    toy.edit("rules/fold.rules", SECOND + THIRD, THIRD + SECOND)
    assert diff(toy) == "Since HEAD: no rule differs.\n"
    toy.edit("rules/fold.rules", FIRST + THIRD + SECOND, SECOND + FIRST + THIRD)
    output = diff(toy)
    assert (
        "  (Add (Num [c]) (Num [d])) => (Num [c+d])\n    now before rules/fold.rules:2  (Add x"
        in output
    )
    assert output.endswith("Since HEAD: 1 reordered.\n")


def test_rules_that_exclude_each_other_may_swap(toy):
    rules = ["(Sub x (Num [0])) => x\n", "(Sub x (Add y x)) => (Sub (Num [0]) y)\n"]
    toy.write("rules/late.rules", "".join(rules))
    toy.commit()
    toy.write("rules/late.rules", "".join(reversed(rules)))
    assert diff(toy) == "Since HEAD: no rule differs.\n"
    assert "+ (Sub x (Add y x))" in diff(toy, "HEAD~1")


def test_helpers_and_the_pipeline_count_too(toy):
    toy.edit("rules/toy.ops", "n > 0", "n > 2")
    toy.edit("rules/targets.toml", '"cse", ', "")
    output = diff(toy)
    assert "- fold, cse, late, deadcode\n+ fold, late, deadcode\n" in output
    assert "+ func isPowerOfTwo(n int64) bool = n > 2 && n&(n-1) == 0\n" in output


def test_the_corpus_shows_what_changed_with_sizes(toy):
    for name, factor in (("two|`", 2), ("eight", 8)):
        toy.write(f"in/{name}.ssa", times(factor))
    toy.write("in/other.ssa", times(2).replace("Mul", "Mul64"))
    toy.edit("rules/toy.ops", "n > 0", "n > 2")
    assert """\
toy: the output of 1 of 2 functions changed (1 more are not functions of toy); total size 2 -> 3
  in/two|`.ssa      1 -> 2     +1
""" in diff(toy, "--corpus in")
    markdown = diff(toy, "--corpus in --markdown")
    assert markdown.startswith(
        "Since `HEAD`: 1 changed.\n\n### toy, declarations\n\n```diff\n@@"
    )
    assert markdown.endswith("| `` in/two\\|`.ssa `` | 1 | 2 | `+1` |\n")


def test_a_function_that_now_fails(toy):
    toy.write("in/f.ssa", times(3))
    toy.write("rules/late.rules", "(Mul x y) => (Mul y x)\n")
    assert "2 -> fails pass `late` loops" in diff(toy, "--corpus in")


def test_a_project_below_the_top_that_is_new(toy):
    inner = Toy(toy.root / "inner")
    assert diff(inner).endswith("Since HEAD: 22 added.\n")
    toy.commit()
    inner.edit("rules/fold.rules", FOURTH, "")
    assert "@@ removed rules/fold.rules:4 @@" in diff(inner)


def test_errors_at_the_revision_are_noted_and_present_ones_are_findings(toy):
    toy.edit("rules/late.rules", "(Sub x", "(Sbu x")
    assert toy.run("diff").exit_code == 1
    toy.commit()
    toy.edit("rules/late.rules", "(Sbu x", "(Sub x")
    assert "HEAD has 1 error." in diff(toy)


@pytest.mark.parametrize(
    "words, message",
    [("nope", "git knows no revision `nope`"), ("--target ty", "did you mean `toy`?")],
)
def test_bad_questions(toy, words, message):
    result = toy.run(f"diff {words}")
    assert result.exit_code == 2
    assert message in result.stderr


def git(folder, *words):
    settings = "user.name=test", "user.email=test@example.invalid"
    options = [word for each in settings for word in ("-c", each)]
    subprocess.run(["git", *options, *words], cwd=folder, check=True)


def assert_sees_an_edit_of_the_ops(toy):
    assert diff(toy) == "Since HEAD: no rule differs.\n"
    toy.edit("rules/toy.ops", "n > 0", "n > 2")
    assert diff(toy).endswith("Since HEAD: 1 changed.\n")


def test_in_a_hook_of_a_linked_worktree(toy, tmp_path_factory, monkeypatch):
    Toy(toy.root / "inner")
    (toy.root / "pyproject.toml").unlink()
    toy.commit()
    linked = tmp_path_factory.mktemp("work") / "linked"
    git(toy.root, "worktree", "add", "-q", "--detach", linked)
    private = toy.root / ".git/worktrees/linked"
    monkeypatch.setenv("GIT_DIR", str(private))
    monkeypatch.setenv("GIT_INDEX_FILE", str(private / "index"))
    index = (private / "index").read_bytes()
    assert_sees_an_edit_of_the_ops(Toy(linked / "inner"))
    assert (private / "index").read_bytes() == index


def test_a_repository_that_only_the_environment_names(
    toy, tmp_path_factory, monkeypatch
):
    moved = (toy.root / ".git").rename(tmp_path_factory.mktemp("apart") / "git")
    monkeypatch.setenv("GIT_DIR", str(moved))
    monkeypatch.setenv("GIT_WORK_TREE", ".")
    assert_sees_an_edit_of_the_ops(toy)


def move_ops_to(toy, folder):
    """Move toy.ops, and have the project look for it in rules/shared."""
    folder.mkdir(exist_ok=True)
    (toy.root / "rules/toy.ops").rename(folder / "toy.ops")
    toy.edit("rules/targets.toml", '"toy.ops"', '"shared/toy.ops"')


def test_ops_in_a_submodule(toy):
    inner = toy.root / "rules/shared"
    move_ops_to(toy, inner)
    for words in "init -q", "add .", "commit -qm ops":
        git(inner, *words.split())
    git(toy.root, "submodule", "add", "-q", "./ops", "rules/shared")
    toy.commit()
    assert diff(toy) == "Since HEAD: no rule differs.\n"
    toy.edit("rules/shared/toy.ops", "n > 0", "n > 2")
    git(inner, "commit", "-qam", "edit")
    assert "@@ changed rules/shared/toy.ops:" in diff(toy)
    toy.commit()
    assert diff(toy) == "Since HEAD: no rule differs.\n"
    assert diff(toy, "HEAD~1").endswith("1 changed.\n")


@pytest.mark.parametrize("link", ["relative", "absolute", "untracked"])
def test_ops_behind_a_symlinked_folder(toy, link):
    move_ops_to(toy, toy.root / "common")
    target = toy.root / "common" if link == "absolute" else "../common"
    (toy.root / "rules/shared").symlink_to(target)
    toy.write(".gitignore", "shared" * (link == "untracked"))
    toy.commit()
    assert diff(toy) == "Since HEAD: no rule differs.\n"
    toy.edit("common/toy.ops", "n > 0", "n > 2")
    assert diff(toy).endswith("Since HEAD: 1 changed.\n")


@pytest.mark.parametrize("linked", [True, False])
def test_ops_outside_the_repository_are_named(toy, tmp_path_factory, linked):
    outside = tmp_path_factory.mktemp("outside")
    move_ops_to(toy, outside)
    way = os.path.relpath(outside, toy.root / "rules")
    if linked:
        (toy.root / "rules/shared").symlink_to(way)
    else:
        toy.edit("rules/targets.toml", "shared", way)
    toy.commit()
    toy.edit("rules/fold.rules", FOURTH, "")
    output = diff(toy)
    assert "Outside the repository, so not compared: " in output
    assert output.endswith("toy.ops.\n\nSince HEAD: 1 removed.\n")
    assert [path.name for path in outside.iterdir()] == ["toy.ops"]


def test_another_host_counts(toy):
    toy.write("rules/targets.toml", '[toy]\nops = ["toy.ops"]\n')
    toy.commit()
    toy.write("rules/targets.toml", '[toy]\nops = ["toy.ops"]\nhost = "xdsl"\n')
    assert "+ host xdsl; " in diff(toy)


def test_onnx_models_are_compared_by_their_contents(toy):
    """Printed, a model has its nameless nodes' addresses, and lacks its larger tensors."""
    need(find_spec("onnx_ir"), "needs onnx")
    import onnx.parser

    toy.write(
        "rules/targets.toml",
        '[toy]\nextends = "onnx"\npasses.fold = "fold.rules"\npipeline = ["fold"]\n',
    )
    rule = "(Neg x) => (Mul x (Constant {{full([99], {}, dtype(x))}}))\n"
    toy.write("rules/fold.rules", rule.format(-1))
    toy.commit()
    toy.write("rules/fold.rules", rule.format(-2))
    for op in "Neg", "Abs":
        text = f'<ir_version: 9, opset_import: ["": 18]> g (float[99] x) => (float[99] y) {{ y = {op}(x) }}'
        onnx.save(onnx.parser.parse_model(text), toy.root / f"{op}.onnx")
    output = diff(toy, "--corpus .")
    assert "Neg.onnx" in output and "Abs.onnx" not in output
