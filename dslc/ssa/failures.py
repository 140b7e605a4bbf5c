"""Says what an exception from a meaning or a `requires` clause amounts to.

Generated code leaves the checks of `/`, `%`, `<<` and `>>` to Python, which is faster.
"""

from __future__ import annotations

from dslc.errors import DslcError, InvariantError, Panic


def explained(error: Exception, place: str) -> DslcError:
    """Return the exception to raise instead of `error`, which arose at `place`."""
    at = f"(at {place})"
    if notes := getattr(error, "__notes__", None):  # `support.extern` has named itself
        return DslcError(f"{type(error).__name__}: {error}, {notes[-1]} {at}")
    match error:
        case Panic() | InvariantError():
            return type(error)(f"{error} {at}")
        case DslcError():
            return DslcError(f"{error} {at}")
        case ZeroDivisionError():
            return Panic(f"division by zero {at}")
        case ValueError(args=("negative shift count",)):
            return Panic(f"negative shift count {at}")
        case IndexError():
            return Panic(f"index out of range {at}")
    return DslcError(f"{type(error).__name__}: {error} {at}")
