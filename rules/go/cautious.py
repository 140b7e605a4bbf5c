"""Answers that keep the contracts of Go's helpers without looking at the function.

Proofs read only the contracts. The search for loops runs rules, and so calls these.
"""

from typing import NoReturn

from dslc.errors import DslcError


def no(*_: object) -> bool:
    return False


def unknown(*_: object) -> int:
    return 0


def unmodelled(*_: object) -> NoReturn:
    raise DslcError("this block of memory is too large to have a model")
