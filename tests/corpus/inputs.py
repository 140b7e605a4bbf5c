"""The functions of the corpus, and what each does on recorded or seeded inputs."""

import os
import random
from functools import cache
from pathlib import Path

import dslc
from benchmarks.corpus.index import entries
from tests import outcomes, samples
from tests.support import shared

CORPUS = Path(os.environ.get("DSLC_CORPUS") or shared("corpus"))
MEMORY_SIZE = 1 << 14
INPUTS = 8
ENTRIES = {name: entries(CORPUS, name) for name in ("ARM64", "PPC64")}
BY_PATH = {entry.path: entry for listed in ENTRIES.values() for entry in listed}


def seeded_memory(rng, style):
    """Noise, or words that can pass for the pointers, lengths and counts of a struct."""
    if style == "noise":
        return rng.randbytes(MEMORY_SIZE)
    size = 2048
    words = {
        "slices": lambda: rng.randrange(8, 72),
        "sparse": lambda: rng.choice(
            (0, 0, 1, rng.randrange(1, 40), rng.randrange(64, size, 8))
        ),
        "text": lambda: int.from_bytes(
            bytes(rng.choices(b"0123456789 .-+_:eExaZ", k=8)), "little"
        ),
    }[style]
    return b"".join(words().to_bytes(8, "little") for _ in range(size // 8)) * (
        MEMORY_SIZE // size
    )


@cache
def memories():
    rng = random.Random(0)
    return [
        seeded_memory(rng, style) for style in ("noise", "slices", "sparse", "text") * 4
    ]


def seeded_input(rng, function):
    """Arguments, in which the two words after a pointer are often a length and a capacity."""
    args, since_pointer = [], 3
    length = rng.choice((rng.randrange(12), rng.randrange(80), 64))
    for of in function.params:
        since_pointer += 1
        if of.category == "ptr":
            since_pointer = 0
            args.append(
                0
                if rng.random() < 0.02
                else rng.choice((256, rng.randrange(64, 1024, 8)))
            )
        elif of.name == "int64" and since_pointer < 3 and rng.random() < 0.9:
            args.append(length + 8 * (since_pointer == 2))
        elif of.category == "int" and rng.random() < 0.4:
            args.append(rng.choice((0, 1, rng.randrange(12))))
        else:
            args.append(samples.scalar(rng, of))
    return args, rng.choice(memories())


@cache
def trials(path):
    """Go's recordings, which the generic function must reproduce; else seeded inputs."""
    entry = BY_PATH[path]
    function = dslc.load_target("generic").parse(entry.text(), str(path))
    dslc.load_target("generic").check(function)
    if recorded := entry.recorded():
        found = outcomes.trials(function, [(args, b"") for args, _ in recorded])
        go = {tuple(args): results for args, results in recorded}
        for args, _, wanted, _ in found:
            assert wanted.results == outcomes.canonical(go[tuple(args)], function), args
        return found
    rng, found = random.Random(entry.name), []
    # Most seeded inputs panic in some functions, so look for those that return.
    for _ in range(6):
        found += outcomes.trials(
            function, [seeded_input(rng, function) for _ in range(INPUTS)], steps=20_000
        )
        if sum(trial.wanted.results is not None for trial in found) >= INPUTS // 2:
            break
    found.sort(key=lambda trial: trial.wanted.results is None)
    return found[:INPUTS] + found[INPUTS:][-2:]
