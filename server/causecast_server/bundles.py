"""One version of a model as one file, to move between servers."""

import hashlib
from dataclasses import dataclass

import numpy as np

from causecast_models import archive
from causecast_models.arrays import Ints
from causecast_models.errors import InvalidInput
from causecast_server.store import Store
from causecast_server.store.event_logs import AppliedBatch
from causecast_server.store.models import Version
from causecast_server.store.names import check_id

DIGEST_BYTES = 32


@dataclass(frozen=True)
class IssuedFile:
    origin: str
    content: Ints
    is_own: bool
    """The exported version gave it."""
    is_recorded: bool
    """It is in the model's record."""


@dataclass(frozen=True)
class Bundle:
    """Its file is an archive, followed by that archive's SHA-256."""

    UPGRADES = (lambda tree, _: tree.update(issued=[]),)

    model_id: str
    kind: str
    parts: tuple[Ints, ...]
    """The bytes of the model and, for a forecaster, of its log."""
    batches: tuple[AppliedBatch, ...]
    """So that a batch resent after the move still counts once."""
    issued: tuple[IssuedFile, ...]

    @classmethod
    def of(cls, store: Store, version: Version, kind: str) -> "Bundle":
        contents = [store.files.read(version.file)]
        if version.event_log:
            from causecast_server.forecasters.logs import read_log

            contents.append(archive.dump(read_log(store, version)))
        parts = tuple(np.frombuffer(content, np.uint8) for content in contents)
        record, own = store.issued_forecasts.record(version), store.issued_forecasts.own(version)
        issued = tuple(
            IssuedFile(
                row.origin,
                np.frombuffer(store.files.read(row.file), np.uint8),
                is_own=row == own.get(row.origin),
                is_recorded=row == record.get(row.origin),
            )
            for row in dict.fromkeys([*record.values(), *own.values()])
        )
        return cls(version.model, kind, parts, store.event_logs.batches(version), issued)

    def encode(self) -> bytes:
        content = archive.dump(self)
        return content + hashlib.sha256(content).digest()

    @classmethod
    def decode(cls, data: bytes) -> "Bundle":
        content, digest = data[:-DIGEST_BYTES], data[-DIGEST_BYTES:]
        if hashlib.sha256(content).digest() != digest:
            raise InvalidInput("UNREADABLE_FILE", "This is no exported model, or it is damaged.")
        bundle = archive.load(cls, content)
        check_id(bundle.model_id, "name")
        return bundle
