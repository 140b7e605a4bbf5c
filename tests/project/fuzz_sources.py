"""Mutates rules, ops and config. Each must get a located diagnostic, or code that imports.

python -m tests.project.fuzz_sources rules|ops|config [COUNT [SEED]]
"""

import ast
import random
import re
import sys
import tempfile
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

import black

from dslc.check.analyze import analyze_ops
from dslc.diagnostics import Source, errors_in
from dslc.emit import modules
from dslc.emit.layout import lay_out
from dslc.errors import CompileError
from dslc.project.analysis import analyze_source, bundled
from dslc.project.generate import generate
from dslc.project.live import LiveTarget
from dslc.project.project import Project
from dslc.syntax.items import split_items
from tests.ssa.fuzz_text import ODDITIES, assert_located

WORDS = [
    *ODDITIES, *"@$|&^!?._*+-/%", "=>", "&&", "...", "___", "$1", "$(a|)", "(8|16)", "v", "b",
    "if", "then", "let", "config", "typ", "undefined", "panic", "true", "lambda", "0", "1.5",
    "-0.0", "1<<64", "0x1p-1074", '"s"', "(match", "(cond", "(result", "Select0", "MakeTuple",
    "v.Args[0]", "v.Type", "@v.Block", "Value", "Type", "Op", "Sym", "bigint", "int128", "(int8, mem)",
]  # fmt: skip
SPARE = [
    *"+-*/%&|^<",
    "0",
    "1",
    "63",
    "255",
    "v",
    "b",
    "_",
    "int8",
    "uint64",
    "float32",
]
TOKEN = re.compile(r"\w+|\s+|=>|&&|.")
OPS = """\
type Thing
type word = int32 | uint64
enum Mode { Fast, Slow }
record Pair { low int8, high float32 }
register reg uint64
flags Order { eq bool, lt bool }  invariant !(eq && lt)
flags Full extends Order { carry bool }
const most = 1 << 7
const origin Pair = Pair{low: 0, high: 1.5}
option level int64 in 1, 2 = 2
option mode Mode = Fast
func twice(n int$(8|64)) int$1  requires n < 100  = let m = n in if m > 0 then m + m else -m
extern func size(t Thing, f float32, rest Thing...) (r Pair)  ensures r.low >= 0  = "a.b:c"
op (Add(8|16) <int$1> x:int$1 y:int$1) int$1  commutative  asm "add$1"  = x + y
op (Pick [m:Mode] {t:Thing?} x:T y:T) T  where T: word  requires config.level > 1  = if m == Fast then x else y
op (Put {T} p:ptr x:T m:mem) mem  where T: word | bool  faults  = store(m, p, x)
op (Wide <(uint64, flags)> [p:Pair] x:reg) (reg, Full)  = (x >> p.low, Full{x == 0, false, undefined})
op (All [c:Op] xs:Thing...) float64  effect
block (Jump [n:uint8?] f:Order) -> 2  requires n < most  = f.eq
property low(x Value) (n int64)  depth 3  ensures n >= 0  = 0
fact low (Wide [p] y) && p.high == origin.high = twice(low(y))
fact low (Phi x y ___) = min(low(x), low(y))
"""
CONFIG = {
    "pyproject.toml": '[tool.dslc]\nrules = "rules"\noutput = "out/code"\n',
    "rules/targets.toml": """\
[one]
ops = ["a.ops"]
pipeline = ["fold", "cse", "fold"]
[one.passes]
fold = ["a.rules"]
[two]
extends = "one"
pipeline = ["one", "late-pass", "lowered"]
passes.late-pass = "a.rules"
""",
}
_layouts = {}


def sort(token):
    if token in SPARE[:9]:
        return "operator"
    if token[:1].isalnum():
        return token[0].isdigit(), token[0].isupper(), len(token) > 2
    return token


def mutate(text, rng):
    pieces = TOKEN.findall(text)
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        solid = [i for i, piece in enumerate(pieces) if piece.strip()] or [0]
        if rng.random() < 0.7:
            solid = [i for i in solid if pieces[i] not in "()[]{}"] or solid
        at, other = rng.choice(solid), rng.choice(solid)
        match rng.randrange(14):
            case 0:
                pieces[at] = ""
            case 1:
                pieces[at] += " ".join(
                    ["", *pieces[other : other + rng.randrange(1, 9)]]
                )
            case 2:
                pieces[at], pieces[other] = pieces[other], pieces[at]
            case 3 | 4:
                pieces[at] = rng.choice(WORDS) + rng.choice(("", "", f" {pieces[at]}"))
            case _:  # a token for one like it, which often still passes
                alike = [p for p in [*pieces, *SPARE] if sort(p) == sort(pieces[at])]
                pieces[at] = rng.choice(alike)
    return "".join(pieces)


@cache
def live(name):
    return LiveTarget(bundled(name, passes=False))


@cache
def rule_samples():
    samples = []
    for config in Project.bundled().targets.values():
        for path in (path for paths in config.passes.values() for path in paths):
            items = split_items(Source.of("", path.read_text("utf-8")))
            own = "".join(f"{item.text}\n" for item in items if item.is_declaration)
            samples += [
                (config.name, own, i.text) for i in items if not i.is_declaration
            ]
    return samples


def check_layout(text, rng):
    """Now and then, since black is slow."""
    if rng.random() < 0.01:
        laid = lay_out(text, _layouts)
        assert ast.dump(ast.parse(laid)) == ast.dump(ast.parse(text))
        assert black.format_str(laid, mode=black.Mode()) == laid, laid


def try_rules(rng, seen):
    name, own, rule = rng.choice(rule_samples())
    if rng.random() < 0.3 and (
        found := re.fullmatch(r"(?s)\(match(.*)\)\s*\(result(.*)\)", rule)
    ):
        rule = re.sub(r"\)\s*\(cond\s", " && ", f"{found[1]} => {found[2]}")
    seen.append(own + mutate(rule, rng))
    target = live(name)
    rules, found = analyze_source(Source.of("fuzz.rules", seen[-1]), target.model)
    if errors_in(found):
        assert_located(found, seen[-1])
        return "rejected"
    target.compile(rules)
    check_layout(modules.pass_module(target.model, rules, {}), rng)
    return "accepted"


def try_ops(rng, seen):
    lines = OPS.splitlines()
    at = rng.randrange(len(lines))
    lines[at] = mutate(lines[at], rng)
    seen.append("\n".join(lines))
    found = []
    model = analyze_ops("fuzz", None, [Source.of("fuzz.ops", seen[-1])], found)
    if errors_in(found):
        assert_located(found, seen[-1])
        return "rejected"
    assert LiveTarget(model).definition.evaluators is not None
    check_layout(
        rng.choice([modules.ops_module, modules.meanings_module])(model, {}), rng
    )
    return "accepted"


@cache
def folder():
    held = tempfile.TemporaryDirectory()
    root = Path(held.name, "a", "b", "project")
    (root / "rules").mkdir(parents=True)
    (root / "rules/a.ops").write_text("op (A x:bool) bool")
    (root / "rules/a.rules").write_text("(A (A x)) => x")
    return root, held


def try_config(rng, seen):
    root, _ = folder()
    (chosen,) = rng.choices(list(CONFIG), (1, 4))
    seen.append(mutate(CONFIG[chosen], rng))
    for name, text in (CONFIG | {chosen: seen[-1]}).items():
        (root / name).write_bytes(text.encode())
    try:
        project = Project.search(root)
        files = generate(project)[0] if project else {}
    except CompileError as error:
        for found in error.diagnostics:
            assert_located([found], Path(found.location.file).read_bytes().decode())
        return "rejected"
    for path, text in files.items():
        assert path.is_relative_to(project.output)
        compile(text, path.name, "exec")
    return "accepted"


READERS = {"rules": try_rules, "ops": try_ops, "config": try_config}


def fuzz(reader, count=100_000, seed=0):
    """Return how many inputs had each outcome. Any exception is a bug."""
    rng, outcomes, failures = random.Random(seed), Counter(), {}
    for _ in range(count):
        seen = []
        try:
            with warnings.catch_warnings(action="error", category=SyntaxWarning):
                outcomes[READERS[reader](rng, seen)] += 1
        except Exception as error:
            new = (line for line in "".join(seen).split("\n") if line not in OPS)
            error.add_note("on these lines:\n" + "\n".join(new)[-1500:])
            frame = error.__traceback__
            while frame.tb_next:
                frame = frame.tb_next
            failures.setdefault((frame.tb_frame.f_code, frame.tb_lineno), error)
    if failures:
        raise ExceptionGroup(f"{outcomes}", list(failures.values()))
    return outcomes


if __name__ == "__main__":
    print(fuzz(sys.argv[1], *map(int, sys.argv[2:])))
