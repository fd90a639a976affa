"""Whether this server should be sent calls: its store answers, and it is not stopping.

The health service's empty name and each service's name report this. `liveness` says only that
the process runs, since restarting it would not mend a database.
"""

import logging
import threading
from collections.abc import Sequence

from grpc_health.v1 import health
from grpc_health.v1.health_pb2 import HealthCheckResponse

from causecast_server import metrics
from causecast_server.store import Store

PROBE_SECONDS = 2

logger = logging.getLogger(__name__)


class Readiness:
    def __init__(self, store: Store, services: Sequence[str]) -> None:
        self.servicer, self.is_ready = health.HealthServicer(), True
        self._store, self._services, self._stopping = store, ("", *services), threading.Event()
        self.servicer.set("liveness", HealthCheckResponse.SERVING)
        self._set(True)
        threading.Thread(target=self._watch, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._set(False)

    def _watch(self) -> None:
        while not self._stopping.wait(PROBE_SECONDS):
            try:
                self._store.files.probe()
                for state, count in self._store.jobs.count_unfinished().items():
                    metrics.JOBS.labels(state).set(count)
                self._set(True)
            except Exception:
                if self.is_ready:
                    logger.exception("The store does not answer")
                self._set(False)

    def _set(self, is_ready: bool) -> None:
        self.is_ready = is_ready and not self._stopping.is_set()
        metrics.READY.set(self.is_ready)
        status = HealthCheckResponse.SERVING if self.is_ready else HealthCheckResponse.NOT_SERVING
        for name in self._services:
            self.servicer.set(name, status)
