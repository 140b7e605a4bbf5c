"""At each limit the code compiles and imports; past it, the refusal is quick and says so."""

import subprocess
import sys

import pytest

from dslc import limits
from tests.support import dslc

resource = pytest.importorskip("resource")


def nested(opening, core, count):
    return opening * count + core + ")" * count


def tree(op, leaves):
    """A balanced pattern."""
    if len(leaves) == 1:
        return leaves[0]
    half = len(leaves) // 2
    return f"({op} {tree(op, leaves[:half])} {tree(op, leaves[half:])})"


def condition(text):
    return f"(Minus (Num [c])) && {text} => (Num [c])"


def doubling(kind, count):
    steps = {
        "func": "func f{0}(n int64) int64 = f{1}(n) + 1",
        "const": "const f{0} = f{1} + f{1}",
    }
    last = {"func": "func f{0}(n int64) int64 = n", "const": "const f{0} = clz(1)"}
    lines = [steps[kind].format(i, i + 1) for i in range(count - 1)]
    return "\n".join([*lines, last[kind].format(count - 1)])


# Each makes a file of a given size, with the largest size that is allowed.
SHAPES = {
    "pattern depth": (lambda n: nested("(Minus ", "x", n) + " => x", limits.NESTING - 2),
    "result depth": (lambda n: "(Minus x) => " + nested("(Times x ", "x", n), limits.NESTING - 2),
    "brackets": (lambda n: condition(nested("(", "c", n) + " > 0"), limits.NESTING - 3),
    "operator chain": (lambda n: condition("c" + " / c" * n + " > 0"), limits.NESTING - 3),
    "unary chain": (lambda n: condition("!" * n + "true"), limits.NESTING - 2),
    "if chain": (
        lambda n: "func f(c bool) bool = " + "if c then " * n + "c" + " else c" * n,
        limits.NESTING - 2,
    ),
    "let chain": (
        lambda n: condition("".join(f"let a{i} = c in " for i in range(n)) + "true"),
        limits.NESTING - 2,
    ),
    "alternatives": (
        lambda n: f"(Minus (Num [$({'|'.join(map(str, range(n)))})])) => (Num [-$1])",
        limits.ALTERNATIVES,
    ),
    "orderings": (
        lambda n: nested("(Plus (Num [1]) ", "x", n) + " => x",
        limits.ORDERINGS.bit_length() - 1,
    ),
    "pattern size": (
        lambda n: tree("Pair", [f"(Num [{i}])" for i in range(n)]) + " => (Num [0])",
        limits.PATTERN_NODES // 2,
    ),
    "call depth": (lambda n: doubling("func", n), limits.CALL_DEPTH),
    "constant chain": (lambda n: doubling("const", n), limits.CALL_DEPTH),
    "constant size": (lambda n: condition(f"bigint(c) < 1<<{n}"), limits.CONSTANT_BITS - 1),
    "item length": (lambda n: f"(Minus x) =>{' ' * n}x", limits.ITEM_CHARACTERS - 13),
    "file size": (lambda n: "//" + "x" * (n - 2), limits.FILE_BYTES),
}  # fmt: skip


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def generate(project, text):
    (project / "rules/toy.rules").write_text(text)
    with (project / "rules/toy.ops").open("a") as ops:
        ops.write("op (Pair x:int64 y:int64) int64\n")
    return dslc("gen", preexec_fn=capped)


@pytest.mark.parametrize("shape", SHAPES)
def test_at_the_limit(project, shape):
    make, largest = SHAPES[shape]
    done = generate(project, make(largest))
    assert done.returncode == 0, done.stderr[-2000:]
    subprocess.run([sys.executable, "-c", "import generated.toy.simplify"], check=True)


@pytest.mark.parametrize("shape", SHAPES)
def test_past_the_limit(project, shape):
    make, largest = SHAPES[shape]
    done = generate(project, make(largest + 3 if largest > 5000 else largest * 40))
    assert (done.returncode, "limit of" in done.stderr) == (1, True), done.stderr[
        -2000:
    ]
    assert len(done.stderr) < 2000


def test_thousands_of_cases_at_one_root(project):
    rules = (f"(Pair x (Num [{i}])) => (Plus x (Num [{i + 1}]))" for i in range(4000))
    assert generate(project, "\n".join(rules)).returncode == 0
    subprocess.run([sys.executable, "-c", "import generated.toy.simplify"], check=True)
