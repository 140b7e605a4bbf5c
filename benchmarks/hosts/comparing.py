"""The two kinds of row: a speed-up over a peer, and the cost of ten times the input."""

from __future__ import annotations

from benchmarks.timing import Trial, interleave, ratio, verdict

MOST_GROWTH = 15


def speedup(
    what: str, peer: str, ours: Trial, theirs: Trial, rounds: int, goal: int
) -> list[str]:
    times = interleave({"ours": ours, "theirs": theirs}, rounds)
    found = ratio(times["theirs"], times["ours"])
    return [what, peer, f"{found:.1f}x as fast", f"{goal}x: {verdict(found >= goal)}"]


def growth(what: str, small: Trial, large: Trial, rounds: int) -> list[str]:
    times = interleave({"small": small, "large": large}, -(-rounds // 3))
    found = ratio(times["large"], times["small"])
    goal = f"{MOST_GROWTH}x: {verdict(found <= MOST_GROWTH)}"
    return [what, "a tenth of it", f"{found:.1f}x the time", goal]
