"""Opening a channel: encrypted unless it stays on this machine, or the caller says otherwise."""

import ipaddress
import json
import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import grpc

from causecast.arguments import File
from causecast.errors import Error

Options = list[tuple[str, int | str]]

OPTIONS: Options = [
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2_000),
    ("grpc.keepalive_time_ms", 15_000),
    ("grpc.http2.max_pings_without_data", 0),
]
ROUND_ROBIN: dict[str, object] = {"loadBalancingConfig": [{"round_robin": {}}]}
HEALTH_CHECKED = {**ROUND_ROBIN, "healthCheckConfig": {"serviceName": ""}}
"""Skips replicas that are not ready. A lone server is called even then, to say why or to delete."""
NO_PROXY = ("grpc.enable_http_proxy", 0)
SCHEME = re.compile(r"^(dns:///|(dns|ipv4|ipv6):(?!/|\d+$))")
"""gRPC's ways to write what HOST:PORT means anyway. `dns:50051` is a host that is called dns."""


@dataclass(frozen=True)
class Security:
    tls: bool | None = None
    ca_cert: File | None = None
    client_cert: File | None = None
    client_key: File | None = None


def open_channel(address: str, security: Security) -> grpc.Channel:
    """Calls are shared among the ready replicas of a list, `a:50051,b:50051`, or of one name."""
    addresses = [SCHEME.sub("", part.strip()) for part in address.split(",")]
    tls = security.tls
    if tls is None:
        tls = bool(security.ca_cert or security.client_cert) or not all(map(_is_local, addresses))
    try:
        if address.startswith(("http://", "https://")):
            raise ValueError("this client speaks gRPC, so give HOST:PORT, by default port 50051")
        target, routing = _route_list(addresses) if len(addresses) > 1 else _route(addresses[0])
        options = [*OPTIONS, *routing]
        if not tls:
            return grpc.insecure_channel(target, options)
        files = security.ca_cert, security.client_key, security.client_cert
        roots, key, chain = (Path(file).read_bytes() if file else None for file in files)
    except (OSError, ValueError) as error:
        raise Error.invalid("INVALID_OPTION", f"Cannot connect to {address}: {error}") from None
    if bool(key) != bool(chain):
        raise Error.invalid("INVALID_OPTION", "client_cert and client_key go together.")
    return grpc.secure_channel(target, grpc.ssl_channel_credentials(roots, key, chain), options)


def _route(address: str) -> tuple[str, Options]:
    """gRPC resolves a name itself, and again whenever a connection is lost."""
    if _is_local(address):
        return address, [NO_PROXY]
    found = _resolve(address.rpartition("/")[2])
    is_replicated = len(found) > len({host.version for host, _ in found})
    return address, [
        ("grpc.service_config", json.dumps(HEALTH_CHECKED if is_replicated else ROUND_ROBIN))
    ]


def _route_list(addresses: list[str]) -> tuple[str, Options]:
    """gRPC takes a list only as IP addresses of one version, and would hand a proxy all of it."""
    found = [endpoint for address in addresses for endpoint in _resolve(address)]
    if not found:
        raise OSError("none of the names resolves; each address is HOST:PORT or [IPV6]:PORT")
    if all(host.version == 4 for host, _ in found):
        target = "ipv4:" + ",".join(f"{host}:{port}" for host, port in found)
    else:
        mapped = {4: "::ffff:", 6: ""}
        target = "ipv6:" + ",".join(f"[{mapped[h.version]}{h}]:{port}" for h, port in found)
    return target, [
        NO_PROXY,
        ("grpc.default_authority", addresses[0]),
        ("grpc.service_config", json.dumps(HEALTH_CHECKED)),
    ]


def _resolve(address: str) -> set[tuple[ipaddress.IPv4Address | ipaddress.IPv6Address, str]]:
    """A stopped container's name does not resolve, and the others should still be used."""
    host, _, port = address.rpartition(":")
    with suppress(socket.gaierror):
        entries = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
        return {(ipaddress.ip_address(entry[4][0]), port) for entry in entries}
    return set()


def _is_local(address: str) -> bool:
    host = re.sub(r"(?<!:):\d+$", "", address).strip("[]").lower()
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or address.startswith(("unix:", "unix-abstract:"))
