"""The choices that a verdict depends on, besides the rule and its target."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Policy:
    """Every field is part of a verdict's cache key."""

    effort: int = 1  # multiplies the solver's resource limits
