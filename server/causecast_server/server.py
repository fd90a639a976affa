"""Puts the services on a socket."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module

import grpc
from grpc_health.v1 import health, health_pb2_grpc

from causecast_server.calls.dispatch import WAIT, Dispatcher
from causecast_server.certificates import Certificates
from causecast_server.contract import SERVICES, path_of
from causecast_server.interceptors import CallInterceptor
from causecast_server.jobs.runner import Runner
from causecast_server.jobs.scheduler import Scheduler
from causecast_server.metrics import serving_metrics
from causecast_server.readiness import Readiness
from causecast_server.reflection import add_reflection
from causecast_server.services import handlers
from causecast_server.settings import Settings, split_address
from causecast_server.store import Store
from causecast_server.store.jobs import Holder
from causecast_server.store.names import new_id

NAMES = [service.full_name for service in SERVICES.values()]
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
def serving(
    settings: Settings, runner: Runner, *, private: bool
) -> Iterator[tuple[str, Callable[[], None]]]:
    """Serve until the block ends. It is given a line that says where, and a function after which
    the server is unready and starts no jobs, but still answers.

    After the block, the jobs and calls in progress get time to finish, and then later calls do.
    """
    dispatcher = Dispatcher(settings, private=private)
    # A client looks the name up again when its connection ends, and so finds new replicas.
    ageing = ("grpc.max_connection_age_ms", int(settings.max_connection_seconds * 1000))
    interceptor = CallInterceptor(settings, dispatcher)
    server = grpc.server(
        ThreadPoolExecutor(dispatcher.threads),
        interceptors=[interceptor],
        options=OPTIONS if private else [*OPTIONS, ageing],
    )
    certificates = Certificates.of(settings)
    where = _bind(server, settings.listen, certificates)
    store = Store(settings)
    readiness = Readiness(store, NAMES)
    with ExitStack() as cleanup:
        if settings.metrics_listen:
            metrics = serving_metrics(settings.metrics_listen, readiness.probe)
            where += f", with metrics on {cleanup.enter_context(metrics)}"
        grace = PRIVATE_GRACE_SECONDS if private else GRACE_SECONDS
        cleanup.callback(lambda: server.stop(grace).wait())
        after_jobs = cleanup.enter_context(ExitStack())
        scheduler = Scheduler(store, settings, Holder(new_id(), private), runner)

        def withdraw() -> None:
            readiness.stop()
            scheduler.drain()

        @cleanup.callback
        def drain() -> None:
            withdraw()
            deadline = time.monotonic() + (0 if private else settings.drain_seconds)
            dispatcher.open_calls.wait_for_holders(deadline, but_method=WAIT)
            scheduler.stop(deadline - time.monotonic())

        if settings.preload:
            import_module("causecast_server.forecasters.answers")
        served = handlers(store, scheduler)
        for service in SERVICES.values():
            by_name = {method.name: served[path_of(method)] for method in service.methods}
            server.add_registered_method_handlers(service.full_name, by_name)
        if settings.http:
            from causecast_server.http.listener import preload_console, serving_http
            from causecast_server.http.rpcs import Rpcs

            rpcs = Rpcs(served, interceptor, dispatcher.threads, readiness, store.database.state)
            if settings.preload is not False and store.models.page(1, "")[0]:
                preload_console(settings, rpcs)
            http = serving_http(settings, rpcs, certificates, grace)
            where += f", with HTTP on {after_jobs.enter_context(http)}"
        health_pb2_grpc.add_HealthServicer_to_server(readiness.servicer, server)
        add_reflection(server, (*NAMES, health.SERVICE_NAME))
        server.start()
        readiness.start()
        yield where, withdraw


def _bind(server: grpc.Server, listen: str, certificates: Certificates | None) -> str:
    try:
        if certificates:
            port = server.add_secure_port(listen, certificates.grpc_credentials())
        else:
            port = server.add_insecure_port(listen)
    except RuntimeError as error:
        raise OSError(f"Cannot listen on {listen}. Is the port free?") from error
    return listen if listen.startswith("unix:") else f"{split_address(listen)[0]}:{port}"
