"""Failures and warnings, each with a stable reason."""

import warnings
from collections.abc import Iterable

import grpc
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status
from grpc_status import rpc_status

from causecast.v1 import common_pb2

_CODES = {code.value[0]: code for code in grpc.StatusCode}


class Error(Exception):
    """Every failure. `code` is the gRPC status, and `field` the option or column at fault."""

    def __init__(self, code: grpc.StatusCode, reason: str, message: str, field: str = "") -> None:
        super().__init__(code, reason, message, field)
        self.code, self.reason, self.message, self.field = code, reason, message, field

    def __str__(self) -> str:
        return self.message

    @classmethod
    def invalid(cls, reason: str, message: str, field: str = "") -> "Error":
        return cls(grpc.StatusCode.INVALID_ARGUMENT, reason, message, field)

    @classmethod
    def from_status(cls, status: Status) -> "Error":
        code, info = _CODES[status.code], ErrorInfo()
        for detail in status.details:
            detail.Unpack(info)
        return cls(code, info.reason or code.name, status.message, info.metadata.get("field", ""))

    @classmethod
    def from_call(cls, call: grpc.RpcError, address: str) -> "Error":
        if status := rpc_status.from_call(call):
            return cls.from_status(status)
        message = call.details() or call.code().name
        if call.code() == grpc.StatusCode.UNAVAILABLE:
            message = (
                f"No server answers at {address}. Is it running, with the same TLS? ({message})"
            )
        return cls(call.code(), call.code().name, message)


class Note(str):
    """A warning's message, with its `reason`."""

    reason: str


class DataWarning(UserWarning):
    """An answer failed a check, or rests on data with a known gap."""


def to_notes(messages: Iterable[common_pb2.Warning]) -> list[Note]:
    notes = []
    for message in messages:
        notes.append(Note(message.message))
        notes[-1].reason = message.reason
    return notes


def warn(notes: Iterable[Note], stacklevel: int) -> None:
    """A frame has no place for a warning that its reader will see, so Python's own carries it."""
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=stacklevel + 1)
