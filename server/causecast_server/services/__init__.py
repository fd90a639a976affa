"""One module for each gRPC service. A handler converts, calls and converts back."""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from causecast_server.services.service import Service

Adder = Callable[[Any, grpc.Server], None]


def services() -> Iterator[tuple[str, type[Service], Adder]]:
    """Each service in this folder: its full name, its class, and what adds it to a server."""
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    for service in Service.__subclasses__():
        servicer = service.__bases__[-1]
        generated, name = sys.modules[servicer.__module__], servicer.__name__
        package = servicer.__module__.rpartition(".")[0]
        add = getattr(generated, f"add_{name}_to_server")
        yield f"{package}.{name.removesuffix('Servicer')}", service, add
