"""Callers that wait for jobs. One thread looks at the store on behalf of them all."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from causecast_server.store.jobs import Jobs

POLL_SECONDS = 0.1
"""For jobs that end on another server. This one's own are seen at once."""


class Waiting:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs, self._check_wanted = jobs, threading.Event()
        self._waiters: dict[threading.Event, str] = {}
        self._is_closed = False

    @contextmanager
    def for_end(self, job: str) -> Iterator[threading.Event]:
        """An event that is set when the job has ended."""
        self._waiters[ended := threading.Event()] = job
        if self._is_closed:
            ended.set()
        try:
            yield ended
        finally:
            del self._waiters[ended]

    def close(self) -> None:
        """Send every caller away, so that none holds up the server's stop."""
        self._is_closed = True
        for ended in self._waiters.copy():
            ended.set()

    def check_now(self) -> None:
        self._check_wanted.set()

    def wake_ended(self) -> None:
        self._check_wanted.wait(POLL_SECONDS)
        self._check_wanted.clear()
        if waiters := self._waiters.copy():
            unfinished = self._jobs.unfinished()
            for ended, job in waiters.items():
                if job not in unfinished:
                    ended.set()
