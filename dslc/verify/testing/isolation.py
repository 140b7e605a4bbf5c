"""Runs a search in a process of its own, since a runtime may abort or hang on odd inputs."""

from __future__ import annotations

import mmap
import os
import pickle
import signal
from collections.abc import Callable
from typing import NoReturn, TypeVar

T = TypeVar("T")

_SECONDS_A_STEP = 10  # of CPU time; a step takes milliseconds
_MOST_CRASHES = 10


class Watch:
    """Notes each step where the parent can read it."""

    def __init__(self) -> None:
        self.fatal: set[int] = set()  # the steps at which earlier runs ended
        self.is_isolated = False
        self._shared = mmap.mmap(-1, 8)

    def allows(self, step: int) -> bool:
        if self.is_isolated:
            self._shared[:] = step.to_bytes(8, "little")
            signal.setitimer(signal.ITIMER_PROF, _SECONDS_A_STEP)
        return step not in self.fatal

    def note_crash(self) -> None:
        self.fatal.add(int.from_bytes(self._shared[:], "little"))


def isolated(search: Callable[[Watch], T]) -> T | None:
    """Run it again, without the fatal step, each time that it dies. None if it keeps dying."""
    watch = Watch()
    if not hasattr(os, "fork"):
        return search(watch)
    for _ in range(_MOST_CRASHES):
        reader, writer = os.pipe()
        if not (child := os.fork()):
            os.close(reader)
            _serve(search, watch, writer)
        os.close(writer)
        with os.fdopen(reader, "rb") as pipe:
            sent = pipe.read()
        if not os.waitpid(child, 0)[1]:
            found: T | Exception = pickle.loads(sent)
            if isinstance(found, Exception):
                raise found
            return found
        watch.note_crash()
    return None


def _serve(search: Callable[[Watch], T], watch: Watch, writer: int) -> NoReturn:
    status = 1
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # for a runtime's last words
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        watch.is_isolated = True
        try:
            found: T | Exception = search(watch)
        except Exception as error:
            found = RuntimeError(f"{type(error).__name__}: {error}")
        with os.fdopen(writer, "wb") as pipe:
            pickle.dump(found, pipe)
        status = 0
    finally:
        os._exit(status)
