"""Running jobs in worker processes on this machine."""

import os
import queue
import select
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

import psutil

from causecast_server.priority import lower_priority
from causecast_server.settings import Settings

MEMORY_SHARE = 0.75
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
EXIT_SECONDS = 5


class ProcessRunner:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # The worker that ran last goes first, as it has its libraries loaded.
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        self._workers: WeakSet[Worker] = WeakSet()
        self._memory_limit = settings.worker_memory_bytes or MEMORY_SHARE * _memory()
        self._idle.put(self._spawn())

    def start(self, job: str, attempt: int) -> "Worker":
        try:
            while not (worker := self._idle.get_nowait()).is_alive:
                pass
        except queue.Empty:
            worker = self._spawn()
        worker.begin(job, attempt)
        return worker

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().dismiss()

    def give_back(self, worker: "Worker") -> None:
        self._idle.put(worker)

    def is_largest_over_limit(self, worker: "Worker") -> bool:
        """When the workers together pass the memory limit, the largest is killed."""
        sizes = {one: one.memory() for one in list(self._workers)}
        return sum(sizes.values()) > self._memory_limit and sizes[worker] == max(sizes.values())

    def _spawn(self) -> "Worker":
        self._workers.add(worker := Worker(self._settings, self))
        return worker


class Worker:
    """Started afresh rather than forked: a child forked after torch has run can hang."""

    def __init__(self, settings: Settings, runner: ProcessRunner) -> None:
        threads = str(settings.threads_per_worker)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "causecast_server.jobs.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={"OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads, **os.environ}
            | {"CAUSECAST_LOG_LEVEL": settings.log_level},
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout  # noqa: PT018
        self._orders, self._answers = self._process.stdin, self._process.stdout
        self._runner, self._is_busy = runner, False
        lower_priority(self._process.pid, settings.niceness)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def begin(self, job: str, attempt: int) -> None:
        self._is_busy = True
        with suppress(BrokenPipeError):
            self._orders.write(f"{job} {attempt}\n".encode())

    def wait(self, seconds: float) -> bool:
        if select.select([self._answers], [], [], seconds)[0]:
            self._is_busy = not self._answers.read(1)
            return True
        return False

    def memory(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).memory_info().rss if self.is_alive else 0
        return 0

    def is_out_of_memory(self) -> bool:
        return self._runner.is_largest_over_limit(self)

    def stop(self) -> None:
        if self._is_busy or self.is_out_of_memory():
            self.kill()
        else:
            self._runner.give_back(self)

    def dismiss(self) -> None:
        """A worker exits by itself once its input closes, unless it is stuck in native code."""
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=EXIT_SECONDS)
        self._process.kill()
        self._process.wait()

    def kill(self) -> None:
        self._process.kill()
        self._process.communicate()


def _memory() -> int:
    with suppress(OSError, ValueError):
        return int(CONTAINER_LIMIT.read_text())
    return psutil.virtual_memory().total
