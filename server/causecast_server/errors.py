"""Failures as gRPC statuses, each with an ErrorInfo reason (AIP-193)."""

import errno
import logging

from google.rpc import code_pb2, error_details_pb2, status_pb2
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from causecast_models.errors import InvalidInput, Refusal, TooLarge, Unanswerable, quote

DOMAIN = "causecast"
POSTGRESQL_DISK_FULL = "53100"
MAX_ERROR_BYTES = 1_500
"""In bytes. A message travels twice in the trailers, once escaped, and past about 8 KB of them
the client sees only RESOURCE_EXHAUSTED."""

logger = logging.getLogger(__name__)


class NotFound(Refusal):
    def __init__(self, kind: str, name: str) -> None:
        super().__init__(f"{kind.upper()}_NOT_FOUND", f"There is no {kind} {quote(name)}.")


class AlreadyExists(Refusal):
    """The name or id is taken by something else."""


class InUse(Refusal):
    """The request conflicts with the state of what it names."""


class Aborted(Refusal):
    """Something outside the request stopped the work. Trying again may succeed."""


class Unauthenticated(Refusal):
    """The caller is unknown."""


class PermissionDenied(Refusal):
    """The caller is known, and may not do this."""


class DataLoss(Refusal):
    """Something stored is damaged or missing."""


class Unavailable(Refusal):
    def __init__(self, message: str) -> None:
        super().__init__("STORE_UNAVAILABLE", message)


class Cancelled(Refusal):
    def __init__(self, why: str = "The job was cancelled.") -> None:
        super().__init__("CANCELLED", why)


class Relayed(Exception):
    """The failure of a call that another process answered."""

    def __init__(self, status: status_pb2.Status) -> None:
        self.status = status


_CODES = {
    InvalidInput: code_pb2.INVALID_ARGUMENT,
    Unanswerable: code_pb2.FAILED_PRECONDITION,
    TooLarge: code_pb2.RESOURCE_EXHAUSTED,
    NotFound: code_pb2.NOT_FOUND,
    AlreadyExists: code_pb2.ALREADY_EXISTS,
    InUse: code_pb2.FAILED_PRECONDITION,
    Aborted: code_pb2.ABORTED,
    Unauthenticated: code_pb2.UNAUTHENTICATED,
    PermissionDenied: code_pb2.PERMISSION_DENIED,
    DataLoss: code_pb2.DATA_LOSS,
    Unavailable: code_pb2.UNAVAILABLE,
    Cancelled: code_pb2.CANCELLED,
}


def is_outage(error: Exception) -> bool:
    is_away = isinstance(error, Unavailable | OperationalError | PoolTimeout)
    return is_away and not is_disk_full(error)


def is_servers_fault(status: status_pb2.Status) -> bool:
    """Whether it is for the operator to mend, not the caller."""
    codes = code_pb2.INTERNAL, code_pb2.DATA_LOSS, code_pb2.UNAVAILABLE
    return status.code in codes or reason_of(status) == "DISK_FULL"


def reason_of(status: status_pb2.Status) -> str:
    return str(error_details_pb2.ErrorInfo.FromString(status.details[0].value).reason)


def is_disk_full(error: Exception) -> bool:
    cause = getattr(error, "orig", error)
    return (
        getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(cause, "sqlite_errorname", None) == "SQLITE_FULL"
        or getattr(cause, "sqlstate", None) == POSTGRESQL_DISK_FULL
    )


def to_status(error: Exception) -> status_pb2.Status:
    if isinstance(error, Relayed):
        return error.status
    if isinstance(error, MemoryError):
        error = TooLarge("OUT_OF_MEMORY", "The server ran out of memory. Send less data.")
    elif is_disk_full(error):
        error = TooLarge("DISK_FULL", "The server's disk is full, so nothing was stored.")
    elif isinstance(error, OperationalError | PoolTimeout):
        error = Unavailable("The database does not answer. Try again shortly.")
    elif isinstance(error, FileNotFoundError):
        error = DataLoss("FILE_MISSING", "A stored file is missing, or was deleted just now.")
    elif not isinstance(error, Refusal):
        logger.error("Unexpected failure", exc_info=error)
        error = Refusal("INTERNAL", f"The server failed ({type(error).__name__}); see its log.")

    message = str(error).encode(errors="replace")[:MAX_ERROR_BYTES].decode(errors="ignore")
    code = next((_CODES[kind] for kind in _CODES if isinstance(error, kind)), code_pb2.INTERNAL)
    status = status_pb2.Status(code=code, message=message)
    field = error.field[:100]
    metadata = {"field": field} if field else {}
    status.details.add().Pack(
        error_details_pb2.ErrorInfo(reason=error.reason, domain=DOMAIN, metadata=metadata)
    )
    if field and isinstance(error, InvalidInput):
        violation = error_details_pb2.BadRequest.FieldViolation(field=field, reason=error.reason)
        status.details.add().Pack(error_details_pb2.BadRequest(field_violations=[violation]))
    return status
