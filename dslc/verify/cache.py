"""Keeps results between runs, in the user's cache folder. Losing it costs only time."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

T = TypeVar("T")

_MOST_ENTRIES = 300_000
_KEYS_A_QUERY = 500


class Cache:
    """A table of texts by key. Several processes may use it at once."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or user_cache_path("dslc", appauthor=False) / "verdicts.sqlite"

    def read(self, keys: Iterable[str]) -> dict[str, str]:
        wanted = list(keys)

        def fetch(database: sqlite3.Connection) -> dict[str, str]:
            found: dict[str, str] = {}
            for start in range(0, len(wanted), _KEYS_A_QUERY):
                batch = wanted[start : start + _KEYS_A_QUERY]
                marks = ",".join("?" * len(batch))
                query = f"SELECT key, text FROM results WHERE key IN ({marks})"
                found.update(database.execute(query, batch))
            return found

        return self._use(fetch) or {}

    def write(self, entries: Mapping[str, str]) -> None:
        def insert(database: sqlite3.Connection) -> None:
            database.executemany("REPLACE INTO results VALUES (?, ?)", entries.items())
            database.execute(
                "DELETE FROM results WHERE rowid < (SELECT max(rowid) FROM results) - ?",
                [_MOST_ENTRIES],
            )

        if entries:
            self._use(insert)

    def _use(self, action: Callable[[sqlite3.Connection], T]) -> T | None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=10)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS results (key PRIMARY KEY, text)"
                )
                return action(database)
        except (OSError, sqlite3.OperationalError):
            pass  # it is read-only, full or busy
        except sqlite3.DatabaseError:
            with suppress(OSError):
                self.path.unlink()  # it is corrupt, so start again
        return None
