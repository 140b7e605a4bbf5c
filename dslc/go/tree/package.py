"""Finds a Go tree, and indexes the declarations of its package `ssa`."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from dslc.cache import digest
from dslc.errors import DslcError
from dslc.go.tree.syntax import (
    GoFile,
    descendants,
    field,
    names,
    parts,
    read_go,
    text,
    tokens,
)

SSA = Path("src/cmd/compile/internal/ssa")
_GENERATED = re.compile(rb"^// Code generated .* DO NOT EDIT\.", re.MULTILINE)
# Where the packages that rules may name lie, under `src`.
_IMPORTS = ("", "math", "internal", "cmd/compile/internal", "cmd/internal", "cmd/internal/obj")  # fmt: skip
# Rules reach the fields and methods of these through values of package `ssa`.
_REACHED = ("types", "obj", "ir", "base", "src", "abi", "sys")


class Declared(NamedTuple):
    """A function, a method, or the spec of a constant, a variable or a type."""

    file: GoFile
    node: Node

    @property
    def name(self) -> str:
        return names(self.node)[0]

    @property
    def place(self) -> str:
        return repr(self.file.item(self.node))


def find_package(file: Path, goroot: Path | None) -> Path:
    """The folder of package `ssa` in the tree that holds `file`, or else in `goroot`."""
    for folder in file.resolve().parents:
        for candidate in (folder, folder / SSA):
            if _is_package(candidate):
                return candidate
    if not (root := goroot or _installed_root()):
        raise DslcError(
            "`--go` reads Go's source: give a FILE in a Go tree, "
            "or `--goroot`, or put `go` on PATH"
        )
    if not _is_package(root / SSA):
        raise DslcError(f"{root} is no Go tree: it lacks {SSA}/_gen/genericOps.go")
    return (root / SSA).resolve()


def _is_package(folder: Path) -> bool:
    return (folder / "_gen/genericOps.go").is_file()


@cache
def _installed_root() -> Path | None:
    if shutil.which("go"):
        done = subprocess.run(["go", "env", "GOROOT"], capture_output=True, text=True)
        if root := done.stdout.strip():
            return Path(root)
    return None


def _written_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.glob("*.go")):
        if path.is_file() and not path.name.endswith("_test.go"):
            with path.open("rb") as file:
                is_generated = _GENERATED.search(file.read(1024))
            if not is_generated:
                yield path


class Package:
    """`neighbours` is where the package lies among the rest of its tree, if not in `folder`."""

    def __init__(self, folder: Path, neighbours: Path | None = None) -> None:
        self.folder = folder
        self._src = (neighbours or folder) / "../../../.."
        self.files = list(map(read_go, _written_files(folder)))
        self.functions: dict[str, list[Declared]] = defaultdict(list)
        self.methods: dict[str, list[Declared]] = defaultdict(list)
        self.constants: dict[str, Declared] = {}
        self.variables: dict[str, Declared] = {}
        self.types: dict[str, Declared] = {}
        self._words, self._folders = cache(self._read_words), cache(self._find_folders)
        for file in self.files:
            for node in parts(file.root):
                self._enter(file, node)

    def _enter(self, file: GoFile, node: Node) -> None:
        match node.type:
            case "function_declaration":
                self.functions[names(node)[0]].append(Declared(file, node))
            case "method_declaration":
                self.methods[names(node)[0]].append(Declared(file, node))
            case "const_spec":
                self.constants |= dict.fromkeys(names(node), Declared(file, node))
            case "var_spec":
                self.variables |= dict.fromkeys(names(node), Declared(file, node))
            case "type_spec" | "type_alias":
                self.types[names(node)[0]] = Declared(file, node)
            case kind if kind.startswith(("const_", "var_", "type_")):
                for spec in parts(node):
                    self._enter(file, spec)

    def declares(self, name: str) -> bool:
        tables = self.functions, self.constants, self.variables, self.types
        return any(name in table for table in tables)

    def callables(self, name: str) -> list[Declared]:
        return [*self.functions.get(name, ()), *self.methods.get(name, ())]

    def named(self, name: str) -> list[Declared]:
        return [*self.callables(name), *filter(None, [self.constants.get(name)])]

    def reached(self, start: list[Declared]) -> list[Declared]:
        """These, and the functions, constants and methods of numbers that they name, at any depth."""
        found, seen = list(start), set(start)
        for declared in found:
            for node in descendants(declared.node):
                for each in self._meant_by(node):
                    found += [each] * (each not in seen)
                    seen.add(each)
        return found

    def _meant_by(self, node: Node) -> list[Declared]:
        if node.type == "identifier":
            name = text(node)
            named = *self.functions.get(name, ()), self.constants.get(name)
            return list(filter(None, named))
        # The methods of pointers, such as `*Value`, would lead to the whole compiler.
        methods = self.methods.get(text(node), ()) if _is_called_member(node) else ()
        return [m for m in methods if "*" not in text(field(m.node, "receiver"))]

    def digest(self, name: str) -> str:
        """Digest a function's tokens, with those of all that it reaches."""
        reached = self.reached(self.callables(name))
        return digest(*(word for each in reached for word in tokens(each.node)))[:12]

    def has_member(self, name: str) -> bool:
        """Whether some type may have this field or method."""
        if name in self.methods or name in self._words(self.folder):
            return True
        folders = [folder for each in _REACHED for folder in self._folders(each)]
        is_whole = all(map(self._folders, ("types", "obj")))
        return not is_whole or any(name in self._words(each) for each in folders)

    def exports(self, package: str, name: str) -> bool | None:
        """Whether another package may declare a name. None if there is no such package."""
        if folders := self._folders(package):
            return any(name in self._words(folder) for folder in folders)
        imported = (f'{package}"' in file.source.text for file in self.files)
        return True if any(imported) else None  # this copy of the tree lacks it

    def _find_folders(self, package: str) -> list[Path]:
        """A partial copy of a tree borrows the packages that it lacks from the installed Go."""

        def under(src: Path) -> list[Path]:
            candidates = (src / parent / package for parent in _IMPORTS)
            return [folder for folder in candidates if folder.is_dir()]

        if found := under(self._src):
            return found
        return under(root / "src") if (root := _installed_root()) else []

    def _read_words(self, folder: Path) -> set[str]:
        """The first word of each line and declaration, and each word before a comma."""
        code = "\n".join(
            p.read_text("utf-8", "replace") for p in _written_files(folder)
        )
        start = r"^\s*(?:(?:func|const|var|type) (?:\([^)]*\) )?)?(\w+(?:, \w+)*)"
        fields = r"struct\s*\{ (\w+(?:, \w+)*)"
        found = re.findall(f"{start}|{fields}", code, re.MULTILINE)
        return {word for pair in found for word in "".join(pair).split(", ")}


def _is_called_member(node: Node) -> bool:
    user = (
        node.parent.parent if node.type == "field_identifier" and node.parent else None
    )
    return bool(user and user.child_by_field_name("function") == node.parent)


def parameter_count(function: Node) -> int | None:
    """None if it is variadic."""
    params = parts(field(function, "parameters"))
    if any(param.type.startswith("variadic") for param in params):
        return None
    return sum(len(names(param)) or 1 for param in params)
