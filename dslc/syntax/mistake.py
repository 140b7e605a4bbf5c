"""A mistake within one item, before it has a file and a line."""

from __future__ import annotations

from dslc.diagnostics import Severity
from dslc.syntax.tree import Span


class Mistake(Exception):
    """`Item.diagnose` makes a diagnostic of this."""

    def __init__(
        self,
        code: str,
        span: Span,
        message: str,
        hint: str = "",
        severity: Severity = "error",
    ) -> None:
        super().__init__(code, span, message, hint, severity)
        self.code = code
        self.span = span
        self.message = message
        self.hint = hint
        self.severity = severity
