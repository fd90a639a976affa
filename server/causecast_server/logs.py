"""Logs as JSON lines on standard error. They hold no tokens and nothing from users' tables."""

import json
import logging
import os
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

from causecast_server.tracing import trace_id

request_id: ContextVar[str] = ContextVar("request_id", default="")
"""Of the call being answered or, in a worker, the name of the job being run."""


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get() or None,
            **({"trace_id": trace_id()} if trace_id() else {}),
            **getattr(record, "fields", {}),
        }
        # An exception's own text may quote a cell, so only its type and its place are kept.
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            line["exception"] = type(error).__name__
            line["traceback"] = [f"{frame.filename}:{frame.lineno}" for frame in frames]
        return json.dumps(line)


def start_logging(level: str) -> None:
    """For a process that is all ours."""
    logging.basicConfig(handlers=[_handler()], level=logging.WARNING)
    logging.getLogger("causecast_server").setLevel(level.upper())
    logging.captureWarnings(True)
    # gRPC's core writes plain text, such as a line for each failed handshake, unless told not to.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")


def log_as_json() -> None:
    """For a Dask worker, whose other logs are its own."""
    logger = logging.getLogger("causecast_server")
    logger.handlers, logger.propagate = [_handler()], False


def _handler() -> logging.Handler:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    return handler
