"""The layout of Go's types, as scalars."""

from __future__ import annotations

import re
from typing import TypeAlias

SIZES = {f"{s}int{n}": n // 8 for s in ("", "u") for n in (8, 16, 32, 64)}
SIZES |= {"bool": 1, "float32": 4, "float64": 8, "ptr": 8, "mem": 0}
ALIASES = {"int": "int64", "uint": "uint64", "uintptr": "uint64", "byte": "uint8"}
ALIASES |= {"rune": "int32", "unsafe.Pointer": "ptr", "untyped bool": "bool"}

Shape: TypeAlias = "str | dict[str, Shape]"  # a scalar type, or an aggregate's fields


class Skip(Exception):
    """Why a function is left out of the corpus."""


def split_types(types: str) -> list[str]:
    """Split a list of Go types at the commas that are outside all brackets."""
    parts, depth = [""], 0
    for char in types:
        depth += (char in "([{") - (char in ")]}")
        if char == "," and not depth:
            parts.append("")
        else:
            parts[-1] += char
    return [part.strip() for part in parts if part.strip()]


class Declarations:
    """What dumps do not say: the layout of named types and the order of parameters.

    Both are read from a package's gofmt-formatted source.
    """

    def __init__(self, text: str) -> None:
        text = re.sub(r"[ \t]*//.*", "", text)
        for group in re.findall(r"(?ms)^type \((\n.*?)\n\)", text):
            text += re.sub(r"\n\t(?=\w)", "\ntype ", group).replace("\n\t", "\n")
        pattern = r"(?m)^type (\w+) +(?:= )?(struct \{\n(?s:.*?)\n\}|.+)"
        self.declared = dict(re.findall(pattern, text))
        self.constants = dict(re.findall(r"\b(\w+) += (\d+)\n", text))
        self.params: dict[str, list[str]] = {}
        pattern = r"(?m)^func (?:\((?:(\w+) )?(\*?\w+)\) )?(\w+)\(([^()]*)\)"
        for this, of, name, params in re.findall(pattern, text):
            names = [param.split()[0] for param in split_types(params)]
            owner = f"({of})." if of.startswith("*") else of and f"{of}."
            self.params[owner + name] = [this, *names] if of else names

    def shape(self, name: str) -> Shape:
        name = ALIASES.get(name, name)
        if name in SIZES:
            return name
        if name in self.declared:
            return self.shape(self.declared[name])
        if name.startswith("*"):
            return "ptr"
        if name == "string":
            return {"ptr": "ptr", "len": "int64"}
        if name.startswith("[]"):
            return {"ptr": "ptr", "len": "int64", "cap": "int64"}
        if array := re.fullmatch(r"\[(\w+)\](.+)", name):
            length = str(self.constants.get(array[1], array[1]))
            if length.isdigit() and int(length) <= 4096:
                return dict.fromkeys(map(str, range(int(length))), self.shape(array[2]))
        if struct := re.fullmatch(r"struct ?\{([^{}]*)\}", name):
            lines = re.split(r"[;\n]", struct[1])
            fields: dict[str, Shape] = {}
            for line in filter(None, map(str.strip, lines)):
                named = re.fullmatch(r"(\w+(?:, \w+)*) +(.+)", line)
                names, of = named.groups() if named else (line.lstrip("*"), line)
                for key in names.split(", "):
                    fields[f"_{len(fields)}" if key == "_" else key] = self.shape(of)
            return fields
        raise Skip(f"type {name}")


def layout(shape: Shape) -> tuple[int, int, list[tuple[str, str, int]]]:
    """Return the size, the alignment, and (path, type, offset) of each scalar."""
    if isinstance(shape, str):
        return SIZES[shape], SIZES[shape] or 1, [("", shape, 0)]
    end, widest, scalars = 0, 1, []
    for name, part in shape.items():
        size, align, inner = layout(part)
        end += -end % align
        scalars += [(f".{name}{path}", of, end + at) for path, of, at in inner]
        end, widest = end + size, max(widest, align)
    return end + -end % widest, widest, scalars
