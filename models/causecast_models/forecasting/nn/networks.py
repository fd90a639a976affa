"""A stored forecaster's two stages, run on the log as it stands now."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from causecast_models.arrays import Floats, Ints, Weights
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.inputs.task import Task
from causecast_models.forecasting.nn.batches import Batcher, Start
from causecast_models.forecasting.nn.nuisances import Expected
from causecast_models.forecasting.nn.stage_one import StageOne, read_expected, read_guidance
from causecast_models.forecasting.nn.stage_two import StageTwo
from causecast_models.progress import Progress
from causecast_models.training import seeded

# Judgements that trade speed against memory.
ROWS_PER_TILE = 2_048
MAX_CACHED_TILES = 320


class Networks:
    """They always run on the same fixed tiles of periods, so an answer does not depend, even in
    its last bit, on what else was asked for."""

    stage_one: StageOne
    _stage_two: StageTwo | None

    def __init__(
        self,
        task: Task,
        features: Features,
        weights: tuple[Sequence[Weights], Sequence[Weights]],
        earlier: "Networks | None" = None,
    ) -> None:
        """From each stage's weights. Takes over the networks, and the tiles that still hold, from
        the `earlier` ones that `features` carry on from."""
        self.task, self.features, self.predictors = task, features, weights[1]
        self.batcher = Batcher(task, features, torch.device("cpu"))
        self._last = len(features.observed) - 1
        self._size = int(np.clip(ROWS_PER_TILE // len(task.places), 1, 32))
        self._expected: dict[int, Expected] = {}
        """By tile, the oldest first."""
        if earlier is None:
            with seeded(0):
                self.stage_one, self._stage_two = StageOne.restore(self.batcher, weights[0]), None
        else:
            self.stage_one, self._stage_two = earlier.stage_one, earlier._stage_two
            whole = features.unchanged // self._size
            self._expected = {n: one for n, one in earlier._expected.copy().items() if n < whole}

    def stage_two(self, batcher: Batcher) -> StageTwo:
        """Its sizes depend on the batcher's `start`, so it is built when first used."""
        if self._stage_two is None:
            with seeded(0):
                self._stage_two = StageTwo.restore(batcher, self.predictors)
        return self._stage_two

    def corrected(self, origins: Ints, start: Start | None, progress: Progress) -> Floats:
        """Stage 2's [origin, place, lead, 3] for increasing origins."""
        batcher, parts = replace(self.batcher, start=start), []
        for _, tile, rows in self._tiles(origins, self._last, progress):
            predicted = self.stage_two(batcher).predict(batcher.through(tile), self.effects(tile))
            parts.append(predicted.numpy()[rows])
        return np.concatenate(parts)

    def expected(self, periods: Ints, progress: Progress) -> Expected:
        """Stage 1's outputs for increasing treatment periods."""
        parts = []
        for number, tile, rows in self._tiles(periods, self._last + 1, progress):
            if (one := self._expected.get(number)) is None:
                one = self.stage_one.predict(self.batcher, tile, read_expected)
                self._expected[number] = one
                for oldest in list(self._expected)[:-MAX_CACHED_TILES]:
                    self._expected.pop(oldest, None)
            parts.append((one.outcomes[rows], one.propensity[rows]))
        return Expected(*map(np.concatenate, zip(*parts, strict=True)))

    def effects(self, origins: Ints) -> Tensor | None:
        """What the gate reads, if there is one."""
        if not (self.task.options.gate and self.task.treatments):
            return None
        guidance = self.stage_one.predict(self.batcher, origins, read_guidance)
        return self.batcher.tensor(guidance.effects)

    def _tiles(
        self, periods: Ints, last: int, progress: Progress
    ) -> Iterator[tuple[int, Ints, Ints]]:
        """Each tile's number and periods, and the rows of it that were asked for."""
        numbers, rows = np.divmod(periods, self._size)
        for number in np.unique(numbers).tolist():
            progress("Forecasting", (number - numbers[0]) / (numbers[-1] + 1 - numbers[0]))
            tile = np.minimum(number * self._size + np.arange(self._size), last)
            yield number, tile, rows[numbers == number]
