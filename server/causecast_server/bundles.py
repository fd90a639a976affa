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
class Bundle:
    """Its file is an archive, followed by that archive's SHA-256."""

    model_id: str
    kind: str
    parts: tuple[Ints, ...]
    """The bytes of the model and, for a forecaster, of its log."""
    batches: tuple[AppliedBatch, ...]
    """So that a batch resent after the move still counts once."""

    @classmethod
    def of(cls, store: Store, version: Version, kind: str) -> "Bundle":
        contents = [store.files.read(version.file)]
        if version.event_log:
            from causecast_server.forecasters.logs import read_log

            contents.append(archive.dump(read_log(store, version)))
        parts = tuple(np.frombuffer(content, np.uint8) for content in contents)
        return cls(version.model, kind, parts, store.event_logs.batches(version))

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
