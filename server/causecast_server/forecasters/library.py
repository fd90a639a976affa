"""Loads forecasters, and keeps the latest revision of each one's log in memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from causecast_models import archive
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.model import Forecaster
from causecast_models.progress import Progress, silent
from causecast_server.cache import SizedCache, size_of
from causecast_server.forecasters import KIND
from causecast_server.forecasters.logs import read_log
from causecast_server.store import Store
from causecast_server.store.models import Version

if TYPE_CHECKING:
    from causecast_models.forecasting.serving.live import LiveForecaster

MODELS_SHARE = 8
"""Models get one part in this many of the bytes. Logs and their features are far larger."""


@dataclass(frozen=True)
class Revision:
    """A log, and the forecasters that are reading it, by their files. They go when it does."""

    number: int
    log: EventLog
    readers: dict[str, "LiveForecaster"] = field(default_factory=dict)
    earlier: dict[str, "LiveForecaster"] = field(default_factory=dict)
    """The last readers of an earlier revision, until new ones have carried on from them."""


class Library:
    def __init__(self, store: Store, capacity: int) -> None:
        """`capacity` is in bytes."""
        self._store = store
        self._models = SizedCache[Forecaster](capacity // MODELS_SHARE)
        self._logs = SizedCache[Revision](capacity - capacity // MODELS_SHARE)
        self._locks: WeakValueDictionary[object, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def open(self, name: str, progress: Progress = silent) -> tuple[Version, Forecaster, EventLog]:
        return self._store.models.use(name, KIND, lambda v: (v, *self.read(v, progress)))

    def read(self, version: Version, progress: Progress) -> tuple[Forecaster, EventLog]:
        return self._model(version), self._revision(version, progress).log

    def live(self, version: Version, progress: Progress) -> "LiveForecaster":
        import torch

        from causecast_models.forecasting.serving.live import LiveForecaster

        revision = self._revision(version, progress)
        with self.turn(("features", version.event_log), progress):
            if version.file not in revision.readers:
                # Calls run side by side, and one thread gives the same bits on every machine size.
                torch.set_num_threads(1)
                earlier = revision.earlier.pop(version.file, None)
                model = earlier.model if earlier else self._model(version)
                revision.readers[version.file] = LiveForecaster(model, revision.log, earlier)
                self._keep(version, revision)
        return revision.readers[version.file].watched_by(progress)

    def keep(self, version: Version, log: EventLog) -> None:
        """Take in a new revision, or note that the one held has grown by working out its counts."""
        held = self._logs.get(version.event_log)
        self._keep(version, held if held and held.log is log else Revision(version.revision, log))

    @contextmanager
    def turn(self, key: object, progress: Progress) -> Iterator[None]:
        """One caller at a time for each key. One that gives up stops waiting."""
        with self._lock:
            lock = self._locks.setdefault(key, threading.Lock())
        while not lock.acquire(timeout=0.1):
            progress("Waiting for another call", 0)
        try:
            yield
        finally:
            lock.release()

    def _model(self, version: Version) -> Forecaster:
        if (model := self._models.get(version.file)) is None:
            content = self._store.files.read(version.file).to_pybytes()
            self._models.put(version.file, model := archive.load(Forecaster, content), len(content))
        return model

    def _revision(self, version: Version, progress: Progress) -> Revision:
        with self.turn(("log", version.event_log), progress):
            held = self._logs.get(version.event_log)
            if held and held.number == version.revision:
                return held
            if held and held.number > version.revision:
                # An append has just overtaken this call. `Models.use` looks the name up again.
                raise FileNotFoundError(version.event_file)
            log = read_log(self._store, version, (held.number, held.log) if held else None)
            self._keep(version, revision := Revision(version.revision, log))
            return revision

    def _keep(self, version: Version, revision: Revision) -> None:
        if (held := self._logs.get(version.event_log)) and held.number < revision.number:
            revision.earlier.update(held.readers or held.earlier)
        size = size_of(revision)
        with self._lock:
            held = self._logs.get(version.event_log)
            if held is None or held is revision or held.number < revision.number:
                self._logs.put(version.event_log, revision, size)
