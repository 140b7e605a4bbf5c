"""Counts a search's work at fixed prices. The clock would make runs differ."""

from __future__ import annotations

from time import process_time

_OVERRUN = 1.2  # of the budget, when the clock does stop the search


class Budget:
    def __init__(self, seconds: float) -> None:
        self.seconds, self.spent = seconds, 0.0
        self.start, self.overran = process_time(), False

    def has_time(self) -> bool:
        self.overran |= process_time() - self.start > _OVERRUN * self.seconds
        return not self.overran and self.spent < self.seconds

    def spend(self, seconds: float) -> bool:
        """Charge for work that is about to begin, and return whether it may."""
        if may := self.has_time():
            self.spent += seconds
        return may
