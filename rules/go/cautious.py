"""Answers that keep the contracts of Go's helpers without looking at the function.

Proofs read only the contracts. The search for loops runs rules, and so calls these.
"""


def no(*_: object) -> bool:
    return False


def unknown(*_: object) -> int:
    return 0
