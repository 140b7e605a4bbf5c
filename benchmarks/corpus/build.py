"""Writes a corpus folder: each function's text, and an index of Go's counts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpus.dumps import measure, parse
from benchmarks.corpus.index import ARCHES, COLUMNS
from benchmarks.corpus.normalise import NOT_CLOSED, Normaliser
from benchmarks.corpus.shapes import Declarations, Skip
from benchmarks.corpus.toolchain import dumps, package_name


class Compiled(NamedTuple):
    text: str
    columns: list[object]  # those of the index, from `values_in` on


def build(out: Path, targets: list[str]) -> int:
    """Build the corpus of some packages or `.go` files. Return how many functions it has."""
    found: dict[str, dict[str, Compiled]] = {}
    skipped = []
    for target in targets:
        for arch in ARCHES.values():
            for short, declarations, stages in dumps(arch, target):
                name = f"{package_name(target)}.{short}"
                try:
                    compiled = convert(name, declarations, stages)
                except Skip as why:
                    skipped.append((name, arch, why))
                else:
                    found.setdefault(name, {})[arch] = compiled
    out.mkdir(parents=True, exist_ok=True)
    write_table(out / "index.tsv", COLUMNS, write_functions(out, found))
    write_table(out / "skipped.tsv", ("function", "arch", "reason"), skipped)
    return len(found)


def convert(name: str, declarations: Declarations, stages: list[str]) -> Compiled:
    normaliser = Normaliser(declarations, stages[0])
    blocks = parse(stages[0])
    normaliser.run(blocks)
    ops, branches = zip(*map(measure, (blocks, *map(parse, stages[1:]))), strict=True)
    if not ops[0]:
        raise Skip("empty")
    for op in ops[1] + ops[2]:
        if NOT_CLOSED.fullmatch(op):
            raise Skip(f"lowers to {op}")
    listed = [" ".join(f"{op}:{n}" for op, n in sorted(c.items())) for c in ops[1:]]
    columns = [*map(Counter.total, ops), *branches, *listed]
    return Compiled(normaliser.render(name, blocks), columns)


def write_functions(
    out: Path, found: dict[str, dict[str, Compiled]]
) -> list[list[object]]:
    """Write one file a function, or one an architecture if they differ. Return the index."""
    rows, taken = [], set()
    for name, by_arch in sorted(found.items()):
        stem = re.sub(r"[(*)]", "", name.removeprefix("file/")).replace("/", "_")
        while stem.lower() in taken:  # math.Sin and math.sin, on macOS
            stem += "_"
        taken.add(stem.lower())
        texts = [text for text, _ in by_arch.values()]
        for arch, (text, columns) in by_arch.items():
            shared = texts.count(text) == len(ARCHES)
            file = f"{stem}.ssa" if shared else f"{stem}.{arch}.ssa"
            (out / file).write_text(text, "utf-8")
            rows.append([name, arch, file, *columns])
    return rows


def write_table(
    path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]
) -> None:
    lines = ("\t".join(map(str, row)) + "\n" for row in (header, *rows))
    path.write_text("".join(lines), "utf-8")
