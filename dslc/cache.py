"""Keeps results between runs, in the user's cache folder. Losing them costs only time."""

from __future__ import annotations

import os
import pickle
import sqlite3
import sys
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

PACKAGE = Path(__file__).parent
_SCHEMA = """
CREATE TABLE IF NOT EXISTS results (key PRIMARY KEY, value);
CREATE TRIGGER IF NOT EXISTS drop_oldest AFTER INSERT ON results BEGIN
    DELETE FROM results WHERE rowid < new.rowid - 300000;
END;
"""


def digest(*parts: object) -> str:
    text = "\0".join(map(str, parts))
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


@cache
def code_digest(package: Path = PACKAGE) -> str:
    """Digest every file of dslc, and the releases of Python, black, Lark, numpy and z3."""
    contents = []
    for folder, inner, names in os.walk(package):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        # Every run pays for this loop, and pathlib would double its cost.
        for path in sorted(f"{folder}/{name}" for name in names):
            with suppress(OSError), open(path, "rb", 0) as file:  # noqa: PTH123
                contents.append(sha256(file.read()).hexdigest())
    releases = map(_release, ("black", "lark", "numpy", "z3"))
    return digest(sys.version, *releases, *contents)


def _release(library: str) -> list[str]:
    """Return the names of a library's installed files, which hold its version.

    Importing it, or `importlib.metadata`, would be far slower.
    """
    spec = find_spec(library)
    if not (spec and spec.origin):
        return []
    package = Path(spec.origin).parent
    found = *package.parent.glob(f"{library}*-info"), *package.glob("lib/*")
    return sorted(path.name for path in found)


class Cache:
    """A table of values by key. Several processes may use it at once."""

    def __init__(self, path: Path | None = None) -> None:
        try:
            self.path = (
                path or user_cache_path("dslc", appauthor=False) / "cache.sqlite"
            )
        except RuntimeError:  # a user with no home, as in a container
            self.path = Path(os.devnull, "cache.sqlite")  # which cannot be made

    def read(self, keys: Iterable[str]) -> dict[str, Any]:
        return dict(self._run("SELECT * FROM results WHERE key = ?", zip(keys)))

    def write(self, entries: Mapping[str, str | bytes]) -> None:
        if entries:
            self._run("REPLACE INTO results VALUES (?, ?)", entries.items())

    def load(self, kind: str, subject: Path) -> dict[Any, Any]:
        """Return what `save` kept; nothing if it is damaged, or another dslc wrote it."""
        key = digest(kind, subject.absolute())
        data = self.read([key]).get(key)
        if isinstance(data, bytes) and data[:32] == _checksum(data[32:]):
            return dict(pickle.loads(data[32:]))
        return {}

    def save(self, kind: str, subject: Path, entries: dict[Any, Any]) -> None:
        """Keep Python objects, in place of the last of their kind for a file or folder."""
        data = pickle.dumps(entries)
        self.write({digest(kind, subject.absolute()): _checksum(data) + data})

    def _run(self, statement: str, rows: Iterable[tuple[Any, ...]]) -> list[Any]:
        """Run a statement for each row of parameters, in one transaction."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=10)) as database, database:
                database.executescript(_SCHEMA)
                database.execute("BEGIN")
                return [x for row in rows for x in database.execute(statement, row)]
        except (OSError, sqlite3.OperationalError):
            pass  # it is read-only, full or busy
        except sqlite3.DatabaseError:
            with suppress(OSError):
                self.path.unlink()  # it is corrupt, so start again
        return []


def _checksum(data: bytes) -> bytes:
    return sha256(code_digest().encode() + data).digest()
