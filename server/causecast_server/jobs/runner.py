"""Where jobs execute. A runner only runs them; the jobs table decides what is to be run."""

from typing import Protocol

from causecast_server.settings import Settings


class Execution(Protocol):
    def wait(self, seconds: float) -> bool:
        """Whether it ended, however that was, within this time."""

    def is_out_of_memory(self) -> bool: ...

    def stop(self) -> None:
        """End it if it still runs, and give its worker back."""


class Runner(Protocol):
    def start(self, job: str, attempt: int) -> Execution: ...

    def close(self) -> None: ...


def start_runner(settings: Settings) -> Runner:
    if settings.dask_scheduler:
        from causecast_server.jobs.cluster import ClusterRunner

        return ClusterRunner(settings)

    from causecast_server.jobs.processes import ProcessRunner

    return ProcessRunner(settings)
