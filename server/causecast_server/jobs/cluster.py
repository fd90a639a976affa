"""Running jobs on a Dask cluster, whose workers reach the store through their own settings."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import distributed

from causecast_server.jobs.job import execute, worker_store
from causecast_server.logs import log_as_json
from causecast_server.settings import Settings
from causecast_server.store.jobs import Attempt

Result = TypeVar("Result")


class ClusterRunner:
    def __init__(self, settings: Settings) -> None:
        self._address = settings.dask_scheduler
        self._client = distributed.Client(self._address, set_as_default=False)

    def start(self, job: str, attempt: int) -> "Task":
        if self._client.status == "closed":
            self._client = distributed.Client(self._address, set_as_default=False)
        return Task(self._client.submit(_run, job, attempt, key=f"job-{job}-{attempt}"))

    def close(self) -> None:
        self._client.close()


class Task:
    def __init__(self, future: "distributed.Future[None]") -> None:
        self._future = future

    def wait(self, seconds: float) -> bool:
        with suppress(TimeoutError, distributed.CancelledError):
            self._future.exception(timeout=seconds)
        return bool(self._future.done())

    def is_out_of_memory(self) -> bool:
        """Dask's nanny enforces the limit itself, by restarting the worker."""
        return False

    def stop(self) -> None:
        """A task that is running goes on until its next progress report, which raises."""
        self._future.release()


def _run(job: str, attempt: int) -> None:
    log_as_json()
    # Seeding torch is global to a process, so two trainings in one would disturb each other.
    execute(Attempt(job, attempt), _spread, may_run=distributed.get_worker().state.nthreads == 1)


def _spread(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """The job gives up its thread while it waits, so its own worker can take a part too."""
    with distributed.worker_client() as client:
        results = client.gather([client.submit(_part, task, pure=False) for task in tasks])
    for result in results:
        if isinstance(result, Exception):
            raise result
    return list(results)


def _part(task: Callable[[], Result]) -> Result | Exception:
    """Dask would log a raised exception's text, and the task's arguments."""
    log_as_json()
    try:
        worker_store()
        return task()
    except Exception as error:
        return error
