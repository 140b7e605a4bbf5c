"""What `dslc verify` concludes, and of what."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, get_args

from dslc.syntax.items import Item

# A rule with several findings gets the first of these.
Verdict: TypeAlias = Literal[
    "refuted", "loop", "shadowed", "vacuous", "unknown", "unsupported", "waived",
    "tested", "proved",
]  # fmt: skip
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


def fails(verdict: Verdict, waivable: bool = True) -> bool:
    """Whether a verdict fails the run. Where no waiver can be written, doubt does not."""
    if waivable:
        return verdict not in ("proved", "tested", "waived")
    return verdict in ("refuted", "loop", "shadowed")


class Outcome(NamedTuple):
    """It is cached, and so names no file or line."""

    verdict: Verdict
    reason: str = ""  # with `proved`, a warning
    example: tuple[tuple[str, str], ...] = ()  # labelled lines
    missing: tuple[str, ...] = ()  # what has no model, if the verdict is `unsupported`
    trusted: tuple[str, ...] = ()
    cacheable: bool = True
    never_fired: bool = False  # no input was found on which to try its generated code
    changed: tuple[str, ...] = ()  # why models do not fit the Go tree


class Finding(NamedTuple):
    """The numbers are places in the job's `subjects`."""

    subject: int
    outcome: Outcome
    related: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Subject:
    """What gets a verdict: an expanded rule, a fact, a property's default, a func or an op."""

    origin: Item
    text: str  # on one line, in the arrow spelling
    clauses: str  # as messages show it
    waiver: str | None = None
    quiet: bool = False  # it is reported only if it is refuted

    @property
    def place(self) -> str:
        return f"{self.origin.source.name}:{self.origin.line}"


class Report(NamedTuple):
    subject: Subject
    outcome: Outcome
    related: tuple[Subject, ...] = ()  # such as the rule that shadows this one
    warnings: tuple[str, ...] = ()
    waivable: bool = True  # false if it is `unknown` because a premise is refuted
    mends: tuple[str, ...] | None = None  # whole rules; None if none were sought
