"""The server's TLS files. They are read at each handshake, so a renewal needs no restart."""

import logging
import ssl
import threading
from pathlib import Path
from typing import NamedTuple

import grpc

from causecast_server.settings import Settings

logger = logging.getLogger(__name__)


class _Contents(NamedTuple):
    chain: bytes
    key: bytes
    client_ca: bytes | None


class Certificates:
    """While the files are unusable, as they are halfway through a renewal, the last good ones
    stay in use."""

    def __init__(self, chain: Path, key: Path, client_ca: Path | None) -> None:
        self._chain, self._key, self._client_ca = chain, key, client_ca
        self._lock, self._is_stale = threading.Lock(), False
        try:
            self._contents, self._context = self._read(), self._new_context()
        except ssl.SSLError as error:
            message = "Cannot use the TLS files. Are they PEM, and does the key fit?"
            raise OSError(message) from error

    @classmethod
    def of(cls, settings: Settings) -> "Certificates | None":
        if not (settings.tls_cert and settings.tls_key):
            return None
        return cls(settings.tls_cert, settings.tls_key, settings.tls_client_ca)

    def grpc_credentials(self) -> grpc.ServerCredentials:
        def configuration() -> grpc.ServerCertificateConfiguration:
            self._refresh()
            chain, key, client_ca = self._contents
            return grpc.ssl_server_certificate_configuration([(key, chain)], client_ca)

        return grpc.dynamic_ssl_server_credentials(
            configuration(), configuration, require_client_authentication=bool(self._client_ca)
        )

    def ssl_context(self) -> ssl.SSLContext:
        def use_latest(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
            self._refresh()
            connection.context = self._context

        # OpenSSL calls this at every handshake, whether or not the client names a host.
        (context := self._new_context()).sni_callback = use_latest
        return context

    def _refresh(self) -> None:
        with self._lock:
            try:
                if (contents := self._read()) != self._contents:
                    context = self._new_context()
                    if contents == self._read():  # Or the context was made from other files.
                        self._contents, self._context = contents, context
                        logger.info("The TLS files were reloaded")
                self._is_stale = False
            except OSError:
                if not self._is_stale:
                    logger.warning("The TLS files are unusable, so the earlier ones stay in use")
                self._is_stale = True

    def _read(self) -> _Contents:
        client_ca = self._client_ca.read_bytes() if self._client_ca else None
        return _Contents(self._chain.read_bytes(), self._key.read_bytes(), client_ca)

    def _new_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # With no password, OpenSSL would ask the terminal for an encrypted key's.
        context.load_cert_chain(self._chain, self._key, password="")
        if self._client_ca:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self._client_ca)
        return context
