"""The handlers of each gRPC service, in a module named like its .proto file. A handler converts,
calls and converts back. A call that the contract marks with a `job` needs none, and nor does one
that the service's `ANSWERS` has a method for."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import grpc
from google.longrunning.operations_pb2_grpc import add_OperationsServicer_to_server

from causecast_server.contract import JOBS, SERVICES
from causecast_server.jobs.scheduler import Scheduler
from causecast_server.services.operations import OperationService
from causecast_server.services.service import Service
from causecast_server.settings import Settings
from causecast_server.store import Store

NAMES = (*(service.full_name for service in SERVICES.values()), "google.longrunning.Operations")


def add_services(
    server: grpc.Server, store: Store, scheduler: Scheduler, settings: Settings
) -> None:
    add_OperationsServicer_to_server(OperationService(store, scheduler, settings), server)
    jobs = {method: job for job, method in JOBS.items()}
    for file, declared in SERVICES.items():
        module = f"{__name__}.{file}"
        kind = getattr(import_module(module), declared.name) if find_spec(module) else Service
        service = kind(store, scheduler, settings)
        for method in declared.methods:
            if method in jobs:
                setattr(service, method.name, partial(service.start_job, jobs[method]))
            elif method.name not in vars(kind):
                setattr(service, method.name, partial(service.answer, method.name))
        generated = import_module(f"causecast.v1.{file}_pb2_grpc")
        getattr(generated, f"add_{declared.name}Servicer_to_server")(service, server)
