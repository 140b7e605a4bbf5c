"""Reads TOML, and explains a mistake in it at its key."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from dslc.diagnostics import Diagnostic, Source, suggest
from dslc.errors import CompileError

MAX_BYTES = 1 << 20


class Table:
    """One table of a TOML file."""

    def __init__(
        self, source: Source, data: dict[str, Any], path: tuple[str, ...]
    ) -> None:
        self.source, self.data, self.path = source, data, path

    @classmethod
    def read(cls, path: Path, name: str) -> Table:
        source = Source.read(path, MAX_BYTES, name)
        try:
            return cls(source, tomllib.loads(source.text), ())
        except (ValueError, RecursionError) as error:
            message, _, where = str(error).partition(" (at ")
            offset = len(source.text.rstrip())
            if found := re.match(r"line (\d+), column (\d+)", where):
                above = source.text.split("\n")[: int(found[1]) - 1]
                offset = sum(len(line) + 1 for line in above) + int(found[2]) - 1
            place = source.locate(offset, offset)
            stray, hint = source.text[offset : offset + 1], "mend this"
            if not (stray.isascii() or stray.isprintable()):
                hint = f"remove the invisible character U+{ord(stray):04X}"
            found_at = Diagnostic("config", f"not valid TOML: {message}", place, hint)
            raise CompileError([found_at]) from None

    def mistake(
        self, key: str, message: str, hint: str, value: str = ""
    ) -> CompileError:
        """Point at `key`, or at the `value` within it. tomllib keeps no positions."""
        start = end = 0
        for word in filter(None, (*self.path, key, value)):
            whole = re.compile(
                rf"(?m)^[^#\n]*?(?<![\w/-])({re.escape(word)})(?![\w/-])"
            )
            line = self.source.text.rfind("\n", 0, start) + 1
            if found := whole.search(self.source.text, line):
                start, end = found.span(1)
        where = ".".join(filter(None, (*self.path, key)))
        place = self.source.locate(start, end)
        return CompileError(
            [Diagnostic("config", f"`{where}`: " * bool(where) + message, place, hint)]
        )

    def only(self, known: Collection[str]) -> None:
        for key in self.data:
            if key not in known:
                hint = suggest(key, known, f"the keys are: {', '.join(known)}")
                raise self.mistake(key, "no such key", hint)

    def table(self, key: str) -> Table:
        value = self.data.get(key, {})
        if not isinstance(value, dict):
            header = ".".join((*self.path, key))
            raise self.mistake(key, "this must be a table", f"write [{header}]")
        return Table(self.source, value, (*self.path, key))

    def string(self, key: str, default: str) -> str:
        value = self.data.get(key, default)
        if not isinstance(value, str) or "\0" in value:
            raise self.mistake(key, "this must be a string", f'write {key} = "…"')
        return value

    def strings(self, key: str, default: Collection[str] = ()) -> list[str]:
        value = self.data.get(key, list(default))
        value = [value] if isinstance(value, str) else value
        if not isinstance(value, list) or not all(isinstance(v, str) for v in value):
            raise self.mistake(key, "this must list strings", f'write {key} = ["…"]')
        return value
