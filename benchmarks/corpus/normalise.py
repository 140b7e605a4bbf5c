"""Turns a dumped function into generic SSA over scalars, in dslc's text format."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from benchmarks.corpus.dumps import Block, Value, sweep
from benchmarks.corpus.shapes import Declarations, Shape, Skip, layout, split_types

# Ops that reach outside the function, which then cannot be run alone.
NOT_CLOSED = re.compile(
    r".*Call|CALL.*|Addr|LocalAddr|S[PB]|Get.*|Move|Zero|MemEq|Atomic.*|Prefetch.*"
    r"|PubBarrier|ConstString|LoweredWB"
)
# Go's intrinsics give these ops a type of the wrong width.
RETYPED = {f"BitRev{n}": f"uint{n}" for n in (8, 16, 32)}
RETYPED |= {"Mul64uover": "uint64,bool"}
MAKE = {"StructMake", "ArrayMake1", "SliceMake", "StringMake"}
PART = {"SlicePtr": 0, "SlicePtrUnchecked": 0, "SliceLen": 1, "SliceCap": 2}
PART |= {"StringPtr": 0, "StringLen": 1}

Tree: TypeAlias = "Value | list[Tree]"  # a scalar value, or an aggregate's parts


def nest(shape: Shape, scalars: Iterator[Value]) -> Tree:
    if isinstance(shape, str):
        return next(scalars)
    return [nest(part, scalars) for part in shape.values()]


def flatten(tree: Tree) -> list[Value]:
    return [tree] if isinstance(tree, Value) else [v for t in tree for v in flatten(t)]


class Normaliser:
    """Rewrites one function to scalar types.

    What it cannot express becomes a `Bad` value, which disqualifies the function only
    if something needs it.
    """

    def __init__(self, declarations: Declarations, dump: str) -> None:
        self.declarations = declarations
        self.new: dict[Value, Tree] = {}
        self.block = Block()
        header = re.match(r"(\S+) (?:method\((.*?)\) )?func\(([^()]*)\)(.*)", dump)
        if not header or header[1] not in declarations.params:
            raise Skip("signature")
        types = split_types(f"{header[2] or ''},{header[3]}".replace("...", "[]"))
        self.index: dict[str, int] = {}
        self.params: list[str] = []
        for name, of in zip(declarations.params[header[1]], types, strict=True):
            if any(".1" in path for path, _, _ in layout(declarations.shape(of))[2]):
                raise Skip("array parameter")  # Go keeps it in memory
            self.index[name] = len(self.params)
            self.params += self.scalars(of)
        results = split_types(header[4].strip(" ()"))
        self.results = [s for of in results for s in self.scalars(of)]

    def scalars(self, name: str) -> list[str]:
        return [of for _, of, _ in layout(self.declarations.shape(name))[2]]

    def emit(self, op: str, of: str, aux: str = "", *args: Value) -> Value:
        self.block.values.append(Value(op, of, aux, list(args)))
        return self.block.values[-1]

    def convert(self, v: Value) -> Tree:
        trees = [] if v.op == "Phi" else [self.new[arg] for arg in v.args]
        args = flatten(trees)
        if v.op in MAKE:
            return trees
        if v.op in PART or v.op in ("StructSelect", "ArraySelect"):
            index = PART[v.op] if v.op in PART else int(v.aux[1:-1])
            return trees[0] if isinstance(trees[0], Value) else trees[0][index]
        if v.op in ("Copy", "VarDef", "VarLive", "KeepAlive"):
            return trees[-1]
        if v.op == "ConstSlice" or (v.op, v.aux) == ("ConstString", '{""}'):
            zero = self.emit("Const64", "int64", "[0]")
            nil = self.emit("ConstNil", "ptr")
            return [nil, zero, zero] if v.op == "ConstSlice" else [nil, zero]
        if NOT_CLOSED.fullmatch(v.op):
            raise Skip(v.op)
        whole = v.op in ("Store", "MakeResult")
        if not whole and any(isinstance(tree, list) for tree in trees):
            raise Skip(v.op)
        if v.op == "PtrIndex":
            if not v.type.startswith("*"):
                raise Skip(f"type {v.type}")
            size = layout(self.declarations.shape(v.type[1:]))[0]
            scale = self.emit("Const64", "int64", f"[{size}]")
            offset = self.emit("Mul64", "int64", "", args[1], scale)
            return self.emit("AddPtr", "ptr", "", args[0], offset)
        if v.op in RETYPED:
            return self.emit(v.op, RETYPED[v.op], v.aux, *args)
        if len(parts := split_types(v.type)) > 1:
            of = ",".join(s for part in parts for s in self.scalars(part))
            return self.emit(v.op, of, v.aux, *args)
        return self.by_parts(v, args)

    def by_parts(self, v: Value, args: list[Value]) -> Tree:
        """Emit `v` once for each scalar of its type."""
        shape = self.declarations.shape(v.aux[1:-1] if v.op == "Store" else v.type)
        out = []
        for i, (path, of, at) in enumerate(layout(shape)[2]):
            if v.op == "Arg":
                name = v.aux[1:-1]
                aux = f"[{self.index[name] + i}] {{{name}{path}}}"
                out.append(self.emit("Arg", of, aux))
            elif v.op in ("Load", "Store"):
                to = self.emit("OffPtr", "ptr", f"[{at}]", args[0]) if path else args[0]
                if v.op == "Load":
                    out.append(self.emit("Load", of, "", to, args[1]))
                else:
                    what = args[min(1 + i, len(args) - 2)]  # Bad stands for every part
                    args[-1] = self.emit(
                        "Store", "mem", f"{{{of}}}", to, what, args[-1]
                    )
            elif v.op == "Phi" or not path:
                out.append(self.emit(v.op, of, v.aux, *args))
            else:
                raise Skip(v.op)
        return args[-1] if v.op == "Store" else nest(shape, iter(out))

    def run(self, blocks: list[Block]) -> None:
        for block in blocks:
            self.block = block
            old, block.values = block.values, []
            for value in old:
                try:
                    self.new[value] = self.convert(value)
                except Skip as why:
                    self.new[value] = self.emit("Bad", "", str(why))
            block.controls = flatten([self.new[v] for v in block.controls])
            if block.kind not in ("Plain", "If", "Ret", "Exit"):
                raise Skip(block.kind)
        for value, tree in self.new.items():
            for arg in value.args if value.op == "Phi" else ():
                parts = flatten(self.new[arg])
                for i, phi in enumerate(flatten(tree)):
                    phi.args.append(parts[i % len(parts)])
        for value in sweep(blocks):
            if value.op == "Bad":
                raise Skip(value.aux)

    def render(self, name: str, blocks: list[Block]) -> str:
        ids: dict[Block | Value, str] = {b: f"b{i}" for i, b in enumerate(blocks, 1)}
        values = (v for b in blocks for v in b.values)
        ids.update((v, f"v{i}") for i, v in enumerate(values, 1))

        def refs(prefix: str, items: Iterable[Block | Value]) -> str:
            text = "".join(f" {ids[item]}" for item in items)
            return text and prefix + text

        lines = [f"{name} func({', '.join(self.params)}) ({', '.join(self.results)})"]
        for b in blocks:
            lines.append(f"  {ids[b]}:{refs(' <-', b.preds)}")
            for v in b.values:
                head = f"    {ids[v]} = {v.op} <{v.type}> {v.aux}".rstrip()
                lines.append(head + refs("", v.args))
            lines.append(f"    {b.kind}{refs('', b.controls)}{refs(' ->', b.succs)}")
        return "\n".join(lines) + "\n"
