"""A stored forecaster's networks, run on the log as it stands now."""

import weakref
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.features.inputs import Features
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.batches import Batcher, History
from causecast_models.forecasting.nn.crossfit import ensemble, read_expected, read_guidance
from causecast_models.forecasting.nn.nuisances import Expected
from causecast_models.forecasting.nn.potential_outcomes import PotentialOutcomeNetwork
from causecast_models.forecasting.nn.predictor import Predictor
from causecast_models.progress import Progress
from causecast_models.training import restore, seeded

# Judgements that trade speed against memory.
ROWS_PER_TILE = 2_048
CACHED_TILES = 320


class Networks:
    """They always run on the same fixed tiles of periods, so an answer does not depend, even in
    its last bit, on what else was asked for."""

    def __init__(self, model: Forecaster, features: Features) -> None:
        task, one = model.task, np.array([0])
        self.batcher = Batcher(task, features, torch.device("cpu"))
        with seeded(0):
            self.stage_one = [
                restore(PotentialOutcomeNetwork(task, self.batcher.before(one)), weights)
                for weights in model.outcome_networks
            ]
            self.predictors = [
                restore(Predictor(task, self.batcher.through(one)), weights)
                for weights in model.predictors
            ]
        self._last = len(features.observed) - 1
        self._tile = int(np.clip(ROWS_PER_TILE // len(task.places), 1, 32))
        # Through a weak proxy, so that a superseded forecaster is freed at once.
        this = weakref.proxy(self)
        self._predicted = lru_cache(CACHED_TILES)(partial(Networks._predict_tile, this))
        self._expected = lru_cache(CACHED_TILES)(partial(Networks._expect_tile, this))

    def predicted(self, origins: Ints, progress: Progress) -> Floats:
        """Stage 2's [origin, place, lead, 3] for a run of origins."""
        return self._from_tiles(origins, self._predicted, progress)

    def expected(self, periods: Ints, progress: Progress) -> Expected:
        """Stage 1's outputs for a run of treatment periods."""
        return Expected(
            self._from_tiles(periods, lambda tile: self._expected(tile).outcomes, progress),
            self._from_tiles(periods, lambda tile: self._expected(tile).propensity, progress),
        )

    def effects(self, origins: Ints) -> Tensor | None:
        """What the gate reads, if there is one."""
        if self.predictors[0].gate is None:
            return None
        guidance = [read_guidance(network, self.batcher, origins) for network in self.stage_one]
        return self.batcher.tensor(ensemble(guidance).effects)

    def predict(self, history: History, effects: Tensor | None) -> Tensor:
        return torch.stack([network(history, effects) for network in self.predictors]).mean(dim=0)

    def _from_tiles(self, run: Ints, read: Callable[[int], Floats], progress: Progress) -> Floats:
        first, last = int(run[0]) // self._tile, int(run[-1]) // self._tile
        tiles = []
        for tile in range(first, last + 1):
            progress("Forecasting", (tile - first) / (last + 1 - first))
            tiles.append(read(tile))
        return np.asarray(np.concatenate(tiles)[run - first * self._tile])

    def _periods_of(self, tile: int, last: int) -> Ints:
        return np.minimum(tile * self._tile + np.arange(self._tile), last)

    def _expect_tile(self, tile: int) -> Expected:
        periods = self._periods_of(tile, self._last + 1)
        return ensemble([read_expected(n, self.batcher, periods) for n in self.stage_one])

    def _predict_tile(self, tile: int) -> Floats:
        origins = self._periods_of(tile, self._last)
        return self.predict(self.batcher.through(origins), self.effects(origins)).numpy()
