"""Whether this server should get calls: its store answers and has room, and it is not stopping.

The health service's empty name and each service's name report this. `liveness` says only that
the process runs, since restarting it would not mend a database. `disk` says whether it has room.
"""

import logging
import threading
from collections.abc import Sequence

from grpc_health.v1 import health
from grpc_health.v1.health_pb2 import HealthCheckResponse, HealthListResponse

from causecast_server import metrics
from causecast_server.errors import is_disk_full
from causecast_server.store import Store

PROBE_SECONDS = 2
PROBLEMS = {"DISK_FULL": "The disk is full", "STORE_UNAVAILABLE": "The store does not answer"}

logger = logging.getLogger(__name__)


class _Health(health.HealthServicer):  # type: ignore[misc]
    def List(self, request: object, context: object) -> HealthListResponse:
        """grpcio declares this call, and leaves it unimplemented."""
        statuses = self._server_status.copy().items()
        return HealthListResponse(statuses={name: {"status": one} for name, one in statuses})


class Readiness:
    def __init__(self, store: Store, services: Sequence[str]) -> None:
        self.servicer = _Health()
        self.problem = ""
        """Why the server is not ready, as an error's reason."""
        self._store, self._services, self._stopping = store, ("", *services), threading.Event()
        self._lock = threading.Lock()
        self.servicer.set("liveness", HealthCheckResponse.SERVING)
        self._set("STARTING")

    def start(self) -> None:
        self._set("")
        threading.Thread(target=self._watch, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._set("")

    def probe(self, path: str) -> tuple[str, int] | None:
        """The text and status of the HTTP probe at this path, if there is one."""
        ready = f"{self.problem or 'READY'}\n", 503 if self.problem else 200
        return {"/ready": ready, "/live": ("LIVE\n", 200)}.get(path)

    def _watch(self) -> None:
        while not self._stopping.wait(PROBE_SECONDS):
            try:
                self._store.files.probe()
                for state, count in self._store.jobs.count_unfinished().items():
                    metrics.JOBS.labels(state).set(count)
                self._set("")
            except Exception as error:
                problem = "DISK_FULL" if is_disk_full(error) else "STORE_UNAVAILABLE"
                if problem != self.problem:
                    logger.exception(PROBLEMS[problem], extra={"fields": {"reason": problem}})
                self._set(problem)

    def _set(self, problem: str) -> None:
        with self._lock:
            self.problem = "STOPPING" if self._stopping.is_set() else problem
            metrics.READY.set(not self.problem)
            for name in self._services:
                self.servicer.set(name, _status(not self.problem))
            self.servicer.set("disk", _status(problem != "DISK_FULL"))


def _status(is_well: bool) -> int:
    return int(HealthCheckResponse.SERVING if is_well else HealthCheckResponse.NOT_SERVING)
