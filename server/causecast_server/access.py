"""Who may call what."""

import hashlib
from collections.abc import Mapping
from functools import cache

from google.protobuf import descriptor_pool

from causecast.v1.common_pb2 import read_only
from causecast_server.errors import PermissionDenied, Unauthenticated
from causecast_server.settings import Settings, split_tokens

STANDARD_READS = {
    "google.longrunning.Operations.GetOperation",
    "google.longrunning.Operations.ListOperations",
    "google.longrunning.Operations.WaitOperation",
    "grpc.reflection.v1.ServerReflection.ServerReflectionInfo",
    "grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo",
}
"""The read-only calls of standard services, whose contracts cannot carry our mark."""


class Access:
    def __init__(self, settings: Settings) -> None:
        # Looking up a digest takes a time that says nothing about the token.
        self._may_write = {_digest(token): False for token in split_tokens(settings.read_tokens)}
        self._may_write |= {_digest(token): True for token in split_tokens(settings.write_tokens)}

    def may_write(self, token: str) -> bool | None:
        """None if the server has tokens, and this is not one of them."""
        return self._may_write.get(_digest(token)) if self._may_write else True

    def check(self, method: str, metadata: Mapping[str, object]) -> bool:
        """Raise unless the caller may make this call. Returns whether it may also write."""
        scheme, _, token = str(metadata.get("authorization", "")).partition(" ")
        may_write = self.may_write(token if scheme.lower() == "bearer" else "")
        if may_write is None:
            message = "This server needs a valid token. Pass token, or set CAUSECAST_TOKEN."
            raise Unauthenticated("TOKEN_REQUIRED", message)
        if not (may_write or is_read_only(method)):
            name = method.rpartition("/")[2]
            raise PermissionDenied("READ_ONLY_TOKEN", f"{name} needs a read-write token.")
        return may_write


@cache
def is_read_only(method: str) -> bool:
    """Whether the contract marks a served method, given as `/package.Service/Method`, read-only."""
    name = method.removeprefix("/").replace("/", ".")
    options = descriptor_pool.Default().FindMethodByName(name).GetOptions()
    return name in STANDARD_READS or bool(options.Extensions[read_only])


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
