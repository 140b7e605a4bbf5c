"""Reads the SSA dumps of Go's compiler."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from benchmarks.corpus.index import NOT_COUNTED

PANIC = re.compile(r"PanicBounds|AuxCall\{runtime\.(gopanic|panic\w+)\}")
VALUE = re.compile(r"\s+\(\S+\) (v\d+) = (\w+) <(.*?)>(?= |$)(.*)")
OPERANDS = re.compile(r"(.*?)((?: v\d+)*)(?: \([^\"]*\))?(?: DEAD)?")


@dataclass(eq=False)
class Value:
    op: str
    type: str
    aux: str = ""
    args: list[Value] = field(default_factory=list)


@dataclass(eq=False)
class Block:
    kind: str = ""
    values: list[Value] = field(default_factory=list)
    controls: list[Value] = field(default_factory=list)
    preds: list[Block] = field(default_factory=list)
    succs: list[Block] = field(default_factory=list)


def parse(dump: str) -> list[Block]:
    """Read a dump into blocks in reverse postorder, with the panic calls cut off."""
    values = {name: Value("", "") for name in re.findall(r"\bv\d+\b", dump)}
    blocks = {name: Block() for name in re.findall(r"\bb\d+\b", dump)}
    for line in dump.splitlines()[1:]:
        if head := re.match(r"  (b\d+):(.*)", line):
            block = blocks[head[1]]
            block.preds = [blocks[name] for name in re.findall(r"b\d+", head[2])]
        elif (text := VALUE.match(line)) and (rest := OPERANDS.fullmatch(text[4])):
            value = values[text[1]]
            value.op, value.type, value.aux = text[2], text[3], rest[1].strip()
            value.args = [values[name] for name in rest[2].split()]
            block.values.append(value)
        elif line.startswith("    "):
            block.kind, *words = line.split()
            block.controls = [values[word] for word in words if word in values]
            block.succs = [blocks[word] for word in words if word in blocks]
            if block.kind == "Exit":
                last = block.controls[0]
                last = last.args[0] if last.op == "SelectN" else last
                if PANIC.search(last.op + last.aux):
                    block.controls = last.args[-1:]
    return reverse_postorder(next(b for b in blocks.values() if b.kind and not b.preds))


def reverse_postorder(entry: Block) -> list[Block]:
    order: dict[Block, None] = {}
    stack, seen = [entry], {entry}
    while stack:
        if fresh := [succ for succ in stack[-1].succs if succ not in seen]:
            stack.append(fresh[-1])
            seen.add(fresh[-1])
        else:
            order[stack.pop()] = None
    return list(reversed(order))


def sweep(blocks: list[Block]) -> list[Value]:
    """Delete the dead values and return the others."""
    work = [v for b in blocks for v in b.values if v.op.endswith("NilCheck")]
    work += [v for b in blocks for v in b.controls]
    live = set()
    while work:
        if (value := work.pop()) not in live:
            live.add(value)
            work += value.args
    for block in blocks:
        block.values = [v for v in block.values if v in live]
    return [v for b in blocks for v in b.values]


def measure(blocks: list[Block]) -> tuple[Counter[str], int]:
    """Return the counted ops of a function, and its number of conditional branches."""
    ops = Counter(v.op for v in sweep(blocks) if v.op not in NOT_COUNTED)
    return ops, sum(len(block.succs) > 1 for block in blocks)
