"""Prometheus metrics, and the small HTTP server that gives them and answers probes."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from prometheus_client import Counter, Gauge, Histogram, MetricsHandler

from causecast_server.settings import split_address

CALLS = Counter("causecast_calls", "Finished calls.", ["method", "code"])
CALL_SECONDS = Histogram(
    "causecast_call_seconds",
    "How long calls took.",
    ["method"],
    buckets=(0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30),
)
ATTEMPTS = Counter(
    "causecast_job_attempts", "Attempts that ended on this server.", ["kind", "state"]
)
JOBS = Gauge("causecast_jobs", "Unfinished jobs in the store.", ["state"])
READY = Gauge(
    "causecast_ready", "1 if the store answers and has room, and the server is not stopping."
)


def record_call(method: str, code: str, seconds: float) -> None:
    CALLS.labels(method, code).inc()
    CALL_SECONDS.labels(method).observe(seconds)


@contextmanager
def serving_metrics(address: str, probe: Callable[[str], tuple[str, int] | None]) -> Iterator[str]:
    class Handler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:
            if not (probed := probe(self.path.partition("?")[0])):
                return super().do_GET()
            self.send_response(probed[1])
            self.end_headers()
            self.wfile.write(probed[0].encode())
            return None

    host, port = split_address(address)

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    with Server((host.strip("[]"), port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"{host}:{server.server_port}"
        finally:
            server.shutdown()
