"""What answers each RPC. A handler takes a request and gives its reply or replies: it converts,
calls and converts back. It is the method of the RPC's name in one of `HANDLERS` or `ANSWERS`. A
call that the contract marks with a `job` needs none."""

from collections.abc import Callable
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Any

import grpc
from google.protobuf.message_factory import GetMessageClass

from causecast_models.progress import checked_by
from causecast_server.calls.call import current
from causecast_server.contract import JOBS, METHODS, SERVICES, path_of
from causecast_server.jobs.scheduler import Scheduler
from causecast_server.services import datasets, graphs, models, operations, studies
from causecast_server.services.service import Service
from causecast_server.store import Store

HANDLERS = datasets.Datasets, graphs.Graphs, models.Models, operations.Operations, studies.Studies
ANSWERS = {
    "effects": "causecast_server.effect_models.EffectModels",
    "forecasts": "causecast_server.forecasters.serving.Forecasters",
    "graphs": "causecast_server.graphs.answers.Answers",
    "networks": "causecast_server.networks.Networks",
}
"""By .proto file, the class that answers with stored models."""


def handlers(store: Store, scheduler: Scheduler) -> dict[str, Any]:
    """gRPC's handlers, by each RPC's path."""
    found: dict[str, Callable[[Any], Any]] = {}
    for file, name in ANSWERS.items():
        answers = _Answers(name, store)
        found |= {rpc: partial(answers.ask, rpc) for rpc in SERVICES[file].methods_by_name}
    for service in (kind(store, scheduler) for kind in HANDLERS):
        found |= {name: getattr(service, name) for name in METHODS if hasattr(service, name)}
    start_job = Service(store, scheduler).start_job
    found |= {method.name: partial(start_job, kind) for kind, method in JOBS.items()}
    return {path_of(method): _for_grpc(method, found[name]) for name, method in METHODS.items()}


class _Answers:
    """The class is imported on first use, so that the server starts without its libraries."""

    def __init__(self, kind: str, store: Store) -> None:
        self._kind, self._store = kind, store

    def ask(self, method: str, request: Any) -> Any:
        """The work stops at its next checkpoint after the deadline, or after the caller leaves."""
        with checked_by(current.call.checkpoint):
            return getattr(self._instance, method)(request)

    @cached_property
    def _instance(self) -> object:
        return resolve_name(self._kind)(self._store, self._store.settings.cache_bytes)


def _for_grpc(method: Any, answer: Callable[[Any], Any]) -> Any:
    takes = "stream" if method.client_streaming else "unary"
    gives = "stream" if method.server_streaming else "unary"
    return getattr(grpc, f"{takes}_{gives}_rpc_method_handler")(
        lambda request, _: answer(request),
        GetMessageClass(method.input_type).FromString,
        GetMessageClass(method.output_type).SerializeToString,
    )
