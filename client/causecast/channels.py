"""Opening a channel: encrypted unless it stays on this machine, or the caller says otherwise."""

import ipaddress
import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import grpc

from causecast.errors import Error

File = str | os.PathLike[str]

OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2_000),
    ("grpc.keepalive_time_ms", 15_000),
    ("grpc.http2.max_pings_without_data", 0),
]
AMONG_THE_READY = (
    '{"loadBalancingConfig":[{"round_robin":{}}],"healthCheckConfig":{"serviceName":""}}'
)


@dataclass(frozen=True)
class Security:
    tls: bool | None = None
    ca_cert: File | None = None
    client_cert: File | None = None
    client_key: File | None = None


def open_channel(address: str, security: Security) -> grpc.Channel:
    """`address` may list replicas, `a:50051,b:50051`. Calls go to those that are ready."""
    addresses = [part.strip() for part in address.split(",")]
    tls = security.tls
    if tls is None:
        tls = bool(security.ca_cert or security.client_cert) or not all(map(_is_local, addresses))
    try:
        target, options = address, OPTIONS
        if len(addresses) > 1:
            target = "ipv4:" + ",".join(_resolve(addresses))
            options = [
                *options,
                ("grpc.default_authority", addresses[0]),
                ("grpc.service_config", AMONG_THE_READY),
            ]
        if not tls:
            return grpc.insecure_channel(target, options)
        files = security.ca_cert, security.client_key, security.client_cert
        roots, key, chain = (Path(file).read_bytes() if file else None for file in files)
    except (OSError, ValueError) as error:
        raise Error.invalid("INVALID_OPTION", f"Cannot connect to {address}: {error}") from None
    if bool(key) != bool(chain):
        raise Error.invalid("INVALID_OPTION", "client_cert and client_key go together.")
    return grpc.secure_channel(target, grpc.ssl_channel_credentials(roots, key, chain), options)


def _resolve(addresses: list[str]) -> list[str]:
    """A stopped container's name does not resolve, and the others should still be used."""
    found = []
    for host, port in (address.rsplit(":", 1) for address in addresses):
        with suppress(socket.gaierror):
            found.append(f"{socket.gethostbyname(host)}:{port}")
    if not found:
        raise OSError("none of the names resolves")
    return found


def _is_local(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or address.startswith("unix:")
