"""Loads forecasters, and keeps the latest few in memory.

Files never change, so caches are keyed by file, and no append or retraining can leave one stale.
"""

import threading
from functools import lru_cache
from typing import TYPE_CHECKING

from causecast_models import archive
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.model import Forecaster
from causecast_server.forecasters import KIND
from causecast_server.store import Store
from causecast_server.store.models import Version

if TYPE_CHECKING:
    from causecast_models.forecasting.serving.live import LiveForecaster


class Library:
    def __init__(self, store: Store, capacity: int) -> None:
        self._store = store
        self._loading = threading.Lock()
        read = store.files.read
        self._model = lru_cache(capacity)(
            lambda key: archive.load(Forecaster, read(key).to_pybytes())
        )
        self._log = lru_cache(capacity)(lambda key: archive.load(EventLog, read(key).to_pybytes()))
        self._live = lru_cache(capacity)(self._go_live)

    def open(self, name: str) -> tuple[Version, Forecaster, EventLog]:
        return self._store.models.use(
            name, KIND, lambda v: (v, self._model(v.file), self._log(v.event_file))
        )

    def live(self, version: Version) -> "LiveForecaster":
        with self._loading:
            return self._live(version.file, version.event_file)

    def _go_live(self, model_file: str, log_file: str) -> "LiveForecaster":
        import torch

        from causecast_models.forecasting.serving.live import LiveForecaster

        # Calls already run side by side, and one thread gives the same bits on every machine size.
        torch.set_num_threads(1)
        return LiveForecaster(self._model(model_file), self._log(log_file))
