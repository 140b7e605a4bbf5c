"""Digests the Python code of externs, for the keys of cached verdicts."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import resolve_name
from pathlib import Path

from dslc.cache import PACKAGE, digest


def module_digest(module: str) -> str:
    """Digest an extern's module and all that it imports, without running any of it.

    An installed library may be huge, so the time of its installation stands for its imports.
    """
    files: dict[str, str] = {}
    pending = [module]
    for name in pending:
        if not name or name in files:
            continue
        pending.append(name.rpartition(".")[0])
        spec, files[name] = _locate(name), ""
        if not (spec and spec.has_location and spec.origin):
            continue
        path = Path(spec.origin)
        if not path.is_file():
            continue  # it is in an archive
        files[name] = digest(source := path.read_bytes())
        if path.is_relative_to(PACKAGE):
            continue  # `code_digest` has it
        if _is_installed(path):
            files[name] += str(path.stat().st_mtime_ns)
        else:
            pending += _imports(source, spec.parent)
    return digest(*(f"{name} {found}" for name, found in sorted(files.items())))


def _is_installed(path: Path) -> bool:
    standard = path.is_relative_to(Path(ast.__file__).parent)
    return standard or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _locate(name: str) -> ModuleSpec | None:
    """Like `find_spec`, which would run the parent packages."""
    folders = None
    if parent := name.rpartition(".")[0]:
        package = _locate(parent)
        if not (package and package.submodule_search_locations):
            return None
        folders = list(package.submodule_search_locations)
    for finder in sys.meta_path:
        # A namespace package looks for its parent among the imported modules.
        try:
            if spec := finder.find_spec(name, folders):
                return spec
        except KeyError:
            spec = ModuleSpec(name, None)
            last = name.rpartition(".")[2]
            spec.submodule_search_locations = [f"{f}/{last}" for f in folders or ()]
            return spec
    return None


def _imports(source: bytes, package: str | None) -> Iterator[str]:
    """Yield each name that may be an imported module."""
    with suppress(SyntaxError, ValueError):  # such a module imports nothing
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{base}.{alias.name}" for alias in node.names)
