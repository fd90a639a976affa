"""The server's settings, from flags, CAUSECAST_* variables or files in /run/secrets."""

import ipaddress
import os
import re
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Self

from platformdirs import user_data_path
from pydantic import (
    Field,
    FilePath,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from causecast_models.errors import unknown

SECRETS = Path("/run/secrets")
MIN_TOKEN_LENGTH = 16


class Settings(BaseSettings):
    """`docs/serving.md` describes each."""

    model_config = SettingsConfigDict(
        env_prefix="CAUSECAST_",
        env_ignore_empty=True,
        secrets_dir=SECRETS if os.access(SECRETS, os.R_OK) else None,
    )

    home: Path = Field(default_factory=lambda: user_data_path("causecast", appauthor=False))
    listen: str = "127.0.0.1:50051"
    http: str = ""
    http_origins: str = ""
    metrics_listen: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    otlp_endpoint: str = ""

    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    tls_client_ca: FilePath | None = None
    read_tokens: SecretStr = SecretStr("")
    write_tokens: SecretStr = SecretStr("")
    allow_plaintext: bool = False

    database_url: SecretStr = SecretStr("")
    files_url: str = ""
    dask_scheduler: str = ""

    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    chronos: str = ""
    preload: bool | None = None
    workers: PositiveInt = 2
    niceness: int = Field(default=10, ge=0, le=19)
    express_seconds: PositiveFloat = 20
    worker_memory_bytes: PositiveInt | None = None
    max_attempts: PositiveInt = 3
    lease_seconds: PositiveFloat = 30
    shutdown_delay_seconds: NonNegativeFloat = 5
    drain_seconds: NonNegativeFloat = 20
    max_connection_seconds: float = Field(default=300, gt=0, le=2_000_000)

    max_upload_bytes: PositiveInt = 2**31
    max_rows: PositiveInt = 50_000_000
    max_concurrent_calls: PositiveInt = 64
    max_long_calls: PositiveInt = 4
    max_concurrent_uploads: PositiveInt = 32
    stall_seconds: PositiveFloat = 60
    max_queued_jobs: PositiveInt = 100
    cache_bytes: PositiveInt = 2**31

    @property
    def threads_per_worker(self) -> int:
        """Small networks gain nothing from more than four."""
        return max(1, min(4, (os.cpu_count() or 1) // self.workers))

    @property
    def origins(self) -> list[str]:
        return [one.rstrip("/") for one in self.http_origins.lower().replace(",", " ").split()]

    @field_validator("read_tokens", "write_tokens")
    @classmethod
    def _check_tokens(cls, secret: SecretStr) -> SecretStr:
        if any(
            len(token) < MIN_TOKEN_LENGTH or not token.isascii() for token in split_tokens(secret)
        ):
            raise ValueError(f"each token needs {MIN_TOKEN_LENGTH} ASCII characters or more")
        return secret

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_client_ca and not self.tls_cert):
            raise ValueError("tls_cert and tls_key go together, and tls_client_ca needs both")
        if (self.files_url or self.dask_scheduler) and not self.database_url:
            raise ValueError("files_url and dask_scheduler need a shared database_url")
        if not all(re.fullmatch(r"https?://[^/*]+", origin) for origin in self.origins):
            raise ValueError("http_origins lists origins in full, such as https://example.com")
        if self.chronos and not find_spec("chronos"):
            raise ValueError("chronos needs its extra: pip install 'causecast[chronos]'")
        if self.otlp_endpoint and not find_spec("opentelemetry"):
            raise ValueError("otlp_endpoint needs its extra: pip install 'causecast[tracing]'")
        scheme, _, address = self.dask_scheduler.rpartition("://")
        if address and scheme != "tls" and not is_local(address):
            raise ValueError("Dask runs whatever it is sent, so beyond loopback it needs tls://")
        return self

    def check_exposure(self) -> None:
        """Only a server that is about to listen is held to this, not its workers."""
        exposed = [one for one in (self.listen, self.http) if one and not is_local(one)]
        if not exposed:
            return
        if not (
            split_tokens(self.read_tokens) or split_tokens(self.write_tokens) or self.tls_client_ca
        ):
            raise ValueError(
                f"anyone who can reach {exposed[0]} could read and delete all data. Set "
                "CAUSECAST_WRITE_TOKENS or --tls-client-ca, or listen on 127.0.0.1"
            )
        if not (self.tls_cert or self.allow_plaintext):
            raise ValueError(
                f"calls to {exposed[0]} would travel unencrypted. Pass --tls-cert and --tls-key "
                "or, behind a proxy that encrypts, --allow-plaintext"
            )


def check_names(names: Iterable[str]) -> None:
    """A misspelt setting would otherwise be ignored."""
    for name in names:
        if name.lower() not in Settings.model_fields:
            raise unknown("setting", name, Settings.model_fields)


def split_tokens(secret: SecretStr) -> list[str]:
    return secret.get_secret_value().replace(",", " ").split()


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise ValueError(f"an address is HOST:PORT, not {address!r}")
    return host, int(port)


def is_local(address: str) -> bool:
    if address.startswith("unix:"):
        return True
    host, _ = split_address(address)
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
