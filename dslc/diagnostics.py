"""Source texts, places in them, and the messages that point at those places."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from dslc.errors import CompileError, DslcError

if TYPE_CHECKING:
    from pathlib import Path

Severity = Literal["error", "warning"]
_EXCERPT_WIDTH = 160

# Editors may break a line at these too, so what follows one must not hide in a comment.
_RARE_ENDS = "\v\f\x85\u2028\u2029"
# A string keeps them. So does a form feed that starts a line, where it marks a page.
_RARE_END_OR_SKIPPED = re.compile(
    rf"""(?m)//[^\n{_RARE_ENDS}]*|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|^\f"""
    rf"|([{_RARE_ENDS}])"
)


def with_newlines(text: str) -> str:
    """Turn the line ends of Windows and of old Macs into "\\n"."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Source(NamedTuple):
    """A file's text, with no BOM and with "\\n" for every line end."""

    name: str
    text: str

    @classmethod
    def of(cls, name: str, text: str) -> Source:
        text = with_newlines(text.removeprefix("\ufeff"))
        # TOML has its own rule for where a line ends, and other tools read it too.
        if any(end in text for end in _RARE_ENDS) and not name.endswith(".toml"):
            text = _RARE_END_OR_SKIPPED.sub(lambda m: "\n" if m[1] else m[0], text)
        return cls(name, text)

    @classmethod
    def read(cls, path: Path, limit: int, name: str | None = None) -> Source:
        """Read a UTF-8 file of at most `limit` bytes."""
        name = name or str(path)
        try:
            with path.open("rb") as file:
                data = file.read(limit + 1)
        except OSError as error:
            raise DslcError(f"cannot read {name}: {error.strerror}") from error
        if len(data) > limit:
            message = f"the file is larger than the limit of {limit >> 20} MiB"
            place = cls(name, "").locate(0, 0)
            raise CompileError([Diagnostic("limit", message, place, "split it")])
        try:
            return cls.of(name, data.decode("utf-8"))
        except UnicodeDecodeError as error:
            before = cls.of(name, data[: error.start].decode("utf-8"))
            place = before.locate(len(before.text), len(before.text))
            found = Diagnostic("encoding", "not UTF-8 text", place, "save it as UTF-8")
            raise CompileError([found]) from error

    def locate(self, start: int, end: int) -> Location:
        line_start = self.text.rfind("\n", 0, start) + 1
        line_end = self.text.find("\n", start)
        text = self.text[line_start : line_end if line_end >= 0 else None]
        width = max(1, min(end, line_start + len(text)) - start)
        line = self.text.count("\n", 0, start) + 1
        return Location(self.name, line, start - line_start + 1, width, text)


class Location(NamedTuple):
    """A stretch of one line. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    width: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Diagnostic(NamedTuple):
    """Where a mistake is, what it is, and how to mend it."""

    code: str
    message: str
    location: Location
    hint: str = ""
    severity: Severity = "error"

    def render(self, accent: Callable[[str], str] = str) -> str:
        """Lay the message out; `accent` may colour its heading and its marks."""
        place = self.location
        skipped = max(0, place.column - _EXCERPT_WIDTH + 40)
        text = place.text[skipped : skipped + _EXCERPT_WIDTH]
        text = "".join(c if c.isprintable() or c == "\t" else "\ufffd" for c in text)
        indent = len(text[: place.column - 1 - skipped].expandtabs(4))
        marks = "^" * min(place.width, _EXCERPT_WIDTH)
        gutter = " " * len(str(place.line))
        return (
            f"{accent(f'{self.severity}[{self.code}]')}: {self.message}\n"
            f"{gutter}--> {place}\n"
            f"{gutter} |\n"
            f"{place.line} | {text.expandtabs(4)}\n"
            f"{gutter} | {' ' * indent}{accent(f'{marks} {self.hint}'.rstrip())}"
        )


def errors_in(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [found for found in diagnostics if found.severity == "error"]


def suggest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """Return "did you mean ...?" if one of the known names is close to `name`."""
    from difflib import get_close_matches  # only mistakes pay for the import

    by_lowercase = {candidate.lower(): candidate for candidate in sorted(known)}
    close = get_close_matches(name[:100].lower(), by_lowercase, n=1)
    return f"did you mean `{by_lowercase[close[0]]}`?" if close else otherwise


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def operand_count(least: int, variadic: bool, optional: int) -> str:
    if optional:
        return f"{least} to {count(least + optional, 'operand')}"
    return "at least " * variadic + count(least, "operand")
