"""Mutates SSA text. Each result must get a located diagnostic, or work throughout.

    python -m tests.ssa.fuzz_text [COUNT [SEED [FOLDER]]]

With a FOLDER of generic functions, these are mutated instead, and lowered to ARM64.
"""

import random
import re
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import dslc
from dslc.diagnostics import Source
from dslc.errors import CompileError, DslcError
from dslc.ssa.errors import InvalidFunction, NotLowered
from dslc.ssa.text.parser import locate
from tests.ssa.random_functions import random_function
from tests.ssa.toy import MACHINE, returning, source

PAYLOADS = """
    v4 = HasF32 <int64> {NaN(0xff800001)}
    v5 = HasF64 <int64> {-1.5e+300}
    v6 = HasObject <int64> {{'k': (1, [2.5, None]), 'b': b'}'}}
    v7 = HasTuple <int64> {(lsb=1,width=2),'a // b',(int8,mem)}
    v8 = HasOp <int64> {Add}
    v9 = HasEnum <int64> {Relu}
    v10 = Shift <int64> [63] v2
    """
FLAGS = """
    v4 = ADDS <int64,flags> v2 v3
    v5 = Select1 <flags> v4
    v6 = SelectN <int64> [0] v4
    v7 = Swap <int64,mem> v2 v6 v1
    v8 = Select1 <mem> v7
    v9 = MakeTuple <int64,flags> v6 v5
    v10 = Select1 <flags> v9
    LT v10 -> b2 b3
    b2: <- b1
    TBZ [3] v6 -> b3 b3
    b3: <- b1 b2 b2
    v11 = Phi <flags> v5 v10 v5
    v12 = CSEL <int64> v2 v3 v11
    """
ODDITIES = [
    *"<>[]{}(),:='\"\\\n\t\r\0\x0c\x85\u2028é٣²",
    *[
        "//",
        "->",
        "<-",
        "-1",
        "0x",
        "1e999",
        "9" * 5000,
        "v0",
        "b0",
        "nil",
        "func(",
        "",
    ],
    *["First", "Phi", "Copy", "InitMem", "void", "flags", "mem", "Tensor", "float32"],
]
TOKEN = re.compile(r"\w+|\s+|.")


def samples():
    texts = [source(PAYLOADS + returning("v4")), source(FLAGS + returning("v12", "v8"))]
    randoms = sorted((str(random_function(seed)) for seed in range(40)), key=len)
    return texts * 4 + randoms[:10]


def mutate(text, rng):
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        by_line = rng.random() < 0.25
        pieces = (text.splitlines(True) if by_line else TOKEN.findall(text)) or [""]
        at, other = rng.randrange(len(pieces)), rng.randrange(len(pieces))
        match rng.randrange(8):
            case 0:
                del pieces[at]
            case 1:
                pieces.insert(at, pieces[other])
            case 2:
                pieces[at], pieces[other] = pieces[other], pieces[at]
            case 3:
                pieces[at] = rng.choice(ODDITIES) + rng.choice(("", pieces[at]))
            case _:  # a word for one like it, which often still parses
                words = [i for i, piece in enumerate(pieces) if piece[:1].isalnum()]
                at = rng.choice(words or [at])
                alike = [p for p in pieces if spelling(p) == spelling(pieces[at])]
                pieces[at] = rng.choice(alike)
        text = "".join(pieces)
    return text


def spelling(word):
    named = word[1:].isdigit() and word[0] in "vb"
    return (
        word[0] if named else (word[:1].isupper(), word[:1].islower(), word.isdigit())
    )


def try_text(target, passes, text):
    """Return how far the text got. Any exception is a bug."""
    try:
        func = target.parse(text)
    except CompileError as error:
        assert_located(error.diagnostics, text)
        return "unreadable"
    printed = str(func)
    assert str(target.parse(printed)) == printed
    try:
        target.check(func)
    except InvalidFunction as error:
        assert_located(locate(error.faults, Source.of("<text>", text)), text)
        return "ill-formed"
    with suppress(DslcError):
        target.run(func, [1] * len(func.params), bytearray(16), steps=500)
    with suppress(NotLowered):
        target.optimize(func, passes, on_pass=lambda name, func: target.check(func))
    return "sound"


def assert_located(diagnostics, text):
    lines = Source.of(diagnostics[0].location.file, text).text.split("\n")
    assert diagnostics
    for found in diagnostics:
        assert lines[found.location.line - 1] == found.location.text
        assert 1 <= found.location.column <= len(found.location.text) + 1
        assert found.message in found.render()


def fuzz(count, seed=0, folder=None):
    if folder:
        target, passes = dslc.load_target("ARM64"), None
        paths = sorted(Path(folder).rglob("*.ssa"))
        texts = [path.read_text() for path in paths if path.stat().st_size < 1500]
    else:
        target, texts = MACHINE, samples()
        passes = ["cse", "deadcode", "lower", "schedule"]
    rng = random.Random(seed)
    outcomes = Counter()
    for _ in range(count):
        text = mutate(rng.choice(texts), rng)
        try:
            outcomes[try_text(target, passes, text)] += 1
        except Exception as error:
            error.add_note(f"on this input:\n{text[:5000]}")
            raise
    return outcomes


if __name__ == "__main__":
    print(fuzz(*map(int, sys.argv[1:3] or [100_000]), *sys.argv[3:]))
