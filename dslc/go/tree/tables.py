"""Reads the tables of ops and blocks in Go's `_gen/*Ops.go`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from tree_sitter import Node

from dslc.go.tree.package import Declared
from dslc.go.tree.syntax import (
    GoFile,
    descendants,
    keyed,
    literal,
    parts,
    read_go,
    text,
)

# Where a value lives. The table does not always tell.
Class: TypeAlias = Literal["an integer", "a float", "flags", "memory", "a tuple"] | None

# The Go types of the auxint and the aux, by the table's word for them.
# A word that is not here names a type, of the auxint.
_PAYLOADS = {
    "": ("", ""),
    "String": ("", "string"),
    "Sym": ("", "Sym"),
    "SymOff": ("int32", "Sym"),
    "SymValAndOff": ("ValAndOff", "Sym"),
    "NameOffsetInt8": ("int8", "AuxNameOffset"),
    "Call": ("", "AuxCall"),
    "CallOff": ("int32", "AuxCall"),
    "Typ": ("", "Type"),
    "TypSize": ("int64", "Type"),
    "CCop": ("Op", ""),
    "PanicBoundsC": ("int64", "PanicBoundsC"),
    "PanicBoundsCC": ("int64", "PanicBoundsCC"),
}


class GoOp(NamedTuple):
    name: str
    arity: int | None  # None if it is variadic. Of a block, its controls
    auxint: str  # the name of its type, in any case, or empty
    aux: str
    commutative: bool
    default_type: str
    operands: tuple[Class, ...]  # of the first ones
    result: Class
    entry: Declared
    fields: dict[str, str]  # all of the entry's, with variables spelled out


class Table(NamedTuple):
    ops: dict[str, GoOp]
    blocks: dict[str, GoOp]


# By syntax tree, which two revisions of a file share if their text is the same.
_ENTRIES: dict[Node, list[tuple[bool, GoOp]]] = {}


def read_table(package: Path, arch: str) -> Table:
    """The ops of one architecture, with any vector ops."""
    table = Table({}, {})
    vectors = package / f"_gen/simd{arch}Ops.go", package / f"_gen/simd{arch}ops.go"
    for path in (package / f"_gen/{arch}Ops.go", *filter(Path.is_file, vectors)):
        file = read_go(path)
        if file.root not in _ENTRIES:
            _ENTRIES[file.root] = list(_entries(file))
        for is_block, op in _ENTRIES[file.root]:
            table[is_block][op.name] = op._replace(entry=op.entry._replace(file=file))
    return table


def _entries(file: GoFile) -> Iterator[tuple[bool, GoOp]]:
    """Yield each entry, and whether it is a block's."""
    literals = list(_outer_nodes(file.root))
    registers = _Registers(literals)
    for node in literals:
        kind = text(node.children[0]) if node.type == "composite_literal" else ""
        if kind in ("[]opData", "[]blockData"):
            for each in parts(node.children[-1]):
                yield kind == "[]blockData", _op(file, parts(each)[0], registers)


def _outer_nodes(node: Node) -> Iterator[Node]:
    """Yield definitions of variables, and the composite literals that are within no other."""
    for child in node.named_children:
        if child.type in ("composite_literal", "var_spec", "short_var_declaration"):
            yield child
        if child.type != "composite_literal":
            yield from _outer_nodes(child)


def _op(file: GoFile, entry: Node, registers: _Registers) -> GoOp:
    fields = keyed(entry)
    count = fields.get("argLength") or fields.get("controls")
    name = fields.get("name")
    if not (name and name.type.endswith("string_literal")):
        raise file.error(entry, "this entry has no name", 'write `name: "…"`')
    if count and not re.fullmatch(r"-1|[0-9]{1,3}", text(count)):
        raise file.error(count, "this is not a count", "write a number, or -1")
    arity = int(literal(count) or 0)
    payload, default = literal(fields.get("aux")), literal(fields.get("typ"))
    inputs, outputs = registers.of(fields.get("reg"))
    result: Class = outputs[0] if len(outputs) == 1 else None
    if default.startswith("(") or len(outputs) > 1:
        result = "a tuple"
    elif default in ("Flags", "Mem"):
        result = "flags" if default == "Flags" else "memory"
    elif not default and arity != len(inputs):
        result = None  # it may take memory, and give that too
    return GoOp(
        literal(name),
        None if arity < 0 else arity,
        *_PAYLOADS.get(payload, (payload, "")),
        literal(fields.get("commutative")) == "true",
        default,
        inputs,
        result,
        Declared(file, entry),
        {key: registers.spelled(value) for key, value in fields.items()},
    )


class _Registers:
    """Tells integer registers from float ones, by the names in their masks."""

    def __init__(self, nodes: list[Node]) -> None:
        self._defined: dict[str, Node] = {}
        self._known: dict[str, set[str]] = {}
        arch: dict[str, Node] = {}
        for node in nodes:
            if node.type != "composite_literal":
                if values := parts(parts(node)[-1]):
                    self._defined.setdefault(text(parts(node)[0]), values[0])
            elif text(node.children[0]) == "arch":
                arch = keyed(node)
        self._integer = self._names(arch.get("gpregmask"))
        self._float = self._names(arch.get("fpregmask"))

    def _names(self, mask: Node | None) -> set[str]:
        """At least the registers of a mask."""
        if not mask:
            return set()
        if (key := text(mask)) not in self._known:
            found = self._known[key] = set()
            for node in descendants(mask):
                if node.type == "interpreted_string_literal":
                    found.update(literal(node).split())
                elif node.type == "identifier" and text(node) != "buildReg":
                    found.update(self._names(self._defined.get(text(node))))
        return self._known[key]

    def _resolved(self, node: Node | None) -> Node | None:
        named = node and node.type == "identifier"
        return self._defined.get(text(node)) if node and named else node

    def spelled(self, node: Node) -> str:
        """A field's code, or that of the variable that it names."""
        return "".join(text(self._resolved(node) or node).split())

    def _classes(self, masks: Node | None) -> Iterator[Class]:
        masks = self._resolved(masks)
        for mask in parts(masks.child_by_field_name("body")) if masks else ():
            held = self._names(mask)
            is_integer, is_float = bool(held & self._integer), bool(held & self._float)
            yield (
                None
                if is_integer == is_float
                else "a float" if is_float else "an integer"
            )

    def of(self, info: Node | None) -> tuple[tuple[Class, ...], tuple[Class, ...]]:
        """The classes of the inputs and the outputs of a `regInfo`."""
        info = self._resolved(info)
        fields = keyed(info) if info else {}
        inputs, outputs = fields.get("inputs"), fields.get("outputs")
        return tuple(self._classes(inputs)), tuple(self._classes(outputs))
