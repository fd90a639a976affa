"""How long work reports on itself, and shares itself out."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Protocol, TypeVar

Result = TypeVar("Result")

Progress = Callable[[str, float], None]
"""Called with a stage's name and the share done. Raising from it cancels the work."""


class Spread(Protocol):
    """Runs independent tasks, perhaps on other machines, and gives their results in order."""

    def __call__(self, tasks: Sequence[Callable[[], Result]], /) -> list[Result]: ...


def in_turn(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    return [task() for task in tasks]


def in_threads(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:
        return list(threads.map(lambda task: task(), tasks))


def silent(stage: str, fraction: float) -> None:
    """Ignore progress."""


_check: ContextVar[Progress] = ContextVar("check", default=silent)


def checkpoint() -> None:
    """Stop here if the work is no longer wanted. For loops that have no progress to report."""
    _check.get()("", 0)


@contextmanager
def checked_by(check: Progress) -> Iterator[None]:
    """Within this, each `checkpoint` on the thread calls `check`, which may raise."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def portion(progress: Progress, start: float, end: float) -> Progress:
    """The callback for a step that covers `start` to `end` of the whole."""
    return lambda stage, fraction: progress(stage, start + (end - start) * fraction)


def shares(progress: Progress, tasks: int) -> list[Progress]:
    """A callback for each of several tasks that may run at once. They report their mean."""
    done = [0.0] * tasks
    return [partial(_report_share, progress, done, task) for task in range(tasks)]


def _report_share(
    progress: Progress, done: list[float], task: int, stage: str, fraction: float
) -> None:
    done[task] = fraction
    progress(stage, sum(done) / len(done))
