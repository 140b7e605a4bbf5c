"""Results kept between runs, in the user's cache folder. Losing them costs only time."""

from __future__ import annotations

import hashlib
import os
import pickle
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from dslc.diagnostics import Source
from dslc.errors import DslcError
from dslc.project.atomic import replace_files
from dslc.syntax.items import KNOWN_TREES, split_items
from dslc.syntax.mistake import Mistake

_WORTH_CACHING = 2000  # characters in a source


def digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()


@cache
def _compiler() -> bytes:
    """Changes whenever dslc or black does."""
    package = Path(__file__).parent.parent
    files = [p for p in package.rglob("*") if "__pycache__" not in p.parts]
    black = find_spec("black")
    files += [Path(black.origin)] if black and black.origin else []
    stats = ((path, path.stat()) for path in sorted(files) if path.is_file())
    return digest([(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats])


def _folder() -> Path:
    try:
        return user_cache_path("dslc")
    except RuntimeError:  # a user with no home, as in a container
        return Path(os.devnull)  # nothing can be kept below it


class Store:
    """One dict on disk. If it is damaged, or another dslc wrote it, it reads as empty."""

    def __init__(self, purpose: str, subject: Path) -> None:
        name = digest(subject.absolute()).hex()[:32]
        self._path = _folder() / purpose / name

    def load(self) -> dict[Any, Any]:
        with suppress(OSError):
            data = self._path.read_bytes()
            if data[:32] == _seal(data[32:]):
                return dict(pickle.loads(data[32:]))
        return {}

    def save(self, entries: dict[Any, Any]) -> None:
        data = pickle.dumps(entries)
        with suppress(DslcError, OSError):
            replace_files({self._path: _seal(data) + data})


def _seal(data: bytes) -> bytes:
    return hashlib.sha256(_compiler() + data).digest()


def preparse(path: Path, source: Source) -> None:
    """Fill the parser's memo for a file, parsing only the items that are new."""
    if len(source.text) < _WORTH_CACHING:
        return
    items = split_items(source)
    if all(item.text in KNOWN_TREES for item in items):
        return
    store = Store("trees", path)
    stored = store.load()
    KNOWN_TREES.update(stored)
    trees = {}
    for item in items:
        with suppress(Mistake):
            trees[item.text] = item.parse()
    if trees.keys() != stored.keys():
        store.save(trees)
