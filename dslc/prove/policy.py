"""The choices that a verdict depends on, besides the rule and its target."""

from __future__ import annotations

from dataclasses import dataclass

from dslc.verify.verdicts import Verdict


@dataclass(frozen=True, slots=True)
class Policy:
    """Every field is part of a verdict's cache key."""

    effort: int = 1  # multiplies the solver's resource limits
    # Judge by the Go compiler's conventions: a product may be fused into a sum, and only
    # the bits within a root's type count.
    go: bool = False

    def fails(self, verdict: Verdict) -> bool:
        """Whether a verdict fails the run. Go's files can hold no waivers."""
        if self.go:
            return verdict in ("refuted", "loop", "shadowed")
        return verdict not in ("proved", "waived")
