"""Runs tasks in forked processes, so that one which stalls or dies costs no other.

`concurrent.futures` cannot stop a task, and gives up on them all when a worker dies.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from threading import Thread
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Lost(NamedTuple):
    """Stands for the result of a task whose process ended."""

    out_of_time: bool


class _Worker(Generic[T]):
    """It inherits the tasks, since typed rules cannot be pickled."""

    def __init__(self, tasks: Sequence[Callable[[], T]], seconds: float) -> None:
        self.task = 0
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(theirs, tasks, seconds), daemon=True
        )
        self.process.start()
        theirs.close()

    def start(self, task: int) -> None:
        self.task = task
        with suppress(OSError):  # it has died, as `result` will tell
            self.pipe.send(task)

    def result(self) -> T | Lost:
        try:
            found: T = self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            return Lost(self.process.exitcode == -signal.SIGPROF)
        return found

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def spread(
    tasks: Sequence[Callable[[], T]], waiting: list[int], count: int, seconds: float
) -> Generator[tuple[int, T | Lost], None, None]:
    """Yield each task's index and result as it ends. It may use `seconds` of CPU time.

    The indices are popped from `waiting`, to which the caller may add meanwhile.
    """
    workers: dict[object, _Worker[T]] = {}
    try:
        while waiting or workers:
            while waiting and len(workers) < count:
                worker = _Worker(tasks, seconds)
                workers[worker.pipe] = worker
                worker.start(waiting.pop())
            for pipe in wait([worker.pipe for worker in workers.values()]):
                worker = workers[pipe]
                task, result = worker.task, worker.result()
                if waiting and not isinstance(result, Lost):
                    worker.start(waiting.pop())
                else:
                    workers.pop(pipe).stop()
                yield task, result
    finally:
        for worker in workers.values():
            worker.stop()


def _serve(pipe: Connection, tasks: Sequence[Callable[[], T]], seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent deals with it
    signal.signal(signal.SIGPROF, signal.SIG_DFL)  # ends the process, even within z3
    Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            task = tasks[pipe.recv()]
            signal.setitimer(signal.ITIMER_PROF, seconds)
            pipe.send(task())


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
