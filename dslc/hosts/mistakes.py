"""Says where and how a user's binding failed."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from traceback import walk_tb
from types import FrameType

from dslc.errors import DslcError
from dslc.hosts.editor import Editor
from dslc.hosts.host import Host


@contextmanager
def blaming(binding: type[Host]) -> Iterator[None]:
    """Turn an exception that the binding caused into a `DslcError`."""
    try:
        yield
    except (DslcError, OSError):
        raise
    except Exception as error:
        if binding.__module__.startswith("dslc.") or not (
            text := _cause(binding, error)
        ):
            raise
        raise DslcError(text) from error


def _cause(binding: type[Host], error: Exception) -> str | None:
    cause = f"{type(error).__name__}: {error}"
    frames = list(walk_tb(error.__traceback__))
    for frame, line in reversed(frames):
        if not _is_ours(frame) and isinstance(
            frame.f_locals.get("self"), Host | Editor
        ):
            code = frame.f_code
            return f"{code.co_filename}:{line}: `{code.co_qualname}` raised {cause}"
    last, _ = frames[-1]
    if not _is_ours(last):
        return None  # an observer's, say
    if isinstance(error, NotImplementedError):
        owner = type(last.f_locals["self"])
        return f"{_place(owner)}`{owner.__name__}` lacks the method `{last.f_code.co_name}`"
    return (
        f"{_place(binding)}`{last.f_code.co_qualname}` failed on what `{binding.__name__}` gave: {cause}\n"
        "  check what its methods take and return: `operands` gives a list, and `attributes` a dict"
    )


def _is_ours(frame: FrameType) -> bool:
    """Generated code counts too."""
    space = frame.f_globals
    return "RULES" in space or space.get("__name__", "").startswith("dslc.")


def _place(cls: type) -> str:
    with suppress(OSError, TypeError):  # it has no source file
        return f"{inspect.getfile(cls)}:{inspect.getsourcelines(cls)[1]}: "
    return ""
