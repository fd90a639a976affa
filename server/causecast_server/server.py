"""Puts the services on a socket."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from causecast_server.calls.dispatch import Dispatcher
from causecast_server.interceptors import CallInterceptor
from causecast_server.jobs.runner import Runner
from causecast_server.jobs.scheduler import Scheduler
from causecast_server.metrics import serving_metrics
from causecast_server.readiness import Readiness
from causecast_server.services import NAMES, add_services
from causecast_server.settings import Settings, split_address
from causecast_server.store import Store
from causecast_server.store.jobs import Holder
from causecast_server.store.names import new_id

GRACE_SECONDS = 5
PRIVATE_GRACE_SECONDS = 0.5
"""Its user has left. With none at all, gRPC may print an error in that user's process."""
OPTIONS = [
    # Otherwise a second server on the same port starts too, and takes some of the calls.
    ("grpc.so_reuseport", 0),
    # Pings find a client that vanished in mid-call, and let clients find a server that did.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]


@contextmanager
def serving(settings: Settings, runner: Runner, *, private: bool) -> Iterator[str]:
    """Serve until the block ends, and give it a line that says where.

    Stopping drains: readiness falls, running jobs get time to finish, and then calls do.
    """
    dispatcher = Dispatcher(settings, private=private)
    server = grpc.server(
        ThreadPoolExecutor(dispatcher.threads),
        interceptors=[CallInterceptor(settings, dispatcher)],
        options=OPTIONS,
    )
    where = _bind(server, settings)
    store = Store(settings)
    readiness = Readiness(store, NAMES)
    with ExitStack() as cleanup:
        if settings.metrics_listen:
            metrics = serving_metrics(settings.metrics_listen, lambda: readiness.problem)
            where += f", with metrics on {cleanup.enter_context(metrics)}"
        cleanup.callback(
            lambda: server.stop(PRIVATE_GRACE_SECONDS if private else GRACE_SECONDS).wait()
        )
        scheduler = Scheduler(store, settings, Holder(new_id(), private), runner)
        cleanup.callback(scheduler.stop, 0 if private else settings.drain_seconds)
        cleanup.callback(readiness.stop)

        add_services(server, store, scheduler, settings)
        health_pb2_grpc.add_HealthServicer_to_server(readiness.servicer, server)
        reflection.enable_server_reflection(
            (*NAMES, health.SERVICE_NAME, reflection.SERVICE_NAME), server
        )
        server.start()
        yield where


def _bind(server: grpc.Server, settings: Settings) -> str:
    listen = settings.listen
    try:
        if settings.tls_cert and settings.tls_key:
            client_ca = settings.tls_client_ca.read_bytes() if settings.tls_client_ca else None
            pair = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
            credentials = grpc.ssl_server_credentials([pair], client_ca, client_ca is not None)
            port = server.add_secure_port(listen, credentials)
        else:
            port = server.add_insecure_port(listen)
    except RuntimeError as error:
        doubt = ", and do the certificate and key match" if settings.tls_cert else ""
        raise OSError(f"Cannot listen on {listen}. Is the port free{doubt}?") from error
    return listen if listen.startswith("unix:") else f"{split_address(listen)[0]}:{port}"
