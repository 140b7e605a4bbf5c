"""A small project, so that the tools' tests do not change with the bundled rules."""

import subprocess
from contextlib import chdir

from click.testing import CliRunner

from dslc.cli import cli

OPS = """\
op (Num <int64> [c:int64]) int64  = c

// The sum, which wraps.
op (Add x:int64 y:int64) int64  commutative  = x + y
op (Mul x:int64 y:int64) int64  commutative  = x * y
op (Sub x:int64 y:int64) int64               = x - y

op (Sh(l|r) [n:int64] x:int64) int64  requires 0 <= n && n < 64  = if $(true|false) then x << n else x >> n

op (Less x:int64 y:int64) bool  = x < y
op (Not x:bool) bool            = !x

func isPowerOfTwo(n int64) bool = n > 0 && n&(n-1) == 0
option fast bool = true
"""
FOLD = """\
(match (Add x (Num [0])))         (result x)
(match (Add (Num [c]) (Num [d]))) (result (Num [c+d]))
(match (Mul x (Num [1])))         (result x)
(match (Mul (Add _ _) (Num [0]))) (result (Num [0]))

(match  (Mul x k:(Num [c])))
(cond   config.fast && isPowerOfTwo(c) && k.Uses == 1)
(result (Shl [ctz(c)] x))

(match (Sub x x))           (result (Num [0]))
(match (If (Not c) yes no)) (result (If c no yes))
"""
LATE = """\
(match (Sub x (Num [c])))         (result (Add x (Num [-c])))
(match (Sh(l|r) [0] x))           (result x)
(match (Mul (Num [c]) (Num [d]))) (result (Num [c*d]))
"""
TARGETS = """\
[toy]
ops = "toy.ops"
pipeline = ["fold", "cse", "late", "deadcode"]
[toy.passes]
fold = "fold.rules"
late = "late.rules"
"""


def function(*values, name="f"):
    """`v2` is the argument, `values` are v3 onwards, and the last is returned."""
    last = len(values) + 2
    lines = ["v1 = InitMem <mem>", "v2 = Arg <int64> [0]"]
    lines += (f"v{i} = {text}" for i, text in enumerate(values, 3))
    lines += [f"v{last + 1} = MakeResult <int64,mem> v{last} v1", f"Ret v{last + 1}"]
    body = "".join(f"    {line}\n" for line in lines)
    return f"{name} func(int64) (int64)\n  b1:\n{body}"


def times(factor, name="f"):
    return function(f"Num <int64> [{factor}]", "Mul <int64> v2 v3", name=name)


class Toy:
    def __init__(self, root):
        self.root = root
        self.write("pyproject.toml", "[tool.dslc]\n")
        self.write("rules/targets.toml", TARGETS)
        self.write("rules/toy.ops", OPS)
        self.write("rules/fold.rules", FOLD)
        self.write("rules/late.rules", LATE)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    def edit(self, name, old, new):
        text = (self.root / name).read_text("utf-8")
        assert old in text
        self.write(name, text.replace(old, new))

    def run(self, words):
        with chdir(self.root):
            return CliRunner().invoke(cli, words.split(), catch_exceptions=False)

    def commit(self):
        author = "-c user.name=test -c user.email=test@example.invalid"
        for words in (
            "init -q",
            "add -A",
            f"{author} commit -q --no-gpg-sign -m rules",
        ):
            subprocess.run(["git", *words.split()], cwd=self.root, check=True)
