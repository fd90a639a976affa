"""A stored forecaster's networks, run on the log as it stands now."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.batches import Batcher
from causecast_models.forecasting.nn.nuisances import Expected
from causecast_models.forecasting.nn.stage_one import StageOne, read_expected, read_guidance
from causecast_models.forecasting.nn.stage_two import StageTwo
from causecast_models.progress import Progress
from causecast_models.training import seeded

# Judgements that trade speed against memory.
ROWS_PER_TILE = 2_048
MAX_CACHED_TILES = 640

Tile = tuple[Floats, ...]


class Networks:
    """They always run on the same fixed tiles of periods, so an answer does not depend, even in
    its last bit, on what else was asked for."""

    stage_one: StageOne
    stage_two: StageTwo

    def __init__(
        self, model: Forecaster, features: Features, earlier: "Networks | None" = None
    ) -> None:
        """Takes over the networks, and the tiles that still hold, from the `earlier` ones that
        `features` carry on from."""
        self.batcher = Batcher(model.task, features, torch.device("cpu"))
        self._last = len(features.observed) - 1
        self._size = int(np.clip(ROWS_PER_TILE // len(model.task.places), 1, 32))
        self._tiles: dict[tuple[int, int], Tile] = {}
        """By stage and number, the oldest first."""
        if earlier is None:
            with seeded(0):
                self.stage_one = StageOne.restore(self.batcher, model.outcome_networks)
                self.stage_two = StageTwo.restore(self.batcher, model.predictors)
        else:
            self.stage_one, self.stage_two = earlier.stage_one, earlier.stage_two
            whole = features.unchanged // self._size
            self._tiles = {key: one for key, one in earlier._tiles.copy().items() if key[1] < whole}

    def predicted(self, origins: Ints, progress: Progress) -> Floats:
        """Stage 2's [origin, place, lead, 3] for a run of origins."""
        return self._from_tiles(2, origins, self._predict, progress)[0]

    def expected(self, periods: Ints, progress: Progress) -> Expected:
        """Stage 1's outputs for a run of treatment periods."""
        return Expected(*self._from_tiles(1, periods, self._expect, progress))

    def effects(self, origins: Ints) -> Tensor | None:
        """What the gate reads, if there is one."""
        if self.stage_two.networks[0].gate is None:
            return None
        guidance = self.stage_one.predict(self.batcher, origins, read_guidance)
        return self.batcher.tensor(guidance.effects)

    def _from_tiles(
        self, stage: int, run: Ints, work_out: Callable[[Ints], Tile], progress: Progress
    ) -> Tile:
        first, last, tiles = int(run[0]) // self._size, int(run[-1]) // self._size, []
        for number in range(first, last + 1):
            progress("Forecasting", (number - first) / (last + 1 - first))
            if (tile := self._tiles.get((stage, number))) is None:
                tile = work_out(number * self._size + np.arange(self._size))
                self._tiles[stage, number] = tile
                for oldest in list(self._tiles)[:-MAX_CACHED_TILES]:
                    self._tiles.pop(oldest, None)
            tiles.append(tile)
        rows = run - first * self._size
        return tuple(np.concatenate(parts)[rows] for parts in zip(*tiles, strict=True))

    def _expect(self, periods: Ints) -> Tile:
        periods = np.minimum(periods, self._last + 1)
        expected = self.stage_one.predict(self.batcher, periods, read_expected)
        return expected.outcomes, expected.propensity

    def _predict(self, origins: Ints) -> Tile:
        origins = np.minimum(origins, self._last)
        predicted = self.stage_two.predict(self.batcher.through(origins), self.effects(origins))
        return (predicted.numpy(),)
